"""The codes that people write for a missing number or date."""

import re

import numpy as np

from kernwise.advice import Advice, Remedy
from kernwise.tables.column import Column
from kernwise.tables.parsing.dates import YEAR

# A code looks like 99, 9998, 8888, a negative whole number, or the end of a machine's range. 24 or 250,000 is a cap.
_NINES = re.compile(r"-9+(\.9+)?|99+(\.9+)?")
_CODE = re.compile(rf"{_NINES.pattern}|-\d+|9+[6-8]|([78])\3{{2,}}|255|32767|65535|2147483647|4294967295|.*e\+\d+")
_KEEP = Remedy("If it is a real value", "missing", "none")


def without_gaps(values: np.ndarray) -> np.ndarray:
    gaps = np.isnan(values)
    return values[~gaps] if gaps.any() else values


def missing_code(values: np.ndarray) -> float | None:
    """Return a value that is written like a code for missing, and is an isolated extreme that is repeated often."""
    values = without_gaps(values)
    for sign, extreme in ((-1, values.min(initial=np.inf)), (1, values.max(initial=-np.inf))):
        written = f"{extreme:.12g}"
        if not _CODE.fullmatch(written) or np.count_nonzero(values == extreme) < max(3, 0.002 * len(values)):
            continue
        # From the extreme inwards, so that gaps[0] parts it from the other values.
        distinct, nines = np.unique(-sign * values), _NINES.fullmatch(written) is not None
        if len(distinct) < (3 if nines else 6):
            continue
        gaps = np.diff(distinct)
        gap, span, widest = gaps[0], gaps[1:].sum(), gaps[1:].max()
        far_out = gap > span and gap > 12 * widest
        only_negative = sign < 0 and extreme < 0 <= distinct[1] and gap > 10 * np.median(gaps[1:11])
        if far_out or only_negative or (nines and gap > span / 2 and gap > 3 * widest):
            return float(extreme)
    return None


def refuse_missing_code(values: np.ndarray, what: str, can_be_declared: bool = True) -> None:
    code = missing_code(values)
    if code is not None:
        cause = (
            f"{what} holds {code:.12g} in {np.count_nonzero(values == code):,} rows, far from its other values, "
            "which looks like a code for missing."
        )
        if not can_be_declared:
            raise ValueError(Advice(f"{cause} If it is one, leave those rows out.", [_KEEP]))
        declare = Remedy("If it is one", "missing", int(code) if code.is_integer() else code)
        raise ValueError(Advice(cause, [declare, _KEEP]))


def checked_numbers(column: Column) -> np.ndarray:
    """Return the column's numbers, unless one of them looks like an undeclared code for missing."""
    values = column.numbers()
    if not column.spelling.keeps_extremes:
        refuse_missing_code(values, f"column {column.name!r}")
    return values


def checked_moments(column: Column) -> np.ndarray:
    """Return the column's dates, unless one is of the years 1 or 9999, which databases write for none."""
    moments = column.moments()
    years = 1970 + moments[:, 0] / YEAR
    if not column.spelling.keeps_extremes and (coded := (years < 2) | (years > 9998)).any():
        codes = column.as_text[coded].to_arrow().unique().to_pylist()
        cause = f"column {column.name!r} holds {codes[0]!r} in {column.place(coded.argmax())}"
        declare = Remedy("If it is one", "missing", codes if codes[1:] else codes[0])
        raise ValueError(Advice(f"{cause}, which looks like a code for missing.", [declare, _KEEP]))
    return moments
