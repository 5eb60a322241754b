"""KISS-GP: the kernel interpolated from a regular grid."""

from dataclasses import dataclass

from kernwise.arrays import Array, namespace
from kernwise.bases import Basis, GridBasis
from kernwise.bases.grid import RankTooHighError
from kernwise.kernels import Kernel
from kernwise.solvers.base import Posterior, own_rows
from kernwise.solvers.basis import BasisSolver
from kernwise.solvers.neighbors import Neighbors
from kernwise.solvers.toeplitz import ToeplitzPosterior


@dataclass(frozen=True)
class Kiss(BasisSolver):
    """A grid over the rows' bounding box, with ``size`` nodes on each axis or as many as the kernel needs.

    Where the grid's rank is too high for a dense basis, the kernel is short beside the box. The mean then comes from
    conjugate gradients, and the likelihood from each row's neighbours.
    """

    size: int | None = None
    name = "kiss"

    def basis(self, kernel: Kernel, x: Array) -> Basis:
        xp = namespace(x)
        return GridBasis(kernel, xp.min(xp.detach(x), axis=0), xp.max(xp.detach(x), axis=0), self.size)

    def log_likelihood(self, kernel: Kernel, x: Array, y: Array, noise: Array) -> Array:
        try:
            return super().log_likelihood(kernel, x, y, noise)
        except RankTooHighError:
            return Neighbors().log_likelihood(kernel, x, y, noise)

    def condition(self, kernel: Kernel, x: Array, y: Array, noise: Array) -> Posterior:
        try:
            return super().condition(kernel, x, y, noise)
        except RankTooHighError:
            return ToeplitzPosterior.solved(kernel, *own_rows(x, y, noise), self.size)
