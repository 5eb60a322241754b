"""Text in blocks of whole lines."""

from collections.abc import Iterable, Iterator

from kernwise.tables.limits import MAX_LINE_BYTES
from kernwise.tables.reading.decoding import count_lines


class BadLine(ValueError):
    def __init__(self, first_line: int, data: bytes, start: int, cause: str) -> None:
        number = first_line + data.count(b"\n", 0, start)
        text = data[start : start + 400].partition(b"\n")[0].decode(errors="ignore")
        super().__init__(f"line {number} {cause}: {text.strip()[:80]!r}")


def whole_lines(blocks: Iterable[bytes]) -> Iterator[tuple[int, bytes]]:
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
            raise BadLine(line, data, end, f"is longer than the limit of {MAX_LINE_BYTES:,} bytes")
        if end:
            yield line, data[:end]
        line, rest = line + count_lines(data), data[end:]
    if rest:
        yield line, rest.removesuffix(b"\r") + b"\n"
