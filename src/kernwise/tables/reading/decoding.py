"""Bytes in a text encoding to UTF-8, a block at a time."""

import codecs
from collections.abc import Iterable, Iterator

import numpy as np

from kernwise.advice import Advice, Remedy
from kernwise.tables.parallel import ahead

# More code pages would cost these their certainty: with cp1251 among them, a tenth of short Western files pass for it.
_CANDIDATES = ("utf-8", "utf-8-sig", "utf-16", "utf-32", "cp1252")
_OTHER_PAGE = Remedy("For another code page, such as Cyrillic", "encoding", "cp1251")


def count_lines(data: bytes) -> int:
    """Return ``data.count(b"\\n")``, several times faster."""
    return int(np.count_nonzero(np.frombuffer(data, np.uint8) == ord("\n")))


def _whole_characters(blocks: Iterable[bytes]) -> Iterator[tuple[bytes, bool]]:
    """Yield each block, and whether it is the last. It ends between characters in any Unicode."""
    rest = b""
    for block, last in ahead(blocks):
        data = rest + block
        ends = () if last else range(len(data) // 4 * 4, 0, -4)
        end = next((end for end in ends if data[end - 2 : end].isascii()), len(data))
        yield data[:end], last
        rest = data[end:]


def _decoder(encoding: str) -> codecs.IncrementalDecoder:
    try:
        "a".encode(encoding)
    except LookupError:
        raise ValueError(f"there is no text encoding {encoding!r}") from None
    return codecs.getincrementaldecoder(encoding)()


def _detect(data: bytes) -> str:
    import chardet

    encoding = chardet.detect(data, max_bytes=len(data), include_encodings=_CANDIDATES, no_match_encoding=None)
    if encoding["encoding"] is None:
        raise ValueError(Advice("the file is not text in Unicode or Windows-1252, nor a known format.", [_OTHER_PAGE]))
    return encoding["encoding"]


def as_utf8(blocks: Iterable[bytes], encoding: str | None, notes: list[str]) -> Iterator[bytes]:
    """Yield text in ``encoding``, or else in Unicode or Windows-1252, as UTF-8, and add to the ``notes``.

    The first block that is not plain ASCII tells the encoding.
    """
    decoder = _decoder(encoding) if encoding else None
    line = 1
    for position, (block, last) in enumerate(_whole_characters(blocks)):
        if decoder is None and not block.isascii():
            encoding = _detect(block)
            decoder = _decoder(encoding)
            if not encoding.lower().startswith("utf"):
                notes.append(Advice(f"Read the text as {encoding}, since it is not Unicode.", [_OTHER_PAGE]))
        if decoder is not None:
            try:
                block = decoder.decode(block, last).encode()
            except UnicodeError as error:
                line += block.count(b"\n", 0, getattr(error, "start", 0))
                raise ValueError(f"line {line} is not text in {encoding}. Save the file in one encoding") from None
        line += count_lines(block)
        yield block if position else block.removeprefix(codecs.BOM_UTF8)
