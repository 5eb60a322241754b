"""Reading the cells of a spreadsheet."""

import io
from typing import Any

import pyarrow as pa
from python_calamine import CalamineError, CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

from kernwise.advice import Advice, Remedy
from kernwise.tables.limits import check_width
from kernwise.tables.reading.layout import HEAD_ROWS, Layout
from kernwise.tables.reading.typed import as_written, from_objects


def _sheet(data: bytes, name: str | None, notes: list[str]) -> list[list[Any]]:
    book = CalamineWorkbook.from_filelike(io.BytesIO(data))
    if name is not None and name not in book.sheet_names:
        raise ValueError(f"there is no sheet {name!r}. The sheets are {', '.join(map(repr, book.sheet_names))}")
    sheets = [sheet for sheet in book.sheets_metadata if sheet.typ == SheetTypeEnum.WorkSheet]
    names = [name] if name else [sheet.name for sheet in sheets if sheet.visible == SheetVisibleEnum.Visible]
    if not names:
        raise ValueError("the workbook has no visible sheet of cells")
    loaded = [book.get_sheet_by_name(each, load_merged_cells=False) for each in names]
    # A cover page is tiny beside the table.
    largest = max(sheet.height * sheet.width for sheet in loaded)
    chosen = next(sheet for sheet in loaded if 10 * sheet.height * sheet.width >= largest)
    if name is None and (others := [sheet.name for sheet in sheets if sheet.name != chosen.name]):
        notes.append(Advice(f"Read the sheet {chosen.name!r}.", [Remedy("For another", "sheet", others[0])]))
    check_width(chosen.width)
    return chosen.to_python(empty_as_none=True)


def _is_filled(row: list[Any]) -> bool:
    return any(cell is not None and not (isinstance(cell, str) and not cell.strip()) for cell in row)


def _column(values: tuple[Any, ...]) -> pa.Array:
    """A workbook holds every number as a float, so a column of whole ones is written back without a point."""
    array = from_objects(values)
    try:
        return array.cast(pa.int64()) if array.type == pa.float64() else array
    except pa.ArrowInvalid:
        return array


def read_workbook(data: bytes, sheet: str | None, header: bool | None, every_row: bool, notes: list[str]) -> pa.Table:
    """Return a sheet's table, with its numbers as numbers, and add to the ``notes``."""
    try:
        rows = _sheet(data, sheet, notes)
    except CalamineError as error:
        raise ValueError(f"the file is damaged ({error})") from error
    filled = [position for position, row in enumerate(rows) if _is_filled(row)]
    if not filled:
        raise ValueError("the file is empty")
    head = zip(*(rows[position] for position in filled[:HEAD_ROWS]), strict=True)
    texts = [pa.array(map(as_written, column), pa.string()) for column in head]
    layout = Layout(pa.table(texts, [""] * len(texts)), header, every_row)
    body = rows[filled[layout.start - 1] + 1 :] if layout.start else rows[filled[0] :]
    if not every_row:
        layout.empty_rows, body = len(body) - len(filled) + layout.start, list(filter(_is_filled, body))
    if not body:
        raise ValueError("the file has a header but no rows")
    columns = list(map(_column, zip(*body, strict=True)))
    cells = layout.named(pa.table(columns, [""] * len(columns)))
    notes += layout.notes
    return cells
