"""The exact GP: one Cholesky factorisation of C = K + diag(noise)."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import torch
from torch import Tensor

from kernwise.bases import blocks, prior_functions
from kernwise.kernels import Kernel
from kernwise.kernels.base import normal
from kernwise.solvers.algebra import (
    LOG_2PI,
    cholesky,
    half_solve,
    invert_factor_,
    log_determinant,
    solve,
    with_gradient,
)
from kernwise.solvers.base import Posterior, Solver
from kernwise.storage import storable

MAX_ROWS = 20_000


def _tiles(x: Tensor) -> list[slice]:
    """Row blocks; each stands for its rows of the lower triangle, which is all that is ever computed."""
    n, width = x.shape
    if n > MAX_ROWS:
        raise ValueError(f"solver='exact' takes at most {MAX_ROWS:,} rows, not {n:,}. Use solver='auto'.")
    # The kernel scales all of x again for each tile, which with many columns costs more than the product.
    return blocks(n, 4 * n, least=max(128, min(width, 1280)))


def _factorise(kernel: Kernel, x: Tensor, noise: Tensor, keep: list[Tensor] | None = None) -> Tensor:
    """The Cholesky factor of C. ``keep`` collects K's differentiable tiles."""
    tiles = _tiles(x)
    matrix = x.new_empty(len(x), len(x))
    for rows in tiles:
        tile = kernel(x[rows], x[: rows.stop]) if len(tiles) > 1 else kernel(x)
        matrix[rows, : rows.stop] = tile.detach()
        if keep is not None:
            keep.append(tile)
    matrix.diagonal().add_(noise.detach())
    return cholesky(matrix)


def _log_density(factor: Tensor, y: Tensor, alpha: Tensor) -> Tensor:
    return -0.5 * (y @ alpha + log_determinant(factor) + len(y) * LOG_2PI)


@storable
@dataclass(frozen=True)
class Exact(Solver):
    """No approximation; time grows as n³ and memory as n²."""

    name = "exact"

    def log_likelihood(self, kernel: Kernel, x: Tensor, y: Tensor, noise: Tensor) -> Tensor:
        if not torch.is_grad_enabled():
            return x.new_tensor(self.condition(kernel, x, y, noise).log_likelihood())
        tiles: list[Tensor] = []
        factor = _factorise(kernel, x, noise, keep=tiles)
        with torch.no_grad():
            alpha = solve(factor, y[:, None])[:, 0]
            value = _log_density(factor, y, alpha)
            # ∂ log p / ∂K = ½(ααᵀ − C⁻¹). An entry left of a tile's diagonal block also stands for its mirror image.
            inverse, gradients, diagonal = invert_factor_(factor), [], []
            for rows in _tiles(x):
                below = inverse[rows.start :]
                gradient = torch.outer(alpha[rows], alpha[: rows.stop])
                gradient.addmm_(below[:, rows].T, below[:, : rows.stop], alpha=-1)
                diagonal.append(gradient[:, rows].mul_(0.5).diagonal())
                gradients.append(gradient)
        return with_gradient(value, [y, noise, *tiles], [-alpha, torch.cat(diagonal), *gradients])

    def condition(self, kernel: Kernel, x: Tensor, y: Tensor, noise: Tensor) -> "ExactPosterior":
        return ExactPosterior(kernel, x, y, noise)


@storable
class ExactPosterior(Posterior):
    """mean = k*ᵀC⁻¹y and variance = k** − k*ᵀC⁻¹k*. It keeps the training rows."""

    name = "exact"

    def __init__(self, kernel: Kernel, x: Tensor, y: Tensor, noise: Tensor) -> None:
        self.kernel, self.x, self.y, self.noise = kernel, x.detach().clone(), y.detach(), noise.detach()
        self.width = self.n_rows = len(x)
        with torch.no_grad():
            self._factor = _factorise(kernel, self.x, self.noise)
            self._alpha = solve(self._factor, self.y[:, None])[:, 0]

    def _cross(self, x: Tensor) -> Tensor:
        return torch.cat([self.kernel(x[rows], self.x) for rows in blocks(len(x), 2 * self.width, least=64)])

    def moments(self, x: Tensor, with_variance: bool) -> tuple[Tensor, Tensor | None]:
        cross = self._cross(x)
        if not with_variance:
            return cross @ self._alpha, None
        return cross @ self._alpha, self.kernel.diagonal(x) - half_solve(self._factor, cross.T).square().sum(0)

    def covariance(self, x: Tensor) -> Tensor:
        explained = half_solve(self._factor, self._cross(x.flatten(0, -2)).T).T.unflatten(0, x.shape[:-1])
        return self.kernel(x) - explained @ explained.mT

    def functions(self, count: int, generator: torch.Generator) -> Callable[[Tensor], Tensor]:
        # Matheron's rule: a prior draw, plus the posterior mean of what it fails to explain.
        prior = prior_functions(self.kernel, count, generator)
        errors = self.noise.sqrt()[:, None] * normal([len(self.x), count], generator, self.x)
        weights = solve(self._factor, self.y[:, None] - prior(self.x) - errors)
        return lambda x: prior(x) + torch.cat([self._cross(x[rows]) @ weights for rows in self._blocks(x)])

    def update(self, x: Tensor, y: Tensor, noise: Tensor) -> "ExactPosterior":
        return ExactPosterior(self.kernel, *map(torch.cat, ([self.x, x], [self.y, y], [self.noise, noise])))

    def log_likelihood(self) -> float:
        return float(_log_density(self._factor, self.y, self._alpha))

    def leave_one_out(self) -> tuple[Tensor, Tensor]:
        """Each y's residual and variance, noise included, given all the other rows: αᵢ / C⁻¹ᵢᵢ and 1 / C⁻¹ᵢᵢ."""
        return self._alpha / self._precision, 1 / self._precision

    @cached_property
    def _precision(self) -> Tensor:
        return invert_factor_(self._factor.clone()).square_().sum(0)
