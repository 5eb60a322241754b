"""Rows and columns that are given as dicts."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from kernwise.tables.reading.typed import from_objects
from kernwise.tables.table import Table


def _is_column(value: Any) -> bool:
    return hasattr(value, "__len__") and not isinstance(value, str | bytes | Mapping) and getattr(value, "ndim", 1) > 0


def as_records(X: Any) -> Sequence[Mapping[Any, Any]] | None:
    """Return a list of dicts as it is, a dict that has a single value as a list of one, and None for anything else."""
    if isinstance(X, Mapping):
        # A sparse matrix of SciPy's may be a dict.
        return None if all(map(_is_column, X.values())) or hasattr(X, "tocsr") else [X]
    if not (isinstance(X, list | tuple) and X and isinstance(X[0], Mapping)):
        return None
    if strays := [position for position, row in enumerate(X) if not isinstance(row, Mapping)]:
        raise ValueError(f"X's first row is a dict, and the row at position {strays[0]:,} is not")
    return X


def dicts_as_table(X: Any) -> Table | None:
    """Return one row, a list of rows or a dict of columns as a table, and None for anything else."""
    if (records := as_records(X)) is not None:
        names = dict.fromkeys(name for record in records for name in record)
        X = {name: [record.get(name) for record in records] for name in names}
    elif not isinstance(X, Mapping):
        return None
    lengths = {len(cells): name for name, cells in X.items()}
    if len(lengths) > 1:
        found = " and ".join(f"{name!r} has {length:,}" for length, name in list(lengths.items())[:2])
        raise ValueError(f"a dict's columns must have equally many values, but {found}")
    return Table.from_arrays(map(str, X), [from_objects(list(cells)) for cells in X.values()])


def is_keyed(X: Any) -> bool:
    """Return whether X is a dict or a list of dicts."""
    return (isinstance(X, Mapping) and not hasattr(X, "tocsr")) or as_records(X) is not None


def is_positional(X: Any) -> bool:
    """Return whether X is an array or rows of values, whose columns are known by position and not by name."""
    return isinstance(X, np.ndarray) or (isinstance(X, list | tuple) and not (X and isinstance(X[0], Mapping)))
