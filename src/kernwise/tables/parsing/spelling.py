"""How a table writes missing values, decimals and dates."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pyarrow as pa

from kernwise.tables.parsing.cells import Cells
from kernwise.tables.parsing.dates import ORDERS
from kernwise.tables.parsing.strings import matches, may_hold

Missing = str | float | Iterable[str | float] | None


def _reads_both_ways(cells: Cells) -> bool:
    return may_hold(cells.raw, b".,") and bool(matches(cells.text, r"\D*\d+[.,]\d{3}\D*").any())


@dataclass(frozen=True)
class Spelling:
    """How a table writes its values.

    ``missing``, ``dates`` and ``decimal`` are the user's word. ``likely_decimal`` is what the table's columns agree
    on, and ``semicolons`` says that the file is of the kind in which 1.234 may well be a thousand and more.

    In a chunk of a file, ``dates`` and ``decimal`` also hold what the column proved in earlier chunks. If those had
    cells that could be read both ways before anything proved it, ``doubted_dates`` is set, or ``doubted_decimal``
    holds the mark that was likely then, "" for none.
    """

    missing: tuple[str, ...] = ()
    dates: str | None = None
    decimal: str | None = None
    likely_decimal: str | None = None
    semicolons: bool = False
    doubted_dates: bool = False
    doubted_decimal: str | None = None

    def updated(self, missing: Missing = None, dates: str | None = None, decimal: str | None = None) -> "Spelling":
        if dates not in (None, *ORDERS):
            raise ValueError(f"dates must be 'day-first' or 'month-first', not {dates!r}")
        if decimal not in (None, ".", ","):
            raise ValueError(f"decimal must be '.' or ',', not {decimal!r}")
        codes = [] if missing is None else [missing] if np.isscalar(missing) else list(missing)  # type: ignore[arg-type]
        merged = dict.fromkeys([*self.missing, *(str(code).strip().lower() for code in codes)])
        spelling = replace(self, missing=tuple(merged))
        if dates:
            spelling = replace(spelling, dates=dates, doubted_dates=False)
        return replace(spelling, decimal=decimal, doubted_decimal=None) if decimal else spelling

    @property
    def keeps_extremes(self) -> bool:
        return "none" in self.missing

    @cached_property
    def missing_words(self) -> tuple[str, ...]:
        return tuple(code for code in self.missing if code != "none")

    @cached_property
    def missing_numbers(self) -> np.ndarray:
        if not self.missing_words:
            return np.empty(0)
        codes = Cells(pa.array(self.missing_words, pa.string()))
        return codes.numbers(codes.decimal or ".")

    def after(self, cells: Cells) -> "Spelling":
        """Return the spelling of a column's further cells, given what these prove or leave in doubt."""
        spelling = self
        if self.decimal is None:
            if cells.decimal:
                spelling = replace(spelling, decimal=cells.decimal)
            elif self.doubted_decimal is None and _reads_both_ways(cells):
                spelling = replace(spelling, doubted_decimal=self.likely_decimal or "")
        if self.dates is None and not cells.plain and matches(cells.sample.text, r"\D*\d\d?[-/.] ?\d\d?[-/.].*").any():
            if cells.date_order:
                spelling = replace(spelling, dates=cells.date_order)
            elif cells.two_way_dates.any():
                spelling = replace(spelling, doubted_dates=True)
        return spelling
