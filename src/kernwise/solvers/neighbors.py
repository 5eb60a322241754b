"""The local GP: each prediction conditions on its nearest training rows."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, cached_property

import numpy as np

from kernwise.arrays import Array, like, namespace, to_numpy
from kernwise.arrays.cholesky import Factor, cholesky
from kernwise.arrays.randomness import Generator, normal
from kernwise.bases import blocks, prior_functions
from kernwise.kernels import Kernel
from kernwise.kernels.base import Among
from kernwise.kernels.neighborhoods import Neighborhoods
from kernwise.solvers.algebra import LOG_2PI
from kernwise.solvers.base import Posterior, Solver, joined_rows, own_rows
from kernwise.solvers.exact import Exact
from kernwise.solvers.repeats import merge_repeats
from kernwise.solvers.search import TREE_ROWS, NeighborIndex, index_points

# The likelihood is a sum over rows; beyond this many it is estimated from a fixed random sample of its terms.
_LIKELIHOOD_TERMS = 2048
# Larger than any square that a factor's row can hold.
_HUGE = 1e300


def _joint(kernel: Kernel, x: Array, near_x: Array, near_noise: Array) -> tuple[Array, Array, Array]:
    """For rows (m, d) with neighbours (m, k, d): C (m, k, k), k* (m, k) and k** (m,)."""
    xp = namespace(x)
    points = xp.concat([near_x, x[:, None]], axis=1)
    joint = kernel.forward(points, points)
    matrix = xp.copy(joint[:, :-1, :-1])
    xp.diagonal(matrix)[...] += near_noise
    return matrix, joint[:, -1, :-1], joint[:, -1, -1]


def local_moments(kernel: Kernel, x: Array, near_x: Array, near_y: Array, near_noise: Array) -> tuple[Array, Array]:
    """The function's mean and variance at each row, given its own neighbours, with first derivatives."""
    xp, (matrix, cross, prior) = namespace(x), _joint(kernel, x, near_x, near_noise)
    # Both expressions are stationary in b = C⁻¹k* and α = C⁻¹y, so no gradient needs to pass through the solve.
    solved = Factor(cholesky(xp.detach(matrix))).solve(xp.detach(xp.stack([cross, near_y], axis=2)))
    b, alpha = solved[:, :, 0], solved[:, :, 1]
    gap = cross - (matrix @ b[:, :, None])[:, :, 0]
    return (b * near_y + alpha * gap).sum(1), prior - (b * (cross + gap)).sum(1)


@cache
def _bordered_layout(k: int) -> np.ndarray:
    """Where each entry of [[C, ·, ·], [k*ᵀ, huge, ·], [yᵀ, 0, huge]] stands among [pairs, C's diagonal, y, huge, 0]."""
    pairs = k * (k + 1) // 2
    layout = np.full((k + 2, k + 2), pairs + 2 * k + 1)
    layout[np.tril_indices(k + 1, -1)] = np.arange(pairs)
    layout[np.diag_indices(k + 2)] = [*range(pairs, pairs + k), pairs + 2 * k, pairs + 2 * k]
    layout[-1, :k] = pairs + k + np.arange(k)
    return layout.ravel()


def _coordinates(kernel: Kernel, x: Array) -> Array:
    coordinates = namespace(x).detach(kernel.coordinates(x))
    if coordinates.shape[1] == 0:
        raise ValueError(f"solver='neighbors' needs a kernel with a length-scale, not {kernel!r}. Use 'inducing'.")
    return coordinates


@dataclass(frozen=True)
class Neighbors(Solver):
    """``count`` neighbours a row. The likelihood is Vecchia's: each row given its nearest earlier rows."""

    count: int = 32
    name = "neighbors"

    def _plan(self, kernel: Kernel, x: Array) -> tuple[Array, Array, Array]:
        """In a random order: the first rows, a sample of the later ones, and the earlier neighbours of each."""
        # The order is drawn by one library, so that a model has one likelihood wherever it keeps its arrays.
        generator = np.random.default_rng(0)
        order = generator.permutation(len(x))
        later = np.sort(self.count + generator.permutation(max(len(x) - self.count, 0))[:_LIKELIHOOD_TERMS])
        points, near = to_numpy(_coordinates(kernel, x))[order], []
        # Rows are searched in runs: among all that precede the run, and among the earlier rows of the run itself.
        start = self.count
        while start < len(x):
            stop = math.ceil(1.5 * start)
            if len(run := later[(later >= start) & (later < stop)]):
                parts = (slice(0, start), slice(start, stop))
                found = np.hstack([p.start + index_points(points[p]).nearest(points[run], self.count) for p in parts])
                distances = np.where(found < run[:, None], ((points[found] - points[run, None]) ** 2).sum(2), np.inf)
                near.append(np.take_along_axis(found, distances.argsort(kind="stable")[:, : self.count], 1))
            start = stop
        neighbors = np.vstack(near) if near else later
        return like(order[: self.count], x), like(order[later], x), like(order[neighbors], x)

    def log_likelihood(self, kernel: Kernel, x: Array, y: Array, noise: Array) -> Array:
        first, later, near = self._plan(kernel, x)
        total = Exact().log_likelihood(kernel, x[first], y[first], noise[first])
        for rows in blocks(len(later), self.count**2):
            own, others = later[rows], near[rows]
            mean, variance = local_moments(kernel, x[own], x[others], y[others], noise[others])
            variance = variance.clip(min=0) + noise[own]
            misfit = ((y[own] - mean) ** 2 / variance + namespace(x).log(variance) + LOG_2PI).sum()
            total = total - 0.5 * misfit * (len(x) - len(first)) / len(later)
        return total

    def condition(self, kernel: Kernel, x: Array, y: Array, noise: Array) -> "NeighborsPosterior":
        _coordinates(kernel, x[:1])
        return NeighborsPosterior(kernel, *own_rows(x, y, noise), self.count)


class NeighborsPosterior(Posterior):
    """The mean is By, with sparse weights B from each row's neighbours. It keeps the training rows.

    From ``tree_rows`` distinct rows, the search for neighbours may be approximate.
    """

    name = "neighbors"
    least_rows = 16
    dense_sample_limit = 128

    def __init__(
        self, kernel: Kernel, x: Array, y: Array, noise: Array, count: int, tree_rows: int = TREE_ROWS
    ) -> None:
        self.kernel, self.count, self.n_rows, self.tree_rows = kernel, count, len(x), tree_rows
        self.x, self.y, self.noise = x, y, noise
        self.width = count * max(4 * count, x.shape[1])

    @cached_property
    def _distinct(self) -> tuple[Array, Array, Array]:
        return merge_repeats(self.x, self.y, self.noise)

    @cached_property
    def _index(self) -> NeighborIndex:
        return index_points(_coordinates(self.kernel, self._distinct[0]), self.tree_rows)

    @cached_property
    def _prepared(self) -> tuple[Among, Array]:
        """The kernel among the distinct rows, and C's diagonal."""
        x, _, noise = self._distinct
        with namespace(x).untracked():
            return self.kernel.among(x), self.kernel.diagonal(x) + noise

    def _nearest(self, x: Array) -> Array:
        return self._index.nearest(_coordinates(self.kernel, x), self.count)

    def moments(self, x: Array, with_variance: bool) -> tuple[Array, Array | None]:
        xp, near = namespace(x), self._nearest(x)
        if xp.tracks(x):
            return local_moments(self.kernel, x, *(xp.take_rows(part, near) for part in self._distinct))
        (among, diagonal), (m, k) = self._prepared, near.shape
        ends = xp.zeros((m, 2), dtype=x.dtype, device=x.device)
        ends[:, 0] = _HUGE
        entries = xp.concat([among(x, Neighborhoods(near)), diagonal[near], self._distinct[1][near], ends], axis=1)
        # L⁻¹k* and L⁻¹y are the last rows of the factor of C with k* and y as its border.
        factor = cholesky(xp.take_columns(entries, like(_bordered_layout(k), x)).reshape(m, k + 2, k + 2))
        weights, whitened = factor[:, k, :k], factor[:, k + 1, :k]
        return xp.vecdot(weights, whitened), self.kernel.diagonal(x) - xp.vecdot(weights, weights)

    def _weights(self, x: Array) -> tuple[Array, Array, Array]:
        """For batches (b, m, d): the training rows (b, u) that each uses, and its B as (b, m, k) positions among
        them and (b, m, k) weights."""
        xp, flat, (points, _, noise) = namespace(x), x.reshape(-1, x.shape[-1]), self._distinct
        near, weights = self._nearest(flat), []
        for rows in self._blocks(flat):
            matrix, cross, _ = _joint(self.kernel, flat[rows], points[near[rows]], noise[near[rows]])
            weights.append(Factor(cholesky(xp.detach(matrix))).solve(cross[:, :, None])[:, :, 0])
        used, positions = (like(part, x) for part in _unique_each(to_numpy(near).reshape(len(x), -1)))
        return used, positions.reshape(*x.shape[:2], -1), xp.concat(weights).reshape(*x.shape[:2], -1)

    def covariance(self, x: Array) -> Array:
        # Local covariances do not fit together into a valid matrix. The covariance of the error f* − By does:
        # K** − BK_X* − K_*X Bᵀ + BCBᵀ, and it has the local variances on its diagonal.
        xp, shape, x = namespace(x), x.shape[:-1], x.reshape(-1, *x.shape[-2:])
        used, positions, weights = self._weights(x)
        points = xp.concat([self._distinct[0][used], x], axis=1)
        noise = xp.concat([self._distinct[2][used], xp.zeros_like(x[:, :, 0])], axis=1)
        size, own = points.shape[1], xp.arange(used.shape[1], points.shape[1], device=x.device)
        positions = xp.concat([positions, xp.broadcast_to(own[:, None], (*x.shape[:2], 1))], axis=2)
        weights = xp.concat([-weights, xp.ones_like(x[:, :, :1])], axis=2)
        half = xp.empty((len(x), size, x.shape[1]), dtype=x.dtype, device=x.device)
        # Only the lower triangle of the points' covariance is computed, with its diagonal blocks halved.
        for rows in blocks(size, len(x) * size, least=32):
            tile = xp.zeros((len(x), size, rows.stop - rows.start), dtype=x.dtype, device=x.device)
            tile[:, rows.start :] = self.kernel.forward(points[:, rows.start :], points[:, rows])
            xp.diagonal(tile[:, rows])[...] += noise[:, rows]
            tile[:, rows] *= 0.5
            half[:, rows] = _combine(tile, positions, weights).mT
        lower = _combine(half, positions, weights)
        return (lower + lower.mT).reshape(*shape, -1)

    def functions(self, count: int, generator: Generator) -> Callable[[Array], Array]:
        prior, (points, y, noise) = prior_functions(self.kernel, count, generator), self._distinct
        errors = noise[:, None] ** 0.5 * normal([len(points), count], generator, points)

        def values(x: Array) -> Array:
            (used,), positions, weights = self._weights(x[None])
            unexplained = y[used, None] - prior(points[used]) - errors[used]
            return prior(x) + _combine(unexplained[None], positions, weights)[0]

        return values

    def update(self, x: Array, y: Array, noise: Array) -> "NeighborsPosterior":
        return NeighborsPosterior(self.kernel, *joined_rows(self, x, y, noise), self.count, self.tree_rows)

    def log_likelihood(self) -> float:
        with namespace(self.x).untracked():
            return float(Neighbors(self.count).log_likelihood(self.kernel, self.x, self.y, self.noise))


def _unique_each(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each row's distinct values, padded with zeros to one length, and the position of each value among them."""
    order = values.argsort()
    ordered = np.take_along_axis(values, order, 1)
    ranks = (np.diff(ordered, prepend=ordered[:, :1]) > 0).cumsum(1)
    distinct, positions = np.zeros((len(values), ranks.max() + 1), values.dtype), np.empty_like(ranks)
    np.put_along_axis(distinct, ranks, ordered, 1)
    np.put_along_axis(positions, order, ranks, 1)
    return distinct, positions


def _combine(values: Array, positions: Array, weights: Array) -> Array:
    """Σₖ weights[b, i, k] · values[b, positions[b, i, k]]: in each batch, a sparse matrix times a dense one."""
    xp = namespace(values)
    starts = values.shape[1] * xp.arange(len(values), device=values.device)[:, None, None]
    table, index, shares = (part.reshape(-1, part.shape[2]) for part in (values, starts + positions, weights))
    return xp.weighted_rows(table, index, shares).reshape(*positions.shape[:2], -1)
