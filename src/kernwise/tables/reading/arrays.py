"""Inputs that are plain arrays: matrices of numbers, and images."""

import sys
from datetime import date, time, timedelta
from typing import Any

import numpy as np

from kernwise.tables.reading.frames import array_as_table, frame_as_table
from kernwise.tables.table import Table


def from_torch(data: Any) -> Any:
    """Return a tensor as a numpy array, and anything else as it is."""
    torch = sys.modules.get("torch")
    if torch is None or not isinstance(data, torch.Tensor):
        return data
    return (data.float() if data.dtype == torch.bfloat16 else data).numpy(force=True)


def _is_no_number(cell: Any) -> bool:
    """Return whether a cell is a word, a time or pandas' mark for a gap. Other objects are scikit-learn's to refuse."""
    return isinstance(cell, str | date | time | timedelta) or cell is getattr(sys.modules.get("pandas"), "NA", ...)


def table_or_array(X: Any) -> Table | np.ndarray:
    """Return X as a table if it has names or words, and otherwise as a float64 matrix or as images."""
    table = frame_as_table(X)
    if table is not None:
        if not len(table):
            raise ValueError("X has no rows")
        # A frame that wraps a matrix has the numbers 0, 1, 2 for names, and is taken as that matrix.
        nameless = not isinstance(X, Table) and not any(isinstance(name, str) for name in getattr(X, "columns", "x"))
        if not (nameless and hasattr(X, "iloc") and all(column.native is not None for column in table.columns)):
            return table

    X = from_torch(X)
    if isinstance(X, list | tuple | np.ndarray):
        X = np.asarray(X)
        is_words = X.dtype.kind in "UM" or (X.dtype == object and any(map(_is_no_number, X.flat)))
        if X.ndim == 2 and is_words:
            return array_as_table(X)
        if X.ndim in (2, 3, 4) and X.size and X.dtype.kind in "fiub" and np.isfinite(X).all():
            return X.astype(np.float64, copy=False) if X.ndim == 2 else X
    return _converted(X)


def _converted(X: Any) -> np.ndarray:
    """Convert or refuse what is not an array of finite numbers, as scikit-learn does."""
    from sklearn.utils import check_array

    if isinstance(X, np.ndarray) and X.ndim in (3, 4):
        return check_array(X, allow_nd=True, input_name="X")
    return check_array(X, dtype=np.float64, ensure_all_finite="allow-nan", input_name="X")
