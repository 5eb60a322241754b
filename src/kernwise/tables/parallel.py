"""Work on several columns or blocks at once. Arrow and numpy release the interpreter's lock, so threads do."""

import itertools
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeVar

import pyarrow as pa

T = TypeVar("T")
_WORTHWHILE_ROWS = 50_000


def map_columns(function: Callable[..., T], rows: int, *arguments: Iterable[Any]) -> list[T]:
    """Return ``list(map(function, *arguments))``, for columns of this many rows."""
    if rows < _WORTHWHILE_ROWS:
        return list(map(function, *arguments))
    with ThreadPoolExecutor(pa.cpu_count()) as pool:
        return list(pool.map(function, *arguments))


def ahead(items: Iterable[T]) -> Iterator[tuple[T, bool]]:
    """Yield each item once the next has been made, with whether it is the last."""
    end: Any = object()
    for item, following in itertools.pairwise(itertools.chain(items, [end])):
        yield item, following is end
