"""kernwise pairs"""

import re
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

from cyclopts import Parameter

from kernwise.cli.options import READING, Json, Names, Reading, ReportFile, notes_on, source_name
from kernwise.cli.output import check_outputs, note, show_json

if TYPE_CHECKING:
    from kernwise.stats.features import Side

File = Annotated[str, Parameter(allow_leading_hyphen=True)]
_TABLES = {".csv", ".tsv", ".parquet", ".xlsx", ".xls", ".npy", ".jsonl", ".ndjson", ".feather", ".arrow"}


def pairs(
    first: File,
    second: File | None = None,
    /,
    *,
    x: Names = None,
    y: Names = None,
    kernel: Literal["auto", "gaussian", "linear", "cosine", "whitened"] = "auto",
    encoder: str | None = None,
    rank: int = 200,
    seed: int = 0,
    json: Json = False,
    report: ReportFile = None,
    reading: Reading = READING,
) -> None:
    """Score how well each pair of lines or rows belongs together, one score a line.

    Parameters
    ----------
    first
        A text file with one item a line, or a table (.csv, .tsv, .parquet, .xlsx, .npy).
    second
        The other half of each pair. Leave it out if the first table holds both, and pass --x and --y.
    x
        The columns of the first half.
    y
        The columns of the second half.
    kernel
        auto takes whitened for text and wide tables, and gaussian otherwise.
    encoder
        A sentence-transformers model to embed text. By default no download is needed.
    rank
        The most features of each side.
    seed
        The seed of every random choice.
    """
    if second is None and not (x and y):
        raise ValueError("give two files, or one table with --x and --y")
    check_outputs([report], [first, second])
    if second is None:
        table = reading.read(first)
        sides: list[Side] = [table[table.resolve(names)] for names in (x, y)]
        names = [", ".join(table.resolve(names)) for names in (x, y)]
    else:
        sides, names = [_read(first, x, reading), _read(second, y, reading)], [source_name(first), source_name(second)]
    notes = list(dict.fromkeys(notes_on(*sides)))
    # Empty lines at the end of a file count only where the other file has something to pair with them.
    ends = [
        max((1 + at for at, line in enumerate(s) if line.strip()), default=0) if isinstance(s, list) else len(s)
        for s in sides
    ]
    if min(map(len, sides)) < max(ends):
        counts = (f"{name} has {end:,}" for name, end in zip(names, ends, strict=True))
        raise ValueError(f"the lines or rows must pair up one by one, but {' and '.join(counts)}")
    sides = [side[: max(ends)] for side in sides]

    from kernwise.report.stats import ScoredPairs
    from kernwise.stats import PointwiseHSIC

    model = PointwiseHSIC(kernel, rank=rank, encoder=encoder, random_state=seed)
    scored = ScoredPairs.of(model, *sides)
    if report is not None:
        scored.report(names).write(report)
    if json:
        summary = {"verdict": scored.verdict(), "n_pairs": model.n_pairs_, "hsic": model.hsic_}
        summary |= {"mismatched": scored.mismatched, "threshold": scored.threshold}
        show_json(summary | {"notes": notes, "scores": scored.scores.tolist()})
    else:
        sys.stdout.writelines(f"{score:.6g}\n" for score in scored.scores.tolist())
        note(scored.verdict())


def _read(path: str, columns: Names, reading: Reading) -> "Side":
    from kernwise.cli.examples import read_inputs
    from kernwise.tables import Table

    if not (columns or Path(path).is_dir() or _TABLES.intersection(map(str.lower, Path(path).suffixes))):
        lines = _read_lines(path, reading.encoding)
        if path == "-" or not all(
            re.fullmatch(r"[-+\d.,;eE\s]+", line) for line in list(filter(None, lines[:100])) or [""]
        ):
            return lines
    # A row that one file lost would put every later one beside the wrong partner.
    table = read_inputs(path, reading, every_row=True)
    if not isinstance(table, Table):
        return table
    if columns:
        return table[table.resolve(columns)]
    # A row number that both files have would match every pair, right or wrong.
    ids = [name for name, kind in table.kinds.items() if kind == "id"]
    if len(ids) in (0, len(table.names)):
        return table
    left_out = f"Left out {', '.join(ids)} of {source_name(path)} (a row number or ID)."
    note(left_out)
    return Table(table.drop(ids).columns, [*table.notes, left_out])


def _read_lines(path: str, encoding: str | None) -> list[str]:
    """Return every line. Only line feeds and returns end one."""
    from kernwise.tables.reading.decoding import as_utf8
    from kernwise.tables.reading.sources import opened

    notes: list[str] = []
    with opened(path, limited=True) as source:
        text = b"".join(as_utf8(source.blocks(limited=True), encoding, notes)).decode()
        if "\0" in text:
            raise ValueError("the file is not plain text. If it is UTF-16, pass --encoding utf-16-le")
    for line in notes:
        note(line)
    return re.split(r"\r?\n" if "\n" in text else r"\r", text.removesuffix("\n").removesuffix("\r"))
