"""What a recipe is given: one target's rows, and how they are split."""

from dataclasses import dataclass, replace
from functools import cached_property

import torch
from torch import Tensor

from kernwise.kernels.base import Start
from kernwise.models.novelty import Novelty
from kernwise.models.progress import FitProgress


@dataclass(frozen=True)
class Rows:
    """Flat inputs x (n, d), the centred target y (n,), and each row's known noise variance (n,)."""

    x: Tensor
    y: Tensor
    known: Tensor

    def __len__(self) -> int:
        return len(self.y)

    def __getitem__(self, index: Tensor | slice) -> "Rows":
        return Rows(self.x[index], self.y[index], self.known[index])

    def as_double(self) -> "Rows":
        return self.with_inputs(self.x.double())

    def with_inputs(self, x: Tensor) -> "Rows":
        return replace(self, x=x)


@dataclass(frozen=True)
class Task:
    """``rows`` are in random order, with the ``n_train`` training rows first and the held-out ones last.

    ``is_series`` says that the input is one number or date, and ``scale`` is the typical size of the centred target.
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

    @property
    def train(self) -> slice:
        return slice(0, self.n_train)

    @property
    def held(self) -> slice:
        return slice(self.n_train, len(self.rows))

    @cached_property
    def is_image(self) -> bool:
        return len(self.shape) > 1

    def start(self, rows: Rows, reach: float = 1.0, restart: int = 0) -> Start:
        """What a kernel sets its starting values from."""
        return Start(rows.x, rows.y, self.scale**2, torch.Generator().manual_seed(self.seed + restart), reach)
