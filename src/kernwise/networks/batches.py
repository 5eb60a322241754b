"""Shuffled batches of rows, which need not all be in memory or in one process."""

import itertools
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from kernwise.team import Team

# Inputs, targets and row weights, in float32.
Batch = tuple[Tensor, Tensor, Tensor]


@dataclass(frozen=True)
class Batches:
    """This process's rows, as ``parts`` that each have a size and a loader. The ``team`` has ``total`` rows.

    A batch comes from one part, so each part must be a random sample of the process's rows.
    """

    parts: Sequence[tuple[int, Callable[[], Batch]]]
    total: int
    team: Team

    def draw(self, size: int, seed: int, skip: int) -> Iterator[Batch]:
        """This process's share of each batch of ``size`` rows, without end, after the first ``skip`` batches."""
        share = max(1, round(size * sum(count for count, _ in self.parts) / self.total))
        for epoch in itertools.count():
            key = [seed, self.team.rank, epoch]
            for index in np.random.default_rng(key).permutation(len(self.parts)):
                count, load = self.parts[index]
                batches = max(count // share, 1)
                if skip < batches:
                    x, y, weights = load()
                    order = torch.as_tensor(np.random.default_rng([*key, 1 + index]).permutation(count))
                    for rows in order.to(x.device).split(share)[skip:batches]:
                        yield x.index_select(0, rows), y.index_select(0, rows), weights.index_select(0, rows)
                skip = max(skip - batches, 0)
