"""Cholesky factors, and solving with them."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

from kernwise.arrays.libraries import Array, namespace
from kernwise.arrays.trees import Plain
from kernwise.errors import FitError


def cholesky(matrix: Array) -> Array:
    """The lower factor of (..., n, n) matrices, of which only the lower triangle is read.

    One that rounding has left indefinite gets the least jitter that works, at most 1e-6 of its diagonal.
    """
    xp = namespace(matrix)
    factor, failed = xp.try_cholesky(matrix)
    for jitter in (1e-12, 1e-10, 1e-8, 1e-6):
        if not failed.any():
            break
        bad = xp.copy(failed)
        nudged = matrix[bad]
        xp.diagonal(nudged)[...] *= 1 + jitter
        factor[bad], failed[bad] = xp.try_cholesky(nudged)
    if failed.any() or not xp.isfinite(xp.diagonal(factor)).all():
        cause = "is not positive definite" if xp.isfinite(xp.tril(matrix)).all() else "holds NaN or infinite values"
        raise FitError(f"the kernel matrix {cause}; check the kernel's parameters, or allow more noise")
    return factor


@dataclass(frozen=True, eq=False)
class Factor(Plain):
    """The ``lower`` triangular L of a matrix LLᵀ, or a batch of them, ready to be solved with many times."""

    lower: Array

    @cached_property
    def _substitute(self) -> Callable[..., Array]:
        return namespace(self.lower).substitution(self.lower)

    def half_solve(self, rhs: Array) -> Array:
        """L⁻¹ rhs."""
        return self._substitute(rhs)

    def back_solve(self, rhs: Array) -> Array:
        """L⁻ᵀ rhs."""
        return self._substitute(rhs, transposed=True)

    def solve(self, rhs: Array) -> Array:
        """(LLᵀ)⁻¹ rhs."""
        return self.back_solve(self.half_solve(rhs))

    def squared_norms(self, rows: Array) -> Array:
        """‖L⁻¹r‖² for each row r."""
        whitened = self.half_solve(rows.T)
        return namespace(rows).einsum("ij,ij->j", whitened, whitened)

    def log_determinant(self) -> Array:
        xp = namespace(self.lower)
        return 2 * xp.log(xp.diagonal(self.lower)).sum()


def half_solve(lower: Array, rhs: Array) -> Array:
    """L⁻¹ rhs, for a factor that is used once."""
    return Factor(lower).half_solve(rhs)


def invert_factor_(lower: Array) -> Array:
    """Overwrite a lower triangular matrix with its inverse, in a third of the work of solving against I."""
    if len(lower) <= 256:
        lower[...] = half_solve(lower, namespace(lower).eye(len(lower), dtype=lower.dtype, device=lower.device))
        return lower
    half = len(lower) // 2
    top, corner, bottom = lower[:half, :half], lower[half:, :half], lower[half:, half:]
    corner[...] = -Factor(top).back_solve(half_solve(bottom, corner).T).T
    invert_factor_(top)
    invert_factor_(bottom)
    return lower
