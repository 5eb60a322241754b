"""How a column writes missing values, decimals and dates, and how that is settled where a cell reads two ways.

The column's own cells decide. Where they cannot, the user's word does, then what the model was trained with. The file's
separator and its other columns never decide: they can only raise a doubt, which stops the reading. Nor may the column
overturn a reading that a row has had in an earlier chunk, or that a model would give the row alone.
"""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pyarrow as pa

from kernwise.advice import Advice, Remedy
from kernwise.tables.parsing import numbers, strings, units
from kernwise.tables.parsing.cells import Cells
from kernwise.tables.parsing.dates import ORDERS

Missing = str | float | Iterable[str | float] | None
_MARK_NAMES = {".": "point", ",": "comma"}
_WHERE = {True: "only far down", False: "against its training"}


def _proof(cells: Cells, proving: np.ndarray) -> str:
    return f", as in {cells.text[proving.argmax()].as_py()!r}" if proving.any() else ""


def _ask_mark(cause: str, marks: Iterable[str]) -> ValueError:
    return ValueError(Advice(cause, (Remedy(f"For a decimal {_MARK_NAMES[m]}", "decimal", m) for m in marks)))


def _ask_order(cause: str, orders: Iterable[str]) -> ValueError:
    return ValueError(Advice(cause, (Remedy(f"If the {o.split('-')[0]} comes first", "dates", o) for o in orders)))


@dataclass(frozen=True)
class Earlier:
    """What a column showed in the earlier chunks of its file.

    ``marks`` are those that could be read both ways before any cell proved the ``decimal``, and ``two_way_dates``
    says the same of the dates.
    """

    decimal: str | None = None
    marks: frozenset[str] = frozenset()
    unit: str | None = None
    orders: tuple[str, ...] = ORDERS
    two_way_dates: bool = False

    def after(self, cells: Cells) -> "Earlier":
        decimal = self.decimal or cells.decimal
        marks = self.marks if decimal else self.marks.union(cells.two_way_numbers)
        unit = cells.unit if self.unit is None and cells.sample.is_number.any() else self.unit
        orders, two_way = self.orders, self.two_way_dates
        if len(orders) > 1 and not cells.plain and strings.matches(cells.sample.text, r"\D*(\d\d?[-/.] ?){2}.*").any():
            orders = self.possible(cells)
            two_way = two_way or bool(cells.dates.two_way(orders).any())
        return Earlier(decimal, marks, unit, orders, two_way)

    def possible(self, cells: Cells) -> tuple[str, ...]:
        """Return the date orders that these further cells leave open."""
        return tuple(order for order in self.orders if order in cells.dates.orders) or self.orders

    def unread(self) -> "Earlier":
        """Return the same evidence, for rows that are all still to be read."""
        return replace(self, marks=frozenset(), two_way_dates=False)


@dataclass(frozen=True)
class Spelling:
    """``missing``, ``dates`` and ``decimal`` are the user's word.

    ``separator`` is that of the file, and ``beside_commas`` says that a column of the table has decimal commas.
    """

    missing: tuple[str, ...] = ()
    dates: str | None = None
    decimal: str | None = None
    separator: str | None = None
    beside_commas: bool = False
    earlier: Earlier = Earlier()

    def updated(self, missing: Missing = None, dates: str | None = None, decimal: str | None = None) -> "Spelling":
        if dates not in (None, *ORDERS):
            raise ValueError(f"dates must be 'day-first', 'month-first' or 'year-first', not {dates!r}")
        if decimal not in (None, *numbers.MARKS):
            raise ValueError(f"decimal must be '.' or ',', not {decimal!r}")
        codes = [] if missing is None else [missing] if np.isscalar(missing) else list(missing)  # type: ignore[arg-type]
        words = (strings.folded(strings.normal(str(code))).strip() for code in [*self.missing, *codes])
        return replace(
            self, missing=(*dict.fromkeys(words),), dates=dates or self.dates, decimal=decimal or self.decimal
        )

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
        return codes.numbers(codes.decimal or ".")[codes.in_unit("", True)]

    def _assumed_mark(self, cells: Cells, marks: frozenset[str], trained: str | None) -> str | None:
        """Return how these ``marks`` are read where no cell proves it, or None if that is in doubt."""
        suggested = {";": ",", ",": "."}.get(self.separator or "")
        if self.decimal or trained:
            return self.decimal or (None if suggested in marks and suggested != trained else trained)
        if suggested == "," or self.beside_commas:
            return None
        if units.writes_a_point(cells.unit):
            return "."
        if "," in marks:
            return "." if numbers.parts_thousands(cells.digits) else None
        return None if units.is_currency(cells.unit) else "."

    def decimal_mark(self, name: str, cells: Cells, trained: str | None = None) -> str | None:
        """Return the column's decimal mark, or None if it has no marks.

        ``trained`` is given at prediction: the mark that the column had in training, or "" if it had none.
        """
        shown = self.earlier.decimal or cells.decimal
        if shown == "." and "," not in (trained, self.decimal):
            return shown
        marks = self.earlier.marks.union(cells.two_way_numbers)
        if not marks:
            return shown
        assumed = self._assumed_mark(cells, marks, trained)
        cell = next(iter(cells.two_way_numbers.values()), None)
        if shown is None:
            if assumed is None and cell is not None:
                cause = f"column {name!r} holds {cell!r}, in which the mark may part decimals or thousands."
                raise _ask_mark(cause, numbers.MARKS)
            return assumed
        if trained is not None:
            # A row alone has no decimal commas beside it.
            assumed = replace(self, beside_commas=False)._assumed_mark(cells, marks, trained)
        if assumed not in (None, shown) and (self.earlier.marks or (trained is not None and not self.decimal)):
            proof = _proof(cells, np.isnan(cells.numbers(assumed)) & cells.is_number)
            cause = f"column {name!r} shows {_WHERE[bool(self.earlier.marks)]} that its mark is {shown!r}{proof}."
            raise _ask_mark(f"{cause} That changes how numbers such as 1{min(marks)}234 are read.", [shown])
        return shown

    def date_order(self, name: str, cells: Cells, trained: str | None = None, year: int | None = None) -> str | None:
        """Return one of ``ORDERS``, or None where the cells are the same dates in several.

        At prediction, ``trained`` is the order that the column had in training, and ``year`` lies among its dates.
        """
        dates, orders = cells.dates, self.earlier.possible(cells)
        assumed = self.dates or trained
        if assumed in orders:
            return assumed
        if trained in orders:
            orders = (trained,)
        # Almost any 31/01/24 could be 2031-01-24, but the wrong order scatters the dates over thirty years.
        elif orders[1:] and orders[-1] == "year-first" and dates.span(orders[-1], year) >= dates.span(orders[0], year):
            orders = orders[:-1]
        if (two_way := dates.two_way(orders)).any():
            cell = cells.text[two_way.argmax()].as_py()
            raise _ask_order(
                f"column {name!r} holds dates such as {cell!r}, which may be {' or '.join(orders)}.", orders
            )
        if assumed and (self.earlier.two_way_dates or (not self.dates and dates.two_way((assumed, *orders)).any())):
            proof = _proof(cells, np.isnan(dates.moments[assumed][:, 0]) & dates.is_date)
            cause = f"column {name!r} shows {_WHERE[self.earlier.two_way_dates]} that it is {orders[0]}{proof}."
            raise _ask_order(cause, orders[:1])
        return orders[0] if len(orders) == 1 else None
