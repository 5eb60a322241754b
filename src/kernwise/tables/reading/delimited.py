"""Delimited text to rows of strings, a block at a time. Arrow parses."""

import itertools
import re
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor

import pyarrow as pa
import pyarrow.csv

from kernwise.tables.limits import MAX_LINE_BYTES
from kernwise.tables.parallel import ahead
from kernwise.tables.reading.decoding import count_lines
from kernwise.tables.reading.dialect import HEAD_LINES, Dialect, find_dialect, spaces_to_tabs
from kernwise.tables.reading.layout import REMARK
from kernwise.tables.reading.lines import BadLine, whole_lines
from kernwise.tables.reading.quoting import Grammar

_NOT_A_ROW = re.compile(r"[\s,;|\x1a]*|\s*```.*", re.DOTALL)
_REMARK_BYTES = 10_000
# Arrow makes an array, and a task for its threads, for each column of each batch. So a wide table is parsed in large
# batches, one for each thread.
_NARROW, _BATCH_BYTES, _BYTES_A_COLUMN, _LARGEST_BATCH = 250, 2**20, 2**14, 2**26
_BAD_QUOTE = "has a quote that is not closed, or text after a closing quote"


class _Parser:
    """Parses blocks of whole lines in turn, and keeps a row that a block ends in for the next."""

    def __init__(self, separator: str, width: int) -> None:
        self.separator, self.width = separator, width
        self.quoted = True
        self.rest, self.rest_line = b"", 0
        self.grammar = Grammar(separator)
        self.comments = 0
        self.remark = ""

    def _read(self, data: bytes, quote: str | bool, faults: list[pyarrow.csv.InvalidRow] | None = None) -> pa.Table:
        def judge(row: pyarrow.csv.InvalidRow) -> str:
            if _NOT_A_ROW.fullmatch(row.text):
                return "skip"
            if row.text.lstrip().startswith("#"):
                self.comments += 1
                return "skip"
            faults.append(row)  # type: ignore[union-attr]
            return "error"

        names = [f"c{position}" for position in range(self.width)]
        threads = faults is None
        batch = _BATCH_BYTES if self.width <= _NARROW else len(data) // pa.cpu_count() + _BYTES_A_COLUMN
        return pyarrow.csv.read_csv(
            pa.BufferReader(data),
            pyarrow.csv.ReadOptions(
                column_names=names, use_threads=threads, block_size=batch if threads else len(data) + 1
            ),
            pyarrow.csv.ParseOptions(
                delimiter=self.separator,
                quote_char=quote,
                newlines_in_values=bool(quote),
                # In a single column, an empty line is a missing value.
                ignore_empty_lines=self.width > 1 or data == b"\n",
                invalid_row_handler=None if faults is None else judge,
            ),
            pyarrow.csv.ConvertOptions(
                check_utf8=False,
                column_types=dict.fromkeys(names, pa.string()),
                null_values=[""],
                strings_can_be_null=True,
            ),
        )

    def _table(self, line: int, data: bytes, quote: str | bool) -> pa.Table:
        try:
            return self._read(data, quote)
        except pa.ArrowInvalid:
            pass
        # Slower, and in order: separators after a row's last field are dropped, and lines that are no rows skipped.
        data = self.grammar.without_overhang(data, self.width)
        faults: list[pyarrow.csv.InvalidRow] = []
        try:
            return self._read(data, quote, faults)
        except pa.ArrowInvalid:
            if not faults:
                raise
        start = (b"\n" + data).find(f"\n{faults[0].text}\n".encode())
        side = "fewer" if faults[0].actual_columns < self.width else "more"
        raise BadLine(line, data, start, f"has {side} than the {self.width} fields of the other lines")

    def _quoted_table(self, line: int, data: bytes, last: bool) -> pa.Table:
        rows, rest = self.grammar.split(data)
        end = len(data) - len(rest)
        table = self._table(line, rows or b"\n", '"')
        if rest and (last or len(rest) > MAX_LINE_BYTES or not self.grammar.is_unfinished(rest)):
            raise BadLine(line, data, end, _BAD_QUOTE)
        self.rest, self.rest_line = rest, line + count_lines(data[:end])
        return table

    def _without_remarks(self, data: bytes) -> bytes:
        """Drop the empty lines at the end, and the lines from a remark on that are all too short to be rows."""
        start = data.rfind(b"\n", 0, max(len(data) - _REMARK_BYTES, 0)) + 1
        lines = data[start:].rstrip(b"\n").split(b"\n")
        end = len(lines)
        for position in range(len(lines) - 1, -1, -1):
            fields = self.grammar.count_fields(lines[position])
            if not 0 < fields < self.width:
                break
            text = lines[position].decode(errors="ignore").strip().strip('"')
            is_apart = fields == 1 and position and not lines[position - 1].strip()
            is_words = re.search(r"[^\W\d]{2}", text) and not text.startswith(("#", "```"))
            if is_words and (is_apart or (fields == 1 and " " in text) or REMARK.fullmatch(text)):
                end, self.remark = position, text
        return data[: start + sum(map(len, lines[:end])) + end] or b"\n"

    def parse(self, line: int, data: bytes, last: bool) -> pa.Table:
        if self.rest:
            line, data, self.rest = self.rest_line, self.rest + data, b""
        if last:
            data = self._without_remarks(data)
        if not self.quoted or b'"' not in data:
            return self._table(line, data, False)
        try:
            return self._quoted_table(line, data, last)
        except BadLine as fault:
            if self.separator != "\t":
                raise
            # Tab-separated files often use quotes as plain characters.
            self.quoted = False
            try:
                return self._table(line, data, False)
            except BadLine:
                raise fault from None


def _at_least(size: int, blocks: Iterable[tuple[int, bytes]]) -> Iterator[tuple[int, bytes]]:
    first = 0
    held: list[bytes] = []
    for (line, data), last in ahead(blocks):
        first = first if held else line
        held.append(data)
        if last or sum(map(len, held)) >= size:
            yield first, b"".join(held)
            held.clear()


def _rows(blocks: Iterable[tuple[int, bytes]], dialect: Dialect, notes: list[str]) -> Iterator[pa.Table]:
    parser = _Parser(dialect.separator or "\t", dialect.width)
    if dialect.separator is None:
        blocks = ((line, spaces_to_tabs(data.decode()).encode()) for line, data in blocks)
    if dialect.width > _NARROW:
        blocks = _at_least(min(dialect.width * _BYTES_A_COLUMN, _LARGEST_BATCH), blocks)
    # One thread parses a block while this one reads and decompresses the next.
    with ThreadPoolExecutor(1) as pool:
        parsed = (pool.submit(parser.parse, line, data, last) for (line, data), last in ahead(blocks))
        for rows, _ in ahead(parsed):
            yield rows.result()
    if parser.comments:
        notes.append(f"Skipped {parser.comments:,} line{'s' * (parser.comments > 1)} of comments among the rows.")
    if parser.remark:
        notes.append(f"Skipped the remarks below the table, from {parser.remark[:60]!r}.")


def read_delimited(text: Iterable[bytes], notes: list[str]) -> tuple[Dialect, Iterator[pa.Table]]:
    """Return the dialect of UTF-8 text, and its rows of strings, header included. The last adds to the ``notes``."""
    blocks = whole_lines(text)
    start = b""
    for _, block in blocks:
        start += block
        if count_lines(start) >= HEAD_LINES:
            break
    head = re.match(rb"(?:.*+\n){0,%d}" % HEAD_LINES, start)[0]  # type: ignore[index]
    dialect = find_dialect(head.decode())
    first = dialect.skipped + 1, start.split(b"\n", dialect.skipped)[-1]

    return dialect, _rows(itertools.chain([first], blocks), dialect, notes)
