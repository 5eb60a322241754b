"""Writing tables as CSV or Parquet."""

import os
from collections.abc import Iterable
from contextlib import ExitStack
from typing import TextIO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from kernwise.tables.column import Column
from kernwise.tables.parallel import map_columns
from kernwise.tables.parsing.cells import Cells
from kernwise.tables.parsing.strings import matches
from kernwise.tables.table import Table

_BLOCK_CELLS = 1_000_000
_HARMLESS = r'-\d+\.?\d*|[^-=+@\s",][^",\r\n]*|'


def _is_bare(cells: Cells) -> np.ndarray | bool:
    """Return which cells have no letters beside their number, which a spreadsheet could take for a name."""
    return cells.units is None or matches(cells.units, "[^a-zA-Z]*")


def _fields(cells: Cells) -> pa.Array:
    """Return the cells quoted where CSV needs it, with an apostrophe before each that would run as a formula."""
    text = cells.raw.fill_null("")
    if cells.plain or matches(text, _HARMLESS).all():
        return text
    formula = matches(text, r"(?s)\s*[-=+@].*")
    if formula.any():
        formula &= ~((cells.is_number & _is_bare(cells)) | cells.blank)
        text = pc.if_else(formula, pc.binary_join_element_wise("'", text, ""), text)
    quoted = pc.binary_join_element_wise('"', pc.replace_substring(text, '"', '""'), '"', "")
    return pc.if_else(matches(text, r'(?s).*[",\r\n].*'), quoted, text)


def _joined(strings: pa.Array, separator: str) -> str:
    whole = pa.LargeListArray.from_arrays(np.array([0, len(strings)]), strings)
    return pc.binary_join(whole, pa.scalar(separator, strings.type))[0].as_py()


def _write_lines(table: Table, file: TextIO) -> None:
    fields = map_columns(lambda column: _fields(column.cells).cast(pa.large_string()), len(table), table.columns)

    def text(column: Column, distinct: pa.Array, rows: slice) -> pa.Array:
        if column.native is None:
            return distinct.take(column.codes[rows])
        return column.native[rows].cast(pa.large_string())

    step = 1 + _BLOCK_CELLS // len(fields)
    for start in range(0, len(table), step):
        parts = map_columns(
            text, min(step, len(table)), table.columns, fields, [slice(start, start + step)] * len(fields)
        )
        lines = pc.binary_join_element_wise(*parts, pa.scalar(",", pa.large_string()), null_handling="replace")
        file.write(_joined(lines, "\n"))
        file.write("\n")


def write_csv(tables: Iterable[Table], file: TextIO) -> int:
    """Write the cells as they were given under one header, to a file opened with ``newline=""``. Count the rows."""
    rows = 0
    for position, table in enumerate(tables):
        if not position:
            file.write(_joined(_fields(Cells(pa.array(table.names, pa.string()))), ",") + "\n")
        _write_lines(table, file)
        rows += len(table)
    return rows


def write_parquet(tables: Iterable[Table], path: str | os.PathLike[str]) -> int:
    """Write each column in the type in which it was given. Count the rows."""
    import pyarrow.parquet

    rows, writer = 0, None
    with ExitStack() as stack:
        for table in tables:
            columns = [column for column in table.columns if column.part_of is None or column.given is not None]
            arrays = [column.to_arrow() if column.given is None else column.given for column in columns]
            part = pa.table(arrays, [column.part_of or column.name for column in columns])
            if writer is None:
                # Measurements seldom repeat, so a dictionary of them only costs time.
                repeating = [field.name for field in part.schema if not pa.types.is_floating(field.type)]
                writer = stack.enter_context(pyarrow.parquet.ParquetWriter(path, part.schema, use_dictionary=repeating))
            writer.write_table(part.cast(writer.schema))
            rows += len(table)
    return rows
