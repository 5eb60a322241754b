"""The exact GP: one Cholesky factorisation of C = K + diag(noise)."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

from kernwise.arrays import Array, namespace
from kernwise.arrays.cholesky import Factor, cholesky, invert_factor_
from kernwise.arrays.randomness import Generator, normal
from kernwise.bases import blocks, joined, prior_functions
from kernwise.kernels import Kernel
from kernwise.kernels.base import Against
from kernwise.solvers.algebra import LOG_2PI
from kernwise.solvers.base import Posterior, Solver, joined_rows, own_rows

MAX_ROWS = 20_000


def _tiles(x: Array) -> list[slice]:
    """Row blocks; each stands for its rows of the lower triangle, which is all that is ever computed."""
    n, width = x.shape
    if n > MAX_ROWS:
        raise ValueError(f"solver='exact' takes at most {MAX_ROWS:,} rows, not {n:,}. Use solver='auto'.")
    # The kernel scales all of x again for each tile, which with many columns costs more than the product.
    return blocks(n, 4 * n, least=max(128, min(width, 1280)))


def _factorise(kernel: Kernel, x: Array, noise: Array, keep: list[Array] | None = None) -> Factor:
    """The Cholesky factor of C. ``keep`` collects K's differentiable tiles."""
    xp, tiles = namespace(x), _tiles(x)
    matrix = xp.empty((len(x), len(x)), dtype=x.dtype, device=x.device)
    for rows in tiles:
        tile = kernel.forward(x[rows], x[: rows.stop]) if len(tiles) > 1 else kernel.forward(x, x)
        matrix[rows, : rows.stop] = xp.detach(tile)
        if keep is not None:
            keep.append(tile)
    xp.diagonal(matrix)[...] += xp.detach(noise)
    return Factor(cholesky(matrix))


def _log_density(factor: Factor, y: Array, alpha: Array) -> Array:
    return -0.5 * (y @ alpha + factor.log_determinant() + len(y) * LOG_2PI)


@dataclass(frozen=True)
class Exact(Solver):
    """No approximation; time grows as n³ and memory as n²."""

    name = "exact"

    def log_likelihood(self, kernel: Kernel, x: Array, y: Array, noise: Array) -> Array:
        xp = namespace(x)
        tiles: list[Array] | None = [] if xp.is_tracking() else None
        factor = _factorise(kernel, x, noise, keep=tiles)
        with xp.untracked():
            alpha = factor.solve(y[:, None])[:, 0]
            value = _log_density(factor, y, alpha)
            if tiles is None:
                return value
            # ∂ log p / ∂K = ½(ααᵀ − C⁻¹). An entry left of a tile's diagonal block also stands for its mirror image.
            inverse, gradients, diagonal = invert_factor_(factor.lower), [], []
            for rows in _tiles(x):
                below = inverse[rows.start :]
                gradient = alpha[rows, None] * alpha[: rows.stop]
                gradients.append(xp.add_matmul_(gradient, below[:, rows].T, below[:, : rows.stop], -1))
                diagonal.append(gradient[:, rows].mul_(0.5).diagonal())
        return xp.with_gradient(value, [y, noise, *tiles], [-alpha, xp.concat(diagonal), *gradients])

    def condition(self, kernel: Kernel, x: Array, y: Array, noise: Array) -> "ExactPosterior":
        return ExactPosterior(kernel, *own_rows(x, y, noise))


class ExactPosterior(Posterior):
    """mean = k*ᵀC⁻¹y and variance = k** − k*ᵀC⁻¹k*. It keeps the training rows.

    Given the solved ``weights`` α = C⁻¹y, it factorises C only once a variance is asked for.
    """

    name = "exact"

    def __init__(self, kernel: Kernel, x: Array, y: Array, noise: Array, weights: Array | None = None) -> None:
        self.kernel, self.x, self.y, self.noise = kernel, x, y, noise
        self.width = self.n_rows = len(x)
        self.weights = self._factor.solve(y[:, None])[:, 0] if weights is None else weights

    @cached_property
    def _factor(self) -> Factor:
        with namespace(self.x).untracked():
            return _factorise(self.kernel, self.x, self.noise)

    @cached_property
    def _against(self) -> Against:
        with namespace(self.x).untracked():
            return self.kernel.against(self.x)

    def _cross(self, x: Array) -> Array:
        return joined([self._against(x[rows]) for rows in blocks(len(x), 8 * self.width, least=32)])

    def moments(self, x: Array, with_variance: bool) -> tuple[Array, Array | None]:
        cross = self._cross(x)
        if not with_variance:
            return cross @ self.weights, None
        return cross @ self.weights, self.kernel.diagonal(x) - self._factor.squared_norms(cross)

    def covariance(self, x: Array) -> Array:
        explained = self._factor.half_solve(self._cross(x.reshape(-1, x.shape[-1])).T).T.reshape(*x.shape[:-1], -1)
        return self.kernel.forward(x, x) - explained @ explained.mT

    def functions(self, count: int, generator: Generator) -> Callable[[Array], Array]:
        # Matheron's rule: a prior draw, plus the posterior mean of what it fails to explain.
        prior = prior_functions(self.kernel, count, generator)
        errors = self.noise[:, None] ** 0.5 * normal([len(self.x), count], generator, self.x)
        weights = self._factor.solve(self.y[:, None] - prior(self.x) - errors)
        return lambda x: prior(x) + joined([self._cross(x[rows]) @ weights for rows in self._blocks(x)])

    def update(self, x: Array, y: Array, noise: Array) -> "ExactPosterior":
        return ExactPosterior(self.kernel, *joined_rows(self, x, y, noise))

    def log_likelihood(self) -> float:
        return float(_log_density(self._factor, self.y, self.weights))

    def leave_one_out(self) -> tuple[Array, Array]:
        """Each y's residual and variance, noise included, given all the other rows: αᵢ / C⁻¹ᵢᵢ and 1 / C⁻¹ᵢᵢ."""
        return self.weights / self._precision, 1 / self._precision

    @cached_property
    def _precision(self) -> Array:
        inverse = invert_factor_(namespace(self.x).copy(self._factor.lower))
        inverse *= inverse
        return inverse.sum(0)
