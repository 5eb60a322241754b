"""How far a row lies outside the training inputs."""

import math

import torch
from torch import Tensor, nn

from kernwise.bases import blocks
from kernwise.kernels import squared_distance
from kernwise.networks import Scaler
from kernwise.storage import storable

_DIRECTIONS = 48
_LANDMARKS = 256
_MAX_OUTLIERS = 768
_SAMPLE_ROWS = 20_000
# Added to each direction's variance, so that a rounding error across a flat direction is not a novelty.
_RIDGE = 1e-3
_LEAST_SQUARED_RADIUS = 0.25


@storable
class Novelty(nn.Module):
    """0 within ``radius`` of a landmark, rising smoothly to 1 far from all, on whitened inputs.

    A network can map an unfamiliar input onto a familiar feature, so this looks at the inputs themselves.
    """

    directions: Tensor
    spreads: Tensor
    landmarks: Tensor

    def __init__(self, scaler: Scaler, directions: Tensor, spreads: Tensor, landmarks: Tensor, radius: float) -> None:
        super().__init__()
        self.scaler, self.radius = scaler, radius
        self.register_buffer("directions", directions)
        self.register_buffer("spreads", spreads)
        self.register_buffer("landmarks", landmarks)

    @classmethod
    def learn(cls, x: Tensor, shape: tuple[int, ...]) -> "Novelty":
        """From rows in random order. The radius takes in 99% of them, and the rest become landmarks too."""
        scaler = Scaler.learn(x, shape)
        sample = scaler(x[: min(_SAMPLE_ROWS, max(500, 2**22 // x.shape[1]))]).flatten(1)
        directions, variances = principal_axes(sample, _DIRECTIONS)
        rest = (sample.square().mean(0).sum() - variances.sum()) / max(x.shape[1] - len(variances), 1)
        novelty = cls(scaler, directions, (torch.cat([variances, rest[None].clamp(min=0)]) + _RIDGE).sqrt(), x, 1.0)
        points = novelty._whiten(x[: len(sample)])
        count = min(_LANDMARKS, math.ceil(len(x) / 2))
        novelty.landmarks = points[:count].clone()
        squares = novelty._nearest(points[count:] if len(points) > count else points)
        novelty.radius = math.sqrt(max(float(squares.quantile(0.99)), _LEAST_SQUARED_RADIUS))
        novelty.cover(x[: 10 * _SAMPLE_ROWS])
        return novelty

    def cover(self, x: Tensor) -> None:
        """Add landmarks, the farthest first, until these rows are within the radius."""
        parts = (self._whiten(x[rows]) for rows in blocks(len(x), x.shape[1]))
        points = torch.cat([part[self._nearest(part) > self.radius**2] for part in parts])
        squares = self._nearest(points)
        added: list[Tensor] = []
        while len(points) and len(added) < _MAX_OUTLIERS:
            added.append(points[squares.argmax()][None])
            squares = torch.minimum(squares, (points - added[-1]).square().sum(1))
            points, squares = points[squares > self.radius**2], squares[squares > self.radius**2]
        self.landmarks = torch.cat([self.landmarks, *added])

    def forward(self, x: Tensor) -> Tensor:
        excess = (self._nearest(self._whiten(x)) / self.radius**2 - 1).clamp(0, 1e6)
        return excess * torch.rsqrt(1 + excess.square())

    def _whiten(self, x: Tensor) -> Tensor:
        """The coordinates along the main directions, then the distance from their span."""
        z = self.scaler(x).flatten(1).clamp(-1e9, 1e9)
        along = z @ self.directions
        # Kept above 0, where the root has no gradient.
        rest = (z.square().sum(1, keepdim=True) - along.square().sum(1, keepdim=True)).clamp(min=1e-30)
        return torch.cat([along, rest.sqrt() * (z.shape[1] > along.shape[1])], 1) / self.spreads

    def _nearest(self, points: Tensor) -> Tensor:
        parts = blocks(len(points), len(self.landmarks))
        return torch.cat([points[:0, 0], *(squared_distance(points[p], self.landmarks).amin(1) for p in parts)])


def principal_axes(rows: Tensor, count: int) -> tuple[Tensor, Tensor]:
    """The top ``count`` eigenvectors (d, count) and eigenvalues of the rows' second moment."""
    if rows.shape[1] <= len(rows):
        values, vectors = torch.linalg.eigh(rows.T @ rows)
    else:
        values, left = torch.linalg.eigh(rows @ rows.T)
        vectors = nn.functional.normalize(rows.T @ left[:, -count:], dim=0, eps=1e-4)
    return vectors[:, -count:].contiguous(), values[-count:].clamp(min=0) / len(rows)
