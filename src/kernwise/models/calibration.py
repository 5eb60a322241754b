"""Matching the stated uncertainty to the errors on rows that the model had not seen."""

import math
from dataclasses import dataclass
from statistics import NormalDist

import numpy as np
import torch
from torch import Tensor

from kernwise.storage import storable

# The model's own Gaussian counts as this many rows, so that a handful of residuals cannot mislead.
_PRIOR_ROWS = 10
_ENOUGH_ROWS = 300
_MAX_SIZES = 20_000
# The least variance, as shares of the mean squared error. A rare miss on a row that looked easy is then not absurd.
_FLOORS = np.array([0.03, 0.1, 0.3, 1.0])


def _gaussian_half_width(level: float) -> float:
    return -NormalDist().inv_cdf((1 - level) / 2)


@storable
@dataclass(frozen=True)
class Calibration:
    """``floor`` is added to a new observation's variance, and ``scale`` then multiplies it.

    ``sizes`` are the sorted |residual| / std of the held-out rows, after both.
    """

    scale: float
    floor: float
    sizes: np.ndarray

    @classmethod
    def learn(cls, residuals: Tensor, variances: Tensor, rescale: bool, optimism: float = 1.0) -> "Calibration":
        """``optimism`` is how much larger squared errors will be on rows that tuned nothing."""
        squares, stated = optimism * residuals.square().numpy(force=True), variances.clamp(min=1e-300).numpy(force=True)
        scale, floor = 1.0, 0.0
        if rescale and len(squares):
            floors = _FLOORS[:, None] * squares.mean()
            scales = ((squares / (stated + floors)).sum(1, keepdims=True) + _PRIOR_ROWS) / (len(squares) + _PRIOR_ROWS)
            calibrated = scales * (stated + floors)
            best = (squares / calibrated + np.log(calibrated)).sum(1).argmin()
            scale, floor = scales.item(best), floors.item(best)
        return cls(scale, floor, np.sort(np.sqrt(squares / (scale * (stated + floor)))[-_MAX_SIZES:]))

    def variances(self, stated: Tensor) -> Tensor:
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
        levels = np.arange(count + 1) / (count + 1)
        measured = np.interp(level, levels, [0, *self.sizes]) * max(1, gaussian / _gaussian_half_width(levels[-1]))
        # Under heavy tails the middle quantiles are tiny, and even a small share of the Gaussian's would swamp them.
        prior_rows = _PRIOR_ROWS * max(0, 1 - count / _ENOUGH_ROWS)
        return float((count * measured + prior_rows * gaussian) / (count + prior_rows))


def crps(residuals: Tensor, variances: Tensor) -> Tensor:
    """Each row's continuous ranked probability score under a Gaussian: an absolute error that also judges the std."""
    std = variances.clamp(min=1e-300).sqrt()
    z = residuals / std
    density = torch.exp(-0.5 * z.square()) / math.sqrt(2 * math.pi)
    return std * (z * torch.erf(z / math.sqrt(2)) + 2 * density - 1 / math.sqrt(math.pi))
