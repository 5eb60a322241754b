"""Sums over rows, taken in blocks so that memory does not grow with the rows."""

from collections.abc import Callable, Iterable, Sequence

import numpy as np

from kernwise.arrays import Array, namespace
from kernwise.arrays.memory import reuse_freed_memory
from kernwise.arrays.threads import map_in_threads

# Numbers in one block's widest array. Every block size in kernwise follows from this.
BLOCK_ELEMENTS = 2**19
# About the widest array that predicting a row makes outside its solver.
_THREAD_WIDTH = 512


def block_rows(width: int, least: int = 1) -> int:
    """How many rows of ``width`` numbers make a block; ``least`` keeps matrix products efficient."""
    return max(least, BLOCK_ELEMENTS // max(width, 1))


def blocks(n: int, width: int, least: int = 1) -> list[slice]:
    """Slices that cover ``n`` rows, a block each."""
    size = block_rows(width, least)
    if n > size:
        reuse_freed_memory()
    return [slice(start, min(start + size, n)) for start in range(0, n, size)]


def joined(parts: Sequence[Array]) -> Array:
    """The blocks' results end to end. A single one is not copied."""
    return parts[0] if len(parts) == 1 else namespace(parts[0]).concat(parts)


def map_rows(function: Callable[[Array], Array], x: Array) -> Array:
    """``function(x)`` for a costly function of single rows, a block at a time and on all cores."""
    if isinstance(x, np.ndarray):
        parts = blocks(len(x), max(x.shape[1], _THREAD_WIDTH), least=256)
        # A table is encoded column by column, and turning it is far quicker a block at a time.
        return joined(map_in_threads(lambda rows: function(np.ascontiguousarray(x[rows])), parts))
    # torch spreads each operation over the cores itself, and gains from larger ones.
    return joined([function(x[rows]) for rows in blocks(len(x), max(x.shape[1], 32), least=2048)])


def gram(chunks: Iterable[Array]) -> Array:
    """ΨᵀΨ in float64, from the rows of Ψ in chunks. It adds over chunks, updates and machines alike.

    With Ψ = [Φ, y] it holds ΦᵀΦ, Φᵀy and yᵀy; a column of ones adds the count and the sum of Φ.
    """
    total = None
    for chunk in chunks:
        xp, width = namespace(chunk), chunk.shape[1]
        rows = xp.astype(xp.detach(chunk), xp.float64, copy=False)
        if total is None:
            total = xp.zeros((width, width), dtype=xp.float64, device=rows.device)
        # Only the lower triangle is needed, which halves the work on a wide Ψ.
        for start in range(0, width, 128):
            stop = start + 128
            xp.add_matmul_(total[start:stop, :stop], rows[:, start:stop].T, rows[:, :stop])
    if total is None:
        raise ValueError("there are no rows to sum over")
    return xp.tril(total) + xp.tril(total, -1).T
