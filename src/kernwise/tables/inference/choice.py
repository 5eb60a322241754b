"""Which columns a model uses."""

import warnings
from typing import Any

from kernwise.advice import LeftOutWarning
from kernwise.tables.column import Column
from kernwise.tables.inference.kinds import kind_of, written_kind
from kernwise.tables.parallel import map_columns
from kernwise.tables.table import Names, Table

_ASKED = "as asked"
_USELESS = {"id": "a row number or ID", "constant": "constant", "empty": "empty"}


def _is_numbers(column: Column) -> bool:
    if written_kind(column) != "number":
        return False
    return column.native is not None or bool((column.cells.is_number | column.gaps)[column.codes].all())


def choose_columns(
    table: Table, features: Names = None, drop: Names = None, categorical: Names = None
) -> tuple[dict[str, str], dict[str, str]]:
    """Return the kind of each column to use, and the reason for each column to leave out."""
    wanted, dropped, declared = (set(table.resolve(names)) for names in (features, drop, categorical))
    unused = dropped if features is None else dropped | set(table.names).difference(wanted)
    left_out = {name: _ASKED for name in table.names if name in unused}
    used = [column for column in table.columns if column.name not in unused]
    found = map_columns(lambda one: "category" if one.name in declared else kind_of(one), len(table), used)
    kinds = {column.name: kind for column, kind in zip(used, found, strict=True)}
    if not kinds:
        raise ValueError("no input column is left")
    useless = [name for name, kind in kinds.items() if kind in _USELESS]
    # The counter in a table that has nothing else is its x axis.
    keep_all = len(useless) == len(kinds)
    for name in useless:
        if keep_all or name in wanted:
            kinds[name] = "number" if _is_numbers(table[name]) else "category"
        else:
            left_out[name] = _USELESS[kinds.pop(name)]
    return kinds, left_out


def warn_left_out(left_out: dict[str, str]) -> None:
    """Warn of the columns that nobody asked to leave out."""
    if unasked := [f"{name!r} ({reason})" for name, reason in left_out.items() if reason != _ASKED]:
        listed = ", ".join(unasked[:10]) + f" and {len(unasked) - 10:,} more" * (len(unasked) > 10)
        message = f"Left out {listed}. A column is used if it is in features=, and left out in silence if in drop=."
        warnings.warn(message, LeftOutWarning, stacklevel=4)


def drop_groups(table: Table, groups: Names, options: dict[str, Any]) -> dict[str, Any]:
    """Return the options of :func:`choose_columns`, with the columns that name groups dropped unless asked for.

    A model that leans on a group's name does badly on unseen groups.
    """
    if options.get("features") is not None:
        return options
    return options | {"drop": table.resolve(options.get("drop")) + table.resolve(groups)}
