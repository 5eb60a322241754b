"""Building the network that a setting names, and training it on squared loss."""

import copy
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

import torch
from torch import nn

from kernwise.kernels.deep import apply_network
from kernwise.models.effort import Effort
from kernwise.models.task import Rows, Task
from kernwise.networks import (
    Batch,
    Batches,
    ConvNetwork,
    PaperNetwork,
    Predictor,
    Scaler,
    Schedule,
    TabularNetwork,
    run_in_blocks,
    train,
)
from kernwise.networks.training import PATIENCE

# The paper adds a second 1000-wide layer above this many rows.
_PAPER_DEEP_ROWS = 6000
_CLIP = 3.0
_MAX_MEMBERS = 6
_LEAST_STEPS = 100


def network_maker(
    network: str | nn.Module, task: Task, outputs: int | None, focus: list[int] | None = None
) -> Callable[[], nn.Module]:
    """A function that gives a fresh network. The user's own module is copied, and so never changed."""
    if isinstance(network, nn.Module):
        return lambda: copy.deepcopy(network).float()
    if task.is_image:
        return lambda: ConvNetwork(task.shape, network == "paper", 2 if network == "paper" else outputs)
    if network == "paper":
        return lambda: PaperNetwork(task.shape[0], len(task.rows) > _PAPER_DEEP_ROWS)
    return lambda: TabularNetwork(task.shape[0], outputs=outputs, focus=focus)


@dataclass(frozen=True)
class Pretraining:
    """The rows as a network trains on them. Known noise, which is ``typical_noise`` for most, sets their weights."""

    task: Task
    scaler: Scaler
    typical_noise: float

    @classmethod
    def prepare(cls, task: Task, network: str | nn.Module) -> "Pretraining":
        scaler = Scaler.learn(task.rows.x[task.train], task.shape, _CLIP if network == "auto" else None)
        return cls(task, scaler, float(task.rows.known.median()))

    @cached_property
    def data(self) -> Batch:
        return self._batch(self.task.rows)

    def _batch(self, rows: Rows) -> Batch:
        # Half of a typical row's known noise stands in for the network's own error.
        floor = 0.5 * self.typical_noise + 1e-6 * self.task.scale**2
        weights = 1 / (rows.known + floor) / (1 / (self.task.rows.known + floor)).mean()
        x = run_in_blocks(lambda part: self.scaler(part).float(), rows.x)
        return x, (rows.y / self.task.scale).float(), weights.float()

    def part(self, rows: slice) -> Batch:
        return self.data[0][rows], self.data[1][rows], self.data[2][rows]

    def batches(self) -> Batches:
        """The processes divide the training rows that they all hold, and each adds its rest."""
        task, team = self.task, self.task.team
        own = self.part(slice(team.rank % task.n_train, task.n_train, team.size))

        def scaled(load: Callable[[], Rows]) -> Callable[[], Batch]:
            return lambda: self._batch(load())

        rest = [(count, scaled(load)) for count, load in task.rest.training if count] if task.rest else []
        return Batches([(len(own[1]), lambda: own), *rest], task.all_train, team)

    def untrained(self, make: Callable[[], nn.Module]) -> Predictor:
        x = self.data[0][:2]
        body = make().to(x.device).eval()
        try:
            width = apply_network(body, x).shape[1]
        except RuntimeError as error:
            raise ValueError(f"the network cannot take a batch of shape {tuple(x.shape)}: {error}") from error
        return Predictor(body, width).to(x.device, torch.float32)

    def train(self, model: Predictor, schedule: Schedule, share: float = 1.0) -> int:
        """Train on the training rows, stop on the held-out ones, and return the steps that it kept."""
        task = self.task
        held = self.part(task.held) if task.n_train < len(task.rows) else None
        return train(
            model, self.batches(), held, schedule, task.checkpoint, lambda done: task.progress.advance(share * done)
        )

    def ensemble(self, make: Callable[[], nn.Module], effort: Effort) -> list[tuple[Predictor, Schedule]]:
        """Networks, and how each was trained. One that overfits early leaves its steps to further, shorter ones."""
        schedule = effort.schedule(self.task.all_train, self.task.is_image)
        left = budget = effort.members * schedule.steps
        members: list[tuple[Predictor, Schedule]] = []
        while left >= 0.7 * schedule.steps and len(members) < _MAX_MEMBERS:
            model = self.untrained(make)
            kept = self.train(model, schedule, share=schedule.steps / budget)
            members.append((model, replace(schedule, stop=kept)))
            left -= min(schedule.steps, kept + round(PATIENCE * schedule.steps))
            if kept < 0.6 * schedule.steps:
                schedule = replace(schedule, steps=max(round(1.3 * kept), _LEAST_STEPS))
        return members


def freeze(module: nn.Module) -> None:
    """Ready a trained network for prediction. Our dense ones run in float64, so a row's batch leaves no trace."""
    module.eval().requires_grad_(False)
    if any(isinstance(part, TabularNetwork | PaperNetwork) for part in module.modules()):
        module.double()
