"""What stands beside a number: a currency, a per cent sign or a unit of measure."""

import re
import unicodedata

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from kernwise.tables.parsing.strings import LETTERS, among

_CODES = (
    "usd|eur|gbp|jpy|cny|rmb|chf|cad|aud|nzd|inr|brl|mxn|sek|nok|dkk|pln|czk|huf|zar|sgd|hkd|krw|rub|try|aed|idr|"
    r"kr\.?|rs\.?|rp\.?|zł"
)
CURRENCY = rf"[a-zA-Z]{{0,2}}[$¢-¥฿₠-₿]|(?i:{_CODES})"
_WORD = rf"[{LETTERS}$¢-¥/%][{LETTERS}$¢-¥/.]*(?:\^?-?[123])?(?:/[{LETTERS}]+[23]?)?"
_QUANTITY = (
    rf"^(?P<a>[-+(]?) ?(?P<before>{CURRENCY})? *(?P<b>[-+(]?)(?P<digits>[\d.,' ]*\d[.,]?(?:[eE][-+]?\d+)?|-)"
    rf"(?P<c>[-)]?) ?(?P<after>{_WORD}(?: {_WORD}){{0,2}})?(?P<d>\)?)$"
)
_MULTIPLIER = re.compile(
    r"[%‰千万萬亿億만억]|\b(?:k|m|(?-i:MM)|b|bn|mn|mio|mrd|thousand|[mb]illion|lakh|crore)s?\b(?![/^])", re.IGNORECASE
)
_POINT_CURRENCIES = ("$", "us$", "usd", "£", "gbp", "¥", "jpy", "₹", "inr")


def split_units(text: pa.Array) -> tuple[pa.Array, pa.Array]:
    """Return each string without its unit, and the units. A string that is no quantity stays whole, with ""."""
    found = pc.extract_regex(text, _QUANTITY)
    a, before, b, digits, c, after, d = found.flatten()
    units = pc.utf8_trim(pc.binary_join_element_wise(before, after, " "), " ").fill_null("")
    # Accountants write zero as a dash after the currency.
    is_dash = among(digits, ("-",))
    is_zero = is_dash & among(units, tuple(filter(is_currency, units.filter(is_dash).unique().to_pylist())))
    bare = pc.if_else(is_zero, "0", pc.binary_join_element_wise(a, b, digits, c, d, ""))
    is_quantity = found.is_valid().to_numpy(zero_copy_only=False) & (is_zero | ~is_dash)
    return pc.if_else(is_quantity, bare, text), pc.if_else(is_quantity, units, "")


def is_currency(unit: str) -> bool:
    is_sign = 0 < len(unit) <= 3 and unicodedata.category(unit[-1]) == "Sc" and not _MULTIPLIER.search(unit)
    return is_sign or re.fullmatch(_CODES, unit, re.IGNORECASE) is not None


def writes_a_point(unit: str) -> bool:
    """Return whether this is a currency whose amounts have a decimal point."""
    return unit.lower() in _POINT_CURRENCIES


def multiplies(unit: str) -> bool:
    """Return whether the unit may scale its number, so that a number without it is on another scale."""
    return _MULTIPLIER.search(unit) is not None


def is_same(one: str, other: str) -> bool:
    """Plurals and letter case are style, as in kg and KG. But mW is not MW, mM not mm, and Mb not MB."""
    one, other = (unit[:-1] if len(unit) > 2 and unit[-1] in "sS" and unit.isalpha() else unit for unit in (one, other))
    if one == other or one.lower() != other.lower():
        return one == other
    return not ((one[1:] == other[1:] and one[0] in "mMpP") or (one[:-1] == other[:-1] and one[-1] in "bBmM"))


def commonest(units: pa.Array) -> str:
    """Return the unit of most numbers. A currency needs no majority, since it is often written only now and then."""
    tally = units.value_counts()
    names, counts = tally.field("values").to_pylist(), tally.field("counts").to_numpy()
    ranked = [names[position] for position in np.argsort(-counts, kind="stable")]
    return next((unit for unit in ranked[:2] if unit and (unit == ranked[0] or is_currency(unit))), "")
