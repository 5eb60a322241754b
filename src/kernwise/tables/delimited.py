"""Delimited text to a grid of strings. DuckDB parses; this module tells it the separator and the width."""

import re
import tempfile
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

import duckdb
import pyarrow as pa

from kernwise.tables.limits import MAX_LINE_BYTES, check_width

_HEAD_LINES = 200
_QUOTED = re.compile(r'(?<![^\n,;\t| ])"[^"]*+(?:""[^"]*+)*+"(?![^\n,;\t| ])')
_NOT_A_ROW = re.compile(r"[\s,;|\x1a]*|\s*(?:#|```).*", re.DOTALL)


@dataclass(frozen=True)
class Grid:
    """Rows of strings, header included. ``above`` is the number of fields in the last line before them, if any."""

    cells: pa.Table
    separator: str = ""
    above: int = 0


def _head(text: str) -> list[tuple[int, str]]:
    """Return the offset and text of the first lines, with quoted cells masked so that separators can be counted."""
    end = 0
    for _ in range(_HEAD_LINES):
        start, end = end, text.find("\n", end) + 1 or len(text)
        if end - start > MAX_LINE_BYTES:
            raise ValueError(f"a line is longer than the limit of {MAX_LINE_BYTES:,} bytes")
    masked = _QUOTED.sub(lambda cell: "x" * len(cell[0]), text[:end])
    lines = [(line.start(), line[0]) for line in re.finditer(r".+", masked)]
    return [(start, line) for start, line in lines if not re.fullmatch(r"\s*|```.*|sep=.", line)]


def _split(lines: list[str], separator: str | None) -> tuple[float, int]:
    """Return the share of lines that have the commonest number of fields, and that number."""
    widths = Counter(len(line.split(separator)) for line in lines)
    width = max(widths, key=lambda width: (widths[width], width))
    return widths[width] / len(lines), width


def _separator(lines: list[str]) -> str | None:
    """Return the separator; None stands for runs of spaces."""
    lines = [line for line in lines if not line.startswith("#")] or lines
    # A comma comes last among equals, because it also parts decimals and clauses.
    splits = {separator: _split(lines, separator) for separator in "\t;|,"}
    shares = {separator: share for separator, (share, width) in splits.items() if width > 1}
    best = next((separator for separator, share in shares.items() if share >= 0.9 * max(shares.values())), None)
    share, width = _split(lines, None)
    pattern = r"\d\.? {2,}[-\d]" if best else r"(?:^|\s)[-+]?[\d.]+(?:e[-+]?\d+)?(?:\s|$)"
    numeric = sum(re.search(pattern, line, re.IGNORECASE) is not None for line in lines) >= len(lines) / 2
    if best in (None, "\t") and numeric and width > 1 and share > 0.6:
        return None
    return best or "\t"


def _parse(path: Path, separator: str, width: int, quote: str) -> tuple[pa.Table, list[tuple[int, str, str]]]:
    """Return the rows, and the number, text and fault of each line that is not one."""
    settings = {"autoinstall_known_extensions": False, "autoload_known_extensions": False, "temp_directory": ""}
    with duckdb.connect(config=settings) as database:  # type: ignore[arg-type]
        database.execute("SET enable_progress_bar = false")
        rows = database.sql(
            "FROM read_csv($path, auto_detect = false, header = false, columns = $columns, delim = $separator, "
            "quote = $quote, escape = $quote, max_line_size = $limit, buffer_size = 2 * $limit, store_rejects = true, "
            "rejects_limit = 10000, hive_partitioning = false)",
            params={
                "path": str(path),
                "columns": {f"c{position}": "VARCHAR" for position in range(width)},
                "separator": separator,
                "quote": quote,
                "limit": MAX_LINE_BYTES,
            },
        ).to_arrow_table()
        rejects = database.sql("SELECT line, csv_line, error_type FROM reject_errors ORDER BY line").fetchall()
    faults = [reject for reject in rejects if not _NOT_A_ROW.fullmatch(reject[1])]
    return rows, faults or rejects[9999:]


def read_delimited(text: str) -> Grid:
    """Parse text whose fields are parted by commas, semicolons, tabs, bars or runs of spaces."""
    if "\r" in text:
        text = text.replace("\r\n", "\n").replace("\r", "\n")
    head = _head(text)
    if not head:
        raise ValueError("the file is empty")
    separator = _separator([line for _, line in head])
    if separator is None:
        text = re.sub(r"(?m)^[ \t]+|[ \t]+$", "", text)
        # Every second piece is a quoted cell, whose spaces stay.
        pieces = re.split(r'("[^"\n]*")', text)
        pieces[::2] = [re.sub(r"[ \t]+", "\t", piece) for piece in pieces[::2]]
        text, separator = "".join(pieces), "\t"
        head = _head(text)

    rows = [line for _, line in head if not line.startswith("#")] or [head[0][1]]
    width = _split(rows, separator)[1]
    check_width(width)
    widths = [line.count(separator) + 1 for _, line in head]
    first = widths.index(width)
    above = [widths[i] for i in range(first) if not head[i][1].startswith("#")]
    start = head[first][0]

    with tempfile.TemporaryDirectory(prefix="kernwise-") as folder:
        path = Path(folder, "table.csv")
        path.write_bytes(text[start:].encode())
        cells, faults = _parse(path, separator, width, '"')
        if faults and '"' in text:
            # Tab-separated files often use quotes as plain characters.
            plain, plain_faults = _parse(path, separator, width, "")
            if not plain_faults and separator == "\t":
                cells, faults = plain, []
    if faults:
        number, line, fault = faults[0]
        cause = {
            "MISSING COLUMNS": f"has fewer than the {width} fields of the other lines",
            "TOO MANY COLUMNS": f"has more than the {width} fields of the other lines",
            "UNQUOTED VALUE": "has a quote that is not closed, or text after a closing quote",
            "LINE SIZE OVER MAXIMUM": f"is longer than the limit of {MAX_LINE_BYTES:,} bytes",
        }.get(fault, "cannot be read")
        number += text.count("\n", 0, start)
        raise ValueError(f"line {number} {cause}: {line.strip()[:80]!r}")
    return Grid(cells, separator, max(above, default=0))
