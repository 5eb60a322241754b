"""Targets and groups, in whatever container they come."""

from typing import Any

import numpy as np
from narwhals.dependencies import is_into_dataframe

from kernwise.tables.arrays import from_torch
from kernwise.tables.files import as_table
from kernwise.tables.frames import frame_as_table
from kernwise.tables.table import Table


def as_numbers(y: Any) -> np.ndarray:
    """Return float64 of shape (n,) for a series or a column, and (n, k) for a frame; arrays keep their shape."""
    table = frame_as_table(y)
    if table is None:
        array = np.asarray(from_torch(y))
        if array.dtype.kind == "c":
            raise ValueError("Complex data not supported")
        return array.astype(np.float64, copy=False)
    values = np.column_stack([column.numbers() for column in table.columns])
    return values if isinstance(y, Table) or is_into_dataframe(y) else values[:, 0]


def column_names(y: Any) -> list[str] | None:
    """Return the names of a frame's columns or of a series, and None if it has none."""
    table = frame_as_table(y)
    if table is None or (
        not isinstance(y, Table) and not is_into_dataframe(y) and getattr(y, "name", None) in (None, "")
    ):
        return None
    return table.names


def as_labels(groups: Any) -> np.ndarray:
    """Return (n,) integer codes, in order of first appearance, that are equal where the rows are."""
    columns = [column.as_text for column in as_table(from_torch(groups)).columns]
    keys = []
    for column in columns:
        labels, codes = column.labels()
        keys.append(np.unique(np.array(labels, object), return_inverse=True)[1][codes])
    _, first, codes = np.unique(np.column_stack(keys), axis=0, return_index=True, return_inverse=True)
    return np.argsort(np.argsort(first))[codes]
