"""Bytes in any text encoding to UTF-8, a block at a time."""

import codecs
import re
from collections.abc import Iterable, Iterator

import numpy as np

from kernwise.tables.parallel import ahead

_REMEDY = "--encoding names another code page"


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


def _detect(data: bytes) -> str:
    import charset_normalizer

    # Judged as prose, valid UTF-8 with a few symbols loses to a code page, so only validity is asked for.
    candidates = ["utf_8", "utf_16", "utf_32", "cp1252"]
    match = charset_normalizer.from_bytes(data, steps=1, chunk_size=1, threshold=np.inf, cp_isolation=candidates).best()
    if match is None:
        raise ValueError(f"the file is not text in Unicode or Windows-1252, Parquet or a workbook. {_REMEDY}")
    # Western words have no such runs, which are what Cyrillic, Greek or Chinese looks like in Windows-1252.
    if match.encoding == "cp1252" and re.search(rb"[\xc0-\xff]{5}", data):
        raise ValueError(f"the file is not Unicode, and its words do not look like Windows-1252. {_REMEDY}")
    return match.encoding


def _decoder(encoding: str) -> codecs.IncrementalDecoder:
    try:
        "a".encode(encoding)
    except LookupError:
        raise ValueError(f"there is no text encoding {encoding!r}") from None
    return codecs.getincrementaldecoder(encoding)()


def as_utf8(blocks: Iterable[bytes], encoding: str | None = None) -> Iterator[bytes]:
    """Yield text in ``encoding``, or else in Unicode or Windows-1252, as UTF-8.

    The first block that is not plain ASCII tells the encoding.
    """
    decoder = _decoder(encoding) if encoding else None
    line = 1
    for position, (block, last) in enumerate(_whole_characters(blocks)):
        if decoder is None and not block.isascii():
            encoding = _detect(block)
            decoder = _decoder(encoding)
        if decoder is not None:
            try:
                block = decoder.decode(block, last).encode()
            except UnicodeError as error:
                line += block.count(b"\n", 0, getattr(error, "start", 0))
                raise ValueError(f"line {line} is not text in {encoding}. {_REMEDY}") from None
        line += count_lines(block)
        yield block if position else block.removeprefix(codecs.BOM_UTF8)
