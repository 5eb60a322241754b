"""What the user passes as a sample, and two samples pooled into one."""

from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from kernwise.tables import Column, Table
from kernwise.tables.inference.kinds import written_kind
from kernwise.tables.parsing.cells import Cells
from kernwise.tables.parsing.dates import DAY
from kernwise.tables.reading.arrays import from_torch, table_or_array
from kernwise.tables.reading.frames import array_as_table, frame_as_table

Sample = Table | np.ndarray
MIN_ROWS = 4
_TIE_ROWS = 100
_ROUNDING = float(np.finfo(np.float32).eps)
_MEASURED = ({"number", "boolean", "empty"}, {"date", "empty"}, {"time", "empty"})


def as_sample(data: Any, name: str, least: int = MIN_ROWS) -> Sample:
    """A table, an (n, d) float64 matrix, or images. A flat sequence is one column."""
    table = frame_as_table(data)
    if table is None:
        data = np.asarray(from_torch(data))
        if data.ndim == 0:
            raise ValueError(f"{name} must hold rows: an array, a list or a data frame")
        data = data[:, None] if data.ndim == 1 else data
    if (rows := len(data if table is None else table)) < least:
        raise ValueError(f"{name} has too few rows: {rows}, where at least {least} are needed")
    # Only a frame without names can turn out to be a plain matrix.
    if table is not None and table.names[0] != "column1":
        return table
    try:
        return table_or_array(data)
    except ValueError as error:
        raise ValueError(str(error).replace("Input X", name)) from error


def paired_samples(x: Any, y: Any, least: int = MIN_ROWS) -> tuple[Sample, Sample]:
    """x and y, whose rows belong together one by one."""
    first, second = as_sample(x, "x", least), as_sample(y, "y", least)
    check_paired(x=len(first), y=len(second))
    return first, second


def check_paired(**rows: int) -> None:
    if len(set(rows.values())) > 1:
        counts = " and ".join(f"{name} has {count:,} rows" for name, count in rows.items())
        raise ValueError(f"{counts}; they must be paired row by row")


def pool(x: Sample, y: Sample) -> Sample:
    """The rows of x and then of y. Named columns are matched by name, and dates and times become numbers."""
    if isinstance(x, Table) and isinstance(y, Table) and max(x.shape[1], y.shape[1]) > 1:
        y = _matched(x, y)
    if x.shape[1:] != y.shape[1:]:
        if len(x.shape) == len(y.shape) == 2:
            raise ValueError(f"x has {x.shape[1]} columns and y has {y.shape[1]}; they must have the same columns")
        raise ValueError(f"a row of x has the shape {x.shape[1:]} and one of y {y.shape[1:]}; they must be the same")
    if isinstance(x, np.ndarray) and isinstance(y, np.ndarray):
        return _joined(x, y) if x.ndim == 2 else np.concatenate([x, y])
    names = x.names if isinstance(x, Table) else y.names  # type: ignore[union-attr]
    first, second = (side if isinstance(side, Table) else array_as_table(side) for side in (x, y))
    return Table(list(map(_pooled_column, names, first.columns, second.columns)))


def _joined(x: np.ndarray, y: np.ndarray) -> np.ndarray:
    """The rows of x and then of y, where a value that x repeats and y has but for its last bits becomes x's.

    Tests of ranks would take 0.3 and 0.1 + 0.2, or 0.1 in single and in double precision, for a change in every row.
    """
    joined, head = np.concatenate([x, y]), np.sort(x[:_TIE_ROWS], axis=0)
    for column in np.flatnonzero((head[1:] == head[:-1]).any(axis=0) & (head > np.floor(head)).any(axis=0)):
        known, new = np.unique(x[:, column][~np.isnan(x[:, column])]), joined[len(x) :, column]
        nearest = ((known[1:] + known[:-1]) / 2).searchsorted(new)
        # Around a large offset, values that differ only in their last bits are still different.
        gaps = np.diff(known, prepend=-np.inf, append=np.inf)
        reach = np.minimum(_ROUNDING * np.abs(known), np.minimum(gaps[1:], gaps[:-1]) / 100)
        np.copyto(new, known[nearest], where=np.abs(new - known[nearest]) <= reach[nearest])
    return joined


def like_pooled(points: Sample, pooled: Sample) -> Sample:
    """Further rows, with their dates and times turned into numbers as :func:`pool` turned them."""
    if not (isinstance(points, Table) and isinstance(pooled, Table)):
        return points
    found = points.columns if points.shape[1] == pooled.shape[1] == 1 else points[pooled.names].columns
    pairs = zip(found, pooled.columns, strict=True)
    return Table([a if b.native is None else Column.from_arrow(b.name, pa.array(measure(a))) for a, b in pairs])


def measure(column: Column) -> np.ndarray:
    """A column's numbers, days since 1970 or hours since midnight, with NaN where it has none."""
    kind = written_kind(column)
    if kind == "date":
        return column.moments() @ np.array([1, 1 / DAY])
    return column.clock() / 3600 if kind == "time" else column.numbers()


def _matched(x: Table, y: Table) -> Table:
    only = [[name for name in own.names if name not in other] for own, other in ((x, y), (y, x))]
    if any(only):
        sides = zip(("first", "second"), only, strict=True)
        listed = [f"only the {side} has {', '.join(map(repr, names[:10]))}" for side, names in sides if names]
        raise ValueError(f"the two samples must have the same columns, but {' and '.join(listed)}")
    return y[x.names]


def _pooled_column(name: str, first: Column, second: Column) -> Column:
    kinds = {written_kind(first), written_kind(second)}
    if any(kinds <= group for group in _MEASURED):
        values = measure(first), second.numbers(unit=first.unit) if kinds == {"number"} else measure(second)
        return Column.from_arrow(name, pa.array(_joined(values[0][:, None], values[1][:, None])[:, 0]))
    if kinds == {"date", "number"}:
        # A spreadsheet may have written the same dates as its counts of days.
        return Column.from_arrow(
            name, pa.array(np.concatenate([side.moments() @ [1, 1 / DAY] for side in (first, second)]))
        )
    first, second = first.as_text, second.as_text
    cells = pa.concat_arrays([pc.if_else(side.absent(), "", side.cells.text) for side in (first, second)])
    distinct = cells.dictionary_encode()
    codes = distinct.indices.to_numpy()[np.concatenate([first.codes, len(first.cells.raw) + second.codes])]
    # Equally common levels are later ranked by position, which must not tell in which sample they came first.
    order = np.random.default_rng(0).permutation(len(distinct.dictionary))
    cells = Cells(distinct.dictionary.take(order))
    pooled = Column(name, None, cells, np.argsort(order)[codes], first.is_category or second.is_category)
    if "words" in kinds and (kind := written_kind(pooled)) in ("number", "date", "time"):
        sides = ("second", "first") if written_kind(first) == "words" else ("first", "second")
        raise ValueError(f"column {name!r} holds {kind}s in the {sides[0]} sample and words in the {sides[1]}")
    return pooled
