"""The training loop: squared loss, a linear schedule, averaged weights, and stopping on held-out rows."""

import copy
import itertools
import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

from kernwise.arrays.memory import reuse_freed_memory
from kernwise.errors import FitError
from kernwise.networks.batches import Batch, Batches
from kernwise.networks.chance import beyond_chance
from kernwise.networks.head import HeadedModule
from kernwise.networks.optimizer import Adam, Optimizer, Soap
from kernwise.networks.seeding import global_generator_for
from kernwise.networks.swapping import swap_rate, swapped
from kernwise.prediction.networks import run_in_blocks
from kernwise.storage import Checkpoint
from kernwise.team import Team

_CHECKS = 25
# Training stops after this share of the schedule has passed without a gain.
PATIENCE = 0.2
_WEIGHT_DECAY = 0.03
_EMBEDDING_RATE = 3.0
DEFAULT_RATE = 0.003
_AVERAGE = 0.04
# Before this share of the schedule, a network uses too few columns to show what swaps would cost.
_FIRST_SWAPS = 0.15


@dataclass(frozen=True)
class Schedule:
    """The learning rate falls to 0 over ``steps``. Training ends after ``stop`` of them, or when it stops helping.

    Training that ``is_plain`` has no noise head and no swaps.
    """

    steps: int
    batch: int
    stop: int | None = None
    is_plain: bool = False


def fast_dtype(device: torch.device) -> torch.dtype:
    """bfloat16 where the hardware multiplies it natively; elsewhere it is slower than float32."""
    if device.type == "cuda":
        native = torch.cuda.is_bf16_supported(including_emulation=False)
    else:
        native = torch.cpu._is_avx512_bf16_supported() or torch.cpu._is_amx_tile_supported()
    return torch.bfloat16 if native else torch.float32


def train(
    model: HeadedModule,
    batches: Batches,
    held: Batch | None,
    schedule: Schedule,
    checkpoint: Checkpoint,
    advance: Callable[[float], None],
    seed: int,
) -> int:
    """Train ``model`` in place, and return the step whose weights it keeps.

    It goes in legs. Each starts from the leader's state and a seed of its own, so a run that resumes from the
    ``checkpoint`` repeats an unbroken one. ``advance`` is told each share of the work as it is done.
    """
    reuse_freed_memory()
    team = batches.team
    run = _Run(model, schedule, team)
    state = team.agree(checkpoint.begin() or run.state())
    advance(state["step"] / schedule.steps)
    stream, leg = batches.draw(schedule.batch, seed, state["step"]), math.ceil(schedule.steps / _CHECKS)
    while "optimizer" in state:
        run.restore(state)
        run.generator.manual_seed(own_seed := seed + 1 + run.step * team.size + team.rank)
        with global_generator_for(model.body, own_seed, team.device):
            for batch in itertools.islice(stream, min(leg, run.stop - run.step)):
                run.learn(batch)
            run.check(batch, held)
        checkpoint.keep(state := team.agree(run.state()))
        advance(leg / schedule.steps)
    model.eval().load_state_dict(state["best_weights"])
    return state["best_step"]


class _Run:
    """A model in training, the running average of its weights, and the best such average so far."""

    def __init__(self, model: HeadedModule, schedule: Schedule, team: Team) -> None:
        self.model, self.schedule, self.team = model.train(), schedule, team
        model.zero_grad()
        self.dtype, self.generator = fast_dtype(team.device), torch.Generator(team.device)
        self.optimizer = _optimizer(model, self.dtype)
        self.average = copy.deepcopy(model).eval().requires_grad_(False)
        self.pairs = list(zip(self.average.state_dict().values(), model.state_dict().values(), strict=True))
        self.step, self.stop = 0, schedule.stop or schedule.steps
        self.best_step, self.best_weights = 0, self.average.state_dict()
        self.best_errors: Tensor | None = None
        self.swap_rate = 0.0
        self.totals: list[Tensor] = []

    @torch.enable_grad()
    def learn(self, batch: Batch) -> None:
        """One step on the log of the mean squared error, whose gradient keeps its size as the fit improves.

        The noise head learns by its NLL, and does not weight that loss, which would let the network give up on
        hard rows.
        """
        x, y, weights = batch
        self.step += 1
        with torch.autocast(x.device.type, torch.bfloat16, enabled=self.dtype == torch.bfloat16):
            _, mean, log_std = self.model(swapped(x, self.swap_rate, self.generator))
        squares = (y - mean).square()
        error, noise_loss = weights @ squares, (log_std + 0.5 * squares.detach() * torch.exp(-2 * log_std)).sum()
        own = error.detach(), error.new_tensor(len(y))
        # A team scales by the last step's totals, which came with its gradients, and so sends one message a step.
        all_errors, rows = self.totals if self.totals and self.team.size > 1 else self.team.total(*own)

        def total(*gradients: Tensor) -> list[Tensor]:
            summed = self.team.total(*gradients, *own)
            self.totals = summed[-2:]
            return summed[:-2]

        (0.5 * error / (all_errors + 1e-8 * rows) + 0.1 * (not self.schedule.is_plain) * noise_loss / rows).backward()
        steps = self.schedule.steps
        rate = min(self.step / steps / 0.05, (1 - self.step / steps) / 0.95 + 1 / steps)
        if not (all_errors.isfinite() and self.optimizer.step(rate, total)):
            raise FitError(f"training diverged at step {self.step}: the output or its gradient is NaN or infinite")
        if self.step % 4 == 0 or self.step < 8:
            share = min(1.0, 4 / min(_AVERAGE * steps, self.step / 4))
            for kept, current in self.pairs:
                kept.lerp_(current, share) if kept.is_floating_point() else kept.copy_(current)

    def check(self, seen: Batch, held: Batch | None) -> None:
        """Keep the averaged weights unless they are clearly worse on the held-out rows, and stop if that lasts."""
        if held is not None:
            x, y, weights = held
            if x.ndim == 2 and not self.schedule.is_plain and self.step >= _FIRST_SWAPS * self.schedule.steps:
                self.swap_rate = swap_rate(self._predict, seen, held, self.generator)
            errors = weights * (self._predict(x) - y).square()
            if self.best_errors is None or errors.mean() < self.best_errors.mean():
                self.best_errors = errors
            elif _clearly_worse(errors, self.best_errors):
                if self.step - self.best_step >= PATIENCE * self.schedule.steps:
                    self.stop = self.step
                return
        self.best_step, self.best_weights = self.step, copy.deepcopy(self.average.state_dict())

    def _predict(self, x: Tensor) -> Tensor:
        return run_in_blocks(lambda part: self.average(part)[1], x)

    def state(self) -> dict[str, Any]:
        """All that the next step depends on, or after the last one, only the result."""
        state: dict[str, Any] = {"step": self.step, "best_step": self.best_step, "best_weights": self.best_weights}
        if self.step == self.stop:
            return state
        state |= {"best_errors": self.best_errors, "swap_rate": self.swap_rate}
        return state | {"weights": self.pairs, "optimizer": self.optimizer.state()}

    def restore(self, state: dict[str, Any]) -> None:
        self.step, self.stop = state["step"], self.schedule.stop or self.schedule.steps
        self.best_step, self.best_weights = state["best_step"], state["best_weights"]
        self.best_errors, self.swap_rate = state["best_errors"], state["swap_rate"]
        self.totals = []
        self.optimizer.restore(state["optimizer"])
        for own, given in zip(itertools.chain(*self.pairs), itertools.chain(*state["weights"]), strict=True):
            own.copy_(given)


def _clearly_worse(errors: Tensor, best: Tensor) -> bool:
    """Whether the held-out error rose beyond chance. In doubt, longer training is the better bet.

    A row or two beside a jump can raise the squared error alone, so the absolute error must have risen too.
    """
    return beyond_chance(errors - best, 1.1) and bool(errors.sqrt().mean() > best.sqrt().mean())


def _optimizer(model: HeadedModule, dtype: torch.dtype) -> Optimizer:
    """SOAP on the body's matrices, and Adam on the rest."""
    peak = getattr(model.body, "learning_rate", DEFAULT_RATE)
    embedding: list[Tensor] = getattr(model.body, "embedding_parameters", list)()
    by_shape: dict[torch.Size, list[Tensor]] = {}
    for weight in model.body.parameters():
        if weight.ndim >= 2 and weight.requires_grad:
            by_shape.setdefault(weight.shape, []).append(weight)
    taken = {id(weight) for weights in (embedding, *by_shape.values()) for weight in weights}
    batches = [Adam([p for p in model.parameters() if id(p) not in taken and p.requires_grad], 0.5 * peak)]
    batches += [Soap(weights, peak, _WEIGHT_DECAY, dtype) for weights in by_shape.values()]
    return Optimizer([*batches, Adam(embedding, _EMBEDDING_RATE * peak)] if embedding else batches)
