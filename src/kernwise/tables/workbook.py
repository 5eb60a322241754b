"""Reading a table from a spreadsheet."""

import fastexcel
import pyarrow as pa
import pyarrow.compute as pc

from kernwise.tables.delimited import Grid
from kernwise.tables.layout import find_table
from kernwise.tables.strings import floats, matches
from kernwise.tables.table import Table


def _main_sheet(book: fastexcel.ExcelReader) -> str:
    """Return the first sheet that is not tiny beside the largest, as a cover page is."""
    sheets = (book.load_sheet(name, header_row=None, dtypes="string") for name in book.sheet_names)
    sizes = {sheet.name: sheet.height * sheet.width for sheet in sheets}
    return next(name for name, size in sizes.items() if 10 * size >= max(sizes.values()))


def _unrounded(text: pa.Array, exact: pa.Array) -> pa.Array:
    """Restore the digits that a number loses when fastexcel writes it as text."""
    shown = floats(text, matches(text.fill_null(""), r"-?\d+(?:\.\d+)?"))
    rounded = pc.not_equal(pa.array(shown, from_pandas=True), exact).fill_null(False)
    return pc.if_else(rounded, exact.cast(pa.string()), text)


def read_workbook(data: bytes, sheet: str | None, header: bool | None) -> Table:
    book = fastexcel.read_excel(data)
    if sheet is not None and sheet not in book.sheet_names:
        raise ValueError(f"there is no sheet {sheet!r}. The sheets are {', '.join(map(repr, book.sheet_names))}")
    several = len(book.sheet_names) > 1
    name = sheet or (_main_sheet(book) if several else book.sheet_names[0])
    text = book.load_sheet(name, header_row=None, dtypes="string").to_arrow()
    numbers = book.load_sheet(name, header_row=None, dtypes="float").to_arrow()
    columns = list(map(_unrounded, text.columns, numbers.columns))
    table = find_table(Grid(pa.table(columns, names=text.column_names)), header)
    if several and sheet is None:
        table.notes.append(f"Read the sheet {name!r}; --sheet picks another.")
    return table
