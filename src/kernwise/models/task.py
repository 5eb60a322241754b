"""What a recipe is given: one target's rows, and how they are split."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import torch
from torch import Tensor

from kernwise.kernels.base import Start
from kernwise.models.novelty import Novelty
from kernwise.models.progress import FitProgress
from kernwise.models.target import Target
from kernwise.storage import Checkpoint
from kernwise.team import Team


@dataclass(frozen=True)
class Rows:
    """Flat inputs x (n, d), the centred target y (n,), and each row's known noise variance (n,)."""

    x: Tensor
    y: Tensor
    known: Tensor

    @classmethod
    def encode(cls, x: Tensor, target: Target, y: np.ndarray, noise_std: np.ndarray) -> "Rows":
        """From y and its noise in their own units."""
        return cls(x, *(torch.as_tensor(part, device=x.device) for part in target.encode(y, noise_std)))

    def __len__(self) -> int:
        return len(self.y)

    def __getitem__(self, index: Tensor | slice) -> "Rows":
        return Rows(self.x[index], self.y[index], self.known[index])

    def as_double(self) -> "Rows":
        return self.with_inputs(self.x.double())

    def with_inputs(self, x: Tensor) -> "Rows":
        return replace(self, x=x)


# How many rows a part has, and how to load them.
Part = tuple[int, Callable[[], Rows]]


@dataclass(frozen=True)
class Rest:
    """This process's rows beyond those in memory. The team has ``count`` rows in its ``training`` parts.

    The ``withheld`` parts would give the held-out rows away, so they are seen only together with those.
    """

    training: list[Part]
    withheld: list[Part]
    count: int


@dataclass(frozen=True)
class Task:
    """``rows`` are in random order, with the ``n_train`` training rows first and the held-out ones last.

    ``is_series`` says that the input is one number or date, and ``scale`` is the typical size of the centred target.
    Every process of the ``team`` has the same ``rows``. With a ``rest``, they are a random sample of the data.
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
    rest: Rest | None = None

    @property
    def all_train(self) -> int:
        """How many rows the whole team trains on."""
        return self.n_train + (self.rest.count if self.rest else 0)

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
        return Novelty.learn(self.rows.x[self.train], self.shape)(self.rows.x[self.held]) < 0.5

    def start(self, rows: Rows, reach: float = 1.0, restart: int = 0) -> Start:
        """What a kernel sets its starting values from."""
        return Start(rows.x, rows.y, self.scale**2, torch.Generator().manual_seed(self.seed + restart), reach)
