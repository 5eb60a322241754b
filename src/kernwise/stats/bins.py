"""Relabelling whole bins of rows (Domingo-Enrich, Dwivedi and Mackey, "Cheap permutation testing", 2025).

Equal bins are exchangeable whenever rows are, so the test stays exact, and a resample costs bins², not rows².
Rows left over keep their label in every resample, and still count in the statistic.
"""

import math
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from kernwise.bases import block_rows

_BINS = 128
_MAX_BINS = 256
_LEAST_BINS_A_SAMPLE = 16
_LEAST_BLOCKS_A_SAMPLE = 10
_LEFT_OVER_BINS = 8
_BLOCK_MEMORIES = 1.5
ROTATIONS = "rotations among slow waves"


@dataclass(frozen=True)
class Bins:
    """The pooled rows in bins, and which bins go to the first sample in each resample.

    Attributes
    ----------
    order : (n,) int
        The rows, bin after bin.
    sizes : (bins,) int
    labels : (1 + resamples, bins) float
        1 for the first sample. The first row is the observed labelling. Under rotations the others are any weights.
    gap : int
        Pairs of rows from different bins at most this far apart are left out, because they are correlated.
    is_clustered : bool
        Whether pairs of rows within a bin are left out for the same reason.
    """

    order: Tensor
    sizes: Tensor
    labels: Tensor
    gap: int
    null: str
    is_clustered: bool = False

    @property
    def index(self) -> Tensor:
        """The bin of each row of ``order``."""
        return torch.repeat_interleave(self.sizes)

    @property
    def is_rotated(self) -> bool:
        return self.null == ROTATIONS

    def _pairs(self, within: bool, like: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """Which pairs of bins count, how many pairs of rows each holds, and the factor from ℓᵀSℓ to MMD²."""
        sizes, position = self.sizes.to(like), torch.arange(len(self.sizes), device=like.device)
        used = ((position[:, None] - position).abs() > self.gap) | (within and not (self.gap or self.is_clustered))
        pairs, first = (torch.outer(sizes, sizes) - sizes.diag()) * used, self.labels[0].to(like)
        second = 1 - first
        return used, pairs, 1 / (first @ pairs @ first) + 1 / (second @ pairs @ second) + 2 / (first @ pairs @ second)

    def mmd_squared(self, sums: Tensor, within: bool) -> np.ndarray:
        """Each kernel's unbiased MMD² under each labelling, from its (kernels, bins, bins) sums over pairs of rows.

        ``within`` says whether the diagonal holds sums over distinct rows of one bin; otherwise it is ignored.
        """
        used, pairs, scale = self._pairs(within, sums)
        sums, labels = sums * used, self.labels.to(sums)
        offsets = _offsets(pairs, sums.sum(2))
        centred = sums - pairs * (offsets[:, :, None] + offsets[:, None, :])
        centred[centred.abs().amax((1, 2)) <= 1e-9 * sums.abs().amax((1, 2))] = 0
        return (scale * torch.stack([(labels @ matrix).mul_(labels).sum(1) for matrix in centred])).numpy(force=True)

    def mmd_of_features(self, sums: Tensor) -> np.ndarray:
        """The same for many kernels of low rank, from their features' (kernels, bins, features) sums F over each bin.

        FFᵀ is never formed: ℓᵀFFᵀℓ is ‖Fᵀℓ‖², less the terms of the pairs that do not count.
        """
        _, pairs, scale = self._pairs(False, sums)
        labels, columns = self.labels.to(sums), self.labels.T.to(sums)
        parts = sums.mT.contiguous().split(block_rows(2 * sums.shape[2] * len(labels)))
        values = torch.cat([(part @ columns).square_().sum(1) for part in parts])
        by_bin, size = (sums * sums.sum(1, keepdim=True)).sum(2), sums.square().sum((1, 2))
        for step in range(self.gap + 1):
            # A pair of neighbouring bins stands for its mirror image too.
            end = len(self.sizes) - step
            near = (sums[:, step:] * sums[:, :end]).sum(2) * (1 if step else 0.5)
            values -= 2 * near @ (labels[:, step:] * labels[:, :end]).T
            by_bin[:, step:] -= near
            by_bin[:, :end] -= near
        values -= 2 * _offsets(pairs, by_bin) @ (labels * (labels @ pairs)).T
        values[values.abs().amax(1) <= 1000 * torch.finfo(sums.dtype).eps * size] = 0
        return (scale * values).double().numpy()

    def mean_differences(self, features: Tensor) -> np.ndarray:
        """Each of the rows' (n, k) features' mean in the first sample less that in the second, under each labelling."""
        centred = (features - features.mean(0))[self.order]
        sums = centred.new_zeros(len(self.sizes), centred.shape[1]).index_add_(0, self.index, centred)
        m = self.labels[0] @ self.sizes.to(sums)
        return (sums.T @ self.labels.T * (1 / m + 1 / (len(centred) - m))).numpy()


def _offsets(pairs: Tensor, by_bin: Tensor) -> Tensor:
    """The f for which taking f(x) + f(x′) off each kernel makes its (kernels, bins) sums over partners 0.

    MMD² is blind to such a term. Without it, the sums over the two samples are equal and the sum across is their
    negative, so one quadratic form in the labels gives all three.
    """
    return torch.linalg.solve(pairs.sum(1).diag() + pairs, by_bin.T).T


def has_few_blocks(m: int, n: int, memory: int) -> bool:
    """Whether samples of ``m`` and ``n`` rows are too short for their ``memory`` to be permuted in blocks."""
    return min(m, n) < _LEAST_BLOCKS_A_SAMPLE * math.ceil(_BLOCK_MEMORIES * memory)


def permuted_bins(m: int, n: int, memory: int, resamples: int, rng: np.random.Generator) -> Bins:
    """Bins for samples of ``m`` and ``n`` rows: random ones, or runs of rows if these have a ``memory``."""
    size = max(1, math.ceil(_BLOCK_MEMORIES * memory), min(-(-(m + n) // _BINS), min(m, n) // _LEAST_BINS_A_SAMPLE))
    sizes, moves, first = [], [], []
    for rows, is_first in ((m, 1.0), (n, 0.0)):
        full = min(rows // size, _MAX_BINS)
        rest = rows - full * size
        parts = min(-(-rest // size), _LEFT_OVER_BINS)
        own = [size] * full + [(rest + part) // parts for part in range(parts)]
        # The bins that move meet in the middle, so that together they are one stretch of the series.
        step = -1 if is_first else 1
        sizes += own[::step]
        moves += ([True] * full + [False] * parts)[::step]
        first += [is_first] * len(own)
    labels = np.tile(first, (1 + resamples, 1))
    labels[1:, moves] = rng.permuted(labels[1:, moves], axis=1)
    order = np.arange(m + n) if memory else np.concatenate([rng.permutation(m), m + rng.permutation(n)])
    null = f"permutations of blocks of {size:,} rows" if memory else "permutations"
    return Bins(torch.tensor(order), torch.tensor(sizes), torch.tensor(labels), int(memory > 0), null)
