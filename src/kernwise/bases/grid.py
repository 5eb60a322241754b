"""The KISS basis: Φ = W R, where RRᵀ ≈ K_UU comes from each grid axis's eigenvectors."""

import math
from collections.abc import Callable
from functools import reduce

import torch
from torch import Tensor

from kernwise.bases.base import Basis
from kernwise.bases.interpolation import axis_nodes, cubic_weights
from kernwise.kernels import RBF, Kernel
from kernwise.kernels.base import GaussianTerm
from kernwise.kernels.spectral import carrier
from kernwise.storage import storable

MAX_COLUMNS = 3
MAX_RANK = 3000
_NODES_A_LENGTHSCALE = 16
_MAX_NODES = 1200
# Eigenvalues below this share of the largest are dropped.
_CUTOFF = 1e-8


class RankTooHighError(ValueError):
    """The kernel varies too fast over the grid for a dense basis."""


def check_columns(width: int) -> None:
    if width > MAX_COLUMNS:
        raise ValueError(
            f"solver='kiss' needs a grid, which works for at most {MAX_COLUMNS} dimensions, but the kernel sees "
            f"{width}. Use solver='auto', or 'exact', 'inducing' or 'neighbors'."
        )


@storable
class GridBasis(Basis):
    """A basis on the box [low, high] for an RBF, a spectral mixture, or a sum of them.

    ``size`` is the number of nodes on each axis; by default it follows the length-scale. A mixture component's
    basis is its envelope's times the cosine and sine of its frequency, so the grid need not resolve the cycle.
    """

    name = "kiss"

    def __init__(self, kernel: Kernel, low: Tensor, high: Tensor, size: int | None = None) -> None:
        self.kernel, self.low, self.high, self.size = kernel, low, high, size
        check_columns(len(low))
        terms = kernel.gaussian_terms()
        if terms is None:
            raise RankTooHighError(f"a dense grid basis needs RBF or spectral mixture terms, not {kernel!r}")
        # A basis has about two functions for each length-scale along each axis. Counting them saves building it.
        if any(((high - low) / term.lengthscale.detach()).prod() > MAX_RANK for term in terms):
            raise RankTooHighError(f"the grid basis would have a rank above the limit of {MAX_RANK}")
        self._terms = [_Term(term, low, high, size) for term in terms]
        self.rank = sum(term.rank for term in self._terms)
        if self.rank > MAX_RANK:
            raise RankTooHighError(f"the grid basis would have rank {self.rank}, above the limit of {MAX_RANK}")

    def features(self, x: Tensor) -> Tensor:
        return self._assemble(x, _Axis.extend)

    def training_features(self, x: Tensor) -> Tensor:
        return self._assemble(x, _Axis.interpolate)

    def _assemble(self, x: Tensor, along: "Callable[[_Axis, Tensor], Tensor]") -> Tensor:
        # Built as (rank, n), where picking and multiplying basis functions moves whole rows of memory.
        parts = [term.features(x, along) for term in self._terms]
        return (torch.cat(parts) if len(parts) > 1 else parts[0]).T

    def stored_state(self) -> dict[str, list[list[Tensor]]]:
        # An eigenvector's sign differs between LAPACK builds, and the posterior's weights depend on it.
        return {"eigenvectors": [[axis.vectors for axis in term.axes] for term in self._terms]}

    def restore_state(self, state: dict[str, list[list[Tensor]]]) -> None:
        for term, stored in zip(self._terms, state["eigenvectors"], strict=True):
            for axis, vectors in zip(term.axes, stored, strict=True):
                axis.use(vectors.to(self.low))


class _Axis:
    """One axis of one term: the nodes, and a root R of the unit RBF on them."""

    def __init__(self, lengthscale: Tensor, low: float, high: float, size: int | None) -> None:
        self.lengthscale, scale = lengthscale, lengthscale.item()
        high = max(high, low + 0.1 * scale)
        size = size or 8 + math.ceil(_NODES_A_LENGTHSCALE * (high - low) / scale)
        if size > _MAX_NODES:
            raise RankTooHighError(f"a grid axis would have {size} nodes, above the dense limit of {_MAX_NODES}")
        self.nodes = axis_nodes(low, high, size, lengthscale)
        self._covariance = self._cross(self.nodes)
        values, vectors = torch.linalg.eigh(self._covariance.detach())
        kept = values > _CUTOFF * values[-1]
        self.values, self.shares = values[kept], values[kept] / values[-1]
        self.use(vectors[:, kept])

    def use(self, vectors: Tensor) -> None:
        self.vectors = vectors
        self._whitening = vectors / self.values.sqrt()
        # With P = VVᵀ, dR = (I − P/2) dK V Λ^(−½) gives d(RRᵀ) = dK on all that is kept. Going through eigh instead
        # would blow up on close eigenvalues.
        change = (self._covariance - self._covariance.detach()) @ self._whitening
        self._root = vectors * self.values.sqrt() + change - 0.5 * vectors @ (vectors.T @ change)

    def _cross(self, values: Tensor) -> Tensor:
        return torch.exp(-0.5 * ((self.nodes[:, None] - values) / self.lengthscale).square().clamp(max=RBF.limit))

    def interpolate(self, values: Tensor) -> Tensor:
        """(WR)ᵀ, for values on the grid."""
        nodes, weights = cubic_weights(values, self.nodes)
        around = self._root.index_select(0, nodes.flatten()).view(len(values), 4, -1)
        return (around * weights[:, :, None]).sum(1).T.contiguous()

    def extend(self, values: Tensor) -> Tensor:
        """The same functions anywhere. They fade off the grid, so the posterior returns smoothly to the prior."""
        return self._whitening.T @ self._cross(values)


class _Term:
    """The largest Kronecker products of the axes' functions, for one Gaussian term."""

    def __init__(self, term: GaussianTerm, low: Tensor, high: Tensor, size: int | None) -> None:
        self.term = term
        scales = term.lengthscale.expand(len(low))
        self.axes = [_Axis(*axis, size) for axis in zip(scales, low.tolist(), high.tolist(), strict=True)]
        shares = reduce(lambda outer, axis: outer[..., None] * axis.shares, self.axes, low.new_ones(()))
        self.kept = (shares > _CUTOFF).nonzero().T
        self.rank = self.kept.shape[1] * (1 if term.frequency is None else 2)

    def features(self, x: Tensor, along: Callable[[_Axis, Tensor], Tensor]) -> Tensor:
        factors = [along(axis, values) for axis, values in zip(self.axes, x.unbind(1), strict=True)]
        factors[0] = factors[0] * self.term.variance.sqrt()
        envelope = reduce(torch.mul, (f.index_select(0, kept) for f, kept in zip(factors, self.kept, strict=True)))
        if self.term.frequency is None:
            return envelope
        return (carrier(self.term, x).T.contiguous()[:, None] * envelope).flatten(0, 1)
