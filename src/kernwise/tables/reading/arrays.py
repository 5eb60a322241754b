"""Inputs that are plain arrays: matrices of numbers, and images."""

import sys
from collections.abc import Mapping
from datetime import date, time, timedelta
from typing import Any

import numpy as np

from kernwise.tables.reading.dicts import dicts_as_table
from kernwise.tables.reading.frames import array_as_table, frame_as_table
from kernwise.tables.table import Table


def from_torch(data: Any) -> Any:
    """Return a tensor as a numpy array, and anything else as it is."""
    torch = sys.modules.get("torch")
    if torch is None or not isinstance(data, torch.Tensor):
        return data
    return (data.float() if data.dtype == torch.bfloat16 else data).numpy(force=True)


def _is_no_number(cell: Any) -> bool:
    """Return whether a cell is a word, a time or pandas' mark for a gap."""
    return isinstance(cell, str | date | time | timedelta) or cell is getattr(sys.modules.get("pandas"), "NA", ...)


def table_or_array(X: Any) -> Table | np.ndarray:
    """Return X as a table if it has names or words, and otherwise as a float64 matrix or as images."""
    if hasattr(X, "tocsr"):
        raise TypeError("X is a sparse matrix, and the models take dense ones: pass X.toarray()")
    table = dicts_as_table(X) if isinstance(X, Mapping | list | tuple) else frame_as_table(X)
    if table is not None:
        if not len(table):
            raise ValueError("X has no rows")
        # A frame that wraps a matrix has the numbers 0, 1, 2 for names, and is taken as that matrix.
        nameless = not isinstance(X, Table) and not any(isinstance(name, str) for name in getattr(X, "columns", "x"))
        if not (nameless and hasattr(X, "iloc") and all(column.native is not None for column in table.columns)):
            return table

    array = np.asarray(from_torch(X))
    is_words = array.dtype.kind in "UM" or (array.dtype == object and any(map(_is_no_number, array.flat)))
    return array_as_table(array) if array.ndim == 2 and is_words else _checked(array)


def _checked(X: np.ndarray) -> np.ndarray:
    """Return a matrix as float64, and images as they are. The messages hold the words that scikit-learn looks for."""
    if X.dtype.kind == "c":
        raise ValueError("Complex data not supported")
    if X.ndim not in (2, 3, 4):
        raise ValueError(
            f"Input X must be a 2D array of rows, or images, and has the shape {X.shape}. Reshape your data: "
            "X.reshape(-1, 1) is one column, and X.reshape(1, -1) one row"
        )
    if not X.size:
        raise ValueError(
            f"X has 0 {'feature' if len(X) else 'sample'}(s) (shape={X.shape}) while a minimum of 1 is required."
        )
    if X.ndim == 2 or X.dtype.kind not in "fiub":
        X = X.astype(np.float64, copy=False)
    if not np.isfinite(X).all():
        # A table may have gaps, and an image may not.
        for kind, cells in (("infinity", np.isinf(X)), ("NaN", np.isnan(X) & (X.ndim > 2))):
            if cells.any():
                raise ValueError(f"Input X contains {kind}, first in row {cells.nonzero()[0][0]}")
    return X
