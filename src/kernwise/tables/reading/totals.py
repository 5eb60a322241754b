"""Rows that sum up a table, and the notes below it. A total is known by its numbers, whatever it is called."""

import itertools
import re
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from kernwise.advice import Advice, Remedy
from kernwise.tables.column import Column
from kernwise.tables.parsing.cells import Cells
from kernwise.tables.parsing.strings import matches
from kernwise.tables.reading.layout import REMARK
from kernwise.tables.table import Table

# Totals and the like are sought in so many rows at the end and the start, and the first subtotal in so many.
FOOT_ROWS, _TOP_ROWS, _GROUP_ROWS = 10, 3, 5000
# A wide table is judged by so many columns from each side.
_SIDE = 24
_LONG = 1000
# Evidence is counted in matching digits, each of which makes chance ten times less likely.
_HINT, _SUSPECT, _SURE = 0.5, 3, 6
# Where the table has a row of sums, that dwarfs the other rows. In a sweep that doubles, the last row does not.
_DWARFS = 3
_SUBTOTALS = "If the table has subtotals, remove them."
_KEEP, _SKIP = Remedy("If it is a real row", "totals", "keep"), Remedy("To skip it", "totals", "skip")


class _Sums(NamedTuple):
    """For some rows and each column: the sum, the largest size, and the counts of values and of nonzero ones."""

    total: np.ndarray
    largest: np.ndarray
    known: np.ndarray
    terms: np.ndarray

    @classmethod
    def of_each(cls, rows: np.ndarray) -> "_Sums":
        known = np.isfinite(rows)
        values = np.where(known, rows, 0)
        return cls(values, np.abs(values), known.astype(float), (values != 0).astype(float))

    @classmethod
    def of_all(cls, columns: list[np.ndarray]) -> "_Sums":
        known = [values if np.isfinite(values.sum()) else values[np.isfinite(values)] for values in columns]
        facts = [(v.sum(), max(v.max(initial=0), -v.min(initial=0)), len(v), np.count_nonzero(v)) for v in known]
        return cls(*np.array(facts, float).T[:, None])

    @classmethod
    def stacked(cls, *parts: "_Sums") -> "_Sums":
        return cls(*map(np.vstack, zip(*parts, strict=True)))

    def at(self, rows: slice | tuple[slice, None]) -> "_Sums":
        return _Sums(*(part[rows] for part in self))

    def running(self) -> "_Sums":
        total, known, terms = (np.cumsum(part, axis=0) for part in (self.total, self.known, self.terms))
        return _Sums(total, np.maximum.accumulate(self.largest), known, terms)


class _Match(NamedTuple):
    """The evidence that rows are sums or means, how many columns give it, and whether no number speaks against it."""

    sums: np.ndarray
    means: np.ndarray
    columns: np.ndarray
    is_clean: np.ndarray


def _match(rows: np.ndarray, others: _Sums, previous: np.ndarray | float = np.nan) -> _Match:
    """Compare (..., columns) rows with other rows. A cell that repeats the ``previous`` row's may be a group's key."""
    size = np.abs(rows)
    filled = np.isfinite(rows) & (others.terms >= 2)
    lead = np.floor(np.log10(size))
    digits = np.full(size.shape, 9.0)
    for count in range(8, 0, -1):
        scaled = size / 10 ** (lead + 1 - count)
        digits[np.abs(scaled - np.round(scaled)) < 1e-6] = count
    rounding = np.minimum(10 ** (lead + 1 - digits), 1) / 2 + 1e-9 * size
    gap = np.abs(rows - others.total)
    is_sum = filled & (size > 0) & (gap <= rounding)
    # The cells may be shown rounded, and then their sum is a little off.
    dwarfs = filled & (size > _DWARFS * others.largest) & (is_sum | (gap <= 0.005 * size))
    is_mean = filled & (size > 0) & (np.abs(rows - others.total / others.known) <= rounding)
    is_clean = (is_sum | dwarfs | is_mean | (rows == previous) | ~filled).all(axis=-1)
    tops = is_sum & (size > others.largest) & (others.terms >= 3)
    # 1 + 1 = 2 is no evidence, in however many columns.
    sums = np.sum((is_sum & (tops | (digits > 1))) * digits + np.where(dwarfs, _SUSPECT, tops * (_SUSPECT - 1)), -1)
    means = np.sum(is_mean * digits, axis=-1) * (is_mean | ~filled).all(axis=-1)
    # A total that was not brought up to date is only near the sum.
    is_near = filled & (size > _DWARFS * others.largest) & (gap <= size / 2)
    # Totals stand beside years and ratios. But among many sparse columns, one matches by chance.
    are_enough, is_stale = (3 * part.sum(axis=-1) >= np.maximum(filled.sum(axis=-1), 1) for part in (dwarfs, is_near))
    sums = np.maximum(sums * (is_clean | are_enough), is_stale * _HINT)
    return _Match(sums, means, np.sum(is_sum | dwarfs, axis=-1), is_clean)


def _reader(column: Column) -> Callable[[slice], np.ndarray]:
    """Return a function from rows to their numbers, with NaN for the cells that are none."""
    if (native := column.native) is not None:
        return lambda rows: native[rows].to_numpy(zero_copy_only=False).astype(np.float64, copy=False)
    cells = column.cells
    if not (cells.plain or Cells(cells.raw[:: 1 + len(cells) // 32]).is_number.any()):
        return lambda rows: np.full(len(column.codes[rows]), np.nan)
    mark = column.spelling.earlier.decimal or cells.decimal or ("," if column.spelling.separator == ";" else ".")
    return lambda rows: cells.numbers(mark)[column.codes[rows]]


def _looks(column: Column, row: int) -> int:
    """Return 1 if this cell is unlike the column's others, −1 if it is one of their labels, and otherwise 0."""
    column = column.as_text
    cells, own = column.cells, column.codes[row]
    others = column.codes[_TOP_ROWS:-FOOT_ROWS] if len(column) > 3 * FOOT_ROWS else np.delete(column.codes, row)
    has_digits = matches(cells.text, r"(?s).*\d.*")
    if cells.blank[own]:
        return int(cells.blank[others].mean() < 0.1)
    if has_digits[others].mean() > 0.9:
        return int(not has_digits[own] and own not in others)
    levels = np.count_nonzero(np.bincount(others))
    return -int(levels > 1) if own in others else int(2 * levels <= len(others))


class _Edge(NamedTuple):
    """How many rows at an edge sum up the table, the one that shows it, counted from the edge, and how surely."""

    rows: int
    row: int
    is_sure: bool


def _summary(rows: np.ndarray, before: _Sums, looks: Callable[[int], list[int]]) -> _Edge | None:
    """Find the rows that sum up those before them, among ``rows`` that end at an edge of the table.

    ``before`` covers what precedes each of them, and ``looks`` gives :func:`_looks` for a row, counted from the edge.
    """
    match, count = _match(rows[None], before.at((slice(None), None))), len(rows)
    evidence = np.triu(np.maximum(match.sums, np.where(match.means > _SUSPECT, _HINT, 0)))
    for start, row in sorted(np.argwhere(evidence).tolist(), key=lambda pair: (-evidence[*pair], -pair[0])):
        marks = {at: looks(count - 1 - at) for at in range(start, count)}
        if not all(at == row or 1 in marks[at] or match.means[start, at] for at in marks):
            continue
        is_marked, weight = 1 in marks[row], match.sums[start, row]
        is_whole = weight >= _SURE and match.columns[start, row] > 1 and match.is_clean[start, row]
        if is_marked or weight >= _SUSPECT:
            is_sure = weight >= _SUSPECT if is_marked else is_whole and -1 not in marks[row]
            return _Edge(count - start, count - 1 - row, bool(is_sure))
    return None


def _group(rows: np.ndarray, is_above: bool) -> tuple[int, int, float]:
    """Return the row that best sums up a group at the start, the row after that group, and the evidence."""
    members = rows[1:] if is_above else rows[:-1]
    totals = np.broadcast_to(rows[0], members.shape) if is_above else rows[1:]
    gaps = np.abs(totals - np.cumsum(np.where(np.isfinite(members), members, 0), axis=0))
    # A rough first look. In a wide table, some column is near its sum in almost any row.
    is_near = (gaps <= 0.5 + 0.005 * np.abs(totals)) & (totals != 0)
    near = np.flatnonzero(6 * is_near.sum(axis=1) >= np.maximum(np.isfinite(totals).sum(axis=1), 1))
    if not len(near):
        return 0, 0, 0
    before = _Sums.of_each(members[: near[-1] + 1]).running()
    match = _match(totals[near], _Sums(*(part[near] for part in before)), members[near])
    # A running sum passes any large first row sooner or later, so there every column must agree at once.
    weights = match.sums * (match.is_clean & (match.columns > 1) if is_above else 1)
    end = int(near[weights.argmax()]) + 2
    return 0 if is_above else end - 1, end, weights.max()


def _first_subtotal(rows: np.ndarray) -> int | None:
    """Return a row that sums up the first group, above or below it, if the next has one too or it is beyond doubt."""
    # A group of one row and its subtotal are the same numbers twice.
    start = 0
    while start + 5 < len(rows) and np.array_equal(rows[start], rows[start + 1], equal_nan=True):
        start += 2
    for first, is_above in itertools.product({0, start}, (False, True)):
        row, end, weight = _group(rows[first:], is_above)
        later = _group(rows[first + end :], is_above)[2] if weight and len(rows) > first + end + 2 else 0
        if weight + later >= (_SURE + 1 if later else _SURE + _SUSPECT) and (later or not is_above):
            return first + row
    return None


def _is_grand_total(rows: np.ndarray, sums: _Sums) -> np.ndarray:
    """Return which rows are half of the sum of the others, as the total of rows and of their subtotals is."""
    total, largest, known, terms = (part[-1] for part in sums.running())
    return _match(rows, _Sums((total - rows) / 2, largest, known, terms)).sums >= _SURE - 1


def _dwarf(edges: list[np.ndarray], others: np.ndarray) -> bool:
    largest, usual = (np.fmax.reduce(np.abs(rows)) for rows in (np.vstack(edges), others))
    return bool((largest > _DWARFS * usual).any())


def _shown(table: Table, row: int) -> str:
    cells = table[[row]].to_arrow().to_pylist()[0].values()
    text = ", ".join(str(cell) for cell in cells if cell is not None)
    return repr(text[:60] + "…" * (len(text) > 60))


def _is_remark(table: Table, row: int) -> bool:
    """Return whether a row holds nothing but a remark. A name alone is a row with gaps."""
    cells = ((c, c.cells.raw[c.codes[row]] if c.native is None else c.native[row]) for c in table.columns)
    filled = list(itertools.islice(((c, str(cell).strip()) for c, cell in cells if cell.is_valid), 2))
    if len(filled) != 1 or len(table.columns) == 1 or not re.search(r"[^\W\d]{3}", filled[0][1]):
        return False
    column, text = filled[0]
    is_among_digits = any(character.isdigit() for character in str(column[:1].to_arrow()[0]))
    return bool(REMARK.fullmatch(text) or ((is_among_digits or text.count(" ") > 1) and _looks(column, row) == 1))


class Totals:
    """Finds the rows of a table that are no data, a chunk at a time. ``rule`` is the user's "skip" or "keep"."""

    def __init__(self, rule: str | None) -> None:
        self._rule = rule
        self._first: list[Column] = []
        self._top = np.empty(0)
        self._middle: list[_Sums] = []

    @np.errstate(all="ignore")
    def data_rows(self, table: Table, last: bool) -> tuple[slice, list[str]]:
        """Return the rows of the next chunk to keep, and a note on the others."""
        notes: list[str] = []
        stop = len(table)
        while last and self._rule != "keep" and stop > max(2, len(table) - FOOT_ROWS) and _is_remark(table, stop - 1):
            stop -= 1
        if stop < len(table):
            notes.append(Advice(f"Skipped the remarks below the table, from {_shown(table, stop)}.", [_KEEP]))
        columns = table.columns if len(table.columns) <= 2 * _SIDE else table.columns[:_SIDE] + table.columns[-_SIDE:]
        is_first = not self._first
        if self._rule == "keep" or (is_first and stop < 3):
            return slice(0, stop), notes
        readers = list(map(_reader, columns))

        def rows(*bounds: int) -> np.ndarray:
            return np.column_stack([read(slice(*bounds)) for read in readers])

        # The edges are kept row by row, and all between them as its sums.
        top = min(_TOP_ROWS, stop - 1) if is_first else 0
        end = max(stop - FOOT_ROWS, top) if last else stop
        if is_first:
            self._first, self._top = columns, rows(top)
        start, foot = 0, rows(end, stop)
        # The sums of a long table dwarf its rows, so a few of those spare most tables the adding up.
        if not (is_first and last and stop > _LONG) or _dwarf([self._top, foot], rows(top, end, end // 500)):
            self._middle.append(_Sums.of_all([read(slice(top, end)) for read in readers]))
        if last and self._middle:
            sums = _Sums.stacked(_Sums.of_each(self._top), *self._middle, _Sums.of_each(foot))
            if len(grand := np.flatnonzero(_is_grand_total(np.vstack([self._top, foot]), sums))):
                row = grand[-1] if grand[-1] < len(self._top) else grand[-1] - len(self._top) + end
                place = f"data row {row + 1}" if grand[-1] < len(self._top) else table.columns[0].place(row)
                raise ValueError(Advice(f"{place} holds half of the sums of the other rows. {_SUBTOTALS}", [_KEEP]))
            before = sums.running().at(slice(-len(foot) - 1, -1))
            if edge := _summary(foot, before, lambda row: [_looks(column, stop - 1 - row) for column in columns]):
                notes.insert(0, self._skipped(table, stop - 1 - edge.row, edge, "below"))
                stop, sums = stop - edge.rows, sums.at(slice(-edge.rows))
            after = sums.at(slice(None, None, -1)).running().at(slice(-len(self._top) - 1, -1))
            if edge := _summary(self._top[::-1], after, lambda row: [_looks(column, row) for column in self._first]):
                if not is_first:
                    cause = f"data row {edge.row + 1} holds the sums of the rows below it. If it is a total, remove it."
                    raise ValueError(Advice(cause, [_KEEP]))
                notes.insert(0, self._skipped(table, edge.row, edge, "above"))
                start = edge.rows
        if is_first and (row := _first_subtotal(rows(start, min(stop, _GROUP_ROWS)))) is not None:
            cause = f"data row {start + row + 1}, {_shown(table, start + row)}, holds the sums of the rows beside it."
            raise ValueError(Advice(f"{cause} {_SUBTOTALS}", [_KEEP]))
        return slice(start, stop), notes

    def _skipped(self, table: Table, row: int, edge: _Edge, side: str) -> str:
        if not (edge.is_sure or self._rule == "skip"):
            cause = f"{table.columns[0].place(row)}, {_shown(table, row)}, may be a total or an average."
            raise ValueError(Advice(cause, [_SKIP, _KEEP]))
        rows = "a row" if edge.rows == 1 else f"{edge.rows} rows"
        return Advice(f"Skipped {rows} of totals {side} the data: {_shown(table, row)}.", [_KEEP])
