"""Sums over rows, taken in blocks so that memory does not grow with the rows."""

from collections.abc import Iterable

import torch
from torch import Tensor

# Numbers in one block's widest array. Every block size in kernwise follows from this.
BLOCK_ELEMENTS = 2**19

# glibc gives freed memory back to the system, and pays to fault it in again, unless it has once freed a larger array.
# Freeing this one, which is never touched, saves a third of a training step on large batches.
torch.empty(31 * 2**20, dtype=torch.uint8, device="cpu")


def block_rows(width: int, least: int = 1) -> int:
    """How many rows of ``width`` numbers make a block; ``least`` keeps matrix products efficient."""
    return max(least, BLOCK_ELEMENTS // max(width, 1))


def blocks(n: int, width: int, least: int = 1) -> list[slice]:
    """Slices that cover ``n`` rows, a block each."""
    size = block_rows(width, least)
    return [slice(start, min(start + size, n)) for start in range(0, n, size)]


def gram(chunks: Iterable[Tensor]) -> Tensor:
    """ΨᵀΨ in float64, from the rows of Ψ in chunks. It adds over chunks, updates and machines alike.

    With Ψ = [Φ, y] it holds ΦᵀΦ, Φᵀy and yᵀy; a column of ones adds the count and the sum of Φ.
    """
    total = None
    for chunk in chunks:
        rows, width = chunk.detach().double(), chunk.shape[1]
        if total is None:
            total = rows.new_zeros(width, width)
        # Only the lower triangle is needed, which halves the work on a wide Ψ.
        for start in range(0, width, 128):
            stop = start + 128
            total[start:stop, :stop].addmm_(rows[:, start:stop].T, rows[:, :stop])
    if total is None:
        raise ValueError("there are no rows to sum over")
    return torch.tril(total) + torch.tril(total, -1).T
