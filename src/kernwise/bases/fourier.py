"""Random Fourier features, and functions drawn from a prior with them."""

import math
from collections.abc import Callable

from kernwise.arrays import Array, namespace, needs_torch
from kernwise.arrays.randomness import Generator, Tape, integers
from kernwise.bases.base import Basis
from kernwise.kernels import Kernel

_PRIOR_RANK, _BLOCK_ROWS = 4096, 1024


class FourierBasis(Basis):
    """``rank`` random waves drawn from the kernel's spectrum. The error in K shrinks as 1/√rank.

    ``draws`` are the random numbers behind them. Without these, they come from torch's generator with this ``seed``.
    """

    name = "fourier"
    is_projection = False

    def __init__(self, kernel: Kernel, rank: int, seed: int = 0, draws: list[Array] | None = None) -> None:
        self.kernel, self.rank, self.seed, self.draws = kernel, rank, seed, draws

    @classmethod
    def drawn(cls, kernel: Kernel, rank: int, x: Array) -> "FourierBasis":
        """The basis for rows like ``x``, with its draws kept unless the kernel needs torch's generator itself."""
        if needs_torch(kernel):
            return cls(kernel, rank)
        tape = Tape([], namespace(x).generator(0))
        kernel.waves(x[:1], rank, tape)
        return cls(kernel, rank, draws=tape.draws)

    @property
    def is_torch_only(self) -> bool:
        return self.draws is None or super().is_torch_only

    def features(self, x: Array) -> Array:
        generator = namespace(x).generator(self.seed) if self.draws is None else Tape(self.draws)
        return self.kernel.waves(x, self.rank, generator) / math.sqrt(self.rank)


def prior_functions(kernel: Kernel, count: int, generator: Generator) -> Callable[[Array], Array]:
    """``count`` functions from the prior, as one callable from (n, d) rows to (n, count) values."""
    seed = int(integers(2**31, (), generator))

    def values(x: Array) -> Array:
        # The waves are drawn again for each block, so a block must be large enough to repay that.
        parts = (x[start : start + _BLOCK_ROWS] for start in range(0, len(x), _BLOCK_ROWS))
        return namespace(x).concat([kernel.draws(part, _PRIOR_RANK, count, seed) for part in parts])

    return values
