"""The local GP: each prediction conditions on its nearest training rows."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import torch
from torch import Tensor, nn

from kernwise.bases import blocks, prior_functions
from kernwise.kernels import Kernel
from kernwise.kernels.base import normal
from kernwise.solvers.algebra import LOG_2PI, cholesky, half_solve, solve
from kernwise.solvers.base import Posterior, Solver
from kernwise.solvers.exact import Exact
from kernwise.solvers.repeats import merge_repeats
from kernwise.solvers.search import index_points
from kernwise.storage import storable

# The likelihood is a sum over rows; beyond this many it is estimated from a fixed random sample of its terms.
_LIKELIHOOD_TERMS = 2048


def _joint(kernel: Kernel, x: Tensor, near_x: Tensor, near_noise: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """For rows (m, d) with neighbours (m, k, d): C (m, k, k), k* (m, k) and k** (m,)."""
    joint = kernel(torch.cat([near_x, x[:, None]], 1))
    return joint[:, :-1, :-1] + torch.diag_embed(near_noise), joint[:, -1, :-1], joint[:, -1, -1]


def local_moments(
    kernel: Kernel, x: Tensor, near_x: Tensor, near_y: Tensor, near_noise: Tensor
) -> tuple[Tensor, Tensor]:
    """The function's mean and variance at each row, given its own neighbours, with first derivatives."""
    matrix, cross, prior = _joint(kernel, x, near_x, near_noise)
    factor, rhs = cholesky(matrix.detach()), torch.stack([cross, near_y], 2)
    if not (matrix.requires_grad or rhs.requires_grad):
        weights, whitened = half_solve(factor, rhs).unbind(2)
        return (weights * whitened).sum(1), prior - weights.square().sum(1)
    # Both expressions are stationary in b = C⁻¹k* and α = C⁻¹y, so no gradient needs to pass through the solve.
    b, alpha = solve(factor, rhs.detach()).unbind(2)
    gap = cross - (matrix @ b[:, :, None])[:, :, 0]
    return (b * near_y + alpha * gap).sum(1), prior - (b * (cross + gap)).sum(1)


def _coordinates(kernel: Kernel, x: Tensor) -> Tensor:
    coordinates = kernel.coordinates(x).detach()
    if coordinates.shape[1] == 0:
        raise ValueError(f"solver='neighbors' needs a kernel with a length-scale, not {kernel!r}. Use 'inducing'.")
    return coordinates


@storable
@dataclass(frozen=True)
class Neighbors(Solver):
    """``count`` neighbours a row. The likelihood is Vecchia's: each row given its nearest earlier rows."""

    count: int = 32
    name = "neighbors"

    @torch.no_grad()
    def _plan(self, kernel: Kernel, x: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """In a random order: the first rows, a sample of the later ones, and the earlier neighbours of each."""
        generator = torch.Generator().manual_seed(0)
        order = torch.randperm(len(x), generator=generator).to(x.device)
        later = self.count + torch.randperm(max(len(x) - self.count, 0), generator=generator)[:_LIKELIHOOD_TERMS]
        later = later.sort().values.to(x.device)
        points, near = _coordinates(kernel, x)[order], [order.new_empty(0, self.count)]
        # Rows are searched in runs: among all that precede the run, and among the earlier rows of the run itself.
        start = self.count
        while start < len(x):
            stop = math.ceil(1.5 * start)
            if len(run := later[(later >= start) & (later < stop)]):
                parts = (slice(0, start), slice(start, stop))
                found = torch.cat(
                    [p.start + index_points(points[p]).nearest(points[run], self.count) for p in parts], 1
                )
                distances = (
                    (points[found] - points[run, None]).square().sum(2).masked_fill(found >= run[:, None], math.inf)
                )
                near.append(found.gather(1, distances.topk(self.count, largest=False).indices))
            start = stop
        return order[: self.count], order[later], order[torch.cat(near)]

    def log_likelihood(self, kernel: Kernel, x: Tensor, y: Tensor, noise: Tensor) -> Tensor:
        first, later, near = self._plan(kernel, x)
        total = Exact().log_likelihood(kernel, x[first], y[first], noise[first])
        for rows in blocks(len(later), self.count**2):
            own, others = later[rows], near[rows]
            mean, variance = local_moments(kernel, x[own], x[others], y[others], noise[others])
            variance = variance.clamp(min=0) + noise[own]
            misfit = ((y[own] - mean).square() / variance + variance.log() + LOG_2PI).sum()
            total = total - 0.5 * misfit * (len(x) - len(first)) / len(later)
        return total

    def condition(self, kernel: Kernel, x: Tensor, y: Tensor, noise: Tensor) -> "NeighborsPosterior":
        return NeighborsPosterior(kernel, x, y, noise, self.count)


@storable
class NeighborsPosterior(Posterior):
    """The mean is By, with sparse weights B from each row's neighbours. It keeps the training rows."""

    name = "neighbors"
    least_rows = 64
    dense_sample_limit = 128

    def __init__(self, kernel: Kernel, x: Tensor, y: Tensor, noise: Tensor, count: int) -> None:
        self.kernel, self.count, self.n_rows = kernel, count, len(x)
        self.x, self.y, self.noise = x.detach().clone(), y.detach(), noise.detach()
        self.width = count * max(count, x.shape[1] // 4)
        self._x, self._y, self._noise = merge_repeats(self.x, self.y, self.noise)
        self._index = index_points(_coordinates(kernel, self._x))

    def _nearest(self, x: Tensor) -> Tensor:
        return self._index.nearest(_coordinates(self.kernel, x), self.count)

    def moments(self, x: Tensor, with_variance: bool) -> tuple[Tensor, Tensor | None]:
        near = self._nearest(x)
        return local_moments(self.kernel, x, self._x[near], self._y[near], self._noise[near])

    def _weights(self, x: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """For batches (b, m, d): the training rows (b, u) that each uses, and its B as (b, m, k) positions among
        them and (b, m, k) weights."""
        flat = x.flatten(0, 1)
        near, weights = self._nearest(flat), []
        for rows in self._blocks(flat):
            matrix, cross, _ = _joint(self.kernel, flat[rows], self._x[near[rows]], self._noise[near[rows]])
            weights.append(solve(cholesky(matrix.detach()), cross[:, :, None])[:, :, 0])
        used, positions = _unique_each(near.reshape(len(x), -1))
        return used, positions.view(*x.shape[:2], -1), torch.cat(weights).view(*x.shape[:2], -1)

    def covariance(self, x: Tensor) -> Tensor:
        # Local covariances do not fit together into a valid matrix. The covariance of the error f* − By does:
        # K** − BK_X* − K_*X Bᵀ + BCBᵀ, and it has the local variances on its diagonal.
        shape, x = x.shape[:-1], x.reshape(-1, *x.shape[-2:])
        used, positions, weights = self._weights(x)
        points, noise = torch.cat([self._x[used], x], 1), torch.cat([self._noise[used], x.new_zeros(x.shape[:2])], 1)
        index = torch.arange(points.shape[1], device=x.device)
        positions = torch.cat([positions, index[used.shape[1] :, None].expand(len(x), -1, 1)], 2)
        weights = torch.cat([-weights, x.new_ones(*x.shape[:2], 1)], 2)
        half = x.new_empty(len(x), len(index), x.shape[1])
        # Only the lower triangle of the points' covariance is computed, with its diagonal blocks halved.
        for rows in blocks(len(index), noise.numel(), least=32):
            tile = nn.functional.pad(self.kernel(points[:, rows.start :], points[:, rows]), (0, 0, rows.start, 0))
            tile[:, rows].mul_(0.5).diagonal(0, 1, 2).add_(0.5 * noise[:, rows])
            half[:, rows] = _combine(tile, positions, weights).mT
        lower = _combine(half, positions, weights)
        return (lower + lower.mT).view(*shape, -1)

    def functions(self, count: int, generator: torch.Generator) -> Callable[[Tensor], Tensor]:
        prior = prior_functions(self.kernel, count, generator)
        errors = self._noise.sqrt()[:, None] * normal([len(self._x), count], generator, self.x)

        def values(x: Tensor) -> Tensor:
            (used,), positions, weights = self._weights(x[None])
            unexplained = self._y[used, None] - prior(self._x[used]) - errors[used]
            return prior(x) + _combine(unexplained[None], positions, weights)[0]

        return values

    def update(self, x: Tensor, y: Tensor, noise: Tensor) -> "NeighborsPosterior":
        rows = [torch.cat(pair) for pair in ([self.x, x], [self.y, y], [self.noise, noise])]
        return Neighbors(self.count).condition(self.kernel, *rows)

    @torch.no_grad()
    def log_likelihood(self) -> float:
        return float(Neighbors(self.count).log_likelihood(self.kernel, self.x, self.y, self.noise))


def _unique_each(values: Tensor) -> tuple[Tensor, Tensor]:
    """Each row's distinct values, padded with zeros to one length, and the position of each value among them."""
    ordered, order = values.sort()
    ranks = (ordered.diff(prepend=ordered[:, :1]) > 0).cumsum(1)
    distinct = values.new_zeros(len(values), int(ranks.max()) + 1).scatter_(1, ranks, ordered)
    return distinct, torch.empty_like(ranks).scatter_(1, order, ranks)


def _combine(values: Tensor, positions: Tensor, weights: Tensor) -> Tensor:
    """Σₖ weights[b, i, k] · values[b, positions[b, i, k]]: in each batch, a sparse matrix times a dense one."""
    starts = values.shape[1] * torch.arange(len(values), device=values.device)[:, None, None]
    index, table, shares = (part.flatten(0, 1).contiguous() for part in (starts + positions, values, weights))
    sums = nn.functional.embedding_bag(index, table, per_sample_weights=shares, mode="sum")
    return sums.unflatten(0, positions.shape[:2])
