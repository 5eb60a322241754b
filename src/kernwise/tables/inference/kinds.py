"""What a column means."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from kernwise.tables.column import Column
from kernwise.tables.inference import hints
from kernwise.tables.inference.missing import without_gaps
from kernwise.tables.names import words
from kernwise.tables.parsing import strings
from kernwise.tables.parsing.cells import SAMPLE, Cells
from kernwise.tables.parsing.dates import CALENDAR_NAME, dates_from_numbers
from kernwise.tables.parsing.strings import LETTERS, matches
from kernwise.tables.parsing.units import CURRENCY, is_currency

# With fewer rows than this, values are all different by chance.
_MANY = 20
# A quantity or a time starts with its number, or has it after a word that says so, or after a short one if it has
# decimals.
_MEASURE = (
    rf"(?s)(?:(?:[^{LETTERS}]|[≤≥≈±])*|[a-z.]{{1,6}} \d+[.,:]|"
    rf"(?:{CURRENCY}|about|approx|ca|fy|{'|'.join(hints.CALENDAR_WORDS)})\W*)\d.*"
    r"|-?pt?\d[\d.ymwdths]*[ymwdhs]|[qhw]\d\d?\W\d+"
)
# These pass for it too: a lone weekday, addresses, phone numbers, versions, and parts such as 7182-B.
_LABEL = r"(?s)/0|.*\b[A-Z][a-z]{2}.*|.*_.*|[-+()\d ]*|\d+(?:\.\d+){2,}|\d+-[a-zA-Z]+"
_MONTH = rf"(?i:(^|[^a-z])(?:{CALENDAR_NAME}))|( )(?:de )?[{LETTERS}.]+ (?:de )?\d{{4}}\b"
_LONGEST_FORM = len("0days 0hours 0minutes 0seconds")
# Some scripts put no spaces between words.
_PHRASE = r"(?s).*(?:\pL\S*\s+\S|[\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}]{3}).*"
_CODE = r"[\w#/@.:+=-]*[\d@/][\w#/@.:+=-]*|[a-z]+ #?\d+|[-+()\d ]+"


def _are_ranges(text: pa.Array) -> bool:
    ends = [
        end.cast(pa.float64()) for end in pc.extract_regex(text, r"^(?P<a>[1-9]\d*) ?- ?(?P<b>[1-9]\d*)$").flatten()
    ]
    return bool(pc.mean(pc.less(*ends).fill_null(False)).as_py() > 0.9)


def _look_measured(text: pa.Array, counts: np.ndarray) -> bool:
    """Return whether most rows look like quantities or times: numbers that vary within a few short, fixed forms."""
    some = slice(None, None, 1 + len(text) // SAMPLE)
    dated = pc.replace_substring_regex(text[some], _MONTH, r"\1\2/0")
    lower = strings.lower(dated)
    forms = pc.replace_substring_regex(lower, rf"\d[^{LETTERS}]*", "0")
    # Seats and flats go by letters.
    if {"0a", "0b"} <= set(forms.unique().to_pylist()):
        return False
    is_measure = (
        matches(lower, _MEASURE) & ~matches(dated, _LABEL) & (pc.utf8_length(forms).to_numpy() <= _LONGEST_FORM)
    )
    rows = np.bincount(forms.dictionary_encode().indices, counts[some] * is_measure)
    commonest = np.sort(rows)[::-1][: np.clip(len(lower) // 8, 1, 5)]
    return bool(2 * commonest.sum() >= counts[some].sum()) or _are_ranges(text[some])


def _repeat_as_levels(counts: np.ndarray) -> bool:
    """Return whether the distinct cells are few enough for each to be learned on its own, as a category."""
    rows = counts.sum()
    return bool(len(counts) <= max(min(np.clip(rows / 5, _MANY, 200), rows / 2), 4))


def _is_truth(column: Column, present: np.ndarray, strays: int = 0) -> bool:
    cells = column.cells
    if cells.plain or column.counts[present & np.isnan(cells.truth)].sum() > strays:
        return False
    # The letters t, f, y and n together are four codes.
    return not (cells.spells("t", "f")[present].any() and cells.spells("y", "n")[present].any())


def has_fractions(column: Column) -> bool:
    if column.native is not None:
        values = column.native.to_numpy(zero_copy_only=False)
    else:
        values = column.cells.numbers(column.cells.decimal or ".")[column.codes]
    return bool(np.count_nonzero(values > np.floor(values)) > len(values) / _MANY + 1)


def _is_coded(column: Column) -> bool:
    """Return whether digits are labels: postcodes by their name, or codes of one width that start with zeros."""
    if hints.names_a_postcode(column.name):
        is_plainly = hints.names_a_postcode(column.name, alone=True) or 2 * len(_present_counts(column)) <= len(column)
        return is_plainly and not has_fractions(column)
    cells = column.cells
    if column.native is not None or not cells.distinct or 2 * len(cells) > len(column):
        return False
    padded = cells.text.filter(matches(cells.text, r"0\d{4,}"))
    return len(padded) > 1 and matches(cells.text, rf"\d{{{len(padded[0].as_py())}}}")[column.codes].mean() > 0.5


def _readings(cells: Cells) -> dict[str, np.ndarray]:
    """Return which cells each kind can read, the first to win a tie: 18.30 is a number, and 6.30 pm a time."""
    readings = {
        "number": lambda c: c.is_number & c.in_unit(cells.unit, or_bare=True),
        "date": lambda c: c.dates.is_date,
        "time": lambda c: ~np.isnan(c.clock),
    }
    kinds = ("date", "time", "number") if cells.unit else ("number", "date", "time")
    return {kind: readings[kind](cells) for kind in kinds if readings[kind](cells.sample).any()}


def written_kind(column: Column) -> str:
    """Return how the cells are written: "number", "date", "time", "boolean", "empty" or "words".

    A column that is mostly numbers or dates counts as such, and one that only looks like them counts as numbers, so
    that reading it stops and names a cell.
    """
    if column.native is not None:
        return "words" if _is_coded(column) else "number"
    cells, counts = column.cells, column.counts
    present = ~column.gaps & (counts > 0)
    if not present.any():
        return "words" if counts[~column.absent()].any() else "empty"
    if _is_truth(column, ~column.absent() & (counts > 0)):
        return "boolean"
    if column.is_category or _is_coded(column):
        return "words"
    if cells.plain:
        return "number"
    shares = {}
    for kind, read in _readings(cells).items():
        read, strays = read & present, present & ~read
        by_row = counts[read].sum() / counts[present].sum()
        # 1Story and 2Story, beside other labels, are labels too.
        are_slips = not strays.any() or (counts[strays].sum() == 1 < read.sum()) or (by_row >= 0.95 and read.sum() >= 5)
        if kind == "number" and cells.unit and not (is_currency(cells.unit) or are_slips):
            continue
        # Many different strays are codes, such as tickets 17599 and A/5 21171, and not slips.
        if strays.sum() <= _MANY or by_row >= 0.9:
            shares[kind] = max(by_row, read.sum() / present.sum() if read.sum() >= 5 else 0)
    best = max(shares, key=shares.__getitem__, default=None)
    if best is not None and shares[best] > 0.5:
        return best
    is_measure = not _repeat_as_levels(counts[present]) and _look_measured(cells.text.filter(present), counts[present])
    return "number" if is_measure and not (hints.names_a_code(column.name) and not cells.unit) else "words"


def _present_counts(column: Column) -> np.ndarray:
    text = column.as_text
    return text.counts[~text.absent() & (text.counts > 0)]


def _all_differ(counts: np.ndarray) -> bool:
    return bool(len(counts) > 1 and len(counts) >= 0.95 * (counts.sum() - 1))


def _counts_rows(column: Column, values: np.ndarray) -> bool:
    """Return whether the column is named as a row number, and its values fill their range or rise as one's do."""
    is_index = hints.names_the_row(column.name)
    if not (column.is_unnamed or is_index or hints.names_a_serial_number(column.name)) or has_fractions(column):
        return False
    # A sample or a filter leaves gaps in a row number. A Reynolds No. has them too, so it needs the plainer name.
    is_run = np.ptp(values) <= 2 * len(values) or (is_index and np.mean(np.diff(values) > 0) >= 0.9)
    return bool((column.is_unnamed or is_run) and _all_differ(_present_counts(column)))


def _kind_of_numbers(column: Column) -> str:
    values = without_gaps(column.numbers())
    if not len(values):
        return "empty"
    if values.min() == values.max():
        return "constant" if len(values) == len(column) else "number"
    # Few numbers but dates look like 20240131. Many amounts look like a spreadsheet's count of days.
    may_be_dates = hints.names_a_date(column.name) or ("date" in words(column.name) and values.min() > 1e7)
    if may_be_dates and not column.unit and np.isnan(dates_from_numbers(values)[:, 0]).sum() <= len(values) // _MANY:
        return "date"
    return "id" if _counts_rows(column, values) else "number"


def _kind_of_words(column: Column) -> str:
    present = ~column.absent() & (column.counts > 0)
    text, counts = column.cells.lower.filter(present), column.counts[present]
    distinct, rows = len(text), counts.sum()
    if not rows:
        return "empty"
    if rows == len(column) and distinct <= _MANY and len(set(np.array(column.labels()[0])[present])) == 1:
        return "constant"
    if rows >= _MANY and _is_truth(column, present, strays=1):
        return "boolean"
    if column.is_category or hints.names_a_postcode(column.name):
        return "category"
    is_unique = rows >= _MANY and _all_differ(counts)
    if is_unique:
        is_named = column.is_unnamed or hints.names_a_code(column.name)
        is_one_width = len(pc.utf8_length(text).unique()) == 1 and matches(text, r"\w+").all()
        if is_named or is_one_width or matches(text, _CODE).mean() > 0.5:
            return "id"
    phrases = distinct > max(_MANY, 0.3 * rows) and matches(text, _PHRASE).mean() > 0.5
    sentences = distinct >= 8 and pc.mean(pc.count_substring(text, " ")).as_py() >= 4
    return "text" if is_unique or sentences or phrases else "category"


def kind_of(column: Column) -> str:
    """Return "number", "boolean", "category", "date", "time" or "text", or else "id", "constant" or "empty"."""
    kind = written_kind(column)
    is_id = kind in ("number", "words") and not column.is_category and hints.names_an_id(column.name)
    if is_id and not has_fractions(column) and len(counts := _present_counts(column)) > 1:
        return "id" if _all_differ(counts) else "category"
    if kind == "number":
        return _kind_of_numbers(column)
    return _kind_of_words(column.as_text) if kind == "words" else kind
