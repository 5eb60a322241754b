"""From a table to the variables of a graph."""

from collections.abc import Mapping
from dataclasses import dataclass
from numbers import Integral
from typing import Any

import numpy as np

from kernwise.stats.conditional import MIN_ROWS, Source
from kernwise.tables import as_table
from kernwise.tables.inference.choice import choose_columns
from kernwise.tables.names import NameIndex
from kernwise.tables.table import Names

MAX_VARIABLES = 300


@dataclass(frozen=True)
class Nodes:
    """The variables by name, in the table's order, with how each column was read or why it was left out."""

    sources: dict[str, Source]
    columns: list[str]
    kinds: dict[str, str]
    left_out: dict[str, str]
    n_rows: int

    def find(self, name: Any) -> str:
        """A variable's name, from that name loosely spelled or from its column's position."""
        return _find(name, list(self.sources), self.columns)


def _find(name: Any, names: list[str], columns: list[str]) -> str:
    if isinstance(name, Integral) and 0 <= int(name) < len(columns):
        name = columns[int(name)]
    if name in columns and name not in names:
        raise ValueError(f"the column {name!r} is no variable of the graph: it was left out, or is part of a group")
    return names[NameIndex(names).find(str(name))]


def read_nodes(
    data: Any,
    groups: Mapping[str, Names],
    kernels: Mapping[Any, Any],
    features: Names,
    drop: Names,
    categorical: Names,
    fewest: int,
) -> Nodes:
    table = as_table(data)
    if len(table) < MIN_ROWS:
        raise ValueError(f"the table has too few rows: {len(table)}, where at least {MIN_ROWS} are needed")
    owners: dict[str, str] = {}
    for group, listed in groups.items():
        if not (members := table.resolve(listed)):
            raise ValueError(f"the group {group!r} has no columns")
        for column in members:
            if owners.setdefault(column, str(group)) != str(group):
                raise ValueError(f"the column {column!r} is in two groups, {owners[column]!r} and {group!r}")
    if features is not None:
        features = [*table.resolve(features), *owners]
    elif isinstance(data, np.ndarray):
        features = table.names
    kinds, left_out = choose_columns(table, features, drop, categorical)
    if clash := [column for column in kinds if column not in owners and column in owners.values()]:
        raise ValueError(f"the group {clash[0]!r} has the name of a column that is not in it")

    columns: dict[str, list[str]] = {}
    for column in kinds:
        columns.setdefault(owners.get(column, column), []).append(column)
    if not fewest <= len(columns) <= MAX_VARIABLES:
        unused = "".join(f"; {name!r} is left out ({why})" for name, why in list(left_out.items())[:5])
        raise ValueError(
            f"a graph takes from {fewest} to {MAX_VARIABLES} variables, and the table has {len(columns):,}{unused}"
        )
    own = {_find(name, list(columns), table.names): kernel for name, kernel in kernels.items()}
    sources = {}
    for name, members in columns.items():
        # A kernel of the user's takes a group's columns as they were listed.
        members = [c for c in owners if c in members] if name in own and len(members) > 1 else sorted(members)
        declared = [column for column in members if kinds[column] == "category"]
        sources[name] = Source.read(table[members], repr(name), own.get(name), declared)
    return Nodes(sources, table.names, kinds, left_out, len(table))
