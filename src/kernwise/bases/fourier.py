"""Random Fourier features, and functions drawn from a prior with them."""

import math
from collections.abc import Callable

import torch
from torch import Tensor

from kernwise.bases.base import Basis
from kernwise.bases.sums import blocks
from kernwise.kernels import Kernel
from kernwise.kernels.base import normal
from kernwise.storage import storable

_PRIOR_RANK = 4096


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
    basis = FourierBasis(kernel, _PRIOR_RANK, seed=int(torch.randint(2**31, (), generator=generator)))
    weights = normal([basis.rank, count], generator, torch.empty(0, dtype=torch.float64))
    return lambda x: torch.cat([basis.features(x[rows]) @ weights.to(x) for rows in blocks(len(x), basis.rank, 256)])
