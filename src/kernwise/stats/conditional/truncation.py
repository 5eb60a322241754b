"""How much of the index lies beyond the basis of the kernel on all of z.

In five dimensions and more, a basis of a few hundred functions misses a share of that kernel. If z acts through
interactions, x and y both keep the missing part in their residuals, and it looks like dependence.
"""

import numpy as np

from kernwise.stats.conditional.index import Index, Link


class Truncation:
    """For the (n, m) ``basis`` of a kernel of variance 1 on ``width`` variables, which ends the design's columns."""

    def __init__(self, basis: np.ndarray, gram: np.ndarray, width: int) -> None:
        self._missed = (1 - np.einsum("ij,ij->i", basis, basis)).clip(0)
        values, axes = np.linalg.eigh(gram[len(gram) - basis.shape[1] :, len(gram) - basis.shape[1] :])
        # The leading axes are nearly linear, and say nothing of interactions.
        self._values, self._axes = values[:-width].clip(0), axes[:, :-width]

    def _amplitude(self, index: Index) -> float:
        """The index's prior variance under this kernel, from the size of its weights w on the weaker axes.

        With γ the share of a weight that the data determine, E w² = γ² · amplitude + γ(1 − γ) σ² / λ.
        """
        link = index.link
        scaled = link.slopes / link.noise
        information = np.einsum("ij,ij->i", scaled, link.slopes) + 1e-12
        noise = np.mean(np.einsum("ij,ij->i", scaled, link.residuals) ** 2 / information)
        penalty, seen = index.penalties[-1] * link.unit**2, self._values * information.mean()
        shares = seen / (seen + penalty)
        weights = index.weights[len(index.weights) - len(self._axes) :] @ self._axes / link.unit
        return max(weights @ weights - noise * shares @ (1 - shares) / penalty, 0) / (shares @ shares + 1e-12)

    def misfit(self, index: Index, targets: np.ndarray) -> np.ndarray:
        """The share of each of the (n, k) targets' residual variance that the missed part of the index makes up."""
        link = Link(index.link.index, targets)
        return self._amplitude(index) * (self._missed @ np.square(link.slopes)) / (len(targets) * link.noise)
