"""Reading a file as tables of bounded size."""

import io
import os
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
import pyarrow as pa

from kernwise.tables import limits
from kernwise.tables.parsing.spelling import Missing
from kernwise.tables.reading.decoding import as_utf8
from kernwise.tables.reading.delimited import read_delimited
from kernwise.tables.reading.frames import array_as_table
from kernwise.tables.reading.layout import HEAD_ROWS, Layout, without_empty_rows
from kernwise.tables.reading.sources import ZIP, Source, opened
from kernwise.tables.table import Table

_XLS, _PARQUET, _NPY = b"\xd0\xcf\x11\xe0", b"PAR1", b"\x93NUMPY"
# Rows under their names, and notes on what was left out.
Part = tuple[pa.Table, list[str]]


def _chunk_rows(columns: int, row_bytes: float) -> int:
    return max(HEAD_ROWS, min(limits.CHUNK_CELLS // columns, int(limits.CHUNK_BYTES / max(row_bytes, 1))))


def _regrouped(blocks: Iterable[pa.Table], whole: bool) -> Iterator[tuple[pa.Table, bool]]:
    """Yield the rows in chunks, each with whether it is the last. That one has three rows or more, if any has."""
    held: list[pa.Table] = []
    rows = size = 0
    for block in filter(len, blocks):
        held.append(block)
        rows, size = rows + len(block), size + block.get_total_buffer_size()
        while not whole and rows - 3 >= (step := _chunk_rows(block.num_columns, size / rows)):
            cells = pa.concat_tables(held)
            yield cells.slice(0, step), False
            held, rows, size = [cells.slice(step)], rows - step, size * (rows - step) // rows
    if not held:
        raise ValueError("the file is empty")
    yield pa.concat_tables(held), True


def _laid_out(blocks: Iterable[pa.Table], whole: bool, header: bool | None, above: int = 0) -> Iterator[Part]:
    layout = None
    for cells, last in _regrouped(map(without_empty_rows, blocks), whole):
        layout = layout or Layout(cells, header, above)
        yield layout.cut(cells, last)


def _parquet(source: Source, whole: bool) -> Iterator[Part]:
    import pyarrow.parquet

    # With a buffer, pages are read as they are needed, however large their row group is.
    file = pyarrow.parquet.ParquetFile(source.seekable(), buffer_size=2**16, pre_buffer=False)
    width, rows = len(file.schema_arrow), file.metadata.num_rows
    limits.check_width(width)
    if not rows or not width:
        raise ValueError("the file has no rows")
    size = sum(file.metadata.row_group(group).total_byte_size for group in range(file.num_row_groups))
    batches = (pa.table(batch) for batch in file.iter_batches(_chunk_rows(width, size / rows)))
    for cells, _ in _regrouped([file.read()] if whole else batches, whole):
        yield cells, []


def _tables(parts: Iterable[Part], semicolons: bool = False) -> Iterator[Table]:
    table, start = None, 0
    for cells, notes in parts:
        if table is None:
            table = Table.from_arrays(cells.column_names, cells.columns, notes, semicolons)
        else:
            table = table.with_cells(cells, notes, np.arange(start, start + len(cells)))
        start += len(cells)
        yield table


def read_tables(
    path: str | os.PathLike[str], header: bool | None, sheet: str | None, encoding: str | None, whole: bool
) -> Iterator[Table]:
    """Yield a file's rows in chunks, or as one table if it is to be read ``whole``."""
    with opened(path, limited=whole) as source:
        if source.starts_with(ZIP, _XLS):
            from kernwise.tables.reading.workbook import read_workbook

            cells, choice = read_workbook(source.whole(), sheet)
            yield from _tables((rows, notes + choice) for rows, notes in _laid_out([cells], True, header))
        elif source.starts_with(_NPY):
            yield array_as_table(np.load(io.BytesIO(source.whole()), allow_pickle=False))
        elif source.starts_with(_PARQUET):
            yield from _tables(_parquet(source, whole))
        else:
            dialect, blocks = read_delimited(as_utf8(source.blocks(limited=whole), encoding))
            yield from _tables(_laid_out(blocks, whole, header, dialect.above), dialect.separator == ";")


def read_chunks(
    path: str | os.PathLike[str],
    *,
    missing: Missing = None,
    dates: str | None = None,
    decimal: str | None = None,
    header: bool | None = None,
    sheet: str | None = None,
    encoding: str | None = None,
) -> Iterator[Table]:
    """Yield the rows of a file of any size in order, as tables of about three million cells with the same columns.

    The arguments are those of :func:`read_table`. Delimited text and Parquet are read a chunk at a time; a workbook
    or a ``.npy`` array is one chunk. A decimal mark or a date order that one chunk proves holds for the later ones,
    and each chunk's ``notes`` are those that no earlier chunk had.
    """
    for table in read_tables(path, header, sheet, encoding, whole=False):
        yield table.spelled(missing, dates, decimal)


def is_chunked(X: Any) -> bool:
    """Return whether X is a file or an iterator of tables, and so may not fit in memory."""
    return isinstance(X, str | os.PathLike | Iterator)


def chunks_of(X: Any) -> Iterator[Any]:
    return X if isinstance(X, Iterator) else read_chunks(X)
