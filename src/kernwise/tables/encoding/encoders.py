"""Numbers, dates, times of day and free text as model inputs. Each encoder's ``encode`` gives an ``Encoded``."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow.compute as pc

from kernwise.tables.column import Column
from kernwise.tables.encoding.text import TextEmbedding
from kernwise.tables.inference.missing import checked_moments, checked_numbers, without_gaps
from kernwise.tables.parsing.dates import DAY, FIRST_YEAR, YEAR

TEXT_DIMENSIONS = 16

# A list of (n,) columns, and which rows hold a value unknown to training.
Encoded = tuple[list[np.ndarray], np.ndarray]


@dataclass(eq=False)
class Gaps:
    """Fills missing values with the median, and marks them in a further column if training had any."""

    fill: float
    marked: bool

    @classmethod
    def learn(cls, values: np.ndarray) -> "Gaps":
        known = without_gaps(values)
        # np.median takes ten times as long on a short column.
        few = np.sort(known[:: 1 + len(known) // 20_000])
        median = (few[(len(few) - 1) // 2] + few[len(few) // 2]) / 2 if len(few) else 0
        return cls(float(median), len(known) < len(values))

    def encode(self, values: np.ndarray, further: Sequence[np.ndarray] = ()) -> Encoded:
        """Return the values' columns, and after them the ``further`` ones."""
        absent = np.isnan(values)
        filled = np.where(absent, self.fill, values) if absent.any() else values
        return [filled, *[absent] * self.marked, *further], absent & (not self.marked)

    def encode_one(self, value: float) -> tuple[list[float], bool]:
        """Return the same for one value, without arrays."""
        absent = value != value
        filled = self.fill if absent else value
        return ([filled, absent], False) if self.marked else ([filled], absent)


def _cycle(turns: np.ndarray) -> list[np.ndarray]:
    angle = 2 * np.pi * (turns % 1)
    return [np.nan_to_num(wave(angle), copy=False) for wave in (np.cos, np.sin)]


@dataclass(eq=False)
class NumberEncoder:
    """``decimal`` is the mark that training showed, if any. Format 1 did not keep the ``unit`` as it was written."""

    gaps: Gaps
    decimal: str | None
    unit: str
    as_written: bool = False
    kind = "number"

    @classmethod
    def learn(cls, column: Column) -> tuple["NumberEncoder", list[np.ndarray]]:
        values = checked_numbers(column)
        gaps = Gaps.learn(values)
        return cls(gaps, column.decimal(), column.unit, as_written=True), gaps.encode(values)[0]

    def _values(self, column: Column) -> np.ndarray:
        unit = self.unit
        if not self.as_written and column.unit.lower() in (unit, unit or "%"):
            unit = column.unit
        return column.numbers(self.decimal or "", unit)

    def encode(self, column: Column) -> Encoded:
        return self.gaps.encode(self._values(column))


@dataclass(eq=False)
class DateEncoder:
    """Days since ``origin``, and a cosine and sine for each of the day, week and year that the dates can show.

    A year of two digits lies in the century from ``first_year``, which has the training dates in its middle.
    """

    gaps: Gaps
    origin: np.ndarray
    periods: list[float]
    order: str | None
    first_year: int = FIRST_YEAR
    kind = "date"

    @classmethod
    def learn(cls, column: Column) -> tuple["DateEncoder", list[np.ndarray]]:
        moments = checked_moments(column)
        origin = moments[np.nanargmin(moments[:, 0])].copy()
        middle = 1970 + (origin[0] + np.nanmax(moments[:, 0])) / 2 / YEAR
        encoder = cls(Gaps(0.0, False), origin, [], column.date_order(), round(middle) - 50)
        days = encoder._days(moments)
        encoder.gaps = Gaps.learn(days)
        distinct = np.unique(days[~np.isnan(days)])
        if len(distinct) > 2:
            step, span = np.quantile(np.diff(distinct), 0.1), distinct[-1] - distinct[0]
            encoder.periods = [period for period in (1.0, 7.0, YEAR) if 2 * step < period <= span / 1.5]
        return encoder, encoder._encode(column, moments)[0]

    def _days(self, moments: np.ndarray) -> np.ndarray:
        return (moments[:, 0] - self.origin[0]) + (moments[:, 1] - self.origin[1]) / DAY

    def _encode(self, column: Column, moments: np.ndarray) -> Encoded:
        days, codes = self._days(moments), column.as_text.codes
        by_cell = np.zeros(len(column.as_text.counts))
        by_cell[codes] = days
        return self.gaps.encode(days, [wave[codes] for period in self.periods for wave in _cycle(by_cell / period)])

    def encode(self, column: Column) -> Encoded:
        return self._encode(column, column.moments(self.order, self.first_year))


@dataclass(eq=False)
class ClockEncoder:
    """Hours since midnight, and their place on the day's circle."""

    gaps: Gaps
    kind = "time"

    @classmethod
    def learn(cls, column: Column) -> tuple["ClockEncoder", list[np.ndarray]]:
        encoder = cls(Gaps.learn(column.clock() / 3600))
        return encoder, encoder.encode(column)[0]

    def encode(self, column: Column) -> Encoded:
        seconds = column.clock()
        return self.gaps.encode(seconds / 3600, _cycle(seconds / DAY))


def _texts(column: Column) -> list[str]:
    return pc.if_else(column.absent(has_grades=False), "", column.cells.lower).filter(column.counts > 0).to_pylist()


@dataclass(eq=False)
class TextEncoder:
    embedding: TextEmbedding
    kind = "text"

    @classmethod
    def learn(cls, column: Column) -> tuple["TextEncoder", list[np.ndarray]]:
        # Each dimension is an input to be weighed, and few rows cannot weigh many.
        dimensions = int(np.clip(len(column) // 50, 4, TEXT_DIMENSIONS))
        encoder = cls(TextEmbedding.learn(list(dict.fromkeys(_texts(column))), dimensions))
        return encoder, encoder.encode(column)[0]

    def encode(self, column: Column) -> Encoded:
        column = column.as_text
        rows = (np.cumsum(column.counts > 0) - 1)[column.codes]
        return [axis[rows] for axis in self.embedding.transform(_texts(column)).T], np.zeros(len(column), bool)
