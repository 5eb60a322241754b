"""Random Fourier features, and functions drawn from a prior with them."""

import math
from collections.abc import Callable

import torch
from torch import Tensor

from kernwise.bases.base import Basis
from kernwise.kernels import Kernel
from kernwise.storage import storable

_PRIOR_RANK, _BLOCK_ROWS = 4096, 1024


@storable
class FourierBasis(Basis):
    """``rank`` random waves drawn from the kernel's spectrum. The error in K shrinks as 1/√rank."""

    name = "fourier"
    is_projection = False

    def __init__(self, kernel: Kernel, rank: int, seed: int = 0) -> None:
        self.kernel, self.rank, self.seed = kernel, rank, seed

    def features(self, x: Tensor) -> Tensor:
        return self.kernel.waves(x, self.rank, torch.Generator().manual_seed(self.seed)) / math.sqrt(self.rank)


def prior_functions(kernel: Kernel, count: int, generator: torch.Generator) -> Callable[[Tensor], Tensor]:
    """``count`` functions from the prior, as one callable from (n, d) rows to (n, count) values."""
    seed = int(torch.randint(2**31, (), generator=generator))
    # The waves are drawn again for each block, so a block must be large enough to repay that.
    return lambda x: torch.cat([kernel.draws(part, _PRIOR_RANK, count, seed) for part in x.split(_BLOCK_ROWS)])
