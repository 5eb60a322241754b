"""One column of a table, and its values as numbers, dates, times of day or labels."""

from dataclasses import dataclass, field, replace
from functools import cached_property, lru_cache
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from kernwise.advice import Advice, Remedy
from kernwise.tables.limits import MAX_CELL_BYTES
from kernwise.tables.parsing import units
from kernwise.tables.parsing.cells import HEAD, Cells
from kernwise.tables.parsing.dates import FIRST_YEAR, dates_from_numbers, parse_dates
from kernwise.tables.parsing.numbers import plain_numbers
from kernwise.tables.parsing.spelling import Spelling
from kernwise.tables.parsing.strings import DASHES, among, matches

_NO_CELLS = Cells(pa.nulls(0, pa.string())), np.empty(0, np.int32)
_TEXT = pa.string(), pa.large_string()
_LISTED_STRAYS = 10


@dataclass(frozen=True, eq=False, repr=False)
class Column:
    """A named column. ``np.asarray(column)`` gives its numbers.

    It holds either ``native`` numbers, or text: its ``cells`` and each row's index among them. A selection
    of rows keeps all the cells, so it is read with the same decimal mark and date order as the whole file. It also
    keeps its ``origins``, the rows' places in that file, for messages. Cells that were neither numbers nor text,
    such as timestamps, are also kept as they were ``given``. An element of a vector or a record is ``part_of`` it, and
    the first element's ``given`` is the whole. ``is_unnamed`` marks a first column with no name beside named ones.
    """

    name: str
    native: pa.Array | None
    cells: Cells
    codes: np.ndarray
    is_category: bool = False
    spelling: Spelling = field(default_factory=Spelling)
    origins: np.ndarray | None = None
    given: pa.Array | pa.ChunkedArray | None = None
    part_of: str | None = None
    is_unnamed: bool = False

    @classmethod
    def from_arrow(cls, name: str, array: pa.Array | pa.ChunkedArray) -> "Column":
        if array.type in _TEXT:
            return cls(name, None, *(_measurements(array) or _distinct(name, array)))
        given, is_category = array, pa.types.is_dictionary(array.type)
        if is_category:
            array = array.cast(array.type.value_type)
        if pa.types.is_duration(array.type):
            per_second = {"s": 1.0, "ms": 1e3, "us": 1e6, "ns": 1e9}[array.type.unit]
            array = pc.divide(array.cast(pa.int64()).cast(pa.float64(), safe=False), per_second)
        if pa.types.is_decimal(array.type):
            array = array.cast(pa.float64())
        if not is_category and (pa.types.is_integer(array.type) or pa.types.is_floating(array.type)):
            whole = array.combine_chunks() if isinstance(array, pa.ChunkedArray) else array
            return cls(name, whole, *_NO_CELLS, given=None if array is given else given)
        return cls(name, None, *_distinct(name, array), is_category, given=given)

    def __len__(self) -> int:
        return len(self.codes if self.native is None else self.native)

    def __repr__(self) -> str:
        return f"Column({self.name!r}, {len(self):,} rows)"

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        return np.array(self.numbers(), dtype=dtype)

    def __getitem__(self, rows: Any) -> "Column":
        """Select rows by a slice, a boolean mask or indices."""
        return self.take(np.atleast_1d(np.arange(len(self))[rows]))

    def take(self, rows: np.ndarray) -> "Column":
        origins = rows if self.origins is None else self.origins[rows]
        native, given = (None if array is None else array.take(rows) for array in (self.native, self.given))
        codes = self.codes[rows] if native is None else self.codes
        return replace(self, native=native, codes=codes, origins=origins, given=given)

    def place(self, row: int) -> str:
        return f"data row {1 + (row if self.origins is None else self.origins[row])}"

    def to_arrow(self) -> pa.Array:
        """Return the cells as they were given."""
        return self.cells.raw.take(self.codes) if self.native is None else self.native

    @cached_property
    def later_spelling(self) -> Spelling:
        """The spelling of further rows of this column."""
        if self.native is not None:
            return self.spelling
        return replace(self.spelling, earlier=self.spelling.earlier.after(self.cells))

    @cached_property
    def as_text(self) -> "Column":
        """The column as text whose cells are distinct."""
        if self.native is not None:
            cells, codes = _distinct(self.name, self.native)
            return replace(self, native=None, cells=cells, codes=codes)
        if self.cells.distinct:
            return self
        cells, codes = _distinct(self.name, self.cells.raw)
        return replace(self, cells=cells, codes=codes[self.codes])

    @cached_property
    def counts(self) -> np.ndarray:
        """The number of rows that hold each cell."""
        return np.bincount(self.codes, minlength=len(self.cells))

    @cached_property
    def _declared(self) -> np.ndarray:
        """Which cells the user has declared as missing."""
        if not self.spelling.missing_words:
            return np.zeros(len(self.cells), bool)
        coded = np.isin(self.cells.numbers(self.cells.decimal or "."), self.spelling.missing_numbers)
        coded &= self.cells.in_unit(self.cells.unit, or_bare=True)
        return coded | among(self.cells.lower, self.spelling.missing_words)

    @cached_property
    def gaps(self) -> np.ndarray:
        """Which cells stand for a missing number, date or time."""
        return self.cells.blank | self.cells.says_none | self._declared

    def absent(self, has_grades: bool | None = None) -> np.ndarray:
        """Return which cells stand for a missing label. Dashes do, unless the column ``has_grades``."""
        if self.cells.has_grades if has_grades is None else has_grades:
            return (self.cells.blank & ~among(self.cells.text, DASHES)) | self._declared
        return self.cells.blank | self._declared

    def refuse(self, cells: np.ndarray, fault: str, may_be_missing: bool = False) -> None:
        """Stop at the first row that holds one of the marked ``cells``, if there is one."""
        cells = cells & ~self.gaps
        if not (cells.any() and (rows := cells[self.codes]).any()):
            return
        row = int(rows.argmax())
        remedies = [
            Remedy("If the column holds labels", "categorical", self.name),
            Remedy("To leave the column out", "drop", self.part_of or self.name),
        ]
        strays = self.cells.text.filter(cells & (self.counts > 0)).unique()
        if may_be_missing and len(strays) <= _LISTED_STRAYS:
            lead = "If it means missing" if len(strays) == 1 else "If such cells mean missing"
            remedies.insert(0, Remedy(lead, "missing", strays[0].as_py() if len(strays) == 1 else strays.to_pylist()))
        cell = self.cells.raw[self.codes[row]].as_py().strip()[:60]
        raise ValueError(Advice(f"column {self.name!r} holds {cell!r} in {self.place(row)}, {fault}.", remedies))

    def _rows(self, values: np.ndarray) -> np.ndarray:
        return np.where(self.gaps, np.nan, values.T).T.take(self.codes, axis=0)

    @property
    def unit(self) -> str:
        """The currency, per cent sign or unit of the column's numbers, or ""."""
        return self.cells.unit if self.spelling.earlier.unit is None else self.spelling.earlier.unit

    def decimal(self, trained: str | None = None) -> str | None:
        """Return the decimal mark, if the column has one. See :meth:`Spelling.decimal_mark`."""
        return None if self.native is not None else self.spelling.decimal_mark(self.name, self.cells, trained)

    def _check_unit(self, expected: str | None) -> None:
        # Numbers that had no unit may gain one that leaves their scale alone. On a cell or two, it may be a slip: 1O.
        may_gain = units.is_currency(self.unit) or (len(self.cells) > 2 and not units.multiplies(self.unit))
        unit = self.unit if expected is None or (may_gain and not expected) else expected
        if not unit and self.cells.units is None:
            return
        # A number may have lost its unit, but 950 beside 1.2K, or 12 for 12%, is on another scale.
        where = "the other cells have" if unit == self.unit else "the earlier data had"
        fault = f"but {where} {f'the unit {unit!r}' if unit else 'no unit'}. Write them all in one way"
        self.refuse(self.cells.is_number & ~self.cells.in_unit(unit, or_bare=not units.multiplies(unit)), fault)

    def _written_numbers(self, trained: str | None, unit: str | None) -> np.ndarray:
        cells, mark = self.cells, self.decimal(trained) or "."
        values = cells.numbers(mark)
        if not (cells.plain and mark == "."):
            values = cells.truth if (np.isnan(values) | self.gaps).all() else values
            self._refuse_unread(np.isnan(values))
        self._check_unit(unit)
        return values.take(self.codes) if cells.plain else self._rows(values)

    def _refuse_unread(self, unread: np.ndarray) -> None:
        if not (unread & ~self.gaps).any():
            return
        # To declare <0.05 or 3 ft as missing would throw a measurement away.
        text = self.cells.text
        is_bound, has_digits = matches(text, r"(?s)[<>≤≥].*"), matches(text, r"(?s).*\d.*")
        self.refuse(unread & is_bound, "which is a bound and not a number. Write a number that stands for it")
        self.refuse(unread & self.cells.is_number, "whose decimal mark is not that of the other cells. Correct it")
        self.refuse(unread & has_digits, "which cannot be read as a number or a date. Write it as one")
        self.refuse(unread, "which is not a number", may_be_missing=True)

    def numbers(self, trained: str | None = None, unit: str | None = None) -> np.ndarray:
        """Return (n,) float64, with NaN where a value is missing.

        At prediction, ``trained`` is the decimal mark of training, or "". ``unit`` is the one that the cells must have.
        """
        if self.native is not None:
            values = self.native.to_numpy(zero_copy_only=False).astype(np.float64, copy=False)
        else:
            values = self._written_numbers(trained, unit)
        codes = self.spelling.missing_numbers
        if len(codes):
            # A float32 column holds -99.9 only to its own precision.
            single = self.native is not None and self.native.type == pa.float32()
            values = np.where(np.isin(values, codes.astype(np.float32) if single else codes), np.nan, values)
        if (infinite := np.isinf(values)).any():
            codes = np.unique(values[infinite]).astype(str).tolist()
            remedy = Remedy("If that means missing", "missing", codes if codes[1:] else codes[0])
            raise ValueError(Advice(f"column {self.name!r} is infinite in {self.place(infinite.argmax())}.", [remedy]))
        return values

    def date_order(self, trained: str | None = None, year: int | None = None) -> str | None:
        """Return the order of day, month and year, if the column has one. See :meth:`Spelling.date_order`."""
        return self.spelling.date_order(self.name, self.as_text.cells, trained, year)

    def moments(self, trained: str | None = None, first_year: int | None = None) -> np.ndarray:
        """Return (n, 2) days since 1970 and seconds into the day, with NaN where a date is missing.

        At prediction, ``trained`` is the order of training, and ``first_year`` starts the century of two-digit years.
        """
        text = self.as_text
        cells, dates = text.cells, text.cells.dates
        order = self.date_order(trained, first_year and first_year + 50) or self.spelling.earlier.possible(cells)[0]
        if first_year is None:
            text.refuse(dates.doubtful_years(order), "whose year is not clear. Write the years with four digits")
        elif first_year != FIRST_YEAR and dates.is_short.any():
            dates = parse_dates(cells.lower, first_year)
        moments = dates.moments[order]
        if (unread := np.isnan(moments[:, 0]) & ~text.gaps).any():
            counted = np.where(cells.in_unit("", or_bare=True), cells.numbers(cells.decimal or "."), np.nan)
            moments = np.where(unread[:, None], dates_from_numbers(counted), moments)
            text.refuse(np.isnan(moments[:, 0]), "which is not a date like the others", may_be_missing=True)
        return text._rows(moments)

    def clock(self) -> np.ndarray:
        """Return (n,) seconds since midnight, with NaN where a time is missing."""
        text = self.as_text
        text.refuse(np.isnan(text.cells.clock), "which is not a time of day", may_be_missing=True)
        return text._rows(text.cells.clock)

    def identities(self) -> np.ndarray:
        """Return (n,) whole numbers that are equal where the cells are."""
        return self.to_arrow().dictionary_encode("encode").indices.to_numpy()

    def labels(self, cased: bool = False, has_grades: bool | None = None) -> tuple[list[str], np.ndarray]:
        """Return a label for each cell, "" if it is missing, and each row's index among them.

        Spellings of one label, such as 020 and 20.0 or "Male." and "male", give the same string.
        """
        column = self.as_text
        text = column.cells.text if cased else column.cells.lower
        for pattern, plain in ((r"^0*(\d+?)(?:[.,]0*)?$", r"\1"), (r"^(-?\d+),(\d+)$", r"\1.\2"), (r"\s+", " ")):
            text = pc.replace_substring_regex(text, pattern, plain)
        return pc.if_else(column.absent(has_grades), "", pc.utf8_rtrim(text, ".")).to_pylist(), column.codes


def _measurements(text: pa.Array | pa.ChunkedArray) -> tuple[Cells, np.ndarray] | None:
    """Return numbers that seldom repeat as one cell a row: parsing them is quicker than finding the repeats."""
    head = text[:HEAD]
    if len(head.unique()) < 0.97 * (len(head) - head.null_count) or head.null_count == len(head):
        return None
    if plain_numbers(head[:16]) is None or _longest(text) > MAX_CELL_BYTES:
        return None
    return Cells(text if text.type == pa.string() else text.cast(pa.string()), distinct=False), _each_row(len(text))


@lru_cache(maxsize=1)
def _each_row(count: int) -> np.ndarray:
    """Return 0, 1, 2 and so on, which a table's columns share."""
    return np.arange(count, dtype=np.int32)


def _longest(text: pa.Array | pa.ChunkedArray) -> int:
    """Return the bytes in the longest string, or a bound on them that is within the limit."""
    size = text.get_total_buffer_size()
    return size if size <= MAX_CELL_BYTES else pc.max(pc.binary_length(text)).as_py() or 0


def _distinct(name: str, array: pa.Array | pa.ChunkedArray) -> tuple[Cells, np.ndarray]:
    if array.type not in _TEXT:
        # Arrow can write numbers and times, but not bytes, UUIDs, or lists that are no vectors.
        if pa.types.is_primitive(array.type) or pa.types.is_decimal(array.type):
            array = array.cast(pa.string())
        else:
            array = pa.array([None if cell is None else str(cell) for cell in array.to_pylist()], pa.string())
    encoded = array.dictionary_encode(null_encoding="encode")
    if isinstance(encoded, pa.ChunkedArray):
        encoded = encoded.combine_chunks()
    if (longest := _longest(encoded.dictionary)) > MAX_CELL_BYTES:
        raise ValueError(f"column {name!r} has a cell of {longest:,} bytes, and the limit is {MAX_CELL_BYTES:,}")
    return Cells(encoded.dictionary.cast(pa.string())), encoded.indices.to_numpy()
