"""Opening a file or standard input, compressed or not, as a stream of bytes."""

import bz2
import gzip
import io
import lzma
import os
import sys
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from typing import Any

import pyarrow as pa

from kernwise.advice import advice_of
from kernwise.tables import limits

ZIP = b"PK\x03\x04"
_DECOMPRESSORS: dict[bytes, Callable[[Any], Any]] = {
    b"\x1f\x8b": gzip.open,
    b"\xfd7zXZ": lzma.open,
    b"\x28\xb5\x2f\xfd": lambda file: pa.CompressedInputStream(file, "zstd"),
    **{b"BZh%d1AY" % level: bz2.open for level in range(1, 10)},
}
_DAMAGE = (EOFError, OSError, zlib.error, lzma.LZMAError, zipfile.BadZipFile, pa.ArrowException)


@dataclass(frozen=True)
class Source:
    """A file's content. It is ``on_disk`` if any part of it can be read without reading what comes before."""

    file: io.BufferedReader
    on_disk: bool

    def starts_with(self, *magic: bytes) -> bool:
        return self.file.peek(8).startswith(magic)

    def blocks(self, limited: bool) -> Iterator[bytes]:
        """Yield the content in order. If it is ``limited``, refuse more than may be held in memory."""
        size = 0
        while block := self.file.read(limits.BLOCK_BYTES):
            size += len(block)
            if limited:
                limits.check_file_size(size)
            yield block

    def whole(self) -> bytes:
        return b"".join(self.blocks(limited=True))

    def seekable(self) -> io.BufferedIOBase:
        """Return a file for the formats that keep their index at the end."""
        return self.file if self.on_disk else io.BytesIO(self.whole())


def _unzipped(source: Source, stack: ExitStack) -> Any:
    """Return the one file in a zip archive, or the archive itself if it is a workbook."""
    file = source.seekable()
    archive = stack.enter_context(zipfile.ZipFile(file))
    names = [name for name in archive.namelist() if not name.endswith("/") and not name.startswith("__MACOSX")]
    if {"[Content_Types].xml", "mimetype"}.intersection(names):
        limits.check_file_size(sum(member.file_size for member in archive.infolist()))
        file.seek(0)
        return file
    if len(names) != 1:
        raise ValueError(f"the archive holds {len(names)} files, and should hold one table")
    if archive.getinfo(names[0]).flag_bits & 1:
        raise ValueError("the archive is encrypted")
    return archive.open(names[0])


@contextmanager
def naming(path: str | os.PathLike[str]) -> Iterator[None]:
    """Turn every fault in a file's content into a ValueError that names the file."""
    try:
        yield
    except (ValueError, *_DAMAGE) as error:
        if isinstance(error, MemoryError) or (isinstance(error, OSError) and error.errno is not None):
            raise
        advice = advice_of(f"the file is damaged ({error})" if isinstance(error, _DAMAGE) else error)
        raise ValueError(advice.at("standard input" if os.fspath(path) == "-" else path)) from error


@contextmanager
def opened(path: str | os.PathLike[str], limited: bool) -> Iterator[Source]:
    """Open a file, or "-" for standard input, and name it in every fault."""
    piped = os.fspath(path) == "-"
    with naming(path), ExitStack() as stack:
        file: Any = sys.stdin.buffer if piped else stack.enter_context(open(path, "rb"))
        if limited and not piped:
            limits.check_file_size(os.stat(path).st_size)
        # A second buffer waits for as many bytes as a peek asks for, which a pipe alone does not.
        source = Source(io.BufferedReader(file), not piped and file.seekable())
        stack.callback(source.file.detach)
        decompress = next((call for magic, call in _DECOMPRESSORS.items() if source.starts_with(magic)), None)
        if decompress or source.starts_with(ZIP):
            inner = decompress(source.file) if decompress else _unzipped(source, stack)
            source = Source(io.BufferedReader(inner), False)
            stack.callback(source.file.detach)
        yield source
