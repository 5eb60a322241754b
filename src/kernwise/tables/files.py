"""Reading a table from a file."""

import bz2
import gzip
import io
import lzma
import os
import sys
import zipfile
import zlib
from collections.abc import Callable
from pathlib import Path
from typing import Any

import charset_normalizer
import duckdb
import fastexcel
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet

from kernwise.tables.column import Missing
from kernwise.tables.delimited import Grid, read_delimited
from kernwise.tables.frames import array_as_table, frame_as_table
from kernwise.tables.layout import find_table
from kernwise.tables.limits import check_file_size, check_width
from kernwise.tables.table import Table

_DECOMPRESSORS: dict[bytes, Callable[[io.BytesIO], Any]] = {
    b"\x1f\x8b": gzip.open,
    b"\xfd7zXZ": lzma.open,
    b"\x28\xb5\x2f\xfd": lambda file: pa.CompressedInputStream(file, "zstd"),
    **{b"BZh%d1AY" % level: bz2.open for level in range(1, 10)},
}
_ZIP, _XLS, _PARQUET, _NPY = b"PK\x03\x04", b"\xd0\xcf\x11\xe0", b"PAR1", b"\x93NUMPY"
_DAMAGE = (
    EOFError,
    OSError,
    zlib.error,
    lzma.LZMAError,
    zipfile.BadZipFile,
    fastexcel.FastExcelError,
    pa.ArrowException,
    duckdb.Error,
)


def _read_all(file: Any) -> bytes:
    chunks, size = [], 0
    while chunk := file.read(2**26):
        chunks.append(chunk)
        size += len(chunk)
        check_file_size(size)
    return b"".join(chunks)


def _decompress(data: bytes) -> bytes:
    for magic, decompressor in _DECOMPRESSORS.items():
        if data.startswith(magic):
            return _read_all(decompressor(io.BytesIO(data)))
    if not data.startswith(_ZIP):
        return data
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        check_file_size(sum(member.file_size for member in archive.infolist()))
        names = [name for name in archive.namelist() if not name.endswith("/") and not name.startswith("__MACOSX")]
        if {"[Content_Types].xml", "mimetype"}.intersection(names):
            return data
        if len(names) != 1:
            raise ValueError(f"the archive holds {len(names)} files, and should hold one table")
        if archive.getinfo(names[0]).flag_bits & 1:
            raise ValueError("the archive is encrypted")
        return archive.read(names[0])


def _read_workbook(data: bytes, sheet: str | None, header: bool | None) -> Table:
    book = fastexcel.read_excel(data)
    if sheet is not None and sheet not in book.sheet_names:
        raise ValueError(f"there is no sheet {sheet!r}. The sheets are {', '.join(map(repr, book.sheet_names))}")
    name = sheet or book.sheet_names[0]
    text, numbers = (book.load_sheet(name, header_row=None, dtypes=kind).to_arrow() for kind in ("string", "float"))  # type: ignore[arg-type]
    # As text a number is rounded, so its digits come from the second reading.
    columns = [
        pc.coalesce(
            pc.if_else(pc.match_substring_regex(cells, r"^-?(0|\d+\.\d+)$"), exact.cast(pa.string()), None), cells
        )
        for cells, exact in zip(text.columns, numbers.columns, strict=True)
    ]
    table = find_table(Grid(pa.table(columns, names=text.column_names)), header)
    if sheet is None and len(book.sheet_names) > 1:
        table.notes.append(f"Read the first sheet, {name!r}; --sheet picks another.")
    return table


def _parse(data: bytes, sheet: str | None, header: bool | None) -> Table:
    if data.startswith((_ZIP, _XLS)):
        return _read_workbook(data, sheet, header)
    if data.startswith(_NPY):
        array = np.load(io.BytesIO(data), allow_pickle=False)
        return array_as_table(array[:, None] if array.ndim == 1 else array)
    if data.startswith(_PARQUET):
        file = pyarrow.parquet.ParquetFile(pa.BufferReader(data))
        check_width(len(file.schema_arrow))
        content = file.read()
        if not len(content):
            raise ValueError("the file has no rows")
        return Table.from_arrays(content.column_names, content.columns)
    text = charset_normalizer.from_bytes(data).best()
    if text is None:
        raise ValueError("the file is not text, Parquet or a workbook")
    return find_table(read_delimited(str(text)), header)


def read_table(
    path: str | os.PathLike[str],
    *,
    missing: Missing = None,
    dates: str | None = None,
    decimal: str | None = None,
    header: bool | None = None,
    sheet: str | None = None,
) -> Table:
    """Read a table from delimited text, Parquet, a workbook or a 2-D ``.npy`` array, compressed or not.

    Parameters
    ----------
    path : str or path
        The file, or "-" for standard input. Its content, not its name, tells the format.
    missing : str, number or list of them, optional
        Further values that stand for a missing one. "none" keeps values that only look like such a code.
    dates : {"day-first", "month-first"}, optional
        How to read 01/02/2024, where the column does not tell.
    decimal : {".", ","}, optional
        The decimal mark, where the table does not tell.
    header : bool, optional
        Whether the table has a row of names, where that is misjudged.
    sheet : str, optional
        The sheet of a workbook; the first by default.
    """
    piped = os.fspath(path) == "-"
    try:
        if piped:
            data = _read_all(sys.stdin.buffer)
        else:
            check_file_size(Path(path).stat().st_size)
            data = Path(path).read_bytes()
        table = _parse(_decompress(data), sheet, header)
    except (ValueError, *_DAMAGE) as error:
        if isinstance(error, OSError) and error.errno is not None:
            raise
        cause = f"the file is damaged ({error})" if isinstance(error, _DAMAGE) else error
        raise ValueError(f"{'standard input' if piped else path}: {cause}") from error
    return table.spelled(missing, dates, decimal)


def as_table(data: Any) -> Table:
    """Return a path, a pandas, polars or Arrow frame or series, or rows of values as a :class:`Table`."""
    if isinstance(data, str | os.PathLike):
        return read_table(data)
    table = frame_as_table(data)
    if table is not None:
        return table
    array = np.asarray(data, dtype=object if isinstance(data, list) else None)
    return array_as_table(array[:, None] if array.ndim == 1 else array)
