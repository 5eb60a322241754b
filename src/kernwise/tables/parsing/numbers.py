"""Numbers as people write them."""

import re

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from kernwise.tables.parsing.strings import floats, is_blank, matches, may_hold

_PLAIN = {".": r"-?\d+(?:\.\d*)?(?:e[-+]?\d+)?", ",": r"-?\d+"}
_OTHER_MARK = {".": ",", ",": "."}
_CURRENCY = r"[$€£¥₹]"


def _pattern(decimal: str) -> str:
    point, thousands = re.escape(decimal), f"[{_OTHER_MARK[decimal]} ']"
    whole = rf"\d+|[1-9]\d{{0,2}}(?:{thousands}\d{{3}})+|[1-9]\d?(?:{thousands}\d\d)+{thousands}\d{{3}}"
    return rf"[-+]?(?:(?:{whole})(?:{point}\d*)?|{point}\d+)(?:e[-+]?\d+)?|[-+]?inf(?:inity)?"


def _bare(text: pa.Array) -> pa.Array:
    """Drop currency and per cent signs, and rewrite the accountants' (12) and 12- as -12."""
    if matches(text, r"[-+]?[\d.,]*").all():
        return text
    text = pc.replace_substring_regex(text, rf" ?{_CURRENCY} ?| ?%$", "")
    return pc.replace_substring_regex(text, r"^\((\d[^()]*)\)$|^(\d[^-]*)-$", r"-\1\2")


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
        values[~plain] = _formatted_numbers(text.filter(~plain), decimal)
    return values


def _formatted_numbers(text: pa.Array, decimal: str) -> np.ndarray:
    bare = _bare(text)
    digits = pc.replace_substring_regex(bare, f"[{_OTHER_MARK[decimal]} ']|^\\+", "")
    values = floats(pc.replace_substring(digits, ",", "."), matches(bare, _pattern(decimal)))
    return np.where(matches(text, ".*%"), values / 100, values)


def decimal_mark(text: pa.Array) -> str | None:
    """Return the decimal mark that the strings themselves prove, if any: 1,5 does, and 1,500 does not."""
    if not may_hold(text, b".,"):
        return None
    text = _bare(text)
    point, comma = matches(text, _pattern(".")), matches(text, _pattern(","))
    if (point != comma).any():
        return "." if point.sum() >= comma.sum() else ","
    # Beside 955 and 870, a column in which every mark has three digits after it is counting thousands.
    if matches(text, r"[1-9]\d\d").sum() >= 3:
        for mark, other in _OTHER_MARK.items():
            if (point & matches(text, rf".*\{mark}.*")).sum() >= 5:
                return other
    return None


def split_unit(text: pa.Array) -> tuple[pa.Array, str]:
    """Take off a unit that follows every number, as in "12 kg"; the unit is "" if there is none."""
    filled = text.filter(pc.not_equal(text, ""))
    found = re.fullmatch(r"[-+]?[\d.,]+ ?((?:[^\W\d]|[°/])+[23]?)", filled[0].as_py()) if len(filled) > 2 else None
    if found is None or not matches(filled, rf"[-+]?[\d., ]+{found[1]}").all():
        return text, ""
    return pc.replace_substring_regex(text, f" ?{found[1]}$", ""), found[1]
