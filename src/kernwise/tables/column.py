"""One column of a table, and its values as numbers, dates, times of day or labels."""

from dataclasses import dataclass, field, replace
from functools import cached_property, lru_cache
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from kernwise.tables.inference.missing import refuse_missing_code
from kernwise.tables.limits import MAX_CELL_BYTES
from kernwise.tables.parsing.cells import HEAD, Cells
from kernwise.tables.parsing.dates import ORDERS, dates_from_numbers
from kernwise.tables.parsing.spelling import Spelling
from kernwise.tables.parsing.strings import among, may_hold

_NO_CELLS = Cells(pa.nulls(0, pa.string())), np.empty(0, np.int32)
_TEXT = pa.string(), pa.large_string()
_NAME_DECIMAL = "Name the decimal mark with --decimal . or --decimal , (in Python, read_table(..., decimal=...))"
_NAME_ORDER = "Pass --dates day-first or --dates month-first (in Python, dates=...)"


@dataclass(frozen=True, eq=False, repr=False)
class Column:
    """A named column. ``np.asarray(column)`` gives its numbers.

    It holds either ``native`` numbers, or text: its ``cells`` and each row's index among them. A selection
    of rows keeps all the cells, so it is read with the same decimal mark and date order as the whole file. It also
    keeps its ``origins``, the rows' places in that file, for messages. Cells that were neither numbers nor text,
    such as timestamps, are also kept as they were ``given``.
    """

    name: str
    native: pa.Array | None
    cells: Cells
    codes: np.ndarray
    is_category: bool = False
    spelling: Spelling = field(default_factory=Spelling)
    origins: np.ndarray | None = None
    given: pa.Array | pa.ChunkedArray | None = None

    @classmethod
    def from_arrow(cls, name: str, array: pa.Array | pa.ChunkedArray) -> "Column":
        if array.type in _TEXT:
            return cls(name, None, *(_measurements(array) or _distinct(name, array)))
        given, is_category = array, pa.types.is_dictionary(array.type)
        if is_category:
            array = array.cast(array.type.value_type)
        if pa.types.is_duration(array.type):
            array = pc.divide(array.cast(pa.duration("ns")).cast(pa.int64()).cast(pa.float64(), safe=False), 1e9)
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

    def _place(self, row: int) -> str:
        return f"data row {1 + (row if self.origins is None else self.origins[row])}"

    def to_arrow(self) -> pa.Array:
        """Return the cells as they were given."""
        return self.cells.raw.take(self.codes) if self.native is None else self.native

    @cached_property
    def later_spelling(self) -> Spelling:
        """The spelling of further rows of this column."""
        return self.spelling.after(self.cells) if self.native is None else self.spelling

    @cached_property
    def as_text(self) -> "Column":
        """The column as text whose cells are distinct."""
        if self.native is not None:
            return Column(self.name, None, *_distinct(self.name, self.native), False, self.spelling, self.origins)
        if self.cells.distinct:
            return self
        cells, codes = _distinct(self.name, self.cells.raw)
        return replace(self, cells=cells, codes=codes[self.codes])

    @cached_property
    def counts(self) -> np.ndarray:
        """The number of rows that hold each cell."""
        return np.bincount(self.codes, minlength=len(self.cells))

    @cached_property
    def absent(self) -> np.ndarray:
        """Which cells stand for a missing value."""
        if not self.spelling.missing_words:
            return self.cells.blank
        coded = np.isin(self.cells.numbers(self.cells.decimal or "."), self.spelling.missing_numbers)
        return self.cells.blank | coded | among(self.cells.lower, self.spelling.missing_words)

    def _rows(self, values: np.ndarray, expected: str) -> np.ndarray:
        """Spread the cells' values over the rows, and refuse a cell that is neither read nor missing."""
        absent = self.absent | self.cells.says_none
        unread = np.isnan(values).reshape(len(values), -1).any(axis=1) & ~absent
        if unread.any() and unread[self.codes].any():
            row = int(np.argmax(unread[self.codes]))
            cell = self.cells.text[self.codes[row]].as_py()[:60]
            raise ValueError(
                f"column {self.name!r} holds {cell!r} in {self._place(row)}, which is not {expected}. Correct it, or "
                f"pass --missing {cell!r} if it means missing; an input column can also be named in --categorical "
                "or --drop"
            )
        return np.where(absent, np.nan, values.T).T.take(self.codes, axis=0)

    def in_unit(self, unit: str) -> "Column":
        """Return the column with ``unit`` taken off its cells, and refuse another unit."""
        if not unit or self.native is not None:
            return self
        if self.cells.unit not in ("", unit):
            raise ValueError(f"column {self.name!r} is in {self.cells.unit!r}, and in training it was in {unit!r}")
        return replace(self, cells=Cells(pc.replace_substring_regex(self.cells.lower, f" ?{unit}$", "")))

    def decimal(self, usual: str | None = None) -> str | None:
        """Return the decimal mark, if anything tells; ``usual`` is the one that the column had in training."""
        return self.spelling.decimal or self.cells.decimal or self.spelling.likely_decimal or usual

    def _cell_numbers(self, usual: str | None) -> np.ndarray:
        mark = self.decimal(usual)
        doubted = self.spelling.doubted_decimal
        if doubted is not None and mark is not None and mark != (doubted or usual or "."):
            raise ValueError(f"column {self.name!r} shows only far down that its mark is {mark!r}. {_NAME_DECIMAL}")
        values = self.cells.numbers(mark or ".")
        marks = b".," if self.spelling.semicolons else b","
        if mark is None and may_hold(self.cells.raw if self.cells.plain else self.cells.lower, marks):
            differ = np.abs(values - self.cells.numbers(",")) > 0
            if differ.any():
                raise ValueError(
                    f"column {self.name!r} holds {self.cells.text[np.argmax(differ)].as_py()!r}, in which the mark may "
                    f"part decimals or thousands. {_NAME_DECIMAL}"
                )
        return values if not np.isnan(values).all() else self.cells.truth

    def numbers(self, usual_decimal: str | None = None) -> np.ndarray:
        """Return (n,) float64, with NaN where a value is missing."""
        if self.native is not None:
            values = self.native.to_numpy(zero_copy_only=False).astype(np.float64, copy=False)
        elif self.cells.plain and self.decimal(usual_decimal) != ",":
            values = self._cell_numbers(usual_decimal).take(self.codes)
        else:
            values = self._rows(self._cell_numbers(usual_decimal), "a number")
        codes = self.spelling.missing_numbers
        if len(codes):
            # A float32 column holds -99.9 only to its own precision.
            single = self.native is not None and self.native.type == pa.float32()
            values = np.where(np.isin(values, codes.astype(np.float32) if single else codes), np.nan, values)
        if np.isinf(values).any():
            row = int(np.argmax(np.isinf(values)))
            raise ValueError(
                f"column {self.name!r} is infinite in {self._place(row)}. Correct it, or pass --missing {values[row]}"
            )
        return values

    def checked_numbers(self, usual_decimal: str | None = None) -> np.ndarray:
        """Return :meth:`numbers`, unless one of them looks like an undeclared code for missing."""
        values = self.numbers(usual_decimal)
        if not self.spelling.keeps_extremes:
            refuse_missing_code(values, f"column {self.name!r}")
        return values

    def date_order(self, usual: str | None = None) -> str | None:
        """Return "day-first" or "month-first", or None where it makes no difference."""
        if not self.cells.two_way_dates.any():
            return None
        order = self.spelling.dates or self.cells.date_order or usual
        if order is None:
            cell = self.cells.text[np.argmax(self.cells.two_way_dates)].as_py()
            raise ValueError(
                f"column {self.name!r} holds dates such as {cell!r}, which may be day-first or month-first. "
                + _NAME_ORDER
            )
        if self.spelling.doubted_dates and usual not in (None, order):
            raise ValueError(f"column {self.name!r} shows only far down that it is {order}. {_NAME_ORDER}")
        return order

    def moments(self, usual_order: str | None = None) -> np.ndarray:
        """Return (n, 2) days since 1970 and seconds into the day, with NaN where a date is missing."""
        text = self.as_text
        moments = text.cells.dates[text.date_order(usual_order) or ORDERS[0]]
        if np.isnan(moments).all():
            moments = dates_from_numbers(text.cells.numbers(text.decimal() or "."))
        return text._rows(moments, "a date")

    def clock(self) -> np.ndarray:
        """Return (n,) seconds since midnight, with NaN where a time is missing."""
        return self.as_text._rows(self.as_text.cells.clock, "a time of day")

    def identities(self) -> np.ndarray:
        """Return (n,) whole numbers that are equal where the cells are."""
        return self.to_arrow().dictionary_encode("encode").indices.to_numpy()

    def labels(self, cased: bool = False) -> tuple[list[str], np.ndarray]:
        """Return a label for each cell, "" if it is missing, and each row's index among them.

        Spellings of one label, such as 020 and 20.0 or "Male." and "male", give the same string.
        """
        column = self.as_text
        text = column.cells.text if cased else column.cells.lower
        for pattern, plain in ((r"^0*(\d+?)(?:[.,]0*)?$", r"\1"), (r"^(-?\d+),(\d+)$", r"\1.\2"), (r"\s+", " ")):
            text = pc.replace_substring_regex(text, pattern, plain)
        return pc.if_else(column.absent, "", pc.utf8_rtrim(text, ".")).to_pylist(), column.codes


def _measurements(text: pa.Array | pa.ChunkedArray) -> tuple[Cells, np.ndarray] | None:
    """Return plain numbers that seldom repeat as one cell a row: parsing them is quicker than finding the repeats."""
    head = text[:HEAD]
    if len(head.unique()) < 0.97 * (len(head) - head.null_count) or head.null_count == len(head):
        return None
    cells = Cells(text if text.type == pa.string() else text.cast(pa.string()), distinct=False)
    return (cells, _each_row(len(text))) if cells.plain and _longest(text) <= MAX_CELL_BYTES else None


@lru_cache(maxsize=1)
def _each_row(count: int) -> np.ndarray:
    """Return 0, 1, 2 and so on, which a table's columns share."""
    return np.arange(count, dtype=np.int32)


def _longest(text: pa.Array | pa.ChunkedArray) -> int:
    """Return the bytes in the longest string, or a bound on them that is within the limit."""
    size = text.get_total_buffer_size()
    return size if size <= MAX_CELL_BYTES else pc.max(pc.binary_length(text)).as_py() or 0


def _distinct(name: str, array: pa.Array | pa.ChunkedArray) -> tuple[Cells, np.ndarray]:
    if pa.types.is_nested(array.type) or pa.types.is_binary(array.type) or pa.types.is_large_binary(array.type):
        array = pa.array([None if cell is None else str(cell) for cell in array.to_pylist()], pa.string())
    if not pa.types.is_large_string(array.type):
        array = array.cast(pa.string())
    encoded = array.dictionary_encode(null_encoding="encode")
    if isinstance(encoded, pa.ChunkedArray):
        encoded = encoded.combine_chunks()
    if (longest := _longest(encoded.dictionary)) > MAX_CELL_BYTES:
        raise ValueError(f"column {name!r} has a cell of {longest:,} bytes, and the limit is {MAX_CELL_BYTES:,}")
    return Cells(encoded.dictionary.cast(pa.string())), encoded.indices.to_numpy()
