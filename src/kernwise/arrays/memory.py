"""Making temporary arrays cheap."""

from functools import cache

import numpy as np


@cache
def reuse_freed_memory() -> None:
    """Ready the allocator for a loop that makes and frees arrays of up to 31 MB.

    glibc gives freed memory back to the system, and pays to fault it in again, unless it has once freed a larger
    array. Freeing this one, which is never touched, saves a third of a training step on large batches.
    """
    np.empty(31 * 2**20, np.uint8)
