"""The cells of a column, and what they can be read as."""

import re
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from kernwise.tables.parsing import dates, numbers, strings

SAMPLE = 2000
HEAD = 256
# In these, a point cannot part thousands.
_DECIMAL_POINT = re.compile(r".*\.(?:\d\d?|\d{4,})|-?0\.\d+")


class Cells:
    """Strings, with their readings as numbers, dates and times of day; a reading is NaN where it fails.

    A column's cells are ``distinct``, so that each is parsed once, unless they are plain numbers that seldom repeat.
    """

    def __init__(self, given: pa.Array | pa.ChunkedArray, distinct: bool = True) -> None:
        self._given, self.distinct = given, distinct
        self._numbers: dict[str, np.ndarray] = {}

    def __len__(self) -> int:
        return len(self._given)

    @property
    def raw(self) -> pa.Array:
        """The cells as they were written, in one array. Plain numbers seldom need that copy."""
        if isinstance(self._given, pa.ChunkedArray):
            self._given = self._given.combine_chunks()
        return self._given

    @cached_property
    def _plain_numbers(self) -> np.ndarray | None:
        # Arrow tries every cell before it fails, and slowly.
        if len(self) > HEAD and numbers.plain_numbers(self._given[:16]) is None:
            return None
        return numbers.plain_numbers(self._given)

    @property
    def plain(self) -> bool:
        """Whether each cell is blank or a number as a program writes it. Such cells need no tidying."""
        return self._plain_numbers is not None

    @cached_property
    def text(self) -> pa.Array:
        return self.raw.fill_null("") if self.plain else strings.tidy(self.raw)

    @cached_property
    def lower(self) -> pa.Array:
        """The cells in lower case, with "" for every way of writing a blank."""
        lower = pc.utf8_lower(self.text)
        return pc.if_else(strings.is_blank(lower), "", lower)

    @cached_property
    def blank(self) -> np.ndarray:
        if self._plain_numbers is not None:
            return np.isnan(self._plain_numbers)
        return pc.equal(self.lower, "").to_numpy(zero_copy_only=False)

    @property
    def sample(self) -> "Cells":
        """Evenly spaced cells: enough to rule a reading out before all the cells are tried."""
        return self if len(self) < 2 * SAMPLE else self._spaced

    @cached_property
    def _spaced(self) -> "Cells":
        return Cells(self.raw[:: len(self) // SAMPLE])

    @cached_property
    def _digits_and_unit(self) -> tuple[pa.Array, str]:
        return (self.lower, "") if self.plain else numbers.split_unit(self.lower)

    @property
    def unit(self) -> str:
        return "" if self.plain else self._digits_and_unit[1]

    @cached_property
    def decimal(self) -> str | None:
        if self.plain:
            if any(_DECIMAL_POINT.fullmatch(cell.as_py() or "") for cell in self._given[:8]):
                return "."
            if not strings.may_hold(self.raw, b"."):
                return None
        return numbers.decimal_mark(self.sample._digits_and_unit[0])

    def numbers(self, decimal: str) -> np.ndarray:
        if decimal == "." and self._plain_numbers is not None:
            return self._plain_numbers
        if decimal not in self._numbers:
            self._numbers[decimal] = numbers.parse_numbers(self._digits_and_unit[0], decimal)
        return self._numbers[decimal]

    @cached_property
    def dates(self) -> dict[str, np.ndarray]:
        return dates.parse_dates(self.lower)

    @cached_property
    def two_way_dates(self) -> np.ndarray:
        """Which cells are dates whose reading depends on the order of day and month."""
        day_first, month_first = (self.dates[order][:, 0] for order in dates.ORDERS)
        return (day_first != month_first) & self.is_date

    @cached_property
    def date_order(self) -> str | None:
        """The order in which more of the cells are dates, if there is one."""
        day_first, month_first = (np.isnan(self.dates[order][:, 0]).sum() for order in dates.ORDERS)
        return None if day_first == month_first else dates.ORDERS[int(day_first > month_first)]

    @cached_property
    def clock(self) -> np.ndarray:
        return dates.parse_clock(self.lower)

    @cached_property
    def truth(self) -> np.ndarray:
        yes, no = self._spells("true", "yes", "t", "y"), self._spells("false", "no", "f", "n")
        return np.where(yes | no, yes, np.nan)

    @cached_property
    def says_none(self) -> np.ndarray:
        """Which cells are a word that is a gap among numbers or dates, and a label among words."""
        return self._spells("none", "missing")

    def _spells(self, *words: str) -> np.ndarray:
        return np.zeros(len(self), bool) if self.plain else strings.among(self.lower, words)

    @cached_property
    def is_number(self) -> np.ndarray:
        if self.plain:
            return ~self.blank
        first = self.decimal or "."
        found = ~np.isnan(self.numbers(first))
        return found if (found | self.blank).all() else found | ~np.isnan(self.numbers("," if first == "." else "."))

    @property
    def is_date(self) -> np.ndarray:
        return np.any([~np.isnan(moments[:, 0]) for moments in self.dates.values()], axis=0)
