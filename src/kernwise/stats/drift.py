"""Columns that tell two batches of rows apart whether or not anything has changed: IDs, counters and clocks."""

import numpy as np

from kernwise.stats.samples import measure
from kernwise.stats.serial import is_monotone
from kernwise.tables import Column
from kernwise.tables.inference.hints import CALENDAR_WORDS, TIME_WORDS, names_a_code
from kernwise.tables.inference.kinds import kind_of, written_kind
from kernwise.tables.names import words

_MOMENT_WORDS = frozenset(("date", "datetime", "timestamp", "ts", "epoch", "at"))
_BATCH_WORDS = frozenset(("id", "uid", "uuid", "guid", "batch", "run"))
_MIN_COUNTER = 20


def trivial_difference(first: Column, second: Column) -> str | None:
    """Why a column is no evidence of drift, or ``None`` if it is to be compared."""
    sides, name = (first, second), words(first.name)
    written = {written_kind(side) for side in sides}
    # The reference decides, so that a column which turns into noise is still reported.
    if kind_of(first) == "id" and (kind_of(second) == "id" or len(second) < _MIN_COUNTER or written == {"number"}):
        return "a row number or ID"
    if name and name[-1] in _BATCH_WORDS and not (_labels(first) & _labels(second)):
        return "an ID that the files do not share"
    if len(written) > 1 or not written <= {"number", "date", "time"}:
        return None
    x, y = (values[~np.isnan(values)] for values in map(measure, sides))
    if not (len(x) and len(y)):
        return None
    in_order = is_monotone(np.diff(x)) and is_monotone(np.diff(y))
    apart = max(np.mean((a < b.min()) | (a > b.max())) for a, b in ((x, y), (y, x))) >= 0.5
    # A name such as response_time is a measurement, unless the rows run in its order.
    is_named = bool(name) and (set(name) <= set(CALENDAR_WORDS) or name[-1] in _MOMENT_WORDS)
    is_moment = written != {"number"} or is_named
    if (is_moment and apart) or (in_order and (is_moment or (TIME_WORDS.intersection(name) and np.ptp(x) > 0))):
        return "tells the time"
    # Under another name than a code's, only a count that one batch takes up beyond the other numbers the rows.
    is_code, is_beyond = names_a_code(first.name), x.max() < y.min() or y.max() < x.min()
    is_run = (is_beyond or (is_code and (in_order or apart))) and len(x) >= _MIN_COUNTER
    return "a row number or ID" if is_run and all(_counts(side, 10 if is_code else 1) for side in (x, y)) else None


def _labels(column: Column) -> set[str]:
    labels, codes = column.labels()
    return {labels[code] for code in np.unique(codes)} - {""} or {""}


def _counts(values: np.ndarray, step: float) -> bool:
    """Whether these are different whole numbers, at most ``step`` apart on average. Measurements would repeat."""
    is_dense = (values % 1 == 0).all() and np.ptp(values) <= step * len(values)
    return bool(is_dense and len(np.unique(values)) == len(values))
