"""Results go to stdout and notes to stderr. Users' text is printed as text, never as terminal codes."""

import json
import math
import re
import shlex
import sys
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from kernwise.advice import Advice, Remedy, advice_of


def _printable(text: str) -> str:
    return re.sub(r"[\x00-\x09\x0b-\x1f\x7f-\x9f]", lambda code: repr(code[0])[1:-1], text)


def _as_option(remedy: Remedy) -> str:
    if remedy.value is False:
        return f"pass --no-{remedy.option}"
    values = remedy.value if isinstance(remedy.value, list) else [remedy.value]
    return "pass " + " ".join(f"--{remedy.option} {_quoted(str(value))}" for value in values)


def _quoted(value: str) -> str:
    # A mark alone would be lost beside the full stop that follows it.
    return f"'{value}'" if value.endswith((".", ",")) and "'" not in value else shlex.quote(value)


def worded(text: str) -> str:
    """Return a note or an error with its remedies as options of the command line."""
    advice = advice_of(text)
    return str(Advice(advice.cause, advice.remedies, _as_option))


def note(text: str) -> None:
    print(_printable(worded(text)), file=sys.stderr)


def progress(text: str) -> None:
    """On a terminal, show a short line that the next note writes over."""
    if sys.stderr.isatty():
        print(text, end="\r", file=sys.stderr)


def show(text: str = "") -> None:
    print(_printable(text))


def show_table(rows: Sequence[Sequence[str]]) -> None:
    """Print rows in columns: the first flush left, the others flush right."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for first, *others in rows:
        show("  ".join([first.ljust(widths[0]), *map(str.rjust, others, widths[1:])]))


def show_json(result: Any) -> None:
    """Print strict JSON, in which a number that is not finite is null."""

    def finite(value: Any) -> Any:
        if isinstance(value, dict):
            return {key: finite(part) for key, part in value.items()}
        if isinstance(value, list | tuple):
            return [finite(part) for part in value]
        return None if isinstance(value, float) and not math.isfinite(value) else value

    print(json.dumps(finite(result), indent=2))


def check_outputs(outputs: Iterable[Path | None], inputs: Iterable[str | Path | None]) -> None:
    """Refuse, before any long work, a file that cannot be written or that would replace another of the command's."""
    from kernwise.storage.atomic import check_writable, is_stream

    taken = {Path(path).resolve() for path in inputs if path is not None}
    for path in outputs:
        if path is None or is_stream(path):
            continue
        if path.resolve() in taken:
            raise ValueError(f"cannot write {path}: this command also reads or writes that file")
        check_writable(path)
        taken.add(path.resolve())
