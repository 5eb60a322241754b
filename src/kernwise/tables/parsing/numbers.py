"""Numbers as people write them, once their units are off."""

import re

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from kernwise.tables.parsing.strings import floats, is_blank, matches

MARKS = (".", ",")
_PLAIN = {".": r"-?\d+(?:\.\d*)?(?:e[-+]?\d+)?", ",": r"-?\d+"}
_OTHER_MARK = {".": ",", ",": "."}


def _pattern(decimal: str) -> str:
    point = re.escape(decimal)
    # Digits are grouped in threes, or in India in twos before the last three.
    grouped = "|".join(
        rf"[1-9]\d{{0,2}}(?:[{mark}]\d{{3}})+|[1-9]\d?(?:[{mark}]\d\d)+[{mark}]\d{{3}}"
        for mark in (_OTHER_MARK[decimal], " ", "'")
    )
    ungrouped = rf"(?:\d+(?:{point}\d*)?|{point}\d+)(?:e[-+]?\d+)?"
    return rf"[-+]?(?:{ungrouped}|(?:{grouped})(?:{point}\d*)?|inf(?:inity)?)"


def two_way(mark: str) -> str:
    """Return the pattern of numbers such as 1,234, in which this mark may part decimals or thousands."""
    return rf"[-+(]?[1-9]\d{{0,2}}[{mark}]\d{{3}}[-)]?"


def plain_numbers(text: pa.Array | pa.ChunkedArray) -> np.ndarray | None:
    """Return the numbers, with NaN for blanks, if each string is blank or a finite number as a program writes it."""
    try:
        values = text.cast(pa.float64()).to_numpy(zero_copy_only=False)
    except pa.ArrowInvalid:
        try:
            values = floats(text, ~is_blank(pc.ascii_lower(text)))
        except pa.ArrowInvalid:
            return None
    return None if np.isinf(values).any() else values


def parse_numbers(text: pa.Array, decimal: str) -> np.ndarray:
    """Read lower-case strings with the given decimal mark; NaN where a string is not a number."""
    plain = matches(text, _PLAIN[decimal])
    values = floats(text, plain).copy()
    if not plain.all():
        # Accountants write −12 as (12) or 12-.
        signed = pc.replace_substring_regex(text.filter(~plain), r"^\((\d[^()]*)\)$|^(\d[^-]*)-$", r"-\1\2")
        digits = pc.replace_substring_regex(signed, f"[{_OTHER_MARK[decimal]} ']|^\\+", "")
        values[~plain] = floats(pc.replace_substring(digits, ",", "."), matches(signed, _pattern(decimal)))
    return values


def parts_thousands(text: pa.Array) -> bool:
    """Return whether numbers such as 955 stand beside 1,200. Whoever drops the zeros of 955,000 would write 1,2."""
    return bool(matches(text, r"-?[1-9]\d\d").any() and matches(text, r".*,\d\d0").any())
