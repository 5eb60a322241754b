"""Learning which inputs are familiar."""

import math
from dataclasses import replace

import torch
from torch import Tensor, nn

from kernwise.networks import learn_scaler
from kernwise.prediction.novelty import Novelty

_DIRECTIONS = 48
_LANDMARKS = 256
_SAMPLE_ROWS = 20_000
# Added to each direction's variance, so that a rounding error across a flat direction is not a novelty.
_RIDGE = 1e-3
_LEAST_SQUARED_RADIUS = 0.25


def learn_novelty(x: Tensor, shape: tuple[int, ...]) -> Novelty:
    """From rows in random order. The radius takes in 99% of them, and the rest become landmarks too."""
    scaler = learn_scaler(x, shape)
    sample = scaler(x[: min(_SAMPLE_ROWS, max(500, 2**22 // x.shape[1]))]).flatten(1)
    directions, variances = principal_axes(sample, _DIRECTIONS)
    rest = (sample.square().mean(0).sum() - variances.sum()) / max(x.shape[1] - len(variances), 1)
    novelty = Novelty(scaler, directions, (torch.cat([variances, rest[None].clamp(min=0)]) + _RIDGE).sqrt(), x, 1.0)
    points = novelty.whiten(x[: len(sample)])
    count = min(_LANDMARKS, math.ceil(len(x) / 2))
    novelty = replace(novelty, landmarks=points[:count].clone())
    squares = novelty.nearest(points[count:] if len(points) > count else points)
    radius = math.sqrt(max(float(squares.quantile(0.99)), _LEAST_SQUARED_RADIUS))
    return replace(novelty, radius=radius).covering(x[: 10 * _SAMPLE_ROWS])


def principal_axes(rows: Tensor, count: int) -> tuple[Tensor, Tensor]:
    """The top ``count`` eigenvectors (d, count) and eigenvalues of the rows' second moment."""
    if rows.shape[1] <= len(rows):
        values, vectors = torch.linalg.eigh(rows.T @ rows)
    else:
        values, left = torch.linalg.eigh(rows @ rows.T)
        vectors = nn.functional.normalize(rows.T @ left[:, -count:], dim=0, eps=1e-4)
    return vectors[:, -count:].contiguous(), values[-count:].clamp(min=0) / len(rows)
