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
from kernwise.tables.reading.quoting import Grammar

_NOT_A_ROW = re.compile(r"[\s,;|\x1a]*|\s*(?:#|```).*", re.DOTALL)
# Arrow makes an array, and a task for its threads, for each column of each batch. So a wide table is parsed in large
# batches, and by one thread.
_NARROW, _BATCH_BYTES, _BYTES_A_COLUMN, _LARGEST_BATCH = 250, 2**20, 2**13, 2**26
_BAD_QUOTE = "has a quote that is not closed, or text after a closing quote"


class _BadLine(ValueError):
    def __init__(self, first_line: int, data: bytes, start: int, cause: str) -> None:
        number = first_line + data.count(b"\n", 0, start)
        text = data[start : start + 400].partition(b"\n")[0].decode(errors="ignore")
        super().__init__(f"line {number} {cause}: {text.strip()[:80]!r}")


def _whole_lines(blocks: Iterable[bytes]) -> Iterator[tuple[int, bytes]]:
    """Yield blocks that end with LF, as all their lines do, each with the number of its first line."""
    line, rest = 1, b""
    for block in blocks:
        data, end = rest + block, 0
        if b"\r" in data:
            # A CR at the very end may be half of a CRLF.
            data = data.replace(b"\r\n", b"\n")
            data = data[:-1].replace(b"\r", b"\n") + data[-1:]
        while after := data.rfind(b"\n", end, end + MAX_LINE_BYTES + 1) + 1:
            end = after
        if len(data) - end > MAX_LINE_BYTES:
            raise _BadLine(line, data, end, f"is longer than the limit of {MAX_LINE_BYTES:,} bytes")
        if end:
            yield line, data[:end]
        line, rest = line + count_lines(data), data[end:]
    if rest:
        yield line, rest.removesuffix(b"\r") + b"\n"


class _Parser:
    """Parses blocks of whole lines in turn, and keeps a row that a block ends in for the next."""

    def __init__(self, separator: str, width: int) -> None:
        self.separator, self.width = separator, width
        self.quoted = True
        self.rest, self.rest_line = b"", 0
        self.grammar = Grammar(separator)

    def _read(self, data: bytes, quote: str | bool, faults: list[pyarrow.csv.InvalidRow] | None = None) -> pa.Table:
        def judge(row: pyarrow.csv.InvalidRow) -> str:
            if _NOT_A_ROW.fullmatch(row.text):
                return "skip"
            faults.append(row)  # type: ignore[union-attr]
            return "error"

        names = [f"c{position}" for position in range(self.width)]
        threads = faults is None and self.width <= _NARROW
        return pyarrow.csv.read_csv(
            pa.BufferReader(data),
            pyarrow.csv.ReadOptions(
                column_names=names, use_threads=threads, block_size=_BATCH_BYTES if threads else len(data) + 1
            ),
            pyarrow.csv.ParseOptions(
                delimiter=self.separator,
                quote_char=quote,
                newlines_in_values=bool(quote),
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
        raise _BadLine(line, data, start, f"has {side} than the {self.width} fields of the other lines")

    def _quoted_table(self, line: int, data: bytes, last: bool) -> pa.Table:
        rows, rest = self.grammar.split(data)
        end = len(data) - len(rest)
        table = self._table(line, rows or b"\n", '"')
        if rest and (last or len(rest) > MAX_LINE_BYTES or not self.grammar.is_unfinished(rest)):
            raise _BadLine(line, data, end, _BAD_QUOTE)
        self.rest, self.rest_line = rest, line + count_lines(data[:end])
        return table

    def parse(self, line: int, data: bytes, last: bool) -> pa.Table:
        if self.rest:
            line, data, self.rest = self.rest_line, self.rest + data, b""
        if not self.quoted or b'"' not in data:
            return self._table(line, data, False)
        try:
            return self._quoted_table(line, data, last)
        except _BadLine as fault:
            if self.separator != "\t":
                raise
            # Tab-separated files often use quotes as plain characters.
            self.quoted = False
            try:
                return self._table(line, data, False)
            except _BadLine:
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


def _rows(blocks: Iterable[tuple[int, bytes]], dialect: Dialect) -> Iterator[pa.Table]:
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


def read_delimited(text: Iterable[bytes]) -> tuple[Dialect, Iterator[pa.Table]]:
    """Return the dialect of UTF-8 text, and its rows of strings, header included."""
    blocks = _whole_lines(text)
    start = b""
    for _, block in blocks:
        start += block
        if count_lines(start) >= HEAD_LINES:
            break
    head = re.match(rb"(?:.*+\n){0,%d}" % HEAD_LINES, start)[0]  # type: ignore[index]
    dialect = find_dialect(head.decode())
    first = dialect.skipped + 1, start.split(b"\n", dialect.skipped)[-1]

    return dialect, _rows(itertools.chain([first], blocks), dialect)
