"""The stated uncertainty, matched to the errors on rows that the model had not seen."""

from dataclasses import dataclass
from statistics import NormalDist

import numpy as np

from kernwise.arrays import Array

# The model's own Gaussian counts as this many rows, so that a handful of residuals cannot mislead.
PRIOR_ROWS = 10
_ENOUGH_ROWS = 300


def _gaussian_half_width(level: float) -> float:
    return -NormalDist().inv_cdf((1 - level) / 2)


@dataclass(frozen=True)
class Calibration:
    """``floor`` is added to a new observation's variance, and ``scale`` then multiplies it.

    ``sizes`` are the sorted |residual| / std of the held-out rows, after both.
    """

    scale: float
    floor: float
    sizes: np.ndarray

    def variances(self, stated: Array) -> Array:
        return self.scale * (stated + self.floor)

    def half_width(self, level: float) -> float:
        """How many standard deviations on each side of the mean hold ``level`` of new observations."""
        if not 0 < level < 1:
            raise ValueError(f"level must lie between 0 and 1, such as 0.95, not {level}")
        gaussian, count = _gaussian_half_width(level), len(self.sizes)
        if count == 0:
            return gaussian
        # The k-th smallest of m sizes exceeds a new one with probability k / (m + 1). Past the largest, the
        # Gaussian's shape carries on.
        k, share = divmod(min(level * (count + 1), count), 1)
        below, above = self.sizes[int(k) - 1] if k else 0.0, self.sizes[min(int(k), count - 1)]
        measured = (below + share * (above - below)) * max(1, gaussian / _gaussian_half_width(count / (count + 1)))
        # Under heavy tails the middle quantiles are tiny, and even a small share of the Gaussian's would swamp them.
        prior_rows = PRIOR_ROWS * max(0, 1 - count / _ENOUGH_ROWS)
        return float((count * measured + prior_rows * gaussian) / (count + prior_rows))
