"""Targets and groups, in whatever container they come."""

import warnings
from collections.abc import Iterable, Iterator
from hashlib import blake2b
from typing import Any

import numpy as np

from kernwise.advice import LeftOutWarning, withholding
from kernwise.tables.inference.kinds import kind_of, written_kind
from kernwise.tables.inference.missing import checked_numbers
from kernwise.tables.reading.arrays import from_torch
from kernwise.tables.reading.files import as_table
from kernwise.tables.reading.frames import frame_as_table
from kernwise.tables.table import Names, Table


def _is_frame(y: Any) -> bool:
    from narwhals.dependencies import is_into_dataframe

    return isinstance(y, Table) or is_into_dataframe(y)


@withholding("missing", "categorical", "drop")
def as_numbers(y: Any) -> np.ndarray:
    """Return float64 of shape (n,) for a series or a column, and (n, k) for a frame; arrays keep their shape."""
    table = frame_as_table(y)
    if table is None:
        array = np.asarray(from_torch(y))
        if array.dtype.kind == "c":
            raise ValueError("Complex data not supported")
        return array.astype(np.float64, copy=False)
    values = np.column_stack([column.numbers() for column in table.columns])
    return values if _is_frame(y) else values[:, 0]


def column_names(y: Any) -> list[str] | None:
    """Return the names of a frame's columns or of a series, and None if it has none."""
    table = frame_as_table(y)
    if table is None or (not _is_frame(y) and getattr(y, "name", None) in (None, "")):
        return None
    return table.names


def as_keys(groups: Any) -> np.ndarray:
    """Return (n,) integers that are equal where the rows are, in any chunk and any process."""
    table = as_table(from_torch(groups))
    keys = np.zeros(len(table), np.uint64)
    for position, column in enumerate(table.columns):
        labels, codes = column.labels()
        digests = b"".join(blake2b(f"{position} {label}".encode(), digest_size=8).digest() for label in labels)
        keys ^= np.frombuffer(digests, np.uint64)[codes]
    return keys


@withholding("categorical", "drop")
def rows_with_targets(y: Table) -> np.ndarray:
    """Return the mask of rows that have a number in every column of ``y``."""
    for column in y.columns:
        if written_kind(column) in ("words", "date", "time"):
            raise ValueError(f"the target {column.name!r} must hold numbers, and its kind is {kind_of(column)!r}")
    return np.asarray(~np.isnan([checked_numbers(column) for column in y.columns]).any(axis=0))


def with_targets(chunks: Iterable[Table], targets: Names) -> Iterator[Table]:
    """Yield each chunk's rows that have all the targets, and warn of the others at the end."""
    rows = skipped = 0
    for chunk in chunks:
        known = rows_with_targets(chunk[chunk.resolve(targets)])
        rows, skipped = rows + len(known), skipped + len(known) - int(known.sum())
        yield chunk[known]
    if 0 < skipped < rows:
        warnings.warn(f"Skipped {skipped:,} row{'s' * (skipped > 1)} without a target.", LeftOutWarning, stacklevel=2)
