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
import pyarrow.parquet

from kernwise.tables.column import Missing
from kernwise.tables.delimited import read_delimited
from kernwise.tables.frames import array_as_table, frame_as_table
from kernwise.tables.layout import find_table
from kernwise.tables.limits import check_file_size, check_width
from kernwise.tables.table import Table
from kernwise.tables.workbook import read_workbook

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


def _parse(data: bytes, sheet: str | None, header: bool | None, encoding: str | None) -> Table:
    if data.startswith((_ZIP, _XLS)):
        return read_workbook(data, sheet, header)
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
    text = decode(data, encoding)
    if text is None:
        known = encoding or "Unicode or Windows-1252"
        raise ValueError(f"the file is not text in {known}, Parquet or a workbook. --encoding names another code page")
    return find_table(read_delimited(text), header)


def decode(data: bytes, encoding: str | None) -> str | None:
    """Return the bytes as text in ``encoding``, or else in Unicode or Windows-1252, and None if they are not."""
    # Judged as prose, valid UTF-8 with a few symbols loses to a code page, so only validity is asked for.
    candidates = [encoding] if encoding else ["utf_8", "utf_16", "utf_32", "cp1252"]
    match = charset_normalizer.from_bytes(data, steps=1, chunk_size=1, cp_isolation=candidates).best()
    return None if match is None else str(match)


def read_table(
    path: str | os.PathLike[str],
    *,
    missing: Missing = None,
    dates: str | None = None,
    decimal: str | None = None,
    header: bool | None = None,
    sheet: str | None = None,
    encoding: str | None = None,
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
        The sheet of a workbook; by default the first that is more than a cover page.
    encoding : str, optional
        The code page, such as "cp1251", of text that is neither Unicode nor Windows-1252.
    """
    piped = os.fspath(path) == "-"
    try:
        if piped:
            data = _read_all(sys.stdin.buffer)
        else:
            check_file_size(Path(path).stat().st_size)
            data = Path(path).read_bytes()
        table = _parse(_decompress(data), sheet, header, encoding)
    except (ValueError, *_DAMAGE) as error:
        if isinstance(error, OSError) and error.errno is not None:
            raise
        cause = f"the file is damaged ({error})" if isinstance(error, _DAMAGE) else error
        raise ValueError(f"{'standard input' if piped else path}: {cause}") from error
    return table.spelled(missing, dates, decimal)


def read_images(path: str | os.PathLike[str]) -> np.ndarray | None:
    """Return the (n, h, w) or (n, c, h, w) array in a ``.npy`` file, and None for any other file."""
    if Path(path).suffix.lower() != ".npy":
        return None
    try:
        array = np.lib.format.open_memmap(path, mode="r")
    except ValueError as error:
        raise ValueError(f"{path} is not a .npy array of numbers ({error})") from error
    return np.array(array) if array.ndim > 2 else None


def as_table(data: Any) -> Table:
    """Return a path, a pandas, polars or Arrow frame or series, or rows of values as a :class:`Table`."""
    if isinstance(data, str | os.PathLike):
        return read_table(data)
    table = frame_as_table(data)
    if table is not None:
        return table
    array = np.asarray(data, dtype=object if isinstance(data, list) else None)
    return array_as_table(array[:, None] if array.ndim == 1 else array)
