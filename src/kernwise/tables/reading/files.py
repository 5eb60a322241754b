"""Reading a whole table from a file."""

import os
from pathlib import Path
from typing import Any

import numpy as np

from kernwise.tables.parsing.spelling import Missing
from kernwise.tables.reading.chunks import read_tables
from kernwise.tables.reading.frames import array_as_table, frame_as_table
from kernwise.tables.table import Table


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
    (table,) = read_tables(path, header, sheet, encoding, whole=True)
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
    return array_as_table(array)
