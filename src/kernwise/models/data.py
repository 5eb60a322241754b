"""The rows that a user gave, checked but not yet encoded."""

import pickle
import zlib
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from kernwise.models.checks import check_groups, check_noise, check_targets
from kernwise.tables import Table, column_names
from kernwise.tables.arrays import table_or_array


@dataclass(frozen=True)
class Data:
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
    def check(cls, X: Any, y: Any, noise_std: Any = None, groups: Any = None) -> "Data":
        inputs = check_inputs(X)
        n = len(inputs)
        given = check_targets(y, n)
        targets = given.reshape(n, -1)
        noise = check_noise(noise_std, targets.shape)
        return cls(inputs, targets, noise, check_groups(groups, n), np.arange(n), column_names(y), given.ndim == 1)

    @classmethod
    def concat(cls, parts: Sequence["Data"]) -> "Data":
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

    def __getitem__(self, rows: np.ndarray) -> "Data":
        groups = None if self.groups is None else self.groups[rows]
        arrays = {name: getattr(self, name)[rows] for name in ("X", "y", "noise_std", "positions")}
        return replace(self, groups=groups, **arrays)

    @property
    def layout(self) -> str:
        """What parts of one data set have in common."""
        columns = self.X.names if isinstance(self.X, Table) else self.X.shape[1:]
        return f"inputs {columns}, targets {self.names or self.y.shape[1]}, {'no ' * (self.groups is None)}groups"

    def checksum(self) -> int:
        if isinstance(self.X, Table):
            cells = [column.as_text if column.native is None else column for column in self.X.columns]
            inputs = [c.codes if c.native is None else c.native.to_numpy(zero_copy_only=False) for c in cells]
            total = zlib.crc32(pickle.dumps([column.cells.raw.to_pylist() for column in cells]))
        else:
            inputs, total = [self.X.astype(str) if self.X.dtype == object else self.X], 0
        return checksum([*inputs, self.y, self.noise_std], total)


def check_inputs(X: Any) -> Table | np.ndarray:
    """X as a table if it has names, and otherwise as an array, whose columns are matched by position."""
    inputs = table_or_array(X)
    return np.asarray(X) if isinstance(inputs, Table) and isinstance(X, np.ndarray | list | tuple) else inputs


def checksum(arrays: Sequence[np.ndarray], total: int = 0) -> int:
    for array in arrays:
        total = zlib.crc32(np.ascontiguousarray(array).view(np.uint8).data, total)
    return total
