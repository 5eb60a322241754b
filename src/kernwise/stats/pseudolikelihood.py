"""The marginal pseudolikelihood of a Gaussian kernel's bandwidth (Flaxman, Sejdinovic, Cunningham and Filippi 2016)."""

import math
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from kernwise.arrays.cholesky import cholesky, half_solve
from kernwise.bases import block_rows
from kernwise.kernels import RBF, squared_distance
from kernwise.solvers.algebra import LOG_2PI

LANDMARKS = 100
_GRID_RATIO = 1.7
_STRAY = 10.0
_LOG2_E = math.log2(math.e)
# The Jacobians cost rows × columns² for each bandwidth, so wide data is judged by fewer rows.
_MAX_CELLS = 10_000


class Pseudolikelihood:
    """log p(x | θ) for (n, D) rows ``x`` and (m, D) distinct landmarks ``z``, with noise τ² = 1.

    With u = μ̂(z) and S = R_zz + I/n,

        log p = −½[log|S| + uᵀS⁻¹u + ‖K_xz − 1uᵀ‖² + m log n + mn log 2π] + Σᵢ log γ(xᵢ).
    """

    def __init__(self, x: Tensor, z: Tensor) -> None:
        self.dimensions = x.shape[1]
        self._between, self._cross = squared_distance(z, z), squared_distance(x, z)
        self._sorted, nearest = self._cross.sort(1)
        # J = diag(k) (z − x) / θ². With the landmarks nearest first, (z − x)ᵀ = QU for an upper trapezoidal U.
        parts = zip(x.split(64), nearest.split(64), strict=True)
        self._upper = torch.cat([torch.linalg.qr((z[i] - row[:, None]).mT, mode="r")[1] for row, i in parts])
        self._excess = (self._sorted[:, None] - self._sorted[:, : self._upper.shape[1], None]).clamp_(min=0)

    def log_jacobians(self, thetas: Tensor) -> Tensor:
        """(thetas, n) values of log γ(xᵢ) = ½ log det(JᵀJ). With more columns than landmarks it is ½ log det(JJᵀ).

        Row j of U diag(k) is divided by kⱼ, its largest weight, and that factor is added back as a logarithm.
        Nothing underflows, however small θ is.
        """
        rank, theta = self._upper.shape[1], thetas[:, None, None]
        balanced = gaussian(self._excess, theta[..., None]).mul_(self._upper)
        gram = balanced @ balanced.mT
        gram.diagonal(0, -2, -1).mul_(1 + 1e-13).add_(1e-24)
        largest = self._sorted[:, :rank].sum(1) / (-2 * theta[:, 0] ** 2) - 2 * rank * theta[:, 0].log()
        return torch.linalg.slogdet(gram)[1] / 2 + largest

    def __call__(self, thetas: np.ndarray) -> np.ndarray:
        parts = torch.tensor(thetas).split(block_rows(2 * self._upper.numel()))
        return torch.cat([self._log_normals(part) + self.log_jacobians(part).sum(1) for part in parts]).numpy()

    def _log_normals(self, thetas: Tensor) -> Tensor:
        (n, m), theta = self._cross.shape, thetas[:, None, None]
        cross = gaussian(self._cross, theta)
        u = cross.mean(1, keepdim=True)
        # R's factor π^(D/2) θ^D overflows in many dimensions, so the larger of it and 1/n is kept as a logarithm.
        log_prior = self.dimensions * (math.sqrt(math.pi) * theta).log()
        log_size = log_prior.clamp(min=-math.log(n))
        s = gaussian(self._between, math.sqrt(2) * theta).mul_((log_prior - log_size).exp())
        s.diagonal(0, 1, 2).add_((-log_size[:, 0]).exp() / n + 1e-13)
        factor, log_size = cholesky(s), log_size.flatten()
        log_s = 2 * factor.diagonal(0, 1, 2).log().sum(1) + m * log_size
        misfit = half_solve(factor, u.mT).square().sum((1, 2)) / log_size.exp() + cross.sub_(u).square_().sum((1, 2))
        return -0.5 * (log_s + misfit + m * math.log(n) + m * n * LOG_2PI)

    def grid(self) -> np.ndarray:
        """Bandwidths from well below the distance to the nearest landmark to the width of the data."""
        low = self._sorted[self._sorted > 1e-20].quantile(0.5 / self._sorted.shape[1]).sqrt() / 3
        high = 2 * self._sorted[:, -2].median().sqrt().clamp(min=low)
        return np.geomspace(float(low), float(high), 2 + int(math.log(high / low, _GRID_RATIO)))


def gaussian(r2: Tensor, bandwidth: float | Tensor) -> Tensor:
    """exp(−r² / 2θ²) at squared distances ``r2``."""
    # Powers of 2 take up to half the time of powers of e.
    return (r2 * (-0.5 * _LOG2_E / bandwidth**2)).clamp_(min=-0.5 * _LOG2_E * RBF.limit).exp2_()


@dataclass(frozen=True, eq=False)
class LikelihoodCurve:
    """The log pseudolikelihood per row on a grid of bandwidths, and the bandwidth that maximises it."""

    bandwidths: np.ndarray
    values: np.ndarray
    best: float


def likelihood_curve(rows: Tensor) -> LikelihoodCurve | None:
    """Learn θ from (n, D) continuous rows in random order, of which the first become the landmarks.

    The result is ``None`` where the rows repeat too much to have a density.
    """
    count = min(LANDMARKS, len(rows) // 3)
    if count < 2 or rows.shape[1] == 0 or len(landmarks := rows[:count].unique(dim=0)) <= count / 2:
        return None
    # θ^D makes the objective depend on the unit, so the columns' typical spread is taken as 1.
    unit = float(torch.pdist(landmarks).median()) / math.sqrt(2 * rows.shape[1])
    rows, landmarks = rows[count:][: _MAX_CELLS // min(rows.shape[1], LANDMARKS)] / unit, landmarks / unit
    # A row's term falls with its squared distance from the landmarks, so one wild value would decide alone.
    nearest = squared_distance(rows, landmarks).amin(1)
    rows = rows[nearest <= _STRAY**2 * nearest.quantile(0.9)]
    objective = Pseudolikelihood(rows, landmarks)
    # There are several modes, so a grid comes first.
    grid = objective.grid()
    values = objective(grid)
    top = int(values.argmax())
    logs = np.log(grid[max(top - 1, 0) : top + 2])
    between = (logs[1:] + logs[:-1]) / 2
    best = _peak(np.append(logs, between), np.append(values[max(top - 1, 0) : top + 2], objective(np.exp(between))))
    return LikelihoodCurve(unit * grid, values / len(rows), unit * math.exp(best))


def _peak(points: np.ndarray, values: np.ndarray) -> float:
    """The top of the parabola through the best of these evenly spaced points and its neighbours, if it has both."""
    order = np.argsort(points)
    points, values = points[order], values[order]
    if (top := values.argmax()) in (0, len(points) - 1):
        return points[top]
    left, right = values[top] - values[[top - 1, top + 1]]
    return points[top] + (points[1] - points[0]) * (left - right) / (2 * (left + right))
