"""Whether the rows of a table form a time series."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np

from kernwise.tables.column import Column
from kernwise.tables.encoding.targets import as_numbers
from kernwise.tables.inference.hints import CALENDAR_WORDS, TIME_WORDS
from kernwise.tables.inference.kinds import kind_of, written_kind
from kernwise.tables.names import words
from kernwise.tables.parsing.spelling import Missing
from kernwise.tables.reading.arrays import table_or_array
from kernwise.tables.table import Table

_MIN_STEPS = 20
_PANEL_FILL = 0.4


# A column's name, and the method that reads the time from it.
Key = tuple[str, Callable[[Column], np.ndarray]]


def _read(table: Table, keys: list[Key]) -> np.ndarray:
    return np.column_stack([read(table[name]) for name, read in keys]).T


def _time_keys(table: Table) -> Iterator[list[Key]]:
    """Yield each way to tell the time from the table, as sort keys from the coarsest to the finest."""
    found: dict[Callable[[Column], np.ndarray], list[Key]] = {Column.clock: [], Column.moments: [], Column.numbers: []}
    for column in table.columns:
        name, kind = words(column.name), written_kind(column)
        read: Callable[[Column], np.ndarray]
        # The encoding reports a column that cannot be read, if the model uses it.
        with suppress(ValueError):
            if kind == "time":
                read = Column.clock
            elif kind == "date" or ("date" in name and kind_of(column) == "date"):
                read = Column.moments
            elif kind == "number" and TIME_WORDS.intersection(name):
                read = Column.numbers
            else:
                continue
            read(column)
            found[read].append((column.name, read))
    clocks, dates, counters = found.values()
    calendar = {" ".join(words(key[0])): key for key in counters}
    finer = clocks[:1] or [calendar[word] for word in ("hour", "minute", "second") if word in calendar]
    for date in dates:
        yield [date, *finer]
    if "year" in calendar:
        yield [calendar[word] for word in CALENDAR_WORDS if word in calendar]
    # A number named "time" may be a duration, so it counts only if the rows run in its order.
    for key in counters + clocks:
        values = _read(table, [key])
        steps = np.diff(values[~np.isnan(values)])
        if (steps >= 0).all() or (steps <= 0).all():
            yield [key]


def _is_panel(table: Table, sizes: np.ndarray, share: float) -> bool:
    """Return whether a column names the units of a panel, in rows that come in runs of ``sizes`` for each time.

    A unit has at most one row at a time, and has one at a fair part of the times.
    """
    times = np.repeat(np.arange(len(sizes)), sizes)
    for column in table.columns:
        units = column.identities()
        filled = len(np.unique(units * len(sizes) + times))
        if filled >= 0.98 * len(table) and filled >= max(_PANEL_FILL * share * len(sizes), 2) * (units.max() + 1):
            return True
    return False


def _persists(y: np.ndarray) -> bool:
    """Return whether a series is correlated with its last value, beyond chance."""
    y = y - y.mean()
    return bool(abs(y[1:] @ y[:-1]) > 3 / np.sqrt(len(y)) * (y @ y))


@dataclass(frozen=True)
class Timeline:
    """A table's row indices from earliest to latest, and their ``times`` (keys, n) as read by the ``keys``."""

    order: np.ndarray
    times: np.ndarray
    keys: list[Key]
    reading: tuple[Missing, str | None]

    @classmethod
    def find(
        cls, X: Any, y: Any = None, *, share: float = 1.0, missing: Missing = None, dates: str | None = None
    ) -> "Timeline | None":
        """Return the timeline if the rows, which are a random ``share`` of the data, form a time series.

        They do if a column tells the time, there is one row for each time (or the same number for most, or a panel),
        and y, if given, is correlated from one time to the next. Columns count even if no model uses them.
        """
        table = table_or_array(X)
        if not isinstance(table, Table):
            return None
        table = table.spelled(missing, dates)
        for keys in _time_keys(table):
            times = _read(table, keys)
            timed = ~np.isnan(times).any(axis=0)
            if timed.mean() < 0.9:
                continue
            # Rows with no time come first, so that they are never the ones held out.
            order = np.lexsort([*times[::-1], timed])
            rows = order[np.count_nonzero(~timed) :]
            starts = np.flatnonzero(np.append(True, np.diff(times[:, rows]).any(axis=0)))
            sizes = np.diff(starts, append=len(rows))
            usual = np.median(sizes)
            # In a sample, the number of rows for each time also varies by chance.
            spread = 0.1 * usual + 2 * np.sqrt((1 - share) * usual)
            if len(starts) < _MIN_STEPS:
                continue
            is_regular = np.mean(np.abs(sizes - usual) <= spread) >= 0.8
            if not (is_regular or _is_panel(table[rows[starts[-_MIN_STEPS] :]], sizes[-_MIN_STEPS:], share)):
                continue
            if y is None or any(map(_persists, _means(as_numbers(y).reshape(len(table), -1)[rows], starts).T)):
                return cls(order, times, keys, (missing, dates))
        return None

    def is_from(self, row: int, other: Any) -> np.ndarray:
        """Return the mask of the rows in another part of the data that are no earlier than ``row``."""
        gaps = _read(other.spelled(*self.reading), self.keys) - self.times[:, [row]]
        return gaps[(gaps != 0).argmax(axis=0), np.arange(len(other))] >= 0


def _means(y: np.ndarray, starts: np.ndarray) -> np.ndarray:
    return np.add.reduceat(y, starts) / np.diff(starts, append=len(y))[:, None]
