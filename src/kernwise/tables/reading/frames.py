"""Data frames, series and arrays of mixed values as tables."""

from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa

from kernwise.tables.column import Column
from kernwise.tables.reading.typed import as_written, from_objects, without_index
from kernwise.tables.table import Table

if TYPE_CHECKING:
    import narwhals as nw


def _from_series(series: "nw.Series[Any]") -> pa.Array:
    try:
        array = series.to_arrow()
    except (pa.ArrowInvalid, pa.ArrowTypeError, OverflowError):  # numbers and words in one pandas column
        return from_objects(series.to_list())
    # Only pandas knows how to write its periods and intervals.
    values = array.type.value_type if pa.types.is_dictionary(array.type) else array.type
    return from_objects(list(map(as_written, series.to_list()))) if isinstance(values, pa.ExtensionType) else array


def _pandas_floats(frame: Any) -> dict[Any, pa.Array]:
    """Return the float64 columns by name. Pandas hands them over together much sooner than one by one."""
    is_float = [dtype == np.float64 for dtype in frame.dtypes]
    floats = frame if all(is_float) else frame.iloc[:, is_float]
    columns = zip(floats.columns, floats.to_numpy().T, strict=True)
    return {name: pa.array(values, from_pandas=True) for name, values in columns}


def frame_as_table(data: Any) -> Table | None:
    """Return a table, a column, a data frame or a series as a table, and None for anything else."""
    if isinstance(data, np.ndarray | list | tuple):
        return None
    if isinstance(data, Table):
        return data
    if isinstance(data, Column):
        return Table([data])
    if isinstance(data, pa.RecordBatch | pa.Table):
        cells, notes = without_index(pa.table(data))
        return Table.from_arrays(cells.column_names, cells.columns, notes)
    if isinstance(data, pa.Array | pa.ChunkedArray):
        return Table.from_arrays([""], [data])
    # A command that reads a file has no use for it.
    import narwhals as nw

    frame = nw.from_native(data, pass_through=True, allow_series=True)
    if isinstance(frame, nw.LazyFrame):
        frame = frame.collect()
    if not isinstance(frame, nw.DataFrame | nw.Series):
        return None
    if isinstance(frame, nw.Series):
        names, arrays = [frame.name], [_from_series(frame)]
    else:
        names, floats = frame.columns, _pandas_floats(data) if frame.implementation.is_pandas() else {}
        arrays = [floats[name] if name in floats else _from_series(frame.get_column(name)) for name in names]
    return Table.from_arrays([name if isinstance(name, str) else "" for name in names], arrays)


def array_as_table(array: np.ndarray, names: list[str] | None = None) -> Table:
    """Return a 2-D array of numbers, strings or both as a table. A 1-D array is one column."""
    array = array[:, None] if array.ndim == 1 else array
    if array.ndim != 2:
        raise ValueError(f"expected rows of values, a 2-D array, and got the shape {array.shape}")
    arrays = [
        pa.array(part)
        if array.dtype.kind in "fiu"
        else from_objects(part.tolist() if array.dtype.kind in "OU" else list(part))
        for part in array.T
    ]
    return Table.from_arrays(names or [""] * len(arrays), arrays)
