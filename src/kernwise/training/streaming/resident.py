"""The rows that every process of a fit holds in memory, and this process's share of the others."""

import itertools
import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from kernwise.devices import resolve_device
from kernwise.solvers import Solver
from kernwise.tables import Table
from kernwise.tables.inference.choice import drop_groups
from kernwise.team import Team
from kernwise.training.dataset import Dataset
from kernwise.training.solver_choice import can_stream
from kernwise.training.streaming.shards import Shard, is_large, shard_of

PART_CELLS = 3_000_000
LEAST_PART_ROWS = 8192


@dataclass(frozen=True)
class ResidentRows:
    """``data`` is a random sample of the team's ``total`` rows, or all of them.

    This process's further rows are the shares of its ``shard`` between the ``edges``. Every process has as many.
    """

    data: Dataset
    total: int
    shard: Shard
    edges: list[float]
    team: Team

    @classmethod
    def draw(cls, read: Callable[[bool], Shard], team: Team, solver: str | Solver) -> "ResidentRows":
        """Processes that were given the same rows divide them. Rows that differ are shards of the whole.

        ``read`` gives this process's rows, and is told whether they may stay on disk.
        """
        may_stream = can_stream(solver)
        shard = team.attempt(lambda: read(may_stream))

        def first_share(count: int) -> float:
            is_whole = not (may_stream and is_large(count, shard.columns, shard.sample_rows))
            return 1.0 if is_whole else shard.sample_rows / count

        data = team.attempt(lambda: shard.share(0, first_share(shard.count)))
        assert data is not None
        facts = team.gather((data.layout, shard.count, team.size > 1 and data.checksum()))
        layouts, counts, sums = zip(*facts, strict=True)
        if len(set(layouts)) > 1:
            other = next(layout for layout in layouts if layout != layouts[0])
            raise ValueError(f"the processes were given different columns: one has {layouts[0]}, and another {other}")
        keys = list(zip(counts, sums, strict=True))
        twins = [rank for rank, key in enumerate(keys) if key == keys[team.rank]]
        # Each distinct shard's size, under the first process that has it.
        sizes = {keys.index(key): key[0] for key in keys}
        total = sum(sizes.values())
        first = team.agree(first_share(total))
        if len(sizes) > 1:
            own = shard.share(0, first) if team.rank in sizes else None
            earlier = sum(size for rank, size in sizes.items() if rank < team.rank)
            shares = team.gather(own and replace(own, positions=own.positions + earlier))
            data = Dataset.concat([share for share in shares if share is not None])
        start, stop = np.linspace(first, 1, len(twins) + 1)[twins.index(team.rank) :][:2]
        part_rows = max(PART_CELLS // shard.columns, LEAST_PART_ROWS)
        parts = team.agree(math.ceil((1 - first) * max(key[0] / keys.count(key) for key in keys) / part_rows))
        return cls(data, total, shard, np.linspace(start, stop, parts + 1).tolist(), team)

    @property
    def is_whole(self) -> bool:
        return len(self.edges) == 1

    def parts(self) -> Iterator[Dataset | None]:
        return itertools.starmap(self.shard.share, itertools.pairwise(self.edges))


def read_resident(
    X: Any,
    y: Any,
    noise_std: Any,
    groups: Any,
    column_options: dict[str, Any],
    solver: str | Solver,
    device: Any,
    distributed: bool,
) -> tuple[ResidentRows, dict[str, Any]]:
    """The rows that ``fit`` was given, and its column options, which now leave out a column of groups."""
    place = resolve_device(device)
    team = Team.current(place) if distributed else Team(place)
    reading = {name: column_options.get(name) for name in ("missing", "dates")}
    resident = ResidentRows.draw(
        lambda may_stream: shard_of(X, y, noise_std, groups, may_stream, **reading), team, solver
    )
    if isinstance(groups, str) and isinstance(resident.data.X, Table):
        return resident, drop_groups(resident.data.X, groups, column_options)
    return resident, column_options
