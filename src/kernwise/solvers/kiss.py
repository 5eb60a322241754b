"""KISS-GP: the kernel interpolated from a regular grid."""

from dataclasses import dataclass

from torch import Tensor

from kernwise.bases import Basis, GridBasis
from kernwise.kernels import Kernel
from kernwise.solvers.basis import BasisSolver


@dataclass(frozen=True)
class Kiss(BasisSolver):
    """A grid over the rows' bounding box, with ``size`` nodes on each axis or as many as the kernel needs."""

    size: int | None = None
    name = "kiss"

    def basis(self, kernel: Kernel, x: Tensor) -> Basis:
        return GridBasis(kernel, x.detach().amin(0), x.detach().amax(0), self.size)
