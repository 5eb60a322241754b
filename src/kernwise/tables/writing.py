"""Writing a table as CSV."""

import csv
from typing import TextIO

import numpy as np
import pyarrow as pa

from kernwise.tables.cells import Cells
from kernwise.tables.column import Column
from kernwise.tables.strings import matches
from kernwise.tables.table import Table

_BLOCK_CELLS = 500_000


def _inert(cells: Cells) -> np.ndarray:
    """Return the cells, with an apostrophe before each that a spreadsheet would run as a formula."""
    text = np.array(cells.raw.fill_null("").to_pylist(), object)
    formula = matches(cells.raw.fill_null(""), r"(?s)\s*[-=+@].*")
    if formula.any():
        formula &= ~(cells.is_number | cells.blank)
        text[formula] = "'" + text[formula]
    return text


def write_csv(table: Table, file: TextIO) -> None:
    """Write the cells as they were given, to a file opened with ``newline=""``."""
    writer = csv.writer(file, lineterminator="\n")
    writer.writerow(_inert(Cells(pa.array(table.names, pa.string()))))
    texts = [_inert(column.cells) for column in table.columns]

    def block(column: Column, text: np.ndarray, rows: slice) -> list:
        if column.native is None:
            return text[column.codes[rows]].tolist()
        return column.native[rows].cast(pa.string()).to_pylist()

    step = 1 + _BLOCK_CELLS // len(texts)
    for start in range(0, len(table), step):
        rows = slice(start, start + step)
        writer.writerows(zip(*(block(*pair, rows) for pair in zip(table.columns, texts, strict=True)), strict=True))
