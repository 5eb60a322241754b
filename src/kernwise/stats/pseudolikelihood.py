"""The marginal pseudolikelihood of a Gaussian kernel's bandwidth (Flaxman, Sejdinovic, Cunningham and Filippi 2016)."""

import math
from dataclasses import dataclass

import numpy as np
import torch
from scipy.optimize import minimize_scalar
from torch import Tensor

from kernwise.kernels import RBF, squared_distance
from kernwise.solvers.algebra import LOG_2PI
from kernwise.storage import storable

LANDMARKS = 100
_GRID_RATIO = 1.7
_STRAY = 10.0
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
        # J = diag(k) (z − x) / θ². With the landmarks nearest first, z − x = LQᵀ for a lower trapezoidal L.
        parts = zip(x.split(64), nearest.split(64), strict=True)
        self._lower = torch.cat([torch.linalg.qr((z[i] - row[:, None]).mT, mode="r")[1].mT for row, i in parts])

    def log_jacobians(self, theta: float) -> Tensor:
        """log γ(xᵢ) = ½ log det(JᵀJ) for each row. With more columns than landmarks it is ½ log det(JJᵀ).

        Column j of diag(k) L is divided by kⱼ, its largest weight, and that factor is added back as a logarithm.
        Nothing underflows, however small θ is.
        """
        rank = self._lower.shape[2]
        log_k = self._sorted / (-2 * theta**2)
        balanced = (log_k[:, :, None] - log_k[:, None, :rank]).clamp_(-60, 0).exp_().mul_(self._lower)
        gram = balanced.mT @ balanced
        gram.diagonal(0, 1, 2).mul_(1 + 1e-13).add_(1e-24)
        return torch.linalg.slogdet(gram)[1] / 2 + log_k[:, :rank].sum(1) - 2 * rank * math.log(theta)

    def __call__(self, theta: float) -> float:
        n, m = self._cross.shape
        cross = gaussian(self._cross, theta)
        u = cross.mean(0)
        # R's factor π^(D/2) θ^D overflows in many dimensions, so S is diagonalised and kept in logarithms.
        values, vectors = torch.linalg.eigh(gaussian(self._between, math.sqrt(2) * theta))
        log_prior = values.clamp(min=1e-300).log() + self.dimensions * math.log(math.sqrt(math.pi) * theta)
        log_s = torch.logaddexp(log_prior, u.new_tensor(-math.log(n)))
        misfit = ((u @ vectors).square() * (-log_s).exp()).sum() + (cross - u).square().sum()
        normal = -0.5 * (log_s.sum() + misfit + m * math.log(n) + m * n * LOG_2PI)
        return float(normal + self.log_jacobians(theta).sum())

    def grid(self) -> np.ndarray:
        """Bandwidths from well below the distance to the nearest landmark to the width of the data."""
        low = self._sorted[self._sorted > 1e-20].quantile(0.5 / self._sorted.shape[1]).sqrt() / 3
        high = 2 * self._sorted[:, -2].median().sqrt().clamp(min=low)
        return np.geomspace(float(low), float(high), 2 + int(math.log(high / low, _GRID_RATIO)))


def gaussian(r2: Tensor, bandwidth: float) -> Tensor:
    """exp(−r² / 2θ²) at squared distances ``r2``."""
    return (r2 * (-0.5 / bandwidth**2)).clamp_(min=-RBF.limit / 2).exp_()


@storable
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
    values = np.array([objective(theta) for theta in grid])
    top = int(values.argmax())
    around = np.log(grid[[max(top - 1, 0), min(top + 1, len(grid) - 1)]])
    found = minimize_scalar(lambda t: -objective(math.exp(t)), bounds=around, options={"xatol": 0.03})
    return LikelihoodCurve(unit * grid, values / len(rows), unit * math.exp(found.x))
