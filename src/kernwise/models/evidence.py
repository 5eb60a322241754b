"""Learning a GP's parameters by marginal likelihood, on few rows first."""

import operator
from collections.abc import Callable
from functools import reduce

import torch
from torch import Tensor

from kernwise.kernels import Stationary
from kernwise.models.prior import Prior
from kernwise.models.task import Rows, Task
from kernwise.solvers import Exact, maximize
from kernwise.solvers.optimize import Objective
from kernwise.solvers.repeats import distinct_rows

_DRIFT, _CROWDED_DRIFT = 0.1, 8.0
_LOW_WIDTH = 3
_WINDOW_ROWS = 640
FIRST_ROWS = 384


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


def initialized(make_prior: Callable[[], Prior], task: Task, rows: Rows, restart: int = 0) -> Prior:
    """A prior with starting values from the data. In few dimensions, the most likely of several length-scales."""

    def at(reach: float) -> Prior:
        prior = make_prior().to(rows.x.device)
        prior.kernel.initialize(task.start(rows, reach, restart))
        return prior

    is_open = any(isinstance(part, Stationary) and not part.lengthscale.is_set for part in make_prior().modules())
    priors = [at(1.0)]
    width = priors[0].kernel.coordinates(rows.x[:1]).shape[1]
    if not is_open or width > _LOW_WIDTH:
        return priors[0]
    while 3.0 ** (len(priors) * width) < len(rows):
        priors.append(at(3.0 ** -len(priors)))
    subsets = windows(priors[0], rows, FIRST_ROWS)
    with torch.no_grad():
        return max(priors, key=lambda prior: float(_mean_likelihood(prior, subsets)))


def learn_on_subset(prior: Prior, rows: Rows, size: int, steps: int, tolerance: float = 2e-4) -> float:
    """Maximise the exact likelihood of about ``size`` rows, and return it per row.

    Few rows make a useful column look useless, and a length-scale that has run off has no gradient to bring it
    back. So length-scales are held loosely to their starting values, and firmly where columns are many enough to
    fit the noise.
    """
    if not prior.is_learnable:
        return 0.0
    subsets = windows(prior, rows, size)
    if len(subsets) > 1 and size > _WINDOW_ROWS:
        subsets = windows(prior, rows, _WINDOW_ROWS)
    width = max((raw.numel() for raw in _log_scales(prior)), default=0)
    hold = (_DRIFT + _CROWDED_DRIFT * min(width / len(subsets[0]), 1) ** 1.5) / len(subsets[0])
    return _learn(prior, subsets, hold, steps, tolerance)


def _learn(prior: Prior, subsets: list[Rows], hold: float, steps: int, tolerance: float) -> float:
    def objective(parts: list[Rows]) -> Objective:
        return lambda: _mean_likelihood(prior, parts) - hold * drift(prior)

    quarters = [rows[: len(rows) // 4] for rows in subsets]
    sketch = objective(quarters) if len(subsets[0]) > 2 * FIRST_ROWS else None
    return maximize(objective(subsets), prior, steps, tolerance, sketch)


def is_crowded(rows: Rows) -> bool:
    """Whether a length-scale for each column can fit the noise, which would flatter leave-one-out residuals."""
    return rows.x.shape[1] > max(3, len(rows) / 12)


def drift(prior: Prior) -> Tensor | float:
    """The sum of squares by which each kernel's log length-scales have moved apart since their start."""
    return sum((raw - raw.mean()).square().sum() for raw in _log_scales(prior))


def _log_scales(prior: Prior) -> list[Tensor]:
    return [part.lengthscale.raw for part in prior.modules() if isinstance(part, Stationary)]


def learn_on_all(prior: Prior, rows: Rows, steps: int, tolerance: float = 1e-6) -> float:
    """Maximise the exact likelihood with nothing held back, and return it per row."""
    if not prior.is_learnable:
        return 0.0
    return _learn(prior, [_without_copies(rows)], 0.0, steps, tolerance)


def most_likely(priors: list[Prior], learn: Callable[[Prior], float]) -> Prior:
    """Learn each prior, and return the one that ends with the highest likelihood."""
    values = [learn(prior) for prior in priors]
    return priors[values.index(max(values))]
