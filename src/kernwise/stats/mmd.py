"""The maximum mean discrepancy, from kernel sums over bins of rows."""

from typing import Any

import numpy as np
import torch
from torch import Tensor

from kernwise.arrays.cholesky import cholesky, half_solve
from kernwise.bases import block_rows, blocks, choose_pivots
from kernwise.devices import resolve_device
from kernwise.kernels import Kernel
from kernwise.stats.bins import Bins
from kernwise.stats.families import Family, one_kernel
from kernwise.stats.samples import as_sample, pool
from kernwise.stats.space import Space, some_rows, tiles

# Up to this many pooled rows every pair is evaluated. Beyond it, the kernels are projected on landmarks.
MAX_QUADRATIC_ROWS = 5000
LANDMARKS = 256


def _add_by_bin(total: Tensor, index: Tensor, values: Tensor) -> None:
    """Add the rows of ``values`` to the rows ``index`` of ``total``; the index is sorted."""
    bins = torch.arange(int(index[0]), int(index[-1]) + 1, device=index.device)
    total[bins[0] : bins[-1] + 1] += (bins[:, None] == index).to(values) @ values


def _pair_sums(family: Family, rows: Tensor, index: Tensor) -> Tensor:
    """(kernels, bins, bins) sums of k over all pairs of distinct rows; ``index`` is each row's bin, sorted."""
    count, rows, index = int(index[-1]) + 1, rows.to(family.device), index.to(family.device)
    sums = rows.new_zeros(len(family.bandwidths), count, count)
    parts = tiles(rows)
    for number, tile in enumerate(parts):
        by_row = rows.new_zeros(len(family.bandwidths), count, len(rows[tile]))
        for other in parts[: number + 1]:
            for total, matrix in zip(by_row, family.matrices(rows[other], rows[tile]), strict=True):
                _add_by_bin(total, index[other], matrix.triu(1) if other == tile else matrix)
        sums.index_add_(2, index[tile], by_row)
    return sums + sums.mT


def _landmark_sums(family: Family, rows: Tensor, bins: Bins, rng: np.random.Generator) -> Tensor:
    """The same sums in each kernel's inducing basis, in time linear in the rows.

    Features are linear in k(x, Z), so k is summed over each bin first and whitened afterwards.
    """
    candidates = some_rows(rows, min(block_rows(rows.shape[1], 2 * LANDMARKS), 12 * LANDMARKS), rng)
    points = candidates[choose_pivots(family.kernel, candidates, LANDMARKS, tolerance=1e-4)]
    points, index = points.to(family.device), bins.index.to(family.device)
    sums = points.new_zeros(len(family.bandwidths), len(bins.sizes), len(points))
    for part in blocks(len(rows), 2 * len(points)):
        matrices = family.matrices(rows[bins.order[part]], points, torch.float32)
        for total, matrix in zip(sums, matrices, strict=True):
            _add_by_bin(total, index[part], matrix)
    inner = torch.stack(list(family.matrices(points, points)))
    # The jitter keeps single precision's rounding from being whitened into features.
    inner.diagonal(0, 1, 2).mul_(1 + 1e-6)
    features = half_solve(cholesky(inner), sums.mT)
    return features.mT @ features


def resampled_mmd(family: Family, rows: Tensor, bins: Bins, rng: np.random.Generator) -> np.ndarray:
    """(kernels, 1 + resamples) values of the unbiased MMD², the observed one first."""
    rows = family.prepare(rows)
    if len(rows) <= MAX_QUADRATIC_ROWS:
        return bins.mmd_squared(_pair_sums(family, rows[bins.order], bins.index), within=True)
    if (rows == rows[0]).all():
        return np.zeros((len(family.bandwidths), len(bins.labels)))
    return bins.mmd_squared(_landmark_sums(family, rows, bins, rng), within=False)


@torch.no_grad()
def mmd_squared(x: Any, y: Any, kernel: Kernel | None = None, *, unbiased: bool = True, device: str = "auto") -> float:
    """‖μ_P − μ_Q‖², from every pair of rows, in quadratic time and bounded memory.

    Parameters
    ----------
    x, y : arrays of shape (m, d) and (n, d), data frames, or images
    kernel : Kernel, optional
        By default a Gaussian kernel with the median bandwidth.
    unbiased : bool
        Leave out each row's product with itself. The estimate can then be negative. With ``False`` it is the
        squared distance between the two empirical embeddings.
    device : str
        Where the kernel matrices are computed; "auto" takes a CUDA GPU if there is one.

    Returns
    -------
    float
        In the kernel's own units: from 0 to 2 for a Gaussian kernel, but for the error of the estimate.
    """
    first, second = as_sample(x, "x", least=2), as_sample(y, "y", least=2)
    m, n, rng = len(first), len(second), np.random.default_rng(0)
    space, rows = Space.learn(pool(first, second), rng)
    family = one_kernel(kernel, space, rows, rng).to(resolve_device(device))
    rows, sizes = family.prepare(rows), rows.new_tensor([m, n])
    index = torch.repeat_interleave(sizes.long())
    sums, pairs = _pair_sums(family, rows, index)[0].cpu(), torch.outer(sizes, sizes)
    if unbiased:
        pairs -= sizes.diag()
    else:
        sums += sizes.new_zeros(2).index_add_(0, index, family.kernel.diagonal(rows)).diag()
    means = sums / pairs
    return float(means.trace() - 2 * means[0, 1])
