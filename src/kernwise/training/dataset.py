"""The rows that a user gave, checked but not yet encoded."""

import math
import zlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from kernwise.prediction.checks import check_groups, check_noise, check_targets
from kernwise.tables import Column, Table, column_names
from kernwise.tables.reading.arrays import table_or_array
from kernwise.tables.reading.dicts import is_positional


@dataclass(frozen=True)
class Dataset:
    """X, with targets and known noise of shape (n, targets), a key for each row's group, and each row's position
    among all that were given. ``names`` are the targets', and ``is_flat`` says that y had the shape (n,)."""

    X: Table | np.ndarray
    y: np.ndarray
    noise_std: np.ndarray
    groups: np.ndarray | None
    positions: np.ndarray
    names: list[str] | None
    is_flat: bool

    @classmethod
    def check(cls, X: Any, y: Any, noise_std: Any = None, groups: Any = None) -> "Dataset":
        inputs = table_or_array(X)
        if isinstance(inputs, Table) and is_positional(X):
            # As a table, its columns would later be sought by name.
            inputs = np.asarray(X)
        n = len(inputs)
        given = check_targets(y, n)
        targets = given.reshape(n, -1)
        noise = check_noise(noise_std, targets.shape)
        return cls(inputs, targets, noise, check_groups(groups, n), np.arange(n), column_names(y), given.ndim == 1)

    @classmethod
    def concat(cls, parts: Sequence["Dataset"]) -> "Dataset":
        first = parts[0]
        if len(parts) == 1:
            return first
        inputs: list[Any] = [part.X for part in parts]
        X = Table.concat(inputs) if isinstance(first.X, Table) else np.concatenate(inputs)
        arrays = ("y", "noise_std", "positions", *(() if first.groups is None else ("groups",)))
        joined: dict[str, Any] = {name: np.concatenate([getattr(part, name) for part in parts]) for name in arrays}
        return replace(first, X=X, **joined)

    def __len__(self) -> int:
        return len(self.y)

    def __getitem__(self, rows: np.ndarray) -> "Dataset":
        groups = None if self.groups is None else self.groups[rows]
        arrays = {name: getattr(self, name)[rows] for name in ("X", "y", "noise_std", "positions")}
        return replace(self, groups=groups, **arrays)

    @property
    def layout(self) -> str:
        """What parts of one data set have in common."""
        columns = self.X.names if isinstance(self.X, Table) else self.X.shape[1:]
        return f"inputs {columns}, targets {self.names or self.y.shape[1]}, {'no ' * (self.groups is None)}groups"

    def some_columns(self, count: int) -> Iterator[np.ndarray]:
        """About ``count`` evenly spread columns of X, as numbers that are equal where the cells are."""
        inputs = table_or_array(self.X)
        columns = inputs.columns if isinstance(inputs, Table) else inputs.reshape(len(self), -1).T
        chosen = columns[:: math.ceil(len(columns) / count) or 1]
        return (column.identities() if isinstance(column, Column) else column for column in chosen)

    def checksum(self) -> int:
        """A number that tells these rows from others."""
        inputs = [part for column in self.X.columns for part in _content(column)] if isinstance(self.X, Table) else []
        return checksum([*(inputs or [np.asarray(self.X)]), self.y, self.noise_std])


def _content(column: Column) -> list[np.ndarray]:
    if column.native is not None:
        return [column.native.to_numpy(zero_copy_only=False)]
    return [column.codes, column.cells.raw.to_numpy(zero_copy_only=False)]


def checksum(arrays: Sequence[np.ndarray], total: int = 0) -> int:
    for array in arrays:
        is_text = array.dtype == object
        content = repr(array.tolist()).encode() if is_text else np.ascontiguousarray(array).view(np.uint8).data
        total = zlib.crc32(content, total)
    return total
