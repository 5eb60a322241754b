"""Dense algebra that the solvers share."""

import math

import numpy as np

from kernwise.arrays import Array, like, to_numpy
from kernwise.arrays.randomness import Generator, normal

LOG_2PI = math.log(2 * math.pi)


def gaussian_draws(covariance: Array, count: int, generator: Generator) -> Array:
    """(n, count) draws from N(0, covariance), which may be singular."""
    from scipy.linalg.lapack import dpstrf

    # Pivoted Cholesky stops at the rank. On correlations, rows of small variance are resolved as well as the others.
    matrix = to_numpy(covariance)
    stds = np.sqrt(matrix.diagonal().clip(min=1e-300))
    # Rows are weighted a little by their place, or rounding would pick among equal pivots and so change the draws.
    weights = np.linspace(1, 0.99, len(stds))
    weighted = (matrix / stds / stds[:, None]).clip(-1, 1) * weights * weights[:, None]
    lower, order, rank, _ = dpstrf(weighted, tol=1e-12, lower=True)
    root = np.tril(lower[:, :rank])[order.argsort()]
    # Where rounding has left the matrix indefinite, the last pivots would inflate some rows' variances.
    root *= (stds / np.linalg.norm(root, axis=1).clip(min=1e-12))[:, None]
    return like(root @ normal([len(root), count], generator, root)[:rank], covariance)
