"""Whether the rows of a table form a time series."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from kernwise.tables.arrays import table_or_array
from kernwise.tables.column import Missing
from kernwise.tables.kinds import CALENDAR_WORDS, TIME_WORDS, kind_of, written_kind
from kernwise.tables.names import words
from kernwise.tables.table import Names, Table
from kernwise.tables.targets import as_numbers

_MIN_STEPS = 20


def _time_keys(table: Table) -> Iterator[list[np.ndarray]]:
    """Yield each way to tell the time from the table, as sort keys from the coarsest to the finest."""
    dates, clocks, counters, calendar = [], [], [], {}
    for column in table.columns:
        name, kind = words(column.name), written_kind(column)
        try:
            if kind == "time":
                clocks.append(column.clock())
            elif kind == "date" or ("date" in name and kind_of(column) == "date"):
                dates.append(column.moments())
            elif kind == "number" and TIME_WORDS.intersection(name):
                counters.append(column.numbers())
                calendar[" ".join(name)] = counters[-1]
        except ValueError:
            # The encoding reports a column that cannot be read, if the model uses it.
            continue
    parts = [calendar[word] for word in CALENDAR_WORDS if word in calendar]
    finer = clocks[:1] or [calendar[word] for word in ("hour", "minute", "second") if word in calendar]
    for moments in dates:
        yield [*moments.T, *finer]
    if "year" in calendar:
        yield parts
    # A number named "time" may be a duration, so it counts only if the rows run in its order.
    for values in counters + clocks:
        steps = np.diff(values[~np.isnan(values)])
        if (steps >= 0).all() or (steps <= 0).all():
            yield [values]


def _persists(y: np.ndarray) -> bool:
    """Return whether a series is correlated with its last value, beyond chance."""
    y = y - y.mean()
    return bool(abs(y[1:] @ y[:-1]) > 3 / np.sqrt(len(y)) * (y @ y))


def time_order(
    X: Any,
    y: Any = None,
    *,
    features: Names = None,
    drop: Names = None,
    categorical: Names = None,
    missing: Missing = None,
    dates: str | None = None,
) -> np.ndarray | None:
    """Return the row indices from earliest to latest if the rows form a time series, and otherwise None.

    They do if a column tells the time, there is one row for each time (or the same number for most, as in a panel),
    and y, if given, is correlated from one time to the next. Columns count whether or not the model uses them, so
    ``features``, ``drop`` and ``categorical`` change nothing; they are taken to match :meth:`Encoding.learn`.
    """
    table = table_or_array(X)
    if not isinstance(table, Table):
        return None
    for keys in _time_keys(table.spelled(missing, dates)):
        timed = ~np.isnan(keys).any(axis=0)
        if timed.mean() < 0.9:
            continue
        # Rows with no time come first, so that they are never the ones held out.
        order = np.lexsort([*keys[::-1], timed])
        rows = order[np.count_nonzero(~timed) :]
        starts = np.flatnonzero(np.append(True, np.diff(np.array(keys)[:, rows]).any(axis=0)))
        sizes = np.diff(starts, append=len(rows))
        usual = np.median(sizes)
        if len(starts) < _MIN_STEPS or np.mean(np.abs(sizes - usual) <= 0.1 * usual) < 0.8:
            continue
        if y is None:
            return order
        means = np.add.reduceat(as_numbers(y).reshape(len(table), -1)[rows], starts) / sizes[:, None]
        if any(_persists(series) for series in means.T):
            return order
    return None
