"""The strongest cycles in unevenly spaced data."""

import math

import numpy as np

from kernwise.arrays import Array, like, namespace, to_numpy
from kernwise.arrays.randomness import Generator, normal, permutation

_MAX_ROWS = 2048
_MAX_CANDIDATES = 2048


def strongest_frequencies(x: Array, y: Array, count: int, generator: Generator) -> tuple[Array, Array]:
    """The (count, d) frequencies of the strongest cycles in ``y``, and the variance that each explains.

    A smooth trend is removed first, and each cycle before the next is sought, so that neither leaks into the rest.
    """
    xp, rows = namespace(x), like(permutation(len(x), generator)[:_MAX_ROWS], x)
    candidates = _candidates(x, generator)
    x, y = x[rows] - x.mean(0), y[rows]
    scaled = x / xp.max(abs(x), axis=0).clip(min=1e-300)
    residual = y - _fitted(xp.concat([xp.ones_like(x[:, :1]), scaled, scaled**2], axis=1), y)
    angles = 2 * math.pi * candidates @ x.T
    cosines, sines = xp.cos(angles), xp.sin(angles)
    peaks, variances = [], []
    for _ in range(count):
        best = int(((cosines @ residual) ** 2 + (sines @ residual) ** 2).argmax())
        cycle = _fitted(xp.stack([cosines[best], sines[best]], axis=1), residual)
        residual = residual - cycle
        peaks.append(candidates[best])
        variances.append((cycle**2).mean())
    return xp.stack(peaks), xp.stack(variances)


def _candidates(x: Array, generator: Generator) -> Array:
    xp, width = namespace(x), x.shape[1]
    span = xp.max(x, axis=0) - xp.min(x, axis=0)
    span = xp.where(span > 0, span, 1.0)
    # With m distinct values along an axis, the data resolves about m / 2 cycles over its span.
    most = max(2.0, len(np.unique(to_numpy(x[: 4 * _MAX_ROWS]), axis=0)) ** (1 / width) / 2)
    if width == 1:
        cycles = xp.linspace(1.5, most, min(int(8 * most), _MAX_CANDIDATES), dtype=x.dtype, device=x.device)
        return cycles[:, None] / span
    return normal([_MAX_CANDIDATES // 4, width], generator, x) * min(most, 8.0) / 2 / span


def _fitted(design: Array, y: Array) -> Array:
    return design @ (namespace(y).linalg.pinv(design, rtol=1e-8) @ y)
