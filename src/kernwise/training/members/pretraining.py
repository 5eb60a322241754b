"""Building the network that a setting names, and training it on squared loss."""

import copy
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

import torch
from torch import nn

from kernwise.kernels.deep import apply_network
from kernwise.networks import (
    Batch,
    Batches,
    ConvNetwork,
    HeadedModule,
    PaperNetwork,
    Schedule,
    TabularNetwork,
    learn_scaler,
    train,
)
from kernwise.networks.seeding import global_generator_for
from kernwise.networks.training import PATIENCE
from kernwise.prediction.networks import Scaler, run_in_blocks
from kernwise.prediction.rows import Rows
from kernwise.training.effort import Effort
from kernwise.training.problem import Problem

# The paper adds a second 1000-wide layer above this many rows.
_PAPER_DEEP_ROWS = 6000
_CLIP = 3.0
_MAX_MEMBERS = 6
_LEAST_STEPS = 100


def new_body(
    network: str | nn.Module, problem: Problem, outputs: int | None, focus: list[int] | None, generator: torch.Generator
) -> nn.Module:
    """A fresh network for a setting. The user's own module is copied, and so never changed."""
    if isinstance(network, nn.Module):
        return copy.deepcopy(network).float()
    if problem.is_image:
        return ConvNetwork(problem.shape, network == "paper", 2 if network == "paper" else outputs, generator)
    if network == "paper":
        return PaperNetwork(problem.shape[0], len(problem.rows) > _PAPER_DEEP_ROWS, generator)
    return TabularNetwork(problem.shape[0], outputs=outputs, focus=focus, generator=generator)


@dataclass(frozen=True)
class Trained:
    """A network, how it was trained, and the seed of whatever follows it."""

    module: HeadedModule
    schedule: Schedule
    seed: int


@dataclass(frozen=True)
class Pretraining:
    """The rows as a network trains on them. Known noise, which is ``typical_noise`` for most, sets their weights."""

    problem: Problem
    network: str | nn.Module
    scaler: Scaler
    typical_noise: float

    @classmethod
    def prepare(cls, problem: Problem, network: str | nn.Module) -> "Pretraining":
        scaler = learn_scaler(problem.rows.x[problem.train], problem.shape, _CLIP if network == "auto" else None)
        return cls(problem, network, scaler, float(problem.rows.known.median()))

    @cached_property
    def data(self) -> Batch:
        return self._batch(self.problem.rows)

    def _batch(self, rows: Rows) -> Batch:
        # Half of a typical row's known noise stands in for the network's own error.
        floor = 0.5 * self.typical_noise + 1e-6 * self.problem.scale**2
        weights = 1 / (rows.known + floor) / (1 / (self.problem.rows.known + floor)).mean()
        x = run_in_blocks(lambda part: self.scaler(part).float(), rows.x)
        return x, (rows.y / self.problem.scale).float(), weights.float()

    def part(self, rows: slice) -> Batch:
        return self.data[0][rows], self.data[1][rows], self.data[2][rows]

    def batches(self) -> Batches:
        """The processes divide the training rows that they all hold, and each adds those that it streams."""
        problem, team = self.problem, self.problem.team
        own = self.part(slice(team.rank % problem.n_train, problem.n_train, team.size))

        def scaled(load: Callable[[], Rows]) -> Callable[[], Batch]:
            return lambda: self._batch(load())

        streamed = (
            [(count, scaled(load)) for count, load in problem.streamed.training if count] if problem.streamed else []
        )
        return Batches([(len(own[1]), lambda: own), *streamed], problem.all_train, team)

    def width_of(self, body: nn.Module) -> int:
        """How many features a fresh network gives."""
        x = self.data[0][:2]
        try:
            # A lazy layer draws its weights when it first sees a row.
            with global_generator_for(body, self.problem.seed, x.device):
                return apply_network(body.to(x.device).eval(), x).shape[1]
        except RuntimeError as error:
            raise ValueError(f"the network cannot take a batch of shape {tuple(x.shape)}: {error}") from error

    def train(
        self,
        schedule: Schedule,
        seed: int,
        outputs: int | None = None,
        focus: list[int] | None = None,
        share: float = 1.0,
    ) -> Trained:
        """Train a new network on the training rows, and stop on the held-out ones. It is a ``share`` of the stage."""
        problem, generator = self.problem, torch.Generator().manual_seed(seed)
        body = new_body(self.network, problem, outputs, focus, generator)
        module = HeadedModule(body, self.width_of(body), generator).to(problem.team.device, torch.float32)
        held = self.part(problem.held) if problem.n_train < len(problem.rows) else None
        seed = int(torch.randint(2**31, (), generator=generator))
        kept = train(
            module,
            self.batches(),
            held,
            schedule,
            problem.checkpoint,
            lambda done: problem.progress.advance(share * done),
            seed,
        )
        return Trained(module, replace(schedule, stop=kept), seed)

    def ensemble(self, effort: Effort, focus: list[int] | None = None) -> list[Trained]:
        """Networks for a deep kernel. One that overfits early leaves its steps to further, shorter ones."""
        schedule = effort.schedule(self.problem.all_train, self.problem.is_image)
        left = budget = effort.members * schedule.steps
        networks: list[Trained] = []
        while left >= 0.7 * schedule.steps and len(networks) < _MAX_MEMBERS:
            seed = networks[-1].seed if networks else self.problem.seed
            networks.append(self.train(schedule, seed, focus=focus, share=schedule.steps / budget))
            kept = networks[-1].schedule.stop or 0
            left -= min(schedule.steps, kept + round(PATIENCE * schedule.steps))
            if kept < 0.6 * schedule.steps:
                schedule = replace(schedule, steps=max(round(1.3 * kept), _LEAST_STEPS))
        return networks
