"""What the first lines of delimited text tell: its separator, its width, and where the table starts.

The libraries that find a separator each fail ordinary files, as the benchmark ``libraries`` shows. The best of them
splits a column of names at its spaces, and misses aligned columns that end in a tab.
"""

import itertools
import re
from collections import Counter
from dataclasses import dataclass

from kernwise.tables.limits import check_width

HEAD_LINES = 200
_QUOTED = re.compile(r'"(?<![^\n,;\t| ]")[^"]*+(?:""[^"]*+)*+"(?![^\n,;\t| ])')


@dataclass(frozen=True)
class Dialect:
    """``separator`` is None for runs of spaces. The table's ``width`` fields start after ``skipped`` lines.

    ``above`` is the most fields in any of those lines that is no comment.
    """

    separator: str | None
    width: int
    skipped: int
    above: int


def spaces_to_tabs(text: str) -> str:
    text = re.sub(r"(?m)^[ \t]+|[ \t]+$", "", text)
    # Every second piece is a quoted cell, whose spaces stay.
    pieces = re.split(r'("[^"\n]*")', text)
    pieces[::2] = [re.sub(r"[ \t]+", "\t", piece) for piece in pieces[::2]]
    return "".join(pieces)


def _lines(head: str) -> list[tuple[int, str]]:
    """Return how many lines precede each row, and its text with quoted cells masked so that separators count."""
    masked = _QUOTED.sub(lambda cell: "x" * len(cell[0]), head)
    lines = [line for line in re.finditer(r".+", masked) if not re.fullmatch(r"\s*|```.*|sep=.", line[0])]
    starts = itertools.pairwise([0, *(line.start() for line in lines)])
    preceding = itertools.accumulate(head.count("\n", *between) for between in starts)
    return [(count, line[0]) for count, line in zip(preceding, lines, strict=True)]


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
    if best not in (None, "\t"):
        return best
    share, width = _split(lines, None)
    pattern = r"\d\.? {2,}[-\d]" if best else r"(?:^|\s)[-+]?[\d.]+(?:e[-+]?\d+)?(?:\s|$)"
    numeric = sum(re.search(pattern, line, re.IGNORECASE) is not None for line in lines) >= len(lines) / 2
    return None if numeric and width > 1 and share > 0.6 else "\t"


def find_dialect(head: str) -> Dialect:
    lines = _lines(head)
    if not lines:
        raise ValueError("the file is empty")
    separator = _separator([line for _, line in lines])
    if separator is None:
        lines = _lines(spaces_to_tabs(head))
    rows = [line for _, line in lines if not line.startswith("#")] or [lines[0][1]]
    width = _split(rows, separator or "\t")[1]
    check_width(width)
    widths = [line.count(separator or "\t") + 1 for _, line in lines]
    first = widths.index(width)
    above = [widths[i] for i in range(first) if not lines[i][1].startswith("#")]
    return Dialect(separator, width, lines[first][0], max(above, default=0))
