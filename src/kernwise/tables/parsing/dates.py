"""Dates and times of day.

A moment is two numbers, whole days since 1970 and seconds into that day, so that a nanosecond survives in float64.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from kernwise.tables.parsing.strings import floats, matches

DAY = 86_400
YEAR = 365.2425
ORDERS = ("day-first", "month-first", "year-first")
# A year of two digits lies in the century that starts here, as POSIX has it, unless a model knows a better one.
FIRST_YEAR = 1969

_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_ENDINGS = r"(?:uary|ruary|ch|il|e|y|ust|t|tember|ober|ember)?\.?"
_NAME = rf"(?P<name>{'|'.join(_MONTHS)}){_ENDINGS}"
_WEEKDAY = r"(?:mon|tues?|wed(?:nes)?|thu(?:rs?)?|fri|sat(?:ur)?|sun)(?:day)?"
CALENDAR_NAME = rf"(?:{'|'.join(_MONTHS)}){_ENDINGS}|{_WEEKDAY}"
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
    rf"{_NAME}-(?P<year_or_day>\d\d)",
    rf"(?P<year>\d{{4}})[- ]{_NAME}(?:[- ]{_DAY})?",
    r"(?P<month>\d\d?)[-/](?P<year>[12]\d{3})",
    r"(?P<year>\d{4})[- ]?q(?P<quarter>[1-4])",
    r"q(?P<quarter>[1-4])[- ](?P<year>\d{4})",
)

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
        if field.name.startswith("year"):
            fields["year"] = fields[field.name]
            fields["is_short"] = pc.equal(pc.binary_length(part), 2).fill_null(False).to_numpy(zero_copy_only=False)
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


@dataclass(frozen=True)
class Dates:
    """Strings as (n, 2) ``moments`` under each of ``ORDERS``, with NaN where one is not a date in that order.

    ``is_short`` marks the years of two digits, and ``may_be_day`` those among them that could be a day, as in Jan-06.
    """

    moments: dict[str, np.ndarray]
    is_short: np.ndarray
    may_be_day: np.ndarray

    @cached_property
    def is_date(self) -> np.ndarray:
        return np.any([~np.isnan(moments[:, 0]) for moments in self.moments.values()], axis=0)

    @cached_property
    def orders(self) -> tuple[str, ...]:
        """The orders in which most of the strings are dates."""
        unread = [np.isnan(self.moments[order][:, 0]).sum() for order in ORDERS]
        return tuple(order for order, count in zip(ORDERS, unread, strict=True) if count == min(unread))

    def two_way(self, orders: tuple[str, ...]) -> np.ndarray:
        """Return which strings are different dates under some two of these orders."""
        days = [self.moments[order][:, 0] for order in orders]
        return np.fmax.reduce(days) > np.fmin.reduce(days)

    def span(self, order: str, year: int | None) -> float:
        """Return the days from the earliest date to the latest, with ``year`` among them if it is given."""
        days = np.append(self.moments[order][:, 0], np.nan if year is None else (year - 1969.5) * YEAR)
        return float(np.fmax.reduce(days) - np.fmin.reduce(days))

    def doubtful_years(self, order: str) -> np.ndarray:
        """Return which years of two digits the strings do not settle.

        From 40 to 68 they are as likely births as maturities. Jan-06 is a month only in a fairly complete run of
        months or quarters, and one that is too short to be the days of a year.
        """
        days = self.moments[order][:, 0]
        doubtful = self.is_short & (days >= (2040 - 1970) * YEAR - 1)
        if self.may_be_day.any() and self.may_be_day[self.is_short].all():
            months = np.unique(np.round(days[self.may_be_day] * 12 / YEAR)).astype(int)
            step, span = np.gcd.reduce(np.diff(months)), np.ptp(months)
            if not (0 < step <= 3 and span < 27 * 12 and len(months) * step >= 0.8 * span):
                doubtful |= self.may_be_day
        return doubtful


def _days(fields: Fields, order: str, first_year: int) -> np.ndarray:
    year = fields["year"]
    if "first" not in fields:
        day = np.nan_to_num(fields.get("day", np.ones(1)), nan=1)
        month = fields.get("month", fields.get("name", 3 * fields.get("quarter", np.ones(1)) - 3) + 1)
    elif order == "year-first":
        year, month, day = np.where(fields["is_short"], fields["first"], np.nan), fields["other"], year
    else:
        day, month = (fields["first"], fields["other"])[:: 1 if order == "day-first" else -1]
    return calendar_days(np.where(fields["is_short"], first_year + (year - first_year) % 100, year), month, day)


def parse_dates(text: pa.Array, first_year: int = FIRST_YEAR) -> Dates:
    """Read lower-case strings as dates.

    The libraries guess the order of day and month cell by cell, or from the first cell, and so misread ordinary
    columns without a word: see the benchmark ``libraries``.
    """
    dates = Dates({order: np.full((len(text), 2), np.nan) for order in ORDERS}, *np.zeros((2, len(text)), bool))
    unread = np.flatnonzero(matches(text, r".*\d.*") & matches(text, r".*[-/. q].*|\d\d?[a-z]{3}\d+"))
    for spelling in _SPELLINGS:
        if not len(unread):
            break
        fields = _fields(text.take(unread), rf"(?:{_WEEKDAY},? )?{spelling}(?:(?:t|,? +){_CLOCK})?")
        if not fields:
            continue
        seconds = _seconds(fields)
        for order, moments in dates.moments.items():
            if order == ORDERS[0] or "first" in fields:
                days = _days(fields, order, first_year) + seconds // DAY
                read = ~np.isnan(days)
                found = np.column_stack([days, seconds % DAY])[read]
            moments[unread[read]] = found
        dates.is_short[unread] = fields["is_short"]
        dates.may_be_day[unread] = np.abs(fields.get("year_or_day", np.nan) - 16) <= 15
        unread = unread[np.isnan(fields["year"])]
    return dates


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
