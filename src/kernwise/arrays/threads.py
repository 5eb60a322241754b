"""Using the cores: NumPy's element-wise operations take one each, so blocks of rows are spread over threads."""

import os
import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from typing import Any, TypeVar

from kernwise.arrays import on_numpy

T = TypeVar("T")
U = TypeVar("U")


@cache
def _blas_pools(with_scipy: bool) -> Any:
    """The loaded BLAS libraries, but for torch's. Finding them takes milliseconds, and SciPy brings another."""
    from threadpoolctl import ThreadpoolController

    found = ThreadpoolController().select(user_api="blas")
    paths = [pool["filepath"] for pool in found.info()]
    return found.select(filepath=[path for path in paths if "torch" not in os.path.basename(path)])


class _BlasLimit:
    """BLAS has one thread count for the whole process, so the first caller lowers it and the last restores it."""

    def __init__(self) -> None:
        self._lock, self._callers, self._usual = threading.Lock(), 0, 1
        self._limiter: Any = None

    @contextmanager
    def __call__(self) -> Iterator[int]:
        with self._lock:
            if not self._callers:
                pools = _blas_pools("scipy.linalg" in sys.modules)
                self._usual = min((pool["num_threads"] for pool in pools.info()), default=1)
                self._limiter = pools.limit(limits=1)
            self._callers += 1
        try:
            yield self._usual
        finally:
            with self._lock:
                self._callers -= 1
                if not self._callers:
                    self._limiter.restore_original_limits()


# A context in which BLAS takes one thread. It yields how many it has otherwise.
single_threaded_blas = _BlasLimit()


def map_in_threads(function: Callable[[T], U], items: Sequence[T]) -> list[U]:
    """``function`` of each item, in as many threads as BLAS is allowed.

    The first item goes alone, so that whatever ``function`` computes once is computed by one thread.
    """
    if len(items) <= 2:
        return [function(item) for item in items]
    from concurrent.futures import ThreadPoolExecutor

    def quietly(item: T) -> U:
        with on_numpy.untracked():
            return function(item)

    first = function(items[0])
    with single_threaded_blas() as threads:
        if threads == 1:
            return [first, *map(function, items[1:])]
        pool = ThreadPoolExecutor(threads)
        try:
            return [first, *pool.map(quietly, items[1:])]
        finally:
            pool.shutdown(cancel_futures=True)
