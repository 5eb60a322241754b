"""The options that several commands share."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

from cyclopts import Parameter

from kernwise.cli.output import note, progress, worded

if TYPE_CHECKING:
    from kernwise.tables import Table

Data = Annotated[
    str,
    Parameter(allow_leading_hyphen=True, help="CSV, TSV, JSON Lines, Parquet, Feather, xlsx, .npy, or - for stdin."),
]
ModelFile = Annotated[Path, Parameter(help="A model file that fit wrote.")]
Json = Annotated[bool, Parameter(help="Print the result as JSON.", show_default=False)]
ReportFile = Annotated[Path | None, Parameter(help="Write a self-contained HTML report to this file.")]
Names = Annotated[list[str] | None, Parameter(json_list=False)]


@Parameter(name="*", group="Reading the table")
@dataclass(frozen=True, kw_only=True)
class Reading:
    missing: Annotated[Names, Parameter(allow_leading_hyphen=True)] = None
    """A value that means missing, such as -200; repeat it for more. "none" keeps values that only look like one."""
    dates: Literal["day-first", "month-first", "year-first"] | None = None
    """How to read dates such as 01/02/2024, where their column does not tell."""
    decimal: Literal[".", ","] | None = None
    """The decimal mark, where 1,234 or 1.234 could be read both ways and its column does not tell."""
    header: Annotated[bool | None, Parameter(negative="--no-header")] = None
    """Whether the table has a row of names, if that is misjudged."""
    sheet: str | None = None
    """The sheet of a workbook."""
    encoding: str | None = None
    """The code page, such as cp1251, of text that is neither Unicode nor Windows-1252."""
    totals: Literal["skip", "keep"] | None = None
    """What to do with a row that holds the sums of the others."""

    def _tables(self, path: str, whole: bool, every_row: bool) -> Iterator["Table"]:
        from kernwise.tables.reading.chunks import Reader

        for table in Reader(whole, self.header, self.sheet, self.encoding, self.totals, every_row).tables(path):
            yield table.spelled(self.missing, self.dates, self.decimal)

    def read(self, path: str, every_row: bool = False) -> "Table":
        """Read a table, and print what was skipped. With ``every_row``, empty rows and totals stay."""
        (table,) = self._tables(path, True, every_row)
        _note_read(path, len(table), len(table.names), table.notes)
        return table

    def chunks(self, path: str, every_row: bool = False) -> Iterator["Table"]:
        """Yield a table in chunks. Before the last, print how many rows there were and what was skipped."""
        from kernwise.tables.parallel import ahead

        rows = 0
        notes: list[str] = []
        for table, last in ahead(self._tables(path, False, every_row)):
            rows, notes = rows + len(table), notes + table.notes
            if last:
                _note_read(path, rows, len(table.names), notes)
            else:
                progress(f"{rows:,} rows")
            yield table


def _note_read(path: str, rows: int, columns: int, notes: list[str]) -> None:
    note(f"Read {rows:,} rows and {columns:,} columns from {source_name(path)}.")
    for line in notes:
        note(line)


@Parameter(name="*", group="Choosing columns (repeat the option, or put commas between names)")
@dataclass(frozen=True, kw_only=True)
class Columns:
    features: Names = None
    """Use only these columns, even if they look like IDs."""
    drop: Names = None
    """Leave these columns out."""
    categorical: Names = None
    """Read these columns as categories."""


# cyclopts builds a group of options only if one of them is given, so commands take these as their defaults.
READING, COLUMNS = Reading(), Columns()


def source_name(path: str) -> str:
    """Return a file's name without its folder, which a report that is passed on should not reveal."""
    return "standard input" if path == "-" else Path(path).name


def notes_on(*tables: Any) -> list[str]:
    """Return what reading left out of these tables, for a result's JSON or report. Images and lines have no notes."""
    return [worded(line) for table in tables for line in getattr(table, "notes", ())]


def load_regressor(path: Path) -> Any:
    from kernwise.loading import load

    model = load(path)
    if not hasattr(model, "predict_summary"):
        raise ValueError(f"{path} holds a {type(model).__name__}, and this command needs a model that fit wrote")
    return model


def note_columns(table: "Table", **options: list[str] | None) -> None:
    """Print what an encoding with these ``features``, ``drop`` and ``categorical`` decides about each column."""
    from kernwise.report.columns import column_groups
    from kernwise.tables.inference.choice import choose_columns

    for group, names in column_groups(*choose_columns(table, **options)).items():
        note(f"  {group}: {', '.join(names[:100])}" + (f" and {len(names) - 100:,} more" if len(names) > 100 else ""))
