"""The rows that every process of a fit holds in memory, and this process's share of the others."""

import itertools
import math
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from kernwise.models.data import Data
from kernwise.models.shards import Shard, is_large
from kernwise.team import Team

PART_CELLS = 3_000_000
LEAST_PART_ROWS = 8192


@dataclass(frozen=True)
class Sample:
    """``data`` is a random sample of the team's ``total`` rows, or all of them.

    This process's further rows are the shares of its ``shard`` between the ``edges``. Every process has as many.
    """

    data: Data
    total: int
    shard: Shard
    edges: list[float]
    team: Team

    @classmethod
    def draw(cls, shard: Shard, team: Team, may_stream: bool) -> "Sample":
        """Processes that were given the same rows divide them. Otherwise each one's rows are a part of the whole."""

        def first_share(counts: list[int]) -> float:
            is_whole = not (may_stream and is_large(sum(counts), shard.columns, shard.sample_rows))
            return 1.0 if is_whole else shard.sample_rows / sum(counts)

        data = team.attempt(lambda: shard.share(0, first_share([shard.count])))
        assert data is not None
        facts = team.gather((data.layout, shard.count, team.size > 1 and data.checksum()))
        layouts, counts, sums = zip(*facts, strict=True)
        if len(set(layouts)) > 1:
            other = next(layout for layout in layouts if layout != layouts[0])
            raise ValueError(f"the processes were given different columns: one has {layouts[0]}, and another {other}")
        if len(set(zip(counts, sums, strict=True))) == 1:
            total, first = shard.count, first_share([shard.count])
            start, stop = np.linspace(first, 1, team.size + 1)[team.rank : team.rank + 2]
        else:
            total, start, stop = sum(counts), team.agree(first_share(list(counts))), 1
            own = shard.share(0, start)
            shares = team.gather(own and replace(own, positions=own.positions + sum(counts[: team.rank])))
            data = Data.concat([share for share in shares if share is not None])
        part_rows = max(PART_CELLS // shard.columns, LEAST_PART_ROWS)
        parts = team.agree(math.ceil((stop - start) * max(counts) / part_rows))
        return cls(data, total, shard, np.linspace(start, stop, parts + 1).tolist(), team)

    @property
    def is_whole(self) -> bool:
        return len(self.edges) == 1

    def parts(self) -> Iterator[Data | None]:
        return itertools.starmap(self.shard.share, itertools.pairwise(self.edges))
