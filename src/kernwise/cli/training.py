"""The rows and columns that fit learns from."""

import itertools
from collections.abc import Iterator
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from kernwise.cli.examples import Examples
from kernwise.cli.options import COLUMNS, Columns
from kernwise.tables import Table
from kernwise.tables.inference.choice import drop_groups

if TYPE_CHECKING:
    from kernwise.team import Team
    from kernwise.training.streaming.resident import ResidentRows


def column_options(examples: Examples, columns: Columns, group: str | None) -> dict[str, Any]:
    """Return ``features``, ``drop`` and ``categorical`` as the table spells them, or nothing for images."""
    X = examples.X
    grouping = examples.labels.resolve(group and [group])
    if not isinstance(X, Table):
        if columns != COLUMNS:
            raise ValueError("images have no columns for --features, --drop or --categorical")
        return {}
    source = examples.labels if set(X.names) <= set(examples.labels.names) else X
    features, drop, categorical = (source.resolve(names) for names in vars(columns).values())
    if both := [name for name in examples.y.names if name in features + drop + categorical]:
        raise ValueError(f"{both[0]!r} is the target, so it cannot be in --features, --drop or --categorical")
    options = {"features": features or None, "drop": drop, "categorical": categorical}
    return drop_groups(X, [name for name in grouping if name in X.names], options)


def draw_sample(
    first: Examples, later: Iterator[Examples], is_one_table: bool, group: str | None, solver: str, team: "Team"
) -> tuple["ResidentRows", Examples]:
    """Return the rows to fit, and the last chunk with the sample's inputs and the whole data's counts."""
    from kernwise.training.dataset import Dataset
    from kernwise.training.streaming.resident import ResidentRows
    from kernwise.training.streaming.shards import InMemory, Roles, Shard, from_chunks

    last, names = first, first.y.names

    def tables() -> Iterator[Table]:
        nonlocal last
        for last in itertools.chain([first], later):
            yield last.labels

    def read(may_stream: bool) -> Shard:
        grouping = None if group is None else first.labels.resolve(group)
        if is_one_table:
            return from_chunks(tables(), Roles(names, None, grouping), may_stream)
        return InMemory(Dataset.check(first.X, first.y, None, grouping and first.labels[grouping]))

    sample = ResidentRows.draw(read, team, solver)
    sample = replace(sample, data=replace(sample.data, is_flat=len(names) == 1))
    return sample, replace(last, X=sample.data.X, earlier=sample.total - len(last.y))
