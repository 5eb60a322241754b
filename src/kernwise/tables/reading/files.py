"""Reading a whole table from a file."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from kernwise.tables.parsing.spelling import Missing
from kernwise.tables.reading.chunks import Reader, warned
from kernwise.tables.reading.dicts import dicts_as_table
from kernwise.tables.reading.frames import array_as_table, frame_as_table
from kernwise.tables.table import Names, Table


def read_table(
    path: Any,
    *,
    missing: Missing = None,
    dates: str | None = None,
    decimal: str | None = None,
    header: bool | None = None,
    sheet: str | None = None,
    encoding: str | None = None,
    totals: str | None = None,
    categorical: Names = None,
) -> Table:
    """Read a table from delimited text, JSON Lines, Parquet, Feather, a workbook or a 2-D ``.npy`` array.

    Parameters
    ----------
    path : str, path, data frame or array
        The file, compressed or not, a folder of Parquet files, or "-" for standard input. The content, not the name,
        tells the format. A frame or an array is taken as it is, so that it can be given the options below.
    missing : str, number or list of them, optional
        Further values that stand for a missing one. "none" keeps values that only look like such a code.
    dates : {"day-first", "month-first", "year-first"}, optional
        How to read 01/02/2024, where the column does not tell.
    decimal : {".", ","}, optional
        The decimal mark, where the column does not tell.
    header : bool, optional
        Whether the table has a row of names, where that is misjudged.
    sheet : str, optional
        The sheet of a workbook; by default the first visible one that is more than a cover page.
    encoding : str, optional
        The code page, such as "cp1251", of text that is neither Unicode nor Windows-1252.
    totals : {"skip", "keep"}, optional
        What to do with a row that holds the sums of the others. By default it is skipped where that is certain.
    categorical : names, optional
        Columns to read as categories, whatever their cells look like.
    """
    if isinstance(path, str | os.PathLike):
        (table,) = Reader(True, header, sheet, encoding, totals).tables(path)
    else:
        table = as_table(path)
    return table.spelled(missing, dates, decimal).with_categories(categorical)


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
    """Return a path, a pandas, polars or Arrow frame or series, dicts, or rows of values as a :class:`Table`."""
    if isinstance(data, str | os.PathLike):
        return warned(read_table(data), data)
    table = dicts_as_table(data) if isinstance(data, Mapping | list | tuple) else frame_as_table(data)
    if table is not None:
        return table
    array = np.asarray(data, dtype=object if isinstance(data, list) else None)
    return array_as_table(array)
