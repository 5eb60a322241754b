"""Relabelling whole bins of rows (Domingo-Enrich, Dwivedi and Mackey, "Cheap permutation testing", 2025).

Equal bins are exchangeable whenever rows are, so the test stays exact, and a resample costs bins², not rows².
Rows left over keep their label in every resample, and still count in the statistic.
"""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

_BINS = 128
_MAX_BINS = 256
_LEAST_BINS_A_SAMPLE = 16
_LEAST_BLOCKS_A_SAMPLE = 10
_LEFT_OVER_BINS = 8
_BLOCK_MEMORIES = 1.5
_SHIFTS = "circular shifts"


@dataclass(frozen=True)
class Bins:
    """The pooled rows in bins, and which bins go to the first sample in each resample.

    Attributes
    ----------
    order : (n,) int
        The rows, bin after bin.
    sizes : (bins,) int
    labels : (1 + resamples, bins) float
        1 for the first sample. The first row is the observed labelling.
    gap : int
        Pairs of rows from different bins at most this far apart are left out, because they are correlated.
    """

    order: Tensor
    sizes: Tensor
    labels: Tensor
    gap: int
    null: str

    @property
    def index(self) -> Tensor:
        """The bin of each row of ``order``."""
        return torch.repeat_interleave(self.sizes)

    @property
    def is_shifted(self) -> bool:
        return self.null == _SHIFTS

    def mmd_squared(self, sums: Tensor, within: bool) -> np.ndarray:
        """Each kernel's unbiased MMD² under each labelling, from its (kernels, bins, bins) sums over pairs of rows.

        ``within`` says whether the diagonal holds sums over distinct rows of one bin; otherwise it is ignored.
        """
        sizes, position = self.sizes.to(sums), torch.arange(len(self.sizes), device=sums.device)
        apart = (position[:, None] - position).abs()
        used = (apart > self.gap) | (within and not self.gap)
        pairs = (torch.outer(sizes, sizes) - sizes.diag()) * used
        # MMD² is blind to any f(x) + f(x′) in the kernel. With the best such term taken off, the sums over the two
        # samples are equal and the sum across is their negative, so one quadratic form gives all three.
        sums = sums * used
        offsets = torch.linalg.solve(pairs.sum(1).diag() + pairs, sums.sum(2).T).T
        centred = sums - pairs * (offsets[:, :, None] + offsets[:, None, :])
        centred[centred.abs().amax((1, 2)) <= 1e-9 * sums.abs().amax((1, 2))] = 0
        labels = self.labels.to(sums)
        first, second = labels[0], 1 - labels[0]
        scale = 1 / (first @ pairs @ first) + 1 / (second @ pairs @ second) + 2 / (first @ pairs @ second)
        return (scale * torch.stack([(labels @ matrix).mul_(labels).sum(1) for matrix in centred])).numpy(force=True)

    def mean_differences(self, features: Tensor) -> np.ndarray:
        """Each of the rows' (n, k) features' mean in the first sample less that in the second, under each labelling."""
        centred = (features - features.mean(0))[self.order]
        sums = centred.new_zeros(len(self.sizes), centred.shape[1]).index_add_(0, self.index, centred)
        m = self.labels[0] @ self.sizes.to(sums)
        return (sums.T @ self.labels.T * (1 / m + 1 / (len(centred) - m))).numpy()


def make_bins(m: int, n: int, memory: int, resamples: int, rng: np.random.Generator) -> Bins:
    """Bins for samples of ``m`` and ``n`` rows: random ones, or runs of rows if these have a ``memory``."""
    smaller, block = min(m, n), int(np.ceil(_BLOCK_MEMORIES * memory))
    size = max(1, min(-(-(m + n) // _BINS), smaller // _LEAST_BINS_A_SAMPLE))
    by_blocks = memory > 0 and smaller >= _LEAST_BLOCKS_A_SAMPLE * block
    size = max(size, block) if by_blocks else size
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

    moving = np.array(first)[moves]
    if memory and not by_blocks:
        shifts = 1 + rng.permutation(len(moving) - 1)[:resamples]
        drawn, null = np.array([np.roll(moving, shift) for shift in shifts]), _SHIFTS
    else:
        drawn = rng.permuted(np.tile(moving, (resamples, 1)), axis=1)
        null = f"permutations of blocks of {size:,} rows" if memory else "permutations"
    labels = np.tile(first, (1 + len(drawn), 1))
    labels[1:, moves] = drawn
    order = np.arange(m + n) if memory else np.concatenate([rng.permutation(m), m + rng.permutation(n)])
    return Bins(torch.tensor(order), torch.tensor(sizes), torch.tensor(labels), int(by_blocks), null)
