"""Exact nearest-neighbour search."""

import math

import scipy
import torch
from torch import Tensor

# A tree is faster up to this many dimensions, and keeps float64 resolution along long series.
_TREE_WIDTH = 5
# Queries are always padded to this many, so that rounding, and with it the choice among near ties, is the same
# in any batch.
_QUERIES = 64


class NeighborIndex:
    """Finds each query's nearest ``points``, both float64 (n, d), by Euclidean distance."""

    def __init__(self, points: Tensor) -> None:
        self._size = len(points)
        self._tree = None
        if points.shape[1] <= _TREE_WIDTH:
            self._tree = scipy.spatial.KDTree(points.numpy(force=True), balanced_tree=False, compact_nodes=False)
            return
        self._centre = points.median(0).values
        centred = (points - self._centre).float()
        # A query's nearest points have the largest scores q·p − ½‖p‖².
        self._group = max(1, min(32, math.isqrt(self._size // 64)))
        self._table = centred.new_zeros(math.ceil(self._size / self._group) * self._group, points.shape[1] + 1)
        self._table[: self._size] = torch.cat([centred, -0.5 * centred.square().sum(1, keepdim=True)], 1)
        self._table[self._size :, -1] = -torch.finfo(torch.float32).max

    @torch.no_grad()
    def nearest(self, queries: Tensor, count: int) -> Tensor:
        """(m, count) positions in ``points``, with ``count`` capped at their number."""
        count = min(count, self._size)
        if self._tree is not None:
            found = self._tree.query(queries.numpy(force=True), k=count, workers=torch.get_num_threads())[1]
            return torch.as_tensor(found, device=queries.device).reshape(len(queries), count)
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
        return members.gather(1, scores.gather(1, members).topk(count, sorted=False).indices)
