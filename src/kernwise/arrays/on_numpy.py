"""The namespace of NumPy arrays: the standard's functions, then what ``on_torch`` does by other means.

A name that ends in an underscore may overwrite its first argument.
"""

import math
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from typing import Any

import numpy as np
from numpy import (  # noqa: F401
    arange,
    astype,
    broadcast_to,
    concat,
    cos,
    einsum,
    empty,
    exp,
    expm1,
    eye,
    float32,
    float64,
    floor,
    int32,
    int64,
    isfinite,
    linalg,
    linspace,
    log,
    log1p,
    maximum,
    minimum,
    ones,
    roll,
    sign,
    sin,
    sort,
    sqrt,
    stack,
    std,
    subtract,
    take_along_axis,
    tril,
    vecdot,
    where,
    zeros,
)

# The rows of a triangular system that are solved at a time, and the condition above which that is done twice.
_PANEL, _ILL_CONDITIONED = 128, 1e3


# NumPy's own forms of the next four take longer to call than a short row takes to compute.


def max(x: np.ndarray, axis: int | None = None) -> np.ndarray:
    return np.maximum.reduce(x, axis)


def min(x: np.ndarray, axis: int | None = None) -> np.ndarray:
    return np.minimum.reduce(x, axis)


def zeros_like(x: np.ndarray) -> np.ndarray:
    return np.zeros(x.shape, x.dtype)


def ones_like(x: np.ndarray) -> np.ndarray:
    filled = np.empty(x.shape, x.dtype)
    filled.fill(1)
    return filled


def copy(x: np.ndarray) -> np.ndarray:
    return x.copy()


def contiguous(x: np.ndarray) -> np.ndarray:
    return np.ascontiguousarray(x)


def tile(x: np.ndarray, counts: tuple[int, ...]) -> np.ndarray:
    """Copies side by side. Only the last axis may be repeated, which is several times as fast for a short row."""
    return np.concatenate([x] * counts[-1], -1)


def take_rows(x: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """``x[rows]`` for positions of any shape, by the quickest way."""
    return x.take(rows, 0)


def take_columns(x: np.ndarray, columns: np.ndarray) -> np.ndarray:
    # Wrapping spares a check of each position.
    return x.take(columns, 1, mode="wrap")


def diagonal(matrices: np.ndarray) -> np.ndarray:
    """The diagonals, as a view that can be written to."""
    return np.einsum("...ii->...i", matrices)


def thread_count() -> int:
    """Arrays are spread over threads a block of rows at a time, so a single call takes one."""
    return 1


# Gradients


def detach(x: np.ndarray) -> np.ndarray:
    return x


def tracks(*arrays: np.ndarray) -> bool:
    return False


def is_tracking() -> bool:
    return False


def untracked() -> AbstractContextManager[Any]:
    """A context for values alone. As in torch, what overflows becomes infinite without a warning."""
    return np.errstate(all="ignore")


serving = untracked


def with_slope(compute: Callable[[np.ndarray], tuple[np.ndarray, Any]], x: np.ndarray) -> np.ndarray:
    return compute(x)[0]


# Element by element


def exp_(x: np.ndarray) -> np.ndarray:
    return np.exp(x, out=x)


def clamp_(x: np.ndarray, low: float, high: float) -> np.ndarray:
    return x.clip(low, high, x)


def multiply_add(a: np.ndarray, b: np.ndarray, c: np.ndarray) -> np.ndarray:
    return a * b + c


def add_product_(total: np.ndarray, a: np.ndarray, b: np.ndarray, factor: float = 1.0) -> np.ndarray:
    """total + factor · a · b."""
    product = a * b
    if factor != 1:
        product *= factor
    total += product
    return total


def silu_(x: np.ndarray) -> np.ndarray:
    gate = np.negative(x)
    np.exp(gate, out=gate)
    gate += 1
    x /= gate
    return x


def relu_(x: np.ndarray) -> np.ndarray:
    return x.clip(0, math.inf, out=x)


def rough_waves(angles: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Cosines and sines to seven digits, which NumPy computes twenty times as fast as to sixteen."""
    turns = angles * (0.5 / math.pi)
    turns -= np.rint(turns)
    reduced = np.multiply(turns, 2 * math.pi, dtype=np.float32)
    return np.cos(reduced).astype(np.float64), np.sin(reduced).astype(np.float64)


# Matrices


def linear(x: np.ndarray, weight: np.ndarray, bias: np.ndarray) -> np.ndarray:
    result = x @ weight.T
    result += bias
    return result


def add_matmul_(total: np.ndarray, a: np.ndarray, b: np.ndarray, factor: float = 1.0) -> np.ndarray:
    total += factor * (a @ b)
    return total


def try_cholesky(matrices: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The lower factors of (..., n, n) matrices, and which of them have none."""
    try:
        return np.linalg.cholesky(matrices), np.zeros(matrices.shape[:-2], bool)
    except np.linalg.LinAlgError:
        if matrices.ndim == 2:
            return np.zeros_like(matrices), np.ones((), bool)
        factors, failed = zip(*map(try_cholesky, matrices), strict=True)
        return np.stack(factors), np.stack(failed)


def substitution(lower: np.ndarray) -> Callable[..., np.ndarray]:
    """A function from B to L⁻¹B, or with ``transposed`` to L⁻ᵀB.

    NumPy has no triangular solve, and importing SciPy's takes longer than most predictions. So L is solved panel by
    panel, with matrix products and the inverses of its diagonal blocks.
    """
    if lower.ndim > 2:
        return lambda rhs, transposed=False: np.linalg.solve(lower.mT if transposed else lower, rhs)
    count = math.ceil(len(lower) / _PANEL)
    panels = [slice(len(lower) * i // count, len(lower) * (i + 1) // count) for i in range(count)]
    inverses = [np.tril(np.linalg.inv(lower[rows, rows])) for rows in panels]
    conditions = [(abs(inv) @ abs(lower[rows, rows])).max() for rows, inv in zip(panels, inverses, strict=True)]

    def solve(rhs: np.ndarray, transposed: bool = False) -> np.ndarray:
        result, matrix = np.empty(rhs.shape), lower.T if transposed else lower
        for rows, inverse, condition in list(zip(panels, inverses, conditions, strict=True))[:: 1 - 2 * transposed]:
            done, inverse = (slice(rows.stop, None), inverse.T) if transposed else (slice(rows.start), inverse)
            left = matrix[rows, done] @ result[done]
            np.subtract(rhs[rows], left, out=left)
            np.matmul(inverse, left, out=result[rows])
            if condition > _ILL_CONDITIONED:
                result[rows] += inverse @ (left - matrix[rows, rows] @ result[rows])
        return result

    return solve


def largest(values: np.ndarray, count: int) -> np.ndarray:
    """The positions of the ``count`` largest values along the last axis, in no particular order."""
    return values.argpartition(-count)[..., -count:]


def weighted_rows(table: np.ndarray, positions: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Σₖ weights[i, k] · table[positions[i, k]]: a sparse matrix times a dense one."""
    from scipy.sparse import csr_array

    starts = np.arange(0, positions.size + 1, positions.shape[1])
    return csr_array((weights.ravel(), positions.ravel(), starts), shape=(len(positions), len(table))) @ table


# Random numbers


def generator(seed: int) -> np.random.Generator:
    return np.random.default_rng(seed % 2**64)


def normal(source: np.random.Generator, shape: Sequence[int]) -> np.ndarray:
    return source.standard_normal(shape)


def uniform(source: np.random.Generator, shape: Sequence[int]) -> np.ndarray:
    return source.random(shape)


def integers(source: np.random.Generator, high: int, shape: Sequence[int]) -> np.ndarray:
    return source.integers(high, size=shape)


def permutation(source: np.random.Generator, count: int) -> np.ndarray:
    return source.permutation(count)


def weighted_choice(source: np.random.Generator, weights: np.ndarray, count: int) -> np.ndarray:
    return source.choice(len(weights), count, replace=False, p=weights / weights.sum())
