"""GP regression on a sum of kernels in their bases, with each kernel's weight chosen by evidence."""

from dataclasses import dataclass

import numpy as np
import scipy

from kernwise.bases import blocks
from kernwise.errors import FitError

# Sums are taken from float32 products, whose rounding the first of these shares of the diagonal outweighs. Where many
# rows are equal their rounding adds up, and it takes more.
_ROUNDING = (3e-6, 1e-4, 1e-2)


def cross(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """aᵀb, added up in float64 over blocks of rows."""
    total = np.zeros((a.shape[1], b.shape[1]))
    for rows in blocks(len(a), a.shape[1], 1024):
        total += a[rows].T @ b[rows]
    return total


@dataclass(frozen=True)
class Ridge:
    """The posterior mean ``weights``, and for each of them the share, from 0 to 1, that the data determine."""

    weights: np.ndarray
    determined: np.ndarray


def inverse_root(gram: np.ndarray, penalty: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """L⁻¹ for LLᵀ = ΦᵀΦ + diag(ridge), and that ridge: the ``penalty``, and enough more to outweigh rounding."""
    for share in _ROUNDING:
        ridge, matrix = penalty + share * gram.diagonal(), gram.copy()
        matrix.flat[:: len(gram) + 1] += ridge
        factor, failed = scipy.linalg.lapack.dpotrf(matrix.T, lower=True, overwrite_a=True)
        if not failed:
            return scipy.linalg.lapack.dtrtri(factor, lower=True, overwrite_c=True)[0], ridge
    raise FitError("the kernel matrix of the conditioning variables is not positive definite")


def solve_ridge(gram: np.ndarray, moment: np.ndarray, penalty: np.ndarray) -> Ridge:
    """w = M⁻¹Φᵀy with M = ΦᵀΦ + diag(penalty)."""
    root, ridge = inverse_root(gram, penalty)
    return Ridge(root.T @ (root @ moment), 1 - ridge * np.vecdot(root.T, root.T))


def raise_evidence(
    gram: np.ndarray, moment: np.ndarray, total: float, n: int, parts: np.ndarray, penalties: np.ndarray, steps: int
) -> np.ndarray:
    """Each part's noise-to-prior ratio λ after some of MacKay's fixed-point steps on the marginal likelihood.

    ``gram``, ``moment`` and ``total`` are ΦᵀΦ, Φᵀy and yᵀy, and ``parts`` gives the kernel that each column of Φ
    belongs to. With γ a part's effective number of weights, σ² = ‖y − Φw‖² / (n − Σγ) and λ = σ²γ / ‖w‖².
    """
    for _ in range(steps):
        fit = solve_ridge(gram, moment, penalties[parts])
        misfit = total - fit.weights @ (2 * moment - gram @ fit.weights)
        noise = max(misfit, 1e-9 * total) / max(n - fit.determined.sum(), 1)
        used, size = np.bincount(parts, fit.determined), np.bincount(parts, fit.weights**2)
        penalties, before = (noise * (used.clip(0) + 1e-9) / (size + 1e-16)).clip(1e-8, 1e3 * n), penalties
        if np.abs(used * np.log(penalties / before)).max() < 1:
            break
    return penalties
