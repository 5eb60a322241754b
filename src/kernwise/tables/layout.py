"""Finding the table in a grid of strings: its header, and the titles, units and totals around it."""

import re

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from kernwise.tables.cells import Cells
from kernwise.tables.delimited import Grid
from kernwise.tables.table import Table

_HEAD_ROWS = 60


def _filled(array: pa.ChunkedArray) -> np.ndarray:
    return pc.not_equal(pc.ascii_trim_whitespace(array), "").fill_null(False).to_numpy()


def _without_empty_rows(cells: pa.Table) -> pa.Table:
    filled = np.zeros(len(cells), bool)
    for array in cells.columns:
        filled |= _filled(array)
        if filled.all():
            return cells
    return cells.filter(filled)


class _Head:
    """The first rows, as (rows, columns) arrays that say which cells are filled, values or words."""

    def __init__(self, cells: pa.Table) -> None:
        top = cells.slice(0, _HEAD_ROWS)
        flat = Cells(pa.concat_arrays([array.combine_chunks().cast(pa.string()) for array in top.columns]))
        is_value = flat.is_number | flat.is_date
        self.text, self.numbers, self.value, self.word = (
            np.reshape(part, (top.num_columns, -1)).T
            for part in (np.array(flat.text.to_pylist(), object), flat.numbers("."), is_value, ~is_value & ~flat.blank)
        )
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
        labelled = len(top) > 4 or top[0] == 0 or 1900 <= top[0] <= 2100
        return first, bool(rising and labelled and not (np.diff(below) == top[1] - top[0]).all(axis=1).any())

    def is_units(self, row: int) -> bool:
        if row >= len(self.text) - 1 or self.value[row].any():
            return False
        words, dashes = self.word[row], self.text[row] == "-"
        if words[self.numeric].sum() > max(1, self.numeric.sum() / 2):
            return True
        return bool(dashes.any() and ((words & self.numeric) | dashes)[self.filled[row]].all())


def _ends_with_totals(cells: pa.Table) -> bool:
    array = next(array for array in cells.columns if (array[-1].as_py() or "").strip())
    label = array[-1].as_py()
    is_total = re.fullmatch(r"(grand )?totals?:?|sum:?", label.strip(), re.IGNORECASE) is not None
    return is_total and len(cells) > 2 and pc.sum(pc.equal(array, label)).as_py() == 1


def find_table(grid: Grid, header: bool | None = None) -> Table:
    """Return the table in a grid. ``header`` says whether it has a row of names, where that is known."""
    cells = _without_empty_rows(grid.cells)
    if not len(cells):
        raise ValueError("the file is empty")
    head = _Head(cells)
    first, has_names = head.header_row()
    if grid.above and not has_names and header is None:
        raise ValueError(
            f"the header has {grid.above} names but the rows have {cells.num_columns} fields, so it is not clear "
            "which name belongs to which column. Correct the header, or pass --no-header to number the columns"
        )
    notes = ["Skipped the lines above the table."] if first or grid.above else []
    names = [""] * cells.num_columns
    if has_names if header is None else header:
        names = [array[first].as_py() or "" for array in cells.columns]
        first += 1
        if head.is_units(first):
            notes.append("Skipped a row of units below the header.")
            first += 1
    else:
        notes.append("There is no header, so the columns are named column1, column2 and so on.")
    cells = cells.slice(first)
    if not len(cells):
        raise ValueError("the file has a header but no rows")
    if _ends_with_totals(cells):
        notes.append("Skipped a row of totals below the table.")
        cells = cells.slice(0, len(cells) - 1)
    kept = [i for i, name in enumerate(names) if name.strip() or _filled(cells[i]).any()]
    return Table.from_arrays([names[i] for i in kept], [cells[i] for i in kept], notes, grid.separator == ";")
