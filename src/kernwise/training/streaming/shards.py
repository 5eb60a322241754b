"""Where one process's rows come from: memory, or a file that may not fit in it."""

import io
import itertools
import math
import tempfile
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import IO, Any

import numpy as np

from kernwise.tables import Table, as_table
from kernwise.tables.encoding.targets import with_targets
from kernwise.tables.reading.chunks import chunks_of, is_chunked
from kernwise.tables.reading.shuffled import Shuffled
from kernwise.training.dataset import Dataset

# Data with more cells than this, and more rows than its sample, is not fitted in one piece.
WHOLE_CELLS = 16_000_000
SAMPLE_ROWS = 200_000
# A wide file has a smaller sample, but not under a tenth of the usual.
_SAMPLE_CELLS = 25_000_000


class InMemory:
    """Rows that the caller holds."""

    def __init__(self, data: Dataset) -> None:
        self.data, self.sample_rows = data, SAMPLE_ROWS
        self.count, self.columns = len(data), math.prod(data.X.shape[1:]) + data.y.shape[1]

    def share(self, start: float, stop: float) -> Dataset | None:
        """The stretch from ``start`` to ``stop``, both between 0 and 1, of a random order of the rows."""
        if (start, stop) == (0, 1):
            return self.data
        rows = np.sort(self._order[round(start * self.count) : round(stop * self.count)])
        return self.data[rows] if len(rows) else None

    def scratch(self) -> IO[bytes]:
        """A place for the rows once they are encoded."""
        return io.BytesIO()

    @cached_property
    def _order(self) -> np.ndarray:
        return np.random.default_rng(0).permutation(self.count)


@dataclass(frozen=True)
class Roles:
    """The columns of a file that hold the targets, the known noise and the groups. The noise may be a number."""

    targets: str | list[str]
    noise_std: Any = None
    groups: str | list[str] | None = None

    def data(self, table: Table) -> Dataset:
        y = table[table.resolve(self.targets)]
        noise = table[self.noise_std] if isinstance(self.noise_std, str) else self.noise_std
        X = table.drop(y.names + ([noise.name] if isinstance(self.noise_std, str) else []))
        is_flat = isinstance(self.targets, str) and len(y.names) == 1
        return Dataset.check(X, y.columns[0] if is_flat else y, noise, self.groups and table[self.groups])


class OnDisk:
    """Rows of a large file. See :class:`InMemory` for the methods."""

    def __init__(self, chunks: Iterable[Table], roles: Roles) -> None:
        self._rows, self._roles = Shuffled(chunks), roles
        self.count, self.columns = len(self._rows), len(self._rows.names)
        self.sample_rows = _sample_rows(self.columns)

    def share(self, start: float, stop: float) -> Dataset | None:
        table, positions = self._rows.share(start, stop)
        return replace(self._roles.data(table), positions=positions) if len(positions) else None

    def scratch(self) -> IO[bytes]:
        return tempfile.TemporaryFile()


Shard = InMemory | OnDisk


def _sample_rows(columns: int) -> int:
    return min(max(_SAMPLE_CELLS // columns, SAMPLE_ROWS // 10), SAMPLE_ROWS)


def is_large(rows: int, columns: int, sample_rows: int) -> bool:
    return rows > sample_rows and rows * columns > WHOLE_CELLS


def shard_of(X: Any, y: Any, noise_std: Any, groups: Any, may_stream: bool, **reading: Any) -> Shard:
    """The rows that ``fit`` was given. A file's are named by column, and those without a target are skipped."""
    if not is_chunked(X):
        return InMemory(Dataset.check(X, y, noise_std, groups))
    are_names = isinstance(y, str | list) and all(isinstance(name, str) for name in y) and len(y) > 0
    if not (are_names and isinstance(groups, str | None) and np.ndim(noise_std) == 0):
        raise ValueError("where X is a file or its chunks, y, groups and noise_std name its columns: fit(path, 'y')")
    tables = (as_table(chunk).spelled(**reading) for chunk in chunks_of(X))
    return from_chunks(with_targets(tables, y), Roles(y, noise_std, groups), may_stream)


def from_chunks(chunks: Iterable[Table], roles: Roles, may_stream: bool) -> Shard:
    """The chunks as one table in memory, unless they turn out to be too many."""
    filled = (chunk for chunk in chunks if len(chunk))
    first: list[Table] = []
    for chunk in filled:
        first.append(chunk)
        columns = len(chunk.names)
        if may_stream and is_large(sum(map(len, first)), columns, _sample_rows(columns)):
            return OnDisk(itertools.chain((first.pop(0) for _ in range(len(first))), filled), roles)
    if not first:
        raise ValueError(f"no row has a value for {roles.targets!r}")
    return InMemory(roles.data(Table.concat(first)))
