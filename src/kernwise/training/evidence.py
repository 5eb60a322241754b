"""Learning a GP's parameters by marginal likelihood, on few rows first."""

import copy
import operator
from collections.abc import Iterable
from functools import reduce
from typing import NamedTuple

import torch
from torch import Tensor

from kernwise.kernels import Stationary
from kernwise.prediction.prior import Prior
from kernwise.prediction.rows import Rows
from kernwise.solvers import Exact
from kernwise.solvers.optimize import Objective, maximize
from kernwise.solvers.repeats import distinct_rows
from kernwise.training.priors import FIRST_ROWS, learned_count, started
from kernwise.training.problem import Problem

_DRIFT, _CROWDED_DRIFT = 0.1, 8.0
_LOW_WIDTH = 3
_WINDOW_ROWS = 640


class Learned(NamedTuple):
    """A new prior, and its log likelihood per row."""

    prior: Prior
    value: float


def windows(prior: Prior, rows: Rows, size: int) -> list[Rows]:
    """Subsets of ``size`` rows whose likelihoods stand in for the whole: a random one, then ever more local ones.

    In few dimensions, a random subset of many rows is too sparse to show a short length-scale.
    """
    subsets = [rows[:size]]
    with torch.no_grad():
        width = prior.kernel.coordinates(rows.x[:1]).shape[1]
        pool = size
        while 0 < width <= _LOW_WIDTH and 2 * pool < len(rows):
            pool *= 2 * 3**width
            points = prior.kernel.coordinates(rows.x[:pool])
            subsets.append(rows[(points - points[len(subsets)]).square().sum(1).topk(size, largest=False).indices])
    return [_without_copies(subset) for subset in subsets]


def _without_copies(rows: Rows) -> Rows:
    """A row that stands twice, target and all, would make the likelihood grow without bound as the noise vanishes."""
    return rows[distinct_rows(torch.column_stack([rows.x, rows.y]))[0]]


def _mean_likelihood(prior: Prior, subsets: list[Rows]) -> Tensor:
    return reduce(operator.add, (prior.log_likelihood(Exact(), rows) / (len(rows) * len(subsets)) for rows in subsets))


def initialized(prior: Prior, problem: Problem, rows: Rows, restart: int = 0) -> Prior:
    """A prior with starting values from the data. In few dimensions, the most likely of several length-scales."""
    is_open = any(isinstance(part, Stationary) and not part.lengthscale.is_set for part in prior.modules())
    priors = [started(prior, problem, rows, 1.0, restart)]
    width = priors[0].kernel.coordinates(rows.x[:1]).shape[1]
    if not is_open or width > _LOW_WIDTH:
        return priors[0]
    while 3.0 ** (len(priors) * width) < len(rows):
        priors.append(started(prior, problem, rows, 3.0 ** -len(priors), restart))
    subsets = windows(priors[0], rows, FIRST_ROWS)
    with torch.no_grad():
        return max(priors, key=lambda prior: float(_mean_likelihood(prior, subsets)))


def learn_on_subset(prior: Prior, rows: Rows, size: int, steps: int, tolerance: float = 2e-4) -> Learned:
    """Maximise the exact likelihood of about ``size`` rows.

    Few rows make a useful column look useless, and a length-scale that has run off has no gradient to bring it
    back. So length-scales are held loosely to their starting values, and firmly where columns are many enough to
    fit the noise.
    """
    if not learned_count(prior):
        return Learned(prior, 0.0)
    subsets = windows(prior, rows, size)
    if len(subsets) > 1 and size > _WINDOW_ROWS:
        subsets = windows(prior, rows, _WINDOW_ROWS)
    width = max((raw.numel() for raw in _log_scales(prior)), default=0)
    hold = (_DRIFT + _CROWDED_DRIFT * min(width / len(subsets[0]), 1) ** 1.5) / len(subsets[0])
    return _learn(prior, subsets, hold, steps, tolerance)


def _learn(prior: Prior, subsets: list[Rows], hold: float, steps: int, tolerance: float) -> Learned:
    prior = copy.deepcopy(prior).to(subsets[0].x.device)

    def objective(parts: list[Rows]) -> Objective:
        return lambda: _mean_likelihood(prior, parts) - hold * drift(prior)

    quarters = [rows[: len(rows) // 4] for rows in subsets]
    sketch = objective(quarters) if len(subsets[0]) > 2 * FIRST_ROWS else None
    return Learned(prior, maximize(objective(subsets), prior, steps, tolerance, sketch))


def is_crowded(rows: Rows) -> bool:
    """Whether a length-scale for each column can fit the noise, which would flatter leave-one-out residuals."""
    return rows.x.shape[1] > max(3, len(rows) / 12)


def drift(prior: Prior) -> Tensor | float:
    """The sum of squares by which each kernel's log length-scales have moved apart since their start."""
    return sum((raw - raw.mean()).square().sum() for raw in _log_scales(prior))


def _log_scales(prior: Prior) -> list[Tensor]:
    return [part.lengthscale.raw for part in prior.modules() if isinstance(part, Stationary)]


def learn_on_all(prior: Prior, rows: Rows, steps: int, tolerance: float = 1e-6) -> Learned:
    """Maximise the exact likelihood with nothing held back."""
    if not learned_count(prior):
        return Learned(prior, 0.0)
    return _learn(prior, [_without_copies(rows)], 0.0, steps, tolerance)


def most_likely(results: Iterable[Learned]) -> Learned:
    return max(results, key=lambda learned: learned.value)
