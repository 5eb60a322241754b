"""Nearest-neighbour search, by a tree where the points lie near a few axes and otherwise by matrix products."""

import math

import scipy
import torch
from torch import Tensor

# Up to this many dimensions a tree is exact, and keeps float64 resolution along long series.
_TREE_WIDTH = 5
# With more, it needs many points, and nearly all of their variance along a few axes.
_TREE_ROWS, _MAX_WIDTH, _MAIN_AXES, _MAIN_SHARE = 3000, 300, 14, 0.95
# It then skips cells that could bring the last neighbour no more than 1 + this times nearer. That is over twice as
# fast, and finds over nine in ten of the nearest.
_SLACK = 0.75
# Queries are always padded to this many, so that rounding, and with it the choice among near ties, is the same
# in any batch.
_QUERIES = 64


class NeighborIndex:
    """Finds each query's nearest points by Euclidean distance. Both are float64 (n, d)."""

    def nearest(self, queries: Tensor, count: int) -> Tensor:
        """(m, count) positions among the points, nearest first, with ``count`` capped at their number."""
        raise NotImplementedError


def index_points(points: Tensor) -> NeighborIndex:
    rows, width = points.shape
    if width <= _TREE_WIDTH:
        return _Tree(points)
    centre = points[:: 1 + rows // _TREE_ROWS].median(0).values
    if rows >= _TREE_ROWS and width <= _MAX_WIDTH:
        sample = points[:: rows // _TREE_ROWS] - centre
        variances, axes = torch.linalg.eigh(sample.T @ sample)
        if variances[-_MAIN_AXES:].sum() >= _MAIN_SHARE * variances.sum():
            return _TurnedTree(points, centre, axes.flip(1))
    return _Products(points, centre)


class _Tree(NeighborIndex):
    slack = 0.0

    def __init__(self, points: Tensor) -> None:
        self._tree = scipy.spatial.KDTree(
            self._placed(points).numpy(force=True), 24, balanced_tree=False, compact_nodes=False
        )

    def _placed(self, rows: Tensor) -> Tensor:
        return rows

    def nearest(self, queries: Tensor, count: int) -> Tensor:
        count, workers = min(count, self._tree.n), min(torch.get_num_threads(), math.ceil(len(queries) / _QUERIES))
        found = self._tree.query(self._placed(queries).numpy(force=True), count, self.slack, workers=workers or 1)[1]
        return torch.as_tensor(found, device=queries.device).reshape(len(queries), count)


class _TurnedTree(_Tree):
    """A tree along the points' principal ``axes``."""

    slack = _SLACK

    def __init__(self, points: Tensor, centre: Tensor, axes: Tensor) -> None:
        self._centre, self._axes = centre, axes
        super().__init__(points)

    def _placed(self, rows: Tensor) -> Tensor:
        # float32 wipes out the product's rounding, which depends on the batch and would decide ties.
        return ((rows - self._centre).clamp(-1e12, 1e12) @ self._axes).float()


class _Products(NeighborIndex):
    """A query's nearest points have the largest scores q·p − ½‖p‖²."""

    def __init__(self, points: Tensor, centre: Tensor) -> None:
        self._size, self._centre = len(points), centre
        centred = (points - centre).float()
        self._group = max(1, min(32, math.isqrt(self._size // 64)))
        self._table = centred.new_zeros(math.ceil(self._size / self._group) * self._group, points.shape[1] + 1)
        self._table[: self._size] = torch.cat([centred, -0.5 * centred.square().sum(1, keepdim=True)], 1)
        self._table[self._size :, -1] = -torch.finfo(torch.float32).max

    @torch.no_grad()
    def nearest(self, queries: Tensor, count: int) -> Tensor:
        count = min(count, self._size)
        padded = self._table.new_ones(math.ceil(len(queries) / _QUERIES) * _QUERIES, self._table.shape[1])
        padded[: len(queries), :-1] = (queries - self._centre).clamp(-1e12, 1e12)
        scores = self._table.new_empty(_QUERIES, len(self._table))
        found = [self._best(torch.mm(block, self._table.T, out=scores), count) for block in padded.split(_QUERIES)]
        return torch.cat(found)[: len(queries)]

    def _best(self, scores: Tensor, count: int) -> Tensor:
        # The best `count` scores lie in the `count` groups with the best maxima, and a maximum is far cheaper
        # than a partial sort.
        grouped = scores.view(_QUERIES, self._group, -1)
        stride = grouped.shape[2]
        groups = grouped.amax(1).topk(min(count, stride), sorted=False).indices
        members = (groups[:, None] + stride * torch.arange(self._group, device=scores.device)[:, None]).flatten(1)
        return members.gather(1, scores.gather(1, members).topk(count).indices)
