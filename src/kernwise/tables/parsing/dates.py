"""Dates and times of day.

A moment is two numbers, whole days since 1970 and seconds into that day, so that a nanosecond survives in float64.
"""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from kernwise.tables.parsing.strings import floats, matches

DAY = 86_400
ORDERS = ("day-first", "month-first")

_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_NAME = rf"(?P<name>{'|'.join(_MONTHS)})(?:uary|ruary|ch|il|e|y|ust|t|tember|ober|ember)?\.?"
_YEAR = r"(?P<year>\d{4}|\d\d)"
_DAY = r"(?P<day>\d\d?)(?:st|nd|rd|th|\.)?"
_CLOCK = (
    r"(?P<hour>\d\d?)[:.](?P<minute>\d\d)(?:[:.](?P<second>\d\d(?:\.\d+)?))? ?(?P<half>am|pm)?"
    r" ?(?:z|utc|gmt)?(?:(?P<zone_hour>[-+]\d\d):?(?P<zone_minute>\d\d)?)?"
)
_SPELLINGS = (
    r"(?P<year>\d{4})[-/.](?P<month>\d\d?)[-/.](?P<day>\d\d?)",
    r"(?P<year>[12]\d{3})[-/](?P<month>\d\d?)",
    rf"(?P<first>\d\d?)[-/](?P<other>\d\d?)[-/]{_YEAR}",
    r"(?P<first>\d\d?)\. ?(?P<other>\d\d?)\. ?(?P<year>\d{4})",
    r"(?P<first>\d\d)\.(?P<other>\d\d)\.(?P<year>\d\d)",
    rf"{_DAY}[- /]?{_NAME}[- /,]*{_YEAR}",
    rf"{_NAME}[- ]{_DAY}[-, ]+{_YEAR}",
    rf"{_NAME}[- /](?P<year>\d{{4}})",
    rf"{_NAME}-(?P<year>\d\d)",
    rf"(?P<year>\d{{4}})[- ]{_NAME}(?:[- ]{_DAY})?",
    r"(?P<month>\d\d?)[-/](?P<year>[12]\d{3})",
    r"(?P<year>\d{4})[- ]?q(?P<quarter>[1-4])",
    r"q(?P<quarter>[1-4])[- ](?P<year>\d{4})",
)
_WEEKDAY = r"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?"

Fields = dict[str, np.ndarray]


def _fields(text: pa.Array, pattern: str) -> Fields:
    """Return each named group as numbers, with NaN where it is absent; nothing if no string matches."""
    found = pc.extract_regex(text, f"^{pattern}$")
    if found.null_count == len(found):
        return {}
    fields = {}
    for field, part in zip(found.type, found.flatten(), strict=True):
        if words := {"name": _MONTHS, "half": ("am", "pm")}.get(field.name):
            fields[field.name] = pc.index_in(part, pa.array(words)).to_numpy(zero_copy_only=False).astype(float)
        else:
            fields[field.name] = floats(pc.utf8_ltrim(part, "+"), pc.not_equal(part, ""))
    return fields


def _seconds(fields: Fields) -> np.ndarray:
    """Return seconds since midnight UTC: 0 without a time of day, and NaN for an impossible one."""
    hour, minute, second, zone_hour, zone_minute = (
        np.nan_to_num(fields[name]) for name in ("hour", "minute", "second", "zone_hour", "zone_minute")
    )
    hour = np.where(np.isnan(fields["half"]), hour, hour % 12 + 12 * fields["half"])
    seconds = 3600 * (hour - zone_hour) + 60 * (minute - np.copysign(zone_minute, zone_hour)) + second
    return np.where((hour <= 24) & (minute < 60) & (second < 61), seconds, np.nan)


def calendar_days(year: np.ndarray, month: np.ndarray | float, day: np.ndarray | float) -> np.ndarray:
    """Return days since 1970, with NaN for a date that does not exist."""
    months = np.nan_to_num(12 * (year - 1970) + month - 1).astype(np.int64)
    start, end = (edge.astype("datetime64[M]").astype("datetime64[D]").astype(float) for edge in (months, months + 1))
    exists = ~np.isnan(year) & (month >= 1) & (month <= 12) & (day >= 1) & (day <= end - start)
    return np.where(exists, start + day - 1, np.nan)


def parse_dates(text: pa.Array) -> dict[str, np.ndarray]:
    """Read lower-case strings as (n, 2) moments, once for each of ``ORDERS``; NaN where a string is not a date."""
    readings = {order: np.full((len(text), 2), np.nan) for order in ORDERS}
    unread = np.flatnonzero(matches(text, r".*\d.*") & matches(text, r".*[-/. q].*|\d\d?[a-z]{3}\d+"))
    for spelling in _SPELLINGS:
        if not len(unread):
            break
        fields = _fields(text.take(unread), rf"{_WEEKDAY}{spelling}(?:(?:t|,? +){_CLOCK})?")
        if not fields:
            continue
        year, seconds = fields["year"], _seconds(fields)
        year = np.where(year < 69, year + 2000, np.where(year < 100, year + 1900, year))
        for order, moments in readings.items():
            if "first" in fields:
                day, month = (fields["first"], fields["other"])[:: 1 if order == "day-first" else -1]
            else:
                day = np.nan_to_num(fields.get("day", np.ones(1)), nan=1)
                month = fields.get("month", fields.get("name", 3 * fields.get("quarter", np.ones(1)) - 3) + 1)
            days = calendar_days(year, month, day) + seconds // DAY
            read = ~np.isnan(days)
            moments[unread[read]] = np.column_stack([days, seconds % DAY])[read]
        unread = unread[np.isnan(year)]
    return readings


def parse_clock(text: pa.Array) -> np.ndarray:
    """Read times of day as seconds since midnight; NaN where a string is not one."""
    fields = _fields(text, _CLOCK)
    return np.where(np.isnan(fields["hour"]), np.nan, _seconds(fields)) if fields else np.full(len(text), np.nan)


def dates_from_numbers(values: np.ndarray) -> np.ndarray:
    """Read 20240131, or a spreadsheet's count of days from 1927 to 2064, as moments; NaN for other numbers."""
    values = np.where((values > 0) & (values < 3e7), values, np.nan)
    compact = np.where(values > 1e7, calendar_days(values // 10_000, values // 100 % 100, values % 100), np.nan)
    days = np.where((values >= 10_000) & (values < 60_000), values - 25_569, compact)
    return np.column_stack([np.floor(days), np.round(days % 1 * DAY, 3)])
