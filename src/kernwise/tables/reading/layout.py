"""Finding the table in a grid of strings: its header, and the titles, units and totals around it."""

import re

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from kernwise.tables.parsing.cells import Cells

HEAD_ROWS = 60
_TOTALS = r"(?i:\s*(?:(?:grand )?totals?|sum):?\s*)"


def _filled(array: pa.ChunkedArray) -> np.ndarray:
    return pc.not_equal(pc.ascii_trim_whitespace(array), "").fill_null(False).to_numpy()


def without_empty_rows(cells: pa.Table) -> pa.Table:
    filled = np.zeros(len(cells), bool)
    for array in cells.columns:
        filled |= _filled(array)
        if filled.all():
            return cells
    return cells.filter(filled)


class _Head:
    """The first rows, as (rows, columns) arrays that say which cells are filled, values or words."""

    def __init__(self, cells: pa.Table) -> None:
        top = cells.slice(0, HEAD_ROWS)
        flat = Cells(pa.concat_arrays([array.combine_chunks().cast(pa.string()) for array in top.columns]))
        is_value = flat.is_number.copy()
        is_value[~is_value] = Cells(flat.raw.filter(~is_value)).is_date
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


def _ends_with_totals(cells: pa.Table, earlier: set[tuple[int, str]]) -> bool:
    """Return whether the last row starts with a word such as "Total" that no other row has in that column."""
    position, array = next((i, array) for i, array in enumerate(cells.columns) if (array[-1].as_py() or "").strip())
    label = array[-1].as_py()
    if not re.fullmatch(_TOTALS, label) or (position, label) in earlier:
        return False
    return len(cells) > 2 and pc.sum(pc.equal(array, label)).as_py() == 1


class Layout:
    """Where the table lies in chunks of strings that have no empty rows. The first chunk tells.

    ``header`` says whether it has a row of names, where that is known. ``above`` is the most fields in a line that
    was skipped above the first chunk.
    """

    def __init__(self, cells: pa.Table, header: bool | None, above: int = 0) -> None:
        head = _Head(cells)
        first, has_names = head.header_row()
        if above and not has_names and header is None:
            raise ValueError(
                f"the header has {above} names but the rows have {cells.num_columns} fields, so it is not clear "
                "which name belongs to which column. Correct the header, or pass --no-header to number the columns"
            )
        self._notes = ["Skipped the lines above the table."] if first or above else []
        self._names = [""] * cells.num_columns
        self._has_names = has_names if header is None else header
        if self._has_names:
            self._names = [array[first].as_py() or "" for array in cells.columns]
            first += 1
            if head.is_units(first):
                self._notes.append("Skipped a row of units below the header.")
                first += 1
        else:
            self._notes.append("There is no header, so the columns are named column1, column2 and so on.")
        if first == len(cells):
            raise ValueError("the file has a header but no rows")
        self._skipped = first
        self._kept: list[int] = []
        self._wordy = np.flatnonzero(~head.numeric).tolist()
        self._labels: set[tuple[int, str]] = set()

    def _columns(self, cells: pa.Table) -> list[int]:
        """Return the columns that have a name or a value."""
        used = [i for i, name in enumerate(self._names) if name.strip() or _filled(cells[i]).any()]
        if not self._kept:
            # Without a header, an empty column between others keeps the later ones' numbers in place.
            self._kept = used if self._has_names else list(range(used[0], used[-1] + 1))
        if late := set(used).difference(self._kept):
            raise ValueError(f"column {min(late) + 1} has no name, and has values only far down. Name it in a header")
        return self._kept

    def cut(self, cells: pa.Table, last: bool) -> tuple[pa.Table, list[str]]:
        """Return the table's part of the next chunk, under its names, and notes on what was left out."""
        cells, notes = cells.slice(self._skipped), self._notes
        self._skipped, self._notes = 0, []
        if not last:
            for i in self._wordy:
                labels = cells[i].filter(pc.match_substring_regex(cells[i], f"^(?:{_TOTALS})$")).unique()
                self._labels.update((i, label) for label in labels.to_pylist())
        elif _ends_with_totals(cells, self._labels):
            notes.append("Skipped a row of totals below the table.")
            cells = cells.slice(0, len(cells) - 1)
        kept = self._columns(cells)
        return cells.select(kept).rename_columns([self._names[i] for i in kept]), notes
