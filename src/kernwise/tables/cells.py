"""The distinct cells of a column. Each is parsed once, however many rows repeat it."""

from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from kernwise.tables import dates, numbers, strings

SAMPLE = 2000


class Cells:
    """Strings, with their readings as numbers, dates and times of day; a reading is NaN where it fails."""

    def __init__(self, raw: pa.Array) -> None:
        self.raw = raw
        self._numbers: dict[str, np.ndarray] = {}

    @cached_property
    def plain(self) -> bool:
        """Whether each cell is empty or a number as a program writes it. Such cells need no tidying."""
        if self.sample is not self and not self.sample.plain:
            return False
        return bool(strings.matches(self.raw.fill_null(""), numbers.PLAIN).all())

    @cached_property
    def text(self) -> pa.Array:
        return self.raw.fill_null("") if self.plain else strings.tidy(self.raw)

    @cached_property
    def lower(self) -> pa.Array:
        """The cells in lower case, with "" for every way of writing a blank."""
        if self.plain:
            return self.text
        lower = pc.utf8_lower(self.text)
        return pc.if_else(strings.among(lower, strings.BLANKS + strings.SPREADSHEET_ERRORS), "", lower)

    @cached_property
    def blank(self) -> np.ndarray:
        return pc.equal(self.lower, "").to_numpy(zero_copy_only=False)

    @property
    def sample(self) -> "Cells":
        """Evenly spaced cells: enough to rule a reading out before all the cells are tried."""
        return self if len(self.raw) < 2 * SAMPLE else self._spaced

    @cached_property
    def _spaced(self) -> "Cells":
        return Cells(self.raw[:: len(self.raw) // SAMPLE])

    @cached_property
    def _digits_and_unit(self) -> tuple[pa.Array, str]:
        return numbers.split_unit(self.lower)

    @property
    def unit(self) -> str:
        return self._digits_and_unit[1]

    @cached_property
    def decimal(self) -> str | None:
        sample = self.sample
        # The usual case, in which a point is seen not to part thousands.
        if sample.plain and strings.matches(sample.text[:20], r".*\.(?:\d\d?|\d{4,})").any():
            return "."
        return numbers.decimal_mark(sample._digits_and_unit[0])

    def numbers(self, decimal: str) -> np.ndarray:
        if decimal not in self._numbers:
            if self.plain and decimal == ".":
                self._numbers[decimal] = strings.floats(self.text, ~self.blank)
            else:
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
        return np.zeros(len(self.raw), bool) if self.plain else strings.among(self.lower, words)

    @cached_property
    def is_number(self) -> np.ndarray:
        first = self.decimal or "."
        found = ~np.isnan(self.numbers(first))
        return found if (found | self.blank).all() else found | ~np.isnan(self.numbers("," if first == "." else "."))

    @property
    def is_date(self) -> np.ndarray:
        return np.any([~np.isnan(moments[:, 0]) for moments in self.dates.values()], axis=0)
