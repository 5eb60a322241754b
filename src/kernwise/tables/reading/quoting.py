"""Quotes in delimited text. Arrow's parser takes any, so an unclosed one would swallow the rows after it."""

import re

import pyarrow as pa
import pyarrow.compute as pc

_OPENED = r'"[^"]*(?:""[^"]*)*'


def _after(pattern: str, data: bytes) -> bytes:
    """Return what follows the longest start that matches. Arrow's regular expressions scan much faster than ``re``."""
    return pc.replace_substring_regex(pa.scalar(data, pa.large_binary()), f"^(?:{pattern})", "").as_py()


class Grammar:
    """Rows that end with LF. A field is quoted, with any spaces around it, or starts with anything but a quote."""

    def __init__(self, separator: str) -> None:
        self._separator = separator
        self._between = f"[{separator}]"
        bare = rf' *(?:[^" {separator}\n][^{separator}\n]*)?'
        self._tight, self._field = f'(?:{_OPENED}"|{bare})', f'(?: *{_OPENED}" *|{bare})'

    def _row(self, field: str) -> str:
        return rf"{field}(?:{self._between}{field})*\n"

    def split(self, data: bytes) -> tuple[bytes, bytes]:
        """Return the well-formed rows at the start, without spaces around their quotes, and the rest."""
        loose = _after(f"(?:{self._row(self._tight)})*", data)
        rest = _after(f"(?:{self._row(self._field)})*", loose)
        padded = rf'(?<![^{self._separator}\n]) *({_OPENED}") *(?=[{self._separator}\n])'.encode()
        return data[: len(data) - len(loose)] + re.sub(padded, rb"\1", loose[: len(loose) - len(rest)]), rest

    def count_fields(self, line: bytes) -> int:
        """Return the fields in a line, or 0 if it is not one whole row."""
        if line.count(b'"') % 2:
            return 0
        return 1 + re.sub(f'{_OPENED}"'.encode(), b"", line).count(self._separator.encode())

    def is_unfinished(self, data: bytes) -> bool:
        """Return whether this is the start of a row that breaks off inside quotes."""
        return not _after(f"(?:{self._field}{self._between})* *{_OPENED}$", data)

    def without_overhang(self, data: bytes, width: int) -> bytes:
        """Return the rows without any separators that follow their last field."""
        if f"{self._separator}\n".encode() not in data:
            return data
        long = rf"({self._field}(?:{self._between}{self._field}){{{width - 1}}}){self._between}+\n"
        return re.sub(
            f"(?m)^(?:{long}|({self._row(self._field)}))".encode(), lambda row: row[2] or row[1] + b"\n", data
        )
