"""Reading a file as tables of bounded size."""

import io
import itertools
import os
import re
import warnings
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from kernwise.advice import LeftOutWarning
from kernwise.tables import limits
from kernwise.tables.parsing.spelling import Missing
from kernwise.tables.reading import columnar
from kernwise.tables.reading.decoding import as_utf8
from kernwise.tables.reading.delimited import read_delimited
from kernwise.tables.reading.frames import array_as_table
from kernwise.tables.reading.layout import HEAD_ROWS, Layout, filled_rows
from kernwise.tables.reading.records import json_batches
from kernwise.tables.reading.sources import ZIP, Source, naming, opened
from kernwise.tables.reading.totals import FOOT_ROWS, Totals
from kernwise.tables.reading.typed import without_index
from kernwise.tables.table import Names, Table, joined_cells

_XLS, _NPY = b"\xd0\xcf\x11\xe0", b"\x93NUMPY"
# Rows under their names, and whether they are the last.
Parts = Iterable[tuple[pa.Table, bool]]


def _regrouped(blocks: Iterable[pa.Table], whole: bool) -> Iterator[tuple[pa.Table, bool]]:
    """Yield the rows in chunks, each with whether it is the last. That one holds all the rows that may be totals."""
    held: list[pa.Table] = []
    rows = size = 0
    for block in filter(len, blocks):
        held.append(block)
        rows, size = rows + len(block), size + (0 if whole else block.get_total_buffer_size())
        while not whole and rows - FOOT_ROWS >= (step := limits.chunk_rows(block.num_columns, size / rows)):
            cells = joined_cells(held)
            yield cells.slice(0, step), False
            held, rows, size = [cells.slice(step)], rows - step, size * (rows - step) // rows
    if not held:
        raise ValueError("the file has no rows")
    yield joined_cells(held), True


@dataclass(frozen=True)
class Reader:
    """How to read a file: see :func:`read_table`. It comes ``whole``, as one table, or in chunks.

    With ``every_row``, empty rows and totals stay, so that each result can be laid beside its row.
    """

    whole: bool
    header: bool | None = None
    sheet: str | None = None
    encoding: str | None = None
    totals: str | None = None
    every_row: bool = False

    def tables(self, path: str | os.PathLike[str]) -> Iterator[Table]:
        if self.totals not in (None, "skip", "keep"):
            raise ValueError(f"totals must be 'skip' or 'keep', not {self.totals!r}")
        # Each step adds what it left out, and the next table takes those notes.
        notes: list[str] = []
        if os.fspath(path) != "-" and Path(path).is_dir():
            with naming(path):
                yield from self._typed(columnar.folder_batches(Path(path), self.whole), notes)
            return
        with opened(path, limited=self.whole) as source:
            yield from self._of_source(source, notes)

    def _of_source(self, source: Source, notes: list[str]) -> Iterator[Table]:
        if source.starts_with(ZIP, _XLS):
            from kernwise.tables.reading.workbook import read_workbook

            cells = read_workbook(source.whole(), self.sheet, self.header, self.every_row, notes)
            return _tables([(cells, True)], notes, self._totals())
        if source.starts_with(_NPY):
            return iter([array_as_table(np.load(io.BytesIO(source.whole()), allow_pickle=False))])
        if source.starts_with(columnar.PARQUET):
            return self._typed(columnar.parquet_batches(source.seekable(), self.whole), notes)
        if source.starts_with(columnar.FEATHER, columnar.ARROW_STREAM):
            return self._typed(columnar.feather_batches(source), notes)
        # These come with the last table, so that they are the same whatever the size of a block.
        late: list[str] = []
        text = as_utf8(source.blocks(limited=self.whole), self.encoding, late)
        start = next(text, b"")
        text = itertools.chain([start], text)
        if re.match(rb'\s*\{\s*"', start):
            return self._typed(json_batches(text), notes)
        if re.match(rb'\s*\[\s*\{\s*"', start):
            raise ValueError("the file is one JSON array. Save it as JSON Lines, with one object on each line")
        dialect, blocks = read_delimited(text, late)
        return _tables(self._laid_out(blocks, dialect.above, notes, late), notes, self._totals(), dialect.separator)

    def _totals(self) -> Totals | None:
        return None if self.every_row and self.totals != "skip" else Totals(self.totals)

    def _typed(self, batches: Iterable[pa.Table], notes: list[str]) -> Iterator[Table]:
        def parts() -> Parts:
            for position, (cells, last) in enumerate(_regrouped(batches, self.whole)):
                cells, left_out = without_index(cells)
                notes.extend([] if position else left_out)
                yield cells, last

        return _tables(parts(), notes)

    def _laid_out(self, blocks: Iterator[pa.Table], above: int, notes: list[str], late: list[str]) -> Parts:
        head, filled = [], np.empty(0, bool)
        for block in blocks:
            head.append(block)
            if (filled := np.append(filled, filled_rows(block))).sum() >= HEAD_ROWS:
                break
        places = np.flatnonzero(filled)[:HEAD_ROWS]
        if not len(places):
            raise ValueError("the file is empty")
        top = pa.concat_tables(head)
        is_dense = places[-1] == len(places) - 1
        layout = Layout(top.slice(0, len(places)) if is_dense else top.take(places), self.header, self.every_row, above)
        if layout.start == len(places) and not (self.every_row and len(top) > places[-1] + 1):
            raise ValueError("the file has a header but no rows")
        body = itertools.chain([top.slice(places[layout.start - 1] + 1 if layout.start else places[0])], blocks)
        del head, top
        for cells, last in _regrouped(body if self.every_row else map(layout.without_empty_rows, body), self.whole):
            notes += [*layout.notes, *late] if last else []
            yield layout.named(cells), last


def _tables(
    parts: Parts, notes: list[str], totals: Totals | None = None, separator: str | None = None
) -> Iterator[Table]:
    previous, start = None, 0

    def table_of(cells: pa.Table, first: int) -> Table:
        origins = np.arange(first, first + len(cells)) if first else None
        return Table.from_arrays(cells.column_names, cells.columns, (), separator, origins, previous)

    for cells, last in parts:
        table = table_of(cells, start)
        if totals is not None:
            kept, skipped = totals.data_rows(table, last)
            notes += skipped
            # The words in a row of totals must not count as evidence of how their columns are written.
            table = table_of(cells[kept], start + kept.start) if skipped else table
        table.notes, notes[:] = list(notes), []
        previous, start = table, start + len(cells)
        yield table


def read_chunks(
    path: str | os.PathLike[str],
    *,
    missing: Missing = None,
    dates: str | None = None,
    decimal: str | None = None,
    header: bool | None = None,
    sheet: str | None = None,
    encoding: str | None = None,
    totals: str | None = None,
    categorical: Names = None,
) -> Iterator[Table]:
    """Yield the rows of a file of any size in order, as tables of about three million cells with the same columns.

    The arguments are those of :func:`read_table`. A workbook or a ``.npy`` array is one chunk, and every other format
    is read a chunk at a time. A decimal mark, a unit or a date order that one chunk proves holds for the later ones,
    and each chunk's ``notes`` are those that no earlier chunk had.
    """
    for table in Reader(False, header, sheet, encoding, totals).tables(path):
        yield table.spelled(missing, dates, decimal).with_categories(categorical)


def is_chunked(X: Any) -> bool:
    """Return whether X is a file or an iterator of tables, and so may not fit in memory."""
    return isinstance(X, str | os.PathLike | Iterator)


def warned(table: Table, path: str | os.PathLike[str]) -> Table:
    """Return a table that its caller will not see, and so give its notes as warnings."""
    for note in table.notes:
        warnings.warn(f"{os.fspath(path)}: {note}", LeftOutWarning, stacklevel=2)
    return table


def chunks_of(X: Any, every_row: bool = False) -> Iterator[Any]:
    if isinstance(X, Iterator):
        return X
    return (warned(table, X) for table in Reader(False, every_row=every_row).tables(X))
