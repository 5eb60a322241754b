"""Encoding a few rows that are given as dicts. Making a table of them would take longer than predicting does."""

import math
from collections.abc import Mapping, Sequence
from datetime import date
from typing import Any

import numpy as np

from kernwise.tables.encoding.categories import CategoryEncoder
from kernwise.tables.encoding.encoders import NumberEncoder, TextEncoder
from kernwise.tables.parsing.spelling import Spelling
from kernwise.tables.reading.typed import from_objects
from kernwise.tables.table import Table

# Beyond this many rows, a table is the quicker way.
MAX_ROWS = 200
_REMEMBERED_A_COLUMN = 2000
_NUMBERS = {float, int, np.float64, np.int64, np.int32}
_HASHABLE = {date, str, int, bool, float, type(None), np.str_, np.int64, np.bool_, np.float64}

# A cell's encoded values, and whether it is unfamiliar.
Cell = tuple[list[float], bool]


class RecordEncoder:
    """Takes numbers as they are, and remembers what other familiar cells became when they were read as a column."""

    def __init__(self, names: list[str], encoders: list[Any], weights: list[float], missing: tuple[str, ...]) -> None:
        self._columns, self._missing = list(zip(names, encoders, weights, strict=True)), missing
        self._codes = set(Spelling(missing).missing_numbers.tolist())
        self._remembered: dict[str, dict[tuple[type, Any], Cell]] = {name: {} for name in names}

    def encode(self, records: Sequence[Mapping[Any, Any]]) -> tuple[np.ndarray, np.ndarray] | None:
        """Return what ``Encoding.encode`` does, or None where only a whole table can tell how to read the rows."""
        rows: list[list[float]] = [[] for _ in records]
        known = [1.0] * len(records)
        for name, encoder, weight in self._columns:
            try:
                values = [record[name] for record in records]
            except KeyError:
                return None
            if (cells := self._cells(name, encoder, values)) is None:
                return None
            for position, (encoded, is_unfamiliar) in enumerate(cells):
                rows[position] += encoded
                if is_unfamiliar:
                    known[position] *= 1 - weight
        return np.array(rows, np.float64), 1 - np.array(known)

    def _cells(self, name: str, encoder: Any, values: list[Any]) -> list[Cell] | None:
        if isinstance(encoder, NumberEncoder):
            if all(value is None or (type(value) in _NUMBERS and not abs(value) > 1e15) for value in values):
                numbers = (math.nan if value is None or value in self._codes else value for value in values)
                return list(map(encoder.gaps.encode_one, numbers))
            # A decimal comma in one column puts the others' marks in doubt.
            if any(isinstance(value, str) and "," in value for value in values):
                return None
        if isinstance(encoder, TextEncoder) or not _HASHABLE.issuperset(map(type, values)):
            return self._as_a_column(name, encoder, values)
        # NaN is not equal to itself, so it would never be found again.
        remembered, keys = (
            self._remembered[name],
            [(type(value), value if value == value else None) for value in values],
        )
        if None not in (cells := [remembered.get(key) for key in keys]):
            return cells  # type: ignore[return-value]
        found = self._as_a_column(name, encoder, values)
        # One date or number can settle how another is read, which must not carry over to a later call.
        stands_alone = isinstance(encoder, CategoryEncoder) or len(set(keys)) == 1
        if found and stands_alone and len(remembered) < _REMEMBERED_A_COLUMN:
            remembered.update({key: cell for key, cell in zip(keys, found, strict=True) if not cell[1]})
        return found

    def _as_a_column(self, name: str, encoder: Any, values: list[Any]) -> list[Cell] | None:
        table = Table.from_arrays([name], [from_objects(values)]).spelled(self._missing)
        if table.names != [name]:
            return None
        parts, unfamiliar = encoder.encode(table.columns[0])
        return list(zip(np.array(parts, np.float64).T.tolist(), unfamiliar.tolist(), strict=True))
