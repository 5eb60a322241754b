"""The cells of a column, and what they can be read as."""

import re
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from kernwise.tables.parsing import dates, numbers, strings, units

SAMPLE = 2000
HEAD = 256
# In these, a point cannot part thousands.
_DECIMAL_POINT = re.compile(r".*\.(?:\d\d?|\d{4,})|-?0\.\d+")
_NUMBER_START = r"(?s)[^a-z]*\d.*|[^\d]{0,4}(?:\W*\d.*|[^a-z]-)|[-+]?inf(?:inity)?"


class Cells:
    """Strings, with their readings as numbers, dates and times of day; a reading is NaN where it fails.

    A column's cells are ``distinct``, so that each is parsed once, unless they start as numbers that seldom repeat.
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
        if self.distinct and len(self) > 64 and numbers.plain_numbers(self._given[:16]) is None:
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
        return strings.lower(self.text)

    @cached_property
    def blank(self) -> np.ndarray:
        """Which cells are one of the ways of writing that there is no value."""
        return strings.is_blank(self.lower) if self._plain_numbers is None else np.isnan(self._plain_numbers)

    @property
    def sample(self) -> "Cells":
        """Evenly spaced cells: enough to rule a reading out before all the cells are tried."""
        return self if len(self) < 2 * SAMPLE else self._spaced

    @cached_property
    def _spaced(self) -> "Cells":
        return Cells(self.raw[:: len(self) // SAMPLE])

    @cached_property
    def may_be_numbers(self) -> bool:
        """Whether any cell starts as a number may. Most columns of words are spared every other pattern by this."""
        return self.plain or bool(strings.matches(self.lower, _NUMBER_START).any())

    @cached_property
    def _split(self) -> tuple[pa.Array, pa.Array | None]:
        """The cells in lower case without their units, and those units if there may be any."""
        if self.plain or not self.may_be_numbers:
            return self.lower, None
        text = self.text
        if strings.may_hold(self.raw, b"\xc2\xe2"):
            # Tidying has made the footnote mark in 12.5¹ a digit.
            text = pc.if_else(pc.match_substring_regex(self.raw, r"\d[²³¹⁰-⁹]").fill_null(False), "x", text)
        if (self.blank | strings.matches(text, r"[-+]?[\d.,]*")).all():
            return self.lower, None
        digits, found = units.split_units(text)
        return pc.ascii_lower(digits), found

    @property
    def digits(self) -> pa.Array:
        return self._split[0]

    @property
    def units(self) -> pa.Array | None:
        return None if self.plain else self._split[1]

    @cached_property
    def unit(self) -> str:
        """The unit of the column as a whole, or ""."""
        if self.plain or not self.sample.is_number.any() or self.units is None:
            return ""
        return units.commonest(self.units.filter(self.is_number))

    def in_unit(self, unit: str, or_bare: bool) -> np.ndarray:
        """Return which cells are written in this unit, ``or_bare`` without any. A bare zero is in every unit."""
        if self.units is None:
            same, bare = np.zeros(len(self), bool), np.ones(len(self), bool)
        else:
            spellings = tuple(found for found in self.units.unique().to_pylist() if units.is_same(found, unit))
            same, bare = strings.among(self.units, spellings), strings.among(self.units, ("",))
        return same | (bare & (or_bare or not unit or self.numbers(".") == 0))

    def numbers(self, decimal: str) -> np.ndarray:
        """Return each cell's number in its own unit, but for a per cent sign, which divides it by 100."""
        if decimal == "." and self._plain_numbers is not None:
            return self._plain_numbers
        if not self.may_be_numbers:
            return np.full(len(self), np.nan)
        if decimal not in self._numbers:
            values = numbers.parse_numbers(self.digits, decimal)
            if self.units is not None:
                values[strings.among(self.units, ("%",))] /= 100
            self._numbers[decimal] = values
        return self._numbers[decimal]

    @cached_property
    def _has_marks(self) -> bool:
        if self.plain:
            return strings.may_hold(self.raw, b".")
        return strings.may_hold(self.text, b".,") and bool(self.sample.is_number.any())

    @cached_property
    def decimal(self) -> str | None:
        """The decimal mark that the cells themselves prove, if any: 1,5 does, and 1,500 does not."""
        if self.plain and any(_DECIMAL_POINT.fullmatch(cell or "") for cell in self._given[:8].to_pylist()):
            return "."
        if not self._has_marks:
            return None
        point, comma = (~np.isnan(self.numbers(mark)) for mark in numbers.MARKS)
        return None if (point == comma).all() else "." if point.sum() >= comma.sum() else ","

    @property
    def has_decimal_commas(self) -> bool:
        return self.distinct and strings.may_hold(self.raw, b",") and self.decimal == ","

    @cached_property
    def two_way_numbers(self) -> dict[str, str]:
        """For each mark that may part decimals or thousands in some cell, as in 1,234, the first such cell."""
        marks = numbers.MARKS if self._has_marks else ()
        found = {mark: strings.matches(self.digits, numbers.two_way(mark)) for mark in marks}
        return {mark: self.text[cells.argmax()].as_py() for mark, cells in found.items() if cells.any()}

    @cached_property
    def is_number(self) -> np.ndarray:
        if self.plain:
            return ~self.blank
        found = ~np.isnan(self.numbers("."))
        return found | ~np.isnan(self.numbers(",")) if strings.may_hold(self.digits, b",.") else found

    @cached_property
    def dates(self) -> dates.Dates:
        return dates.parse_dates(self.lower)

    @cached_property
    def clock(self) -> np.ndarray:
        return dates.parse_clock(self.lower)

    @cached_property
    def truth(self) -> np.ndarray:
        yes, no = self.spells("true", "yes", "t", "y"), self.spells("false", "no", "f", "n")
        return np.where(yes | no, yes, np.nan)

    @cached_property
    def says_none(self) -> np.ndarray:
        """Which cells are a word that is a gap among numbers or dates, and a label among words."""
        return self.spells("none", "missing")

    @cached_property
    def has_grades(self) -> bool:
        """Whether a dash is a grade or a sign here, and not a gap: beside + or ++, or as both - and --."""
        if not self.blank.any() or (self.plain and not self.blank.all()):
            return False
        dashes = self.text.filter(strings.among(self.text, strings.DASHES))
        return bool(len(dashes.unique()) > 1 or (len(dashes) and strings.matches(self.text, r"\++|-{3,}").any()))

    def spells(self, *words: str) -> np.ndarray:
        return np.zeros(len(self), bool) if self.plain else strings.among(self.lower, words)
