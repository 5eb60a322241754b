"""Data frames, series and arrays of mixed values as tables."""

from typing import Any

import narwhals as nw
import numpy as np
import pyarrow as pa

from kernwise.tables.column import Column
from kernwise.tables.table import Table


def _from_objects(values: Any) -> pa.Array:
    return pa.array([None if value is None else str(value) for value in values], pa.string())


def _from_series(series: nw.Series[Any]) -> pa.Array:
    try:
        array = series.to_arrow()
    except (pa.ArrowInvalid, pa.ArrowTypeError):  # numbers and words in one pandas column
        return _from_objects(series.to_list())
    return _from_objects(series.to_list()) if isinstance(array.type, pa.BaseExtensionType) else array


def frame_as_table(data: Any) -> Table | None:
    """Return a table, a column, a data frame or a series as a table, and None for anything else."""
    if isinstance(data, Table):
        return data
    if isinstance(data, Column):
        return Table([data])
    if isinstance(data, pa.RecordBatch | pa.Table):
        return Table.from_arrays(data.column_names, data.columns)
    if isinstance(data, pa.Array):
        return Table.from_arrays([""], [data])
    frame = nw.from_native(data, pass_through=True, allow_series=True)
    if isinstance(frame, nw.LazyFrame):
        frame = frame.collect()
    if not isinstance(frame, nw.DataFrame | nw.Series):
        return None
    series = [frame] if isinstance(frame, nw.Series) else list(frame.iter_columns())
    names = [part.name if isinstance(part.name, str) else "" for part in series]
    return Table.from_arrays(names, [_from_series(part) for part in series])


def array_as_table(array: np.ndarray, names: list[str] | None = None) -> Table:
    """Return a 2-D array of numbers, strings or both as a table. A 1-D array is one column."""
    array = array[:, None] if array.ndim == 1 else array
    if array.ndim != 2:
        raise ValueError(f"expected rows of values, a 2-D array, and got the shape {array.shape}")
    arrays = [pa.array(part) if array.dtype.kind in "fiu" else _from_objects(part) for part in array.T]
    return Table.from_arrays(names or [""] * len(arrays), arrays)
