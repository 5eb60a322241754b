"""JSON Lines, a block at a time."""

import json
from collections.abc import Iterable, Iterator
from typing import Any

import pyarrow as pa

from kernwise.tables.limits import check_width
from kernwise.tables.reading.lines import BadLine, whole_lines
from kernwise.tables.reading.typed import from_objects


def _fields(record: dict[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for key, value in record.items():
        yield from _fields(value, f"{prefix}{key}.") if isinstance(value, dict) else [(prefix + key, value)]


def _records(first_line: int, data: bytes) -> Iterator[dict[str, Any]]:
    start = 0
    for line in data.split(b"\n"):
        if line.strip():
            try:
                record = json.loads(line.decode())
            except (ValueError, RecursionError):
                record = None
            if not isinstance(record, dict):
                raise BadLine(first_line, data, start, "is not a JSON object, as each line should be")
            yield dict(_fields(record)) if b"{" in line.strip()[1:] else record
        start += len(line) + 1


def json_batches(text: Iterable[bytes]) -> Iterator[pa.Table]:
    """Yield a column for each key so far. Arrow's own reader refuses a file in which one number is the word "NA"."""
    names: dict[str, Any] = {}
    for line, data in whole_lines(text):
        records = list(_records(line, data))
        for record in records:
            names.update(record)
        check_width(len(names))
        arrays = [from_objects([record.get(name) for record in records]) for name in names]
        arrays = [pa.nulls(len(array)) if array.null_count == len(array) else array for array in arrays]
        # A record that is null is a gap in each of its fields.
        nested = {name.rpartition(".")[0] for name in names}
        yield pa.table(
            {name: a for name, a in zip(names, arrays, strict=True) if a.null_count < len(a) or name not in nested}
        )
