"""Cells that their format has typed: Arrow's arrays, and the objects of a workbook, of JSON or of Python."""

import datetime as dt
import re
from collections.abc import Collection, Sequence
from dataclasses import replace
from numbers import Real
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from kernwise.tables.column import Column
from kernwise.tables.limits import check_width
from kernwise.tables.parsing.numbers import two_way

_TWO_WAY = re.compile(two_way("."))
_UNNAMED_INDEX = re.compile(r"__index_level_\d+__")
_PLAIN_TYPES = {pa.string_view(): pa.large_string(), pa.binary_view(): pa.large_binary()}


def as_written(value: Any) -> str | None:
    """Return a cell as text that can be read in no other way than its type says."""
    if value is None or isinstance(value, str):
        return value
    if isinstance(value, dt.timedelta):
        value = value.total_seconds()
    text = str(value)
    if isinstance(value, Real):
        return text + "0" if _TWO_WAY.fullmatch(text) else text.removesuffix(".0")
    return text


def from_objects(values: Sequence[Any]) -> pa.Array:
    """Return numbers, vectors or records as such, and any other mixture of objects as text."""
    try:
        array = pa.array(values, from_pandas=True)
    except (pa.ArrowException, OverflowError):
        pass
    else:
        kept = pa.types.is_integer, pa.types.is_floating, pa.types.is_duration, pa.types.is_nested, pa.types.is_string
        if any(is_kept(array.type) for is_kept in kept):
            return array
    return pa.array(map(as_written, values), pa.string())


def _plain(array: pa.ChunkedArray) -> pa.ChunkedArray:
    """Return the array without views, which few of Arrow's functions take."""
    kind = array.type
    if pa.types.is_dictionary(kind) and kind.value_type in _PLAIN_TYPES:
        return array.cast(pa.dictionary(pa.int32(), _PLAIN_TYPES[kind.value_type]))
    return array.cast(_PLAIN_TYPES[kind]) if kind in _PLAIN_TYPES else array


def _width(name: str, lengths: np.ndarray, earlier: Collection[str] | None) -> int:
    """Return the length of a column's vectors: that of its ``earlier`` rows, or of nine in ten. Other lists have 0."""
    if earlier is not None:
        places = (re.match(rf"{re.escape(name)}\[(\d+)\]", other) for other in earlier)
        return max((int(place[1]) + 1 for place in places if place), default=0)
    widths, counts = np.unique(lengths[~np.isnan(lengths)], return_counts=True)
    return int(widths[counts.argmax()]) if len(widths) and counts.max() >= 0.9 * counts.sum() else 0


def _elements(name: str, array: pa.Array, earlier: Collection[str] | None) -> dict[str, pa.Array]:
    """Return the fields of records, or the elements of vectors, by name; nothing for other lists."""
    if isinstance(array, pa.ExtensionArray):
        array = array.storage
    if pa.types.is_struct(array.type):
        return {f"{name}.{field.name}": part for field, part in zip(array.type, array.flatten(), strict=True)}
    kind = None if pa.types.is_map(array.type) else getattr(array.type, "value_type", None)
    if kind is None or not (pa.types.is_primitive(kind) or pa.types.is_nested(kind)):
        return {}
    lengths = pc.list_value_length(array).to_numpy(zero_copy_only=False).astype(float)
    check_width(width := _width(name, lengths, earlier))
    sizes, values = np.nan_to_num(lengths).astype(int), array.flatten()
    elements = [values.take(pa.array(np.cumsum(sizes) - sizes + i, mask=lengths != width)) for i in range(width)]
    if width and (is_odd := (lengths != width) & ~np.isnan(lengths)).any():
        # As text, a vector of another length stops whatever uses the column, and nothing else.
        odd = pa.array(map(str, array.filter(is_odd).to_pylist()), pa.string())
        texts = (pa.array(map(as_written, element.to_pylist()), pa.string()) for element in elements)
        elements = [pc.replace_with_mask(text, pa.array(is_odd), odd) for text in texts]
    return {f"{name}[{i}]": element for i, element in enumerate(elements)}


def columns_of(name: str, array: pa.Array | pa.ChunkedArray, earlier: Collection[str] | None = None) -> list[Column]:
    """Return an array as one column, or as one for each element of its vectors or field of its records.

    ``earlier`` holds the names that the file's earlier rows gave.
    """
    if array.type != pa.string():
        array = _plain(array if isinstance(array, pa.ChunkedArray) else pa.chunked_array([array]))
        is_nested = pa.types.is_nested(getattr(array.type, "storage_type", array.type))
        if is_nested and (elements := _elements(name, array.combine_chunks(), earlier)):
            parts = [part for element in elements.items() for part in columns_of(*element, earlier)]
            return [replace(part, part_of=name, given=None if i else array) for i, part in enumerate(parts)]
    return [Column.from_arrow(name, array)]


def without_index(cells: pa.Table) -> tuple[pa.Table, list[str]]:
    """Leave out the row labels that pandas saved, with a note. An index that has a name is a column like any other."""
    index = (cells.schema.pandas_metadata or {}).get("index_columns", [])
    unnamed = [name for name in index if name in cells.column_names and _UNNAMED_INDEX.fullmatch(name)]
    return cells.drop_columns(unnamed), [f"Left out {name}, which is pandas' index." for name in unnamed]
