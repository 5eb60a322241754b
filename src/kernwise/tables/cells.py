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
    def text(self) -> pa.Array:
        return strings.tidy(self.raw)

    @cached_property
    def lower(self) -> pa.Array:
        """The cells in lower case, with "" for every way of writing a blank."""
        lower = pc.utf8_lower(self.text)
        return pc.if_else(strings.among(lower, strings.BLANKS + strings.SPREADSHEET_ERRORS), "", lower)

    @cached_property
    def blank(self) -> np.ndarray:
        return strings.among(self.lower, ("",))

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
        return numbers.decimal_mark(self.sample._digits_and_unit[0])

    def numbers(self, decimal: str) -> np.ndarray:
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
        yes, no = (strings.among(self.lower, side) for side in (("true", "yes", "t", "y"), ("false", "no", "f", "n")))
        return np.where(yes | no, yes, np.nan)

    @property
    def is_number(self) -> np.ndarray:
        first = self.decimal or "."
        found = ~np.isnan(self.numbers(first))
        return found if (found | self.blank).all() else found | ~np.isnan(self.numbers("," if first == "." else "."))

    @property
    def is_date(self) -> np.ndarray:
        return np.any([~np.isnan(moments[:, 0]) for moments in self.dates.values()], axis=0)
