"""Reading the cells of a spreadsheet."""

import fastexcel
import pyarrow as pa
import pyarrow.compute as pc

from kernwise.tables.parsing.strings import floats, matches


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


def read_workbook(data: bytes, sheet: str | None) -> tuple[pa.Table, list[str]]:
    """Return a sheet's cells as strings, and a note if it was chosen from several."""
    try:
        book = fastexcel.read_excel(data)
        if sheet is not None and sheet not in book.sheet_names:
            raise ValueError(f"there is no sheet {sheet!r}. The sheets are {', '.join(map(repr, book.sheet_names))}")
        chosen = sheet is None and len(book.sheet_names) > 1
        name = _main_sheet(book) if chosen else sheet or book.sheet_names[0]
        text = book.load_sheet(name, header_row=None, dtypes="string").to_arrow()
        numbers = book.load_sheet(name, header_row=None, dtypes="float").to_arrow()
    except fastexcel.FastExcelError as error:
        raise ValueError(f"the file is damaged ({error})") from error
    cells = pa.table(list(map(_unrounded, text.columns, numbers.columns)), names=text.column_names)
    return cells, [f"Read the sheet {name!r}; --sheet picks another."] if chosen else []
