"""A table: named columns of equal length."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, overload

import numpy as np
import pyarrow as pa

from kernwise.tables.column import Column
from kernwise.tables.inference.kinds import kind_of
from kernwise.tables.limits import check_width
from kernwise.tables.names import NameIndex, distinct_names
from kernwise.tables.parallel import map_columns
from kernwise.tables.parsing.spelling import Missing, Spelling
from kernwise.tables.reading.typed import columns_of

Names = str | int | Iterable[str | int] | None


def joined_cells(parts: Sequence[pa.Table]) -> pa.Table:
    """Join cells end to end. Parts may disagree on a column's type, and if it is text in any, it becomes text."""
    if any(part.schema != parts[0].schema for part in parts):
        texts = {field.name: field for part in parts for field in part.schema if field.type == pa.string()}
        parts = [part.cast(pa.schema(texts.get(field.name, field) for field in part.schema)) for part in parts]
        return pa.concat_tables(parts, promote_options="permissive")
    return pa.concat_tables(parts)


def _following(earlier: "Table", later: "Table", origins: np.ndarray | None) -> list[Column]:
    if changed := set(later.names).symmetric_difference(earlier.names):
        raise ValueError(f"only a part of the rows has the column {min(changed)!r}. Give it to every row")
    return [
        replace(
            later[old.name],
            is_category=old.is_category,
            is_unnamed=old.is_unnamed,
            part_of=old.part_of,
            spelling=old.later_spelling,
            origins=origins,
        )
        for old in earlier.columns
    ]


class Table:
    """Named columns that keep their cells as written, and are typed when they are used.

    ``table["age"]`` is a column, ``table[["age", "sex"]]`` a table of those columns, and ``table[rows]`` a table of
    the rows given by a slice, a mask or indices. ``notes`` says what reading left out, such as a title or totals.
    """

    def __init__(self, columns: Sequence[Column], notes: Sequence[str] = ()) -> None:
        if not columns:
            raise ValueError("the table has no columns")
        self.columns = list(columns)
        self.notes = list(notes)
        self.names = [column.name for column in columns]
        self._index = NameIndex(self.names)

    @classmethod
    def from_arrays(
        cls,
        names: Iterable[str],
        arrays: Sequence[Any],
        notes: Sequence[str] = (),
        separator: str | None = None,
        origins: np.ndarray | None = None,
        earlier: "Table | None" = None,
    ) -> "Table":
        """Build a table from Arrow arrays.

        If they come from a file, it has this ``separator``, the rows have these ``origins`` in it, and they are read
        with all that its ``earlier`` rows showed.
        """
        check_width(len(arrays))
        names = list(names)
        split = partial(columns_of, earlier=None if earlier is None else earlier.names)
        found = map_columns(split, max(map(len, arrays), default=0), distinct_names(names), arrays)
        columns = [column for parts in found for column in parts]
        check_width(len(columns))
        if earlier is not None:
            return cls(_following(earlier, cls(columns), origins), notes)
        if len(names) > 1 and not names[0].strip() and all(map(str.strip, names[1:])):
            columns[0] = replace(columns[0], is_unnamed=True)
        beside_commas = any(column.cells.has_decimal_commas for column in columns)
        spelling = Spelling(separator=separator, beside_commas=beside_commas)
        return cls([replace(column, spelling=spelling, origins=origins) for column in columns], notes)

    @classmethod
    def concat(cls, tables: Iterable["Table"]) -> "Table":
        """Join tables that have the same columns, such as a file's chunks or rows picked from them, end to end."""
        parts = list(tables)
        if not parts:
            raise ValueError("there are no tables to join")
        if other := next((part.names for part in parts if part.names != parts[0].names), None):
            raise ValueError(f"tables with different columns cannot be joined: {parts[0].names} and {other}")
        if len(parts) == 1:
            return parts[0]
        cells = joined_cells([part.to_arrow() for part in parts])
        notes = list(dict.fromkeys(note for part in parts for note in part.notes))
        places = [
            np.arange(len(part)) if part.columns[0].origins is None else part.columns[0].origins for part in parts
        ]
        # The last chunk knows what all before it proved, and the joined cells are read in one way.
        joined = parts[-1].with_cells(cells, notes, np.concatenate(places))
        spellings = (replace(column.spelling, earlier=column.spelling.earlier.unread()) for column in joined.columns)
        return cls([replace(c, spelling=new) for c, new in zip(joined.columns, spellings, strict=True)], notes)

    def with_cells(self, cells: pa.Table, notes: Sequence[str] = (), origins: np.ndarray | None = None) -> "Table":
        """Return other rows of these columns, given as :meth:`to_arrow` gives them, to be read as this table is.

        ``origins`` are the rows' places in their file, from 0, for messages.
        """
        if cells.num_columns != len(self.columns):
            raise ValueError(f"the table has {len(self.columns)} columns, and the cells have {cells.num_columns}")
        return Table.from_arrays(self.names, cells.columns, notes, origins=origins, earlier=self)

    def __len__(self) -> int:
        return len(self.columns[0])

    def __repr__(self) -> str:
        return f"Table({len(self):,} rows, columns {self.names})"

    def __contains__(self, name: str) -> bool:
        return name in self._index

    @overload
    def __getitem__(self, key: str) -> Column: ...

    @overload
    def __getitem__(self, key: list[Any] | slice | np.ndarray) -> "Table": ...

    def __getitem__(self, key: Any) -> "Column | Table":
        if isinstance(key, str):
            return self.columns[self._index.find(key)]
        if isinstance(key, list) and all(isinstance(name, str) for name in key):
            return Table([self[name] for name in key], self.notes)
        rows = np.atleast_1d(np.arange(len(self))[key])
        return Table([column.take(rows) for column in self.columns], self.notes)

    @property
    def shape(self) -> tuple[int, int]:
        """The numbers of rows and of columns."""
        return len(self), len(self.columns)

    @property
    def kinds(self) -> dict[str, str]:
        """What each column holds, by name: "number", "category", "date", "text" and so on."""
        return {column.name: kind_of(column) for column in self.columns}

    def resolve(self, names: Names) -> list[str]:
        """Return the table's own spelling of names or positions. A string may list several, with commas between.

        The name of a vector stands for all its elements.
        """
        found: list[str] = []
        for name in [] if names is None else [names] if isinstance(names, str | int) else names:
            if not isinstance(name, str):
                if not -len(self.names) <= name < len(self.names):
                    raise ValueError(f"there is no column {name}: the table has {len(self.names)} columns")
                found.append(self.names[name])
            else:
                for part in [name] if name in self else name.split(","):
                    starts = () if part in self else (f"{part.strip()}[", f"{part.strip()}.")
                    elements = [own for own in self.names if own.startswith(starts)] if starts else []
                    found += elements or [self[part].name]
        return list(dict.fromkeys(found))

    def drop(self, names: Names) -> "Table":
        """Return the table without these columns."""
        gone = set(self.resolve(names))
        if len(gone) == len(self.columns):
            raise ValueError(f"the table has no column besides {', '.join(map(repr, self.names))}")
        return Table([column for column in self.columns if column.name not in gone], self.notes)

    def spelled(self, missing: Missing = None, dates: str | None = None, decimal: str | None = None) -> "Table":
        """Return the table with more codes for missing, a date order or a decimal mark."""
        given = Spelling().updated(missing, dates, decimal)
        if given == Spelling():
            return self
        spellings = {old: old.updated(given.missing, dates, decimal) for old in {c.spelling for c in self.columns}}
        return Table([replace(column, spelling=spellings[column.spelling]) for column in self.columns], self.notes)

    def with_categories(self, names: Names) -> "Table":
        """Return the table with these columns read as categories."""
        if not (declared := set(self.resolve(names))):
            return self
        columns = [replace(c.as_text, is_category=True) if c.name in declared else c for c in self.columns]
        return Table(columns, self.notes)

    def to_arrow(self) -> pa.Table:
        """Return the cells as they were given: text, if they came from a text file."""
        return pa.table([column.to_arrow() for column in self.columns], names=self.names)
