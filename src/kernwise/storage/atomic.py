"""Atomic file writes."""

import os
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


def is_stream(path: str | os.PathLike[str]) -> bool:
    """Whether it is a pipe or a device, which has no content to protect and must not be replaced by a file."""
    return Path(path).is_char_device() or Path(path).is_fifo()


def check_writable(path: str | os.PathLike[str]) -> None:
    if Path(path).is_dir():
        raise IsADirectoryError(f"cannot write {path}: it is a folder")
    if not Path(path).resolve().parent.is_dir():
        raise FileNotFoundError(f"cannot write {path}: its folder does not exist")


@contextmanager
def atomic_path(path: str | os.PathLike[str], private: bool = False) -> Iterator[Path]:
    """Yield a scratch path, with the same suffix, that replaces ``path`` only if the block succeeds.

    A file that is replaced keeps its mode. A new one that is ``private`` is readable by its owner alone.
    """
    if is_stream(path):
        yield Path(path)
        return
    check_writable(path)
    target = Path(path).resolve()
    scratch = target.with_name(f".kernwise-{secrets.token_hex(6)}{target.suffix}")
    try:
        # Whoever opens the scratch file before its mode is narrowed could read what is written later.
        scratch.touch(0o600 if private or target.exists() else 0o666, exist_ok=False)
        if target.exists():
            shutil.copymode(target, scratch)
        yield scratch
        with scratch.open("rb+") as written:
            os.fsync(written.fileno())
        scratch.replace(target)
    except OSError as error:
        if error.strerror is None:
            raise
        raise OSError(error.errno, error.strerror, os.fspath(path)) from error
    finally:
        scratch.unlink(missing_ok=True)
