"""Finding the table in a grid of cells: its header, and the titles and units around that."""

import re

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from kernwise.advice import Advice, Remedy
from kernwise.tables.parsing.cells import Cells
from kernwise.tables.parsing.strings import matches
from kernwise.tables.parsing.units import CURRENCY

HEAD_ROWS = 60
# The header of a wide table is judged by so many of its columns.
_HEAD_COLUMNS = 100
# A line below a table such as "* provisional" or "Source: the land registry".
REMARK = re.compile(r"(?s)[*†‡©(\[].*|[^\W\d][^:,;\t|]*:.*")
# A first row of these is data with gaps or slips.
_NO_UNIT = re.compile(r"(?is)[<>≤≥~]? ?[-+]?\d(?!/).*|none|missing|unknown|error|n\.?d\.?|.{25,}")


def _filled(array: pa.ChunkedArray) -> np.ndarray:
    if array.type != pa.string():
        return array.is_valid().to_numpy()
    return pc.not_equal(pc.ascii_trim_whitespace(array), "").fill_null(False).to_numpy()


def filled_rows(cells: pa.Table) -> np.ndarray:
    filled = np.zeros(len(cells), bool)
    for position in range(cells.num_columns):
        filled |= _filled(cells[position])
        if filled.all():
            break
    return filled


class _Head:
    """The first rows, as (rows, columns) arrays that say which cells are filled, values or words."""

    def __init__(self, top: pa.Table) -> None:
        step = 1 + top.num_columns // _HEAD_COLUMNS
        arrays = [top[position].combine_chunks() for position in range(0, top.num_columns, step)]
        flat = Cells(pa.concat_arrays(arrays))
        # With a unit, a number may well be a name: 2019 sales, or 3M.
        is_value = flat.is_number & (flat.units is None or matches(flat.units, f"{CURRENCY}|%|"))
        is_value[~is_value] = Cells(flat.raw.filter(~is_value)).dates.is_date
        parts = np.array(flat.text.to_pylist(), object), flat.numbers("."), is_value, ~is_value & ~flat.blank
        self.text, self.numbers, self.value, self.word = (np.reshape(part, (len(arrays), -1)).T for part in parts)
        self.filled = self.text != ""
        body = slice(len(top) // 2, None)
        self.numeric = self.value[body].sum(axis=0) > self.word[body].sum(axis=0)

    def header_row(self) -> tuple[int, bool]:
        """Return the table's first row, and whether it is a header."""
        wide = self.filled.sum(axis=1) > self.filled.any(axis=0).sum() / 2
        values, words = self.value[:, self.numeric].sum(axis=1), self.word[:, self.numeric].sum(axis=1)
        is_data = (values > 0) & (words == 0)
        # A title such as "Exported on, 2024-01-31" passes for data too, but no data come before a row of names.
        names = np.flatnonzero(wide & (words > 0) & (words >= values) & (np.cumsum(is_data & wide) < 2))
        names = names[names < 1 + np.argmax(np.append(is_data & np.roll(is_data, -1), True))]
        if len(names):
            return int(max(names, key=lambda row: len(set(self.text[row, self.word[row]])))), True
        first = int(np.argmax(wide | (words > 0) | is_data))
        if not self.numeric.any() or words[first]:
            return first, True
        # Years, wavelengths and the 0, 1, 2 of a nameless data frame are names too.
        top, below = (self.numbers[rows][..., self.numeric] for rows in (first, slice(first + 1, None)))
        rising = len(top) > 1 and (np.diff(top) == top[1] - top[0]).all() and top[1] > top[0]
        labelled = len(top) > 4 or (top == np.arange(len(top))).all() or np.isin(top, range(1900, 2100)).all()
        return first, bool(rising and labelled and not (np.diff(below) == top[1] - top[0]).all(axis=1).any())

    def is_units(self, row: int, every_row: bool) -> bool:
        """Return whether a row has no value, and short words above most numbers, or dashes beside them.

        One word all along may be a code for missing. It is taken as one beside a label, or if ``every_row`` must stay.
        """
        if row >= len(self.text) - 1 or self.value[row].any():
            return False
        words, dashes = self.word[row] & self.numeric, self.text[row] == "-"
        units, labels = set(self.text[row, words]), self.text[row, self.word[row] & ~self.numeric]
        if len(units) <= every_row or any(map(_NO_UNIT.fullmatch, units)):
            return False
        if len(units) == 1 and any(label[0] not in "([" for label in labels):
            return False
        return bool(words.sum() > max(1, self.numeric.sum() / 2) or (words | dashes)[self.filled[row]].all())


class Layout:
    """Where a table lies, judged by its ``top`` rows that are not empty, as strings. Its data ``start`` at one of them.

    ``header`` says whether it has a row of names, where that is known. ``above`` is the most fields in a line that
    was skipped above these rows.
    """

    def __init__(self, top: pa.Table, header: bool | None, every_row: bool, above: int = 0) -> None:
        head = _Head(top)
        first, has_names = head.header_row()
        if above and not has_names and header is None:
            cause = (
                f"the header has {above} names but the rows have {top.num_columns} fields, so it is not clear "
                "which name belongs to which column. Correct the header."
            )
            raise ValueError(Advice(cause, [Remedy("To number the columns instead", "header", False)]))
        self._notes = ["Skipped the lines above the table."] if first or above else []
        self._names = [""] * top.num_columns
        self._has_names = has_names if header is None else header
        if self._has_names:
            self._names = [array[first].as_py() or "" for array in top.columns]
            if header is None and head.numeric.any() and head.value[first, head.numeric].all():
                self._notes.append(
                    Advice("Took the first row's numbers as names.", [Remedy("If they are data", "header", False)])
                )
            first += 1
            if head.is_units(first, every_row):
                units = ", ".join(filter(None, head.text[first]))[:60]
                self._notes.append(f"Skipped a row of units below the header: {units!r}.")
                first += 1
        else:
            self._notes.append("There is no header, so the columns are named column1, column2 and so on.")
        self.start, self.empty_rows = first, 0
        self._kept: list[int] = []

    @property
    def notes(self) -> list[str]:
        count = self.empty_rows
        return self._notes + [f"Skipped {count:,} empty row{'s' * (count > 1)}."] * (count > 0)

    def without_empty_rows(self, cells: pa.Table) -> pa.Table:
        filled = filled_rows(cells)
        self.empty_rows += len(filled) - int(filled.sum())
        return cells if filled.all() else cells.filter(filled)

    def named(self, cells: pa.Table) -> pa.Table:
        """Return a chunk of the data under its names, without the columns that have neither a name nor a value."""
        used = [i for i, name in enumerate(self._names) if name.strip() or _filled(cells[i]).any()]
        if not self._kept:
            # Without a header, an empty column between others keeps the later ones' numbers in place.
            self._kept = used if self._has_names else list(range(used[0], used[-1] + 1))
        if late := set(used).difference(self._kept):
            raise ValueError(f"column {min(late) + 1} has no name, and has values only far down. Name it in a header")
        return cells.select(self._kept).rename_columns([self._names[i] for i in self._kept])
