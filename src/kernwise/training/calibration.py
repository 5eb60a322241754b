"""Learning a calibration from the errors on rows that the model had not seen, and scoring such errors."""

import math

import numpy as np
import torch
from torch import Tensor

from kernwise.prediction.calibration import PRIOR_ROWS, Calibration

_MAX_SIZES = 20_000
# The least variance, as shares of the mean squared error. A rare miss on a row that looked easy is then not absurd.
_FLOORS = np.array([0.03, 0.1, 0.3, 1.0])


def learn_calibration(residuals: Tensor, variances: Tensor, rescale: bool, optimism: float = 1.0) -> Calibration:
    """``optimism`` is how much larger squared errors will be on rows that tuned nothing."""
    squares, stated = optimism * residuals.square().numpy(force=True), variances.clamp(min=1e-300).numpy(force=True)
    scale, floor = 1.0, 0.0
    if rescale and len(squares):
        floors = _FLOORS[:, None] * squares.mean()
        scales = ((squares / (stated + floors)).sum(1, keepdims=True) + PRIOR_ROWS) / (len(squares) + PRIOR_ROWS)
        calibrated = scales * (stated + floors)
        best = (squares / calibrated + np.log(calibrated)).sum(1).argmin()
        scale, floor = scales.item(best), floors.item(best)
    return Calibration(scale, floor, np.sort(np.sqrt(squares / (scale * (stated + floor)))[-_MAX_SIZES:]))


def crps(residuals: Tensor, variances: Tensor) -> Tensor:
    """Each row's continuous ranked probability score under a Gaussian: an absolute error that also judges the std."""
    std = variances.clamp(min=1e-300).sqrt()
    z = residuals / std
    density = torch.exp(-0.5 * z.square()) / math.sqrt(2 * math.pi)
    return std * (z * torch.erf(z / math.sqrt(2)) + 2 * density - 1 / math.sqrt(math.pi))
