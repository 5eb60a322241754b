"""Dense algebra that the solvers share."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
import scipy
import torch
from torch import Tensor

from kernwise.errors import FitError
from kernwise.kernels.base import normal

LOG_2PI = math.log(2 * math.pi)


def cholesky(matrix: Tensor) -> Tensor:
    """The lower factor of (..., n, n) matrices, of which only the lower triangle is read.

    One that rounding has left indefinite gets the least jitter that works, at most 1e-6 of its diagonal.
    """
    factor, failed = torch.linalg.cholesky_ex(matrix)
    for jitter in (1e-12, 1e-10, 1e-8, 1e-6):
        if not failed.any():
            break
        bad = failed > 0
        nudged = matrix[bad]
        nudged.diagonal(0, -2, -1).mul_(1 + jitter)
        factor[bad], failed[bad] = torch.linalg.cholesky_ex(nudged)
    if failed.any() or not factor.diagonal(0, -2, -1).isfinite().all():
        cause = "is not positive definite" if matrix.tril().isfinite().all() else "holds NaN or infinite values"
        raise FitError(f"the kernel matrix {cause}; check the kernel's parameters, or allow more noise")
    return factor


def half_solve(factor: Tensor, rhs: Tensor) -> Tensor:
    """L⁻¹ rhs."""
    return torch.linalg.solve_triangular(factor, rhs, upper=False)


def solve(factor: Tensor, rhs: Tensor) -> Tensor:
    """(LLᵀ)⁻¹ rhs. Unlike ``torch.cholesky_solve``, it does not copy the factor."""
    return torch.linalg.solve_triangular(factor.mT, half_solve(factor, rhs), upper=True)


def invert_factor_(factor: Tensor) -> Tensor:
    """Overwrite a lower triangular matrix with its inverse, in a third of the work of solving against I."""
    if len(factor) <= 256:
        return factor.copy_(half_solve(factor, torch.eye(len(factor), dtype=factor.dtype, device=factor.device)))
    half = len(factor) // 2
    top, corner, bottom = factor[:half, :half], factor[half:, :half], factor[half:, half:]
    corner.copy_(torch.linalg.solve_triangular(top, half_solve(bottom, corner), upper=False, left=False).neg_())
    invert_factor_(top)
    invert_factor_(bottom)
    return factor


def log_determinant(factor: Tensor) -> Tensor:
    return 2 * factor.diagonal().log().sum()


def gaussian_draws(covariance: Tensor, count: int, generator: torch.Generator) -> Tensor:
    """(n, count) draws from N(0, covariance), which may be singular."""
    # Pivoted Cholesky stops at the rank. On correlations, rows of small variance are resolved as well as the others.
    stds = covariance.diagonal().clamp(min=1e-300).sqrt()
    correlation = (covariance / stds / stds[:, None]).clamp_(-1, 1).numpy(force=True)
    lower, order, rank, _ = scipy.linalg.lapack.dpstrf(correlation, tol=1e-12, lower=True)
    # Where rounding has left the matrix indefinite, the last pivots would inflate some rows' variances.
    root = torch.nn.functional.normalize(torch.as_tensor(np.tril(lower[:, :rank])[order.argsort()]).to(stds))
    return stds[:, None] * (root @ normal([len(root), count], generator, root)[:rank])


def with_gradient(value: Tensor, inputs: Sequence[Tensor], gradients: Sequence[Tensor | None]) -> Tensor:
    """``value`` as a differentiable function of ``inputs``, whose gradients are known in closed form."""
    return _KnownGradient.apply(value.detach(), list(gradients), *inputs)


class _KnownGradient(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, value: Tensor, gradients: list[Tensor | None], *inputs: Tensor) -> Tensor:
        ctx.gradients = gradients
        return value.clone()

    @staticmethod
    @torch.autograd.function.once_differentiable
    def backward(ctx: Any, upstream: Tensor) -> tuple[Tensor | None, ...]:
        return None, None, *(g if g is None or upstream == 1 else upstream * g for g in ctx.gradients)
