"""The training loop: squared loss, a linear schedule, averaged weights, and stopping on held-out rows."""

import copy
import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass

import torch
from torch import Tensor

from kernwise.errors import FitError
from kernwise.networks.optimizer import Adam, Optimizer, Soap
from kernwise.networks.predictor import Predictor, run_in_blocks

_CHECKS = 25
# Training stops after this share of the schedule has passed without a gain.
PATIENCE = 0.2
_WEIGHT_DECAY = 0.03
_EMBEDDING_RATE = 3.0
DEFAULT_RATE = 0.003
_AVERAGE = 0.04


@dataclass(frozen=True)
class Schedule:
    """The learning rate falls to 0 over ``steps``. Training ends after ``stop`` of them, or when it stops helping."""

    steps: int
    batch: int
    stop: int | None = None
    learn_noise: bool = True


def fast_dtype(device: torch.device) -> torch.dtype:
    """bfloat16 where the hardware multiplies it natively; elsewhere it is slower than float32."""
    if device.type == "cuda":
        native = torch.cuda.is_bf16_supported(including_emulation=False)
    else:
        native = torch.cpu._is_avx512_bf16_supported() or torch.cpu._is_amx_tile_supported()
    return torch.bfloat16 if native else torch.float32


@torch.enable_grad()
def train(
    model: Predictor,
    data: tuple[Tensor, Tensor, Tensor],
    held: tuple[Tensor, Tensor, Tensor] | None,
    schedule: Schedule,
    advance: Callable[[float], None],
) -> int:
    """Train ``model`` in place on float32 (x, y, row weights), and return the step whose weights it keeps.

    It draws from torch's global generator, as dropout does, so the caller forks and seeds that. ``advance`` is
    told each share of the work as it is done.
    """
    x, y, weights = data
    dtype = fast_dtype(x.device)
    optimizer = _optimizer(model, dtype)
    average = copy.deepcopy(model).eval().requires_grad_(False)
    pairs = list(zip(average.state_dict().values(), model.state_dict().values(), strict=True))
    stop, interval = schedule.stop or schedule.steps, math.ceil(schedule.steps / _CHECKS)
    best_errors, best_step, best_state = None, 0, average.state_dict()
    model.train().zero_grad()
    for step, rows in zip(range(1, stop + 1), _batches(len(x), schedule.batch), strict=False):
        with torch.autocast(x.device.type, torch.bfloat16, enabled=dtype == torch.bfloat16):
            _, mean, log_std = model(x[rows])
        loss = _loss(y[rows] - mean, log_std, weights[rows], schedule.learn_noise)
        loss.backward()
        progress = step / schedule.steps
        if not (loss.isfinite() and optimizer.step(min(progress / 0.05, (1 - progress) / 0.95 + 1 / schedule.steps))):
            raise FitError(f"training diverged at step {step}: the network's output or gradient is NaN or infinite")
        if step % 4 == 0 or step < 8:
            share = min(1.0, 4 / min(_AVERAGE * schedule.steps, step / 4))
            for kept, current in pairs:
                kept.lerp_(current, share) if kept.is_floating_point() else kept.copy_(current)
        if step % interval and step < stop:
            continue
        advance(interval / schedule.steps)
        errors = (
            None if held is None else held[2] * (run_in_blocks(lambda part: average(part)[1], held[0]) - held[1]) ** 2
        )
        if errors is None or best_errors is None or not _clearly_worse(errors, best_errors):
            best_step, best_state = step, copy.deepcopy(average.state_dict())
            if best_errors is None or errors is None or errors.mean() < best_errors.mean():
                best_errors = errors
        elif step - best_step >= PATIENCE * schedule.steps:
            break
    model.load_state_dict(best_state)
    model.eval()
    return best_step


def _loss(residual: Tensor, log_std: Tensor, weights: Tensor, learn_noise: bool) -> Tensor:
    """The log of the mean squared error, whose gradient keeps its size as the fit improves, plus the noise head's NLL.

    The noise head does not weight the mean's loss: that would let the network give up on hard rows.
    """
    squares = residual.square()
    noise_loss = (log_std + 0.5 * squares.detach() * torch.exp(-2 * log_std)).mean()
    return 0.5 * ((weights * squares).mean() + 1e-8).log() + 0.1 * learn_noise * noise_loss


def _clearly_worse(errors: Tensor, best: Tensor) -> bool:
    """Whether the held-out error rose beyond chance. In doubt, longer training is the better bet.

    A row or two beside a jump can raise the squared error alone, so the absolute error must have risen too.
    """
    gaps = errors - best
    is_beyond_chance = gaps.mean() > 1.1 * gaps.std(correction=0) / math.sqrt(len(gaps))
    return bool(is_beyond_chance and errors.sqrt().mean() > best.sqrt().mean())


def _batches(n: int, size: int) -> Iterator[Tensor]:
    size = min(size, n)
    while True:
        yield from torch.randperm(n)[: n - n % size].split(size)


def _optimizer(model: Predictor, dtype: torch.dtype) -> Optimizer:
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
