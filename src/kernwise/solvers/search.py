"""Nearest-neighbour search, by a tree where the points lie near a few axes and otherwise by matrix products."""

import math

import numpy as np

from kernwise.arrays import Array, like, namespace, to_numpy
from kernwise.bases import blocks, joined

# Up to this many dimensions a tree is exact, and keeps float64 resolution along long series.
_TREE_WIDTH = 5
# With more, it needs nearly all of the points' variance along a few axes, and many points to be the faster.
_MAX_WIDTH, _MAIN_AXES, _MAIN_SHARE, _SAMPLE_ROWS = 300, 14, 0.95, 3000
TREE_ROWS = 20_000
# It then skips cells that could bring the last neighbour no more than 1 + this times nearer. That is over twice as
# fast, and finds over nine in ten of the nearest.
_SLACK = 0.75
_QUERIES_A_THREAD = 64
# Whole numbers this far from 0, as vectors, have scores that float32 holds exactly.
_RADIUS = 2000.0
# Rounding to those may misplace the last few neighbours, so this many more are measured.
_SPARE = 4


class NeighborIndex:
    """Finds each query's nearest points by Euclidean distance. Both are float64 (n, d)."""

    def nearest(self, queries: Array, count: int) -> Array:
        """(m, count) positions among the points, nearest first, with ``count`` capped at their number."""
        raise NotImplementedError


def index_points(points: Array, tree_rows: int = TREE_ROWS) -> NeighborIndex:
    """An index of the points. From ``tree_rows`` of them, it may miss a few neighbours to save time."""
    rows, width = points.shape
    if width <= _TREE_WIDTH:
        return _Tree(points)
    some = np.sort(to_numpy(points[:: 1 + rows // _SAMPLE_ROWS]), axis=0)
    centre = some[(len(some) - 1) // 2]
    if width > _MAX_WIDTH:
        return _Products(points, like(centre, points), None)
    is_large = rows >= max(tree_rows, _SAMPLE_ROWS)
    sample = to_numpy(points[:: rows // _SAMPLE_ROWS if is_large else 1]) - centre
    variances, axes = np.linalg.eigh(sample.T @ sample)
    if is_large and variances[-_MAIN_AXES:].sum() >= _MAIN_SHARE * variances.sum():
        return _TurnedTree(points, centre, axes[:, ::-1].copy())
    # A sum of kernels on the same columns repeats them, and directions in which no point differs decide nothing.
    spanned = axes[:, variances > 1e-14 * variances[-1]]
    is_flat = not is_large and 0 < spanned.shape[1] < width
    return _Products(points, like(centre, points), like(spanned, points) if is_flat else None)


class _Tree(NeighborIndex):
    slack = 0.0

    def __init__(self, points: Array) -> None:
        from scipy.spatial import KDTree

        self._tree = KDTree(self._placed(to_numpy(points)), 24, balanced_tree=False, compact_nodes=False)

    def _placed(self, rows: np.ndarray) -> np.ndarray:
        return rows

    def nearest(self, queries: Array, count: int) -> Array:
        count = min(count, self._tree.n)
        workers = min(namespace(queries).thread_count(), math.ceil(len(queries) / _QUERIES_A_THREAD))
        found = self._tree.query(self._placed(to_numpy(queries)), count, self.slack, workers=workers or 1)[1]
        return like(found.reshape(len(queries), count), queries)


class _TurnedTree(_Tree):
    """A tree along the points' principal ``axes``."""

    slack = _SLACK

    def __init__(self, points: Array, centre: np.ndarray, axes: np.ndarray) -> None:
        self._centre, self._axes = centre, axes
        super().__init__(points)

    def _placed(self, rows: np.ndarray) -> np.ndarray:
        # float32 wipes out the product's rounding, which depends on the batch and would decide ties.
        return ((rows - self._centre).clip(-1e12, 1e12) @ self._axes).astype(np.float32)


class _Products(NeighborIndex):
    """A query's nearest points have the largest scores 2q·p − ‖p‖².

    On whole numbers those are exact in any order of summation, so ties fall the same way in any batch. They pick a
    shortlist, and true distances rank it.
    """

    def __init__(self, points: Array, centre: Array, axes: Array | None) -> None:
        xp, self._points, self._centre, self._axes = namespace(points), points, centre, axes
        # A few outliers must not make the grid coarse. Their own scores are merely rounded.
        radius = float(np.quantile(np.linalg.norm(to_numpy(points - centre), axis=1), 0.99))
        self._scale = _RADIUS / (radius or 1.0)
        whole = self._whole(points)
        self._group = max(1, min(32, math.isqrt(len(points) // 100)))
        padded = math.ceil(len(points) / self._group) * self._group
        self._table = xp.zeros((whole.shape[1] + 1, padded), dtype=xp.float32, device=points.device)
        self._table[:-1, : len(points)] = 2 * whole.T
        self._table[-1, : len(points)] = -xp.vecdot(whole, whole)
        self._table[-1, len(points) :] = -float(np.finfo(np.float32).max)

    def _whole(self, rows: Array) -> Array:
        xp, centred = namespace(rows), rows - self._centre
        turned = centred if self._axes is None else centred @ self._axes
        return xp.astype(xp.floor(turned * self._scale + 0.5).clip(-1e12, 1e12), xp.float32)

    def nearest(self, queries: Array, count: int) -> Array:
        xp, listed = namespace(queries), min(count + _SPARE, len(self._points))
        whole = self._whole(xp.detach(queries))
        whole = xp.concat([whole, xp.ones_like(whole[:, :1])], axis=1)
        found = []
        for rows in blocks(len(queries), self._table.shape[1], least=64):
            shortlist = self._best(whole[rows] @ self._table, listed)
            gaps = xp.take_rows(self._points, shortlist)
            gaps -= xp.detach(queries[rows, None])
            found.append(_picked(shortlist, xp.vecdot(gaps, gaps).argsort(stable=True)[:, :count]))
        return joined(found)

    def _best(self, scores: Array, count: int) -> Array:
        # The best `count` scores lie in the `count` groups with the best maxima, and a maximum is far cheaper
        # than a partial sort.
        xp, grouped = namespace(scores), scores.reshape(len(scores), self._group, -1)
        stride = grouped.shape[2]
        groups = xp.largest(xp.max(grouped, axis=1), min(count, stride))
        members = groups[:, None] + stride * xp.arange(self._group, device=scores.device)[:, None]
        members = members.reshape(len(scores), -1)
        return _picked(members, xp.largest(_picked(scores, members), count))


def _picked(values: Array, positions: Array) -> Array:
    """Each row's values at its own positions."""
    starts = namespace(values).arange(len(values), device=values.device)[:, None] * values.shape[1]
    return values.reshape(-1).take(positions + starts)
