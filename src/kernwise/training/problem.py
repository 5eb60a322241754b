"""What a recipe is given: one target's rows, and how they are split."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import torch
from torch import Tensor

from kernwise.kernels.base import Start
from kernwise.prediction.novelty import Novelty
from kernwise.prediction.rows import Rows
from kernwise.storage import Checkpoint
from kernwise.team import Team
from kernwise.training.novelty import learn_novelty
from kernwise.training.progress import FitProgress

# How many rows a part has, and how to load them.
Part = tuple[int, Callable[[], Rows]]


@dataclass(frozen=True)
class StreamedRows:
    """This process's rows beyond those in memory. The team has ``count`` rows in its ``training`` parts.

    The ``withheld`` parts would give the held-out rows away, so they are seen only together with those.
    """

    training: list[Part]
    withheld: list[Part]
    count: int


@dataclass(frozen=True)
class Problem:
    """``rows`` are in random order, with the ``n_train`` training rows first and the held-out ones last.

    ``is_series`` says that the input is one number or date, and ``scale`` is the typical size of the centred target.
    Every process of the ``team`` has the same ``rows``. With ``streamed`` ones, they are a random sample.
    """

    rows: Rows
    n_train: int
    shape: tuple[int, ...]
    is_random_split: bool
    is_series: bool
    scale: float
    novelty: Novelty
    seed: int
    progress: FitProgress
    team: Team
    checkpoint: Checkpoint
    streamed: StreamedRows | None = None

    @property
    def all_train(self) -> int:
        """How many rows the whole team trains on."""
        return self.n_train + (self.streamed.count if self.streamed else 0)

    @property
    def train(self) -> slice:
        return slice(0, self.n_train)

    @property
    def held(self) -> slice:
        return slice(self.n_train, len(self.rows))

    @cached_property
    def is_image(self) -> bool:
        return len(self.shape) > 1

    @cached_property
    def is_familiar(self) -> Tensor:
        """Which held-out rows lie among the training rows."""
        return learn_novelty(self.rows.x[self.train], self.shape)(self.rows.x[self.held]) < 0.5

    def start(self, rows: Rows, reach: float = 1.0, restart: int = 0) -> Start:
        """What a kernel sets its starting values from."""
        return Start(rows.x, rows.y, self.scale**2, torch.Generator().manual_seed(self.seed + restart), reach)
