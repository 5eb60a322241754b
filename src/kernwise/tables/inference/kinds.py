"""What a column means."""

import re

import numpy as np
import pyarrow.compute as pc

from kernwise.tables.column import Column
from kernwise.tables.inference.missing import without_gaps
from kernwise.tables.names import words
from kernwise.tables.parsing.dates import dates_from_numbers
from kernwise.tables.parsing.strings import matches

CALENDAR_WORDS = ("year", "quarter", "month", "week", "day", "hour", "minute", "second")
TIME_WORDS = frozenset((*CALENDAR_WORDS, "date", "datetime", "time", "timestamp", "t", "period", "step"))
_ID_WORDS = frozenset(("id", "pid", "uid", "uuid", "guid"))
_COUNTER_WORDS = frozenset(("index", "idx", "key", "no", "nr", "order", "row", "rowid", "rownames", "unnamed"))
# A sweep such as depth = 0, 1, 2, ... has the values of a row number, and only its name tells them apart.
_MEASURE_WORDS = frozenset(
    re.findall(
        r"\w+",
        "age altitude angle concentration cycle depth distance dose elevation epoch frequency height iteration length "
        "position pressure radius size speed temp temperature voltage volume wavelength weight width "
        "years months weeks days hours minutes seconds nm mm cm m km mg kg ml ms hz",
    )
)
# With fewer rows than this, values are all different by chance.
_MANY = 20


def written_kind(column: Column) -> str:
    """Return how the cells are written: "number", "date", "time", "boolean", "empty" or "words".

    A column that is mostly numbers or dates counts as such, so that reading it names the stray cell.
    """
    if column.native is not None:
        return "number"
    cells = column.cells
    present = ~column.absent & (column.counts > 0)
    if not present.any():
        return "empty"
    if not cells.plain and not np.isnan(cells.truth[present]).any():
        return "boolean"
    if column.is_category:
        return "words"
    if cells.plain:
        return "number"
    present &= ~cells.says_none
    readings = {"number": lambda c: c.is_number, "date": lambda c: c.is_date, "time": lambda c: ~np.isnan(c.clock)}
    shares = {}
    for kind, reading in readings.items():
        if not reading(cells.sample).any():
            continue
        read = reading(cells) & present
        strays = np.count_nonzero(present & ~read)
        if read.any() and not strays:
            return kind
        by_row = column.counts[read].sum() / max(column.counts[present].sum(), 1)
        by_cell = read.sum() / present.sum() if read.sum() >= 5 else 0
        # Many different strays are codes, such as tickets 17599 and A/5 21171, and not slips.
        if strays <= _MANY or by_row >= 0.9:
            shares[kind] = max(by_row, by_cell)
    best = max(shares, key=shares.__getitem__, default=None)
    return best if best is not None and shares[best] > 0.5 else "words"


def _kind_of_numbers(column: Column, share: float) -> str:
    values = without_gaps(column.numbers())
    if not len(values):
        return "empty"
    least, most = values.min(), values.max()
    if least == most:
        return "constant" if len(values) == len(column) else "number"
    name = words(column.name)
    if "date" in name and not np.isnan(dates_from_numbers(values)).any():
        return "date"
    named_id = bool(name) and (name[-1] in _ID_WORDS or name[0] == "id")
    # A sample skips about 1 / share rows at a time, and all but never twenty times as many.
    starts_low = 0 <= least <= 5 + 20 * (1 / share - 1)
    counts_rows = starts_low and len(values) - 1 <= most <= 2 * len(column) / share
    named_counter = bool(_COUNTER_WORDS.intersection(name))
    if not (named_id or named_counter or counts_rows) or (values != np.round(values)).any():
        return "number"
    repeats = len(values) - len(np.unique(values))
    if named_id:
        return "id" if repeats <= 0.05 * len(values) else "category"
    if repeats or len(values) < _MANY or TIME_WORDS.intersection(name):
        return "number"
    if _MEASURE_WORDS.intersection(name) and not named_counter:
        return "number"
    return "id" if counts_rows or (np.diff(values) > 0).all() else "number"


def _kind_of_words(column: Column) -> str:
    present = ~column.absent & (column.counts > 0)
    text = column.cells.lower.filter(present)
    distinct, rows = len(text), column.counts[present].sum()
    if rows == len(column) and distinct <= _MANY and len(set(np.array(column.labels()[0])[present])) == 1:
        return "constant"
    if column.is_category:
        return "category"
    # Some scripts put no spaces between words.
    phrases = matches(text, r"(?s).*(?:\pL\S*\s+\S|[\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}]{3}).*").mean() > 0.5
    sentences = distinct >= 8 and pc.mean(pc.count_substring(text, " ")).as_py() >= 4
    if sentences or (phrases and distinct > _MANY and distinct > 0.3 * rows):
        return "text"
    return "id" if rows >= _MANY and distinct >= 0.95 * rows else "category"


def kind_of(column: Column, share: float = 1.0) -> str:
    """Return "number", "boolean", "category", "date", "time" or "text", or else "id", "constant" or "empty".

    The rows are a random ``share`` of the data.
    """
    kind = written_kind(column)
    if kind == "number":
        return _kind_of_numbers(column, share)
    return _kind_of_words(column.as_text) if kind == "words" else kind
