"""KISS-GP by preconditioned conjugate gradients, for grids whose rank is too high for a dense basis.

With K_UU = RRᵀ, A = WᵀΣ⁻¹W and b = WᵀΣ⁻¹y, the mean on the grid is Rv, where (I + RᵀAR) v = Rᵀb. K_UU is multilevel
Toeplitz, so R is applied by FFT, in O(m log m), or for the RBF by a Kronecker product.
"""

import math
from collections.abc import Callable
from functools import cached_property

import numpy as np
import scipy

from kernwise.arrays import Array, like, namespace, to_numpy
from kernwise.arrays.randomness import Generator
from kernwise.errors import FitError
from kernwise.kernels import Kernel
from kernwise.solvers.base import Posterior, joined_rows
from kernwise.solvers.lattice import Lattice
from kernwise.solvers.neighbors import Neighbors, NeighborsPosterior
from kernwise.solvers.preconditioners import preconditioner
from kernwise.solvers.repeats import merge_groups

# The preconditioned residual, relative to its start.
TOLERANCE = 1e-7
MAX_STEPS = 5000
# For each number of axes, the cells that a variance is conditioned on.
_CELLS = {1: 48, 2: 128, 3: 192}
_TRIAL_ROWS = 128


def grid_mean(lattice: Lattice, kernel: Kernel, x: Array, y: Array, noise: Array) -> np.ndarray:
    """The posterior mean at the nodes. It raises if the residual does not reach the tolerance."""
    axes, weights, root = x.shape[1], lattice.weights(x), to_numpy(noise) ** -0.5
    weights.data *= np.repeat(root, 4**axes)
    # A has 7ᵈ bands, so with many rows to a node it is quicker to apply than W and Wᵀ.
    banded = weights.T.tocsr() @ weights if weights.shape[1] * 7**axes < weights.nnz else None
    basis = preconditioner(lattice, kernel, x, root, weights.T @ root)

    def product(v: np.ndarray) -> np.ndarray:
        u = basis.to_grid(v)
        return basis.damping * v + basis.from_grid(weights.T @ (weights @ u) if banded is None else banded @ u)

    rhs = basis.from_grid(weights.T @ (root * to_numpy(y)))
    operator = scipy.sparse.linalg.LinearOperator((len(rhs),) * 2, product, dtype=float)
    solution, _ = scipy.sparse.linalg.cg(operator, rhs, rtol=TOLERANCE / 2, maxiter=MAX_STEPS)
    residual, start = np.linalg.norm(product(solution) - rhs), np.linalg.norm(rhs)
    if not residual <= TOLERANCE * start:
        raise FitError(
            f"conjugate gradients reached a relative residual of {residual / start:.1e} in {MAX_STEPS:,} steps, not "
            f"{TOLERANCE:.0e}: the rows are too uneven for so little noise. Use solver='neighbors'."
        )
    return basis.to_grid(solution)


class ToeplitzPosterior(Posterior):
    """The mean is interpolated from its ``values`` at the nodes. It keeps the training rows.

    A short kernel's variance depends only on the rows nearby, so it comes from a local GP on the rows merged into
    small cells, as do covariances and samples.
    """

    name = "kiss"
    dense_sample_limit = NeighborsPosterior.dense_sample_limit

    def __init__(
        self, kernel: Kernel, x: Array, y: Array, noise: Array, size: int | None, lattice: Lattice, values: Array
    ) -> None:
        self.kernel, self.size, self.width, self.n_rows = kernel, size, 4 ** x.shape[1], len(x)
        self.x, self.y, self.noise, self.lattice, self.values = x, y, noise, lattice, values
        if math.prod(lattice.sizes) != len(values) or min(lattice.sizes) < 4:
            raise ValueError(f"the grid has {lattice.sizes} nodes, and there are {len(values):,} values")

    @classmethod
    def solved(cls, kernel: Kernel, x: Array, y: Array, noise: Array, size: int | None) -> "ToeplitzPosterior":
        with namespace(x).untracked():
            lattice = Lattice.around(kernel, x, noise, size)
            return cls(kernel, x, y, noise, size, lattice, like(grid_mean(lattice, kernel, x, y, noise), x))

    @cached_property
    def _local(self) -> NeighborsPosterior:
        """Cells that are too large lose detail, and too small ones reach. Both overstate the variance, so the size
        that gives the least is taken."""
        trial, best = self.x[:: math.ceil(len(self.x) / _TRIAL_ROWS)], None
        for steps in (6, 4, 2.5, 1.5, 1):
            x, noise = merge_groups(self.lattice.cells(self.x, steps), self.x, self.noise)
            local = NeighborsPosterior(self.kernel, x, 0 * noise, noise, _CELLS[x.shape[1]])
            with namespace(x).untracked():
                variance = local.predict(trial)[1].mean()
            if best is not None and variance > best[0]:
                break
            best = variance, local
        assert best is not None
        return best[1]

    def moments(self, x: Array, with_variance: bool) -> tuple[Array, Array | None]:
        nodes, weights = self.lattice.stencil(x)
        return (self.values[nodes] * weights).sum(1), self._local.predict(x)[1] if with_variance else None

    def covariance(self, x: Array) -> Array:
        return self._local.covariance(x)

    def functions(self, count: int, generator: Generator) -> Callable[[Array], Array]:
        errors = self._local.functions(count, generator)
        return lambda x: self.mean(x)[:, None] + errors(x)

    def update(self, x: Array, y: Array, noise: Array) -> "ToeplitzPosterior":
        return ToeplitzPosterior.solved(self.kernel, *joined_rows(self, x, y, noise), self.size)

    def log_likelihood(self) -> float:
        with namespace(self.x).untracked():
            return float(Neighbors(96).log_likelihood(self.kernel, self.x, self.y, self.noise))
