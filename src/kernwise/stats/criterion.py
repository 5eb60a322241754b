"""The Hilbert–Schmidt independence criterion as a bare statistic."""

from itertools import combinations_with_replacement
from typing import Any

import numpy as np
import torch

from kernwise.devices import resolve_device
from kernwise.kernels import Kernel
from kernwise.stats.families import one_kernel
from kernwise.stats.samples import paired_samples
from kernwise.stats.space import Space, tiles


@torch.no_grad()
def hsic(
    x: Any, y: Any, kernel_x: Kernel | None = None, kernel_y: Kernel | None = None, *, device: str = "auto"
) -> float:
    """tr(KHLH) / n², from every pair of rows, in quadratic time and bounded memory.

    Parameters
    ----------
    x, y : arrays of shape (n, d) and (n, e), data frames, or images
    kernel_x, kernel_y : Kernel, optional
        By default Gaussian kernels with the median bandwidth.
    device : str
        Where the kernel matrices are computed; "auto" takes a CUDA GPU if there is one.

    Returns
    -------
    float
        At least 0, in the product of the two kernels' units. For independent x and y it shrinks as 1 / n.
    """
    rng, place, sides = np.random.default_rng(0), resolve_device(device), []
    for sample, kernel in zip(paired_samples(x, y, least=2), (kernel_x, kernel_y), strict=True):
        space, rows = Space.learn(sample, rng)
        family = one_kernel(kernel, space, rows, rng).to(place)
        rows = family.prepare(rows).to(place)
        # HSIC is blind to a constant in the kernel, and a large one would cancel the digits that matter.
        sides.append((family, rows, next(family.matrices(rows[:1], rows[:1]))))
    n, products, sums = len(rows), rows.new_zeros(()), rows.new_zeros(2, len(rows))
    parts = tiles(max((rows for _, rows, _ in sides), key=torch.numel))
    # The matrices are symmetric, so a tile below the diagonal also stands for its mirror image.
    for down, across in combinations_with_replacement(parts, 2):
        both = [next(family.matrices(rows[down], rows[across])) - offset for family, rows, offset in sides]
        products += (1 + (down != across)) * (both[0].flatten() @ both[1].flatten())
        for total, tile in zip(sums, both, strict=True):
            total[down] += tile.sum(1)
            if down != across:
                total[across] += tile.sum(0)
    first, second = sums / n
    return max(float(products / n**2 - 2 * (first @ second) / n + first.mean() * second.mean()), 0.0)
