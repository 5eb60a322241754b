"""Learning a GP's parameters by how well it predicts held-out rows from their nearest training rows."""

import copy
from collections.abc import Callable

import torch
from torch import Tensor

from kernwise.prediction.prior import Prior
from kernwise.prediction.rows import Rows
from kernwise.solvers.neighbors import local_moments
from kernwise.solvers.optimize import maximize
from kernwise.solvers.repeats import distinct_rows
from kernwise.solvers.search import index_points
from kernwise.training.effort import Effort
from kernwise.training.evidence import drift

# As in the calibration, no variance is below this share of the mean squared error.
_FLOOR = 0.02
# A few rows must not move the parameters far: neither length-scales apart, nor any from its start.
_DRIFT, _HOLD = 3.0, 1.0
# The weight of the log RMSE beside the negative log likelihood.
_ACCURACY = 4.0
# Fewer neighbours are taken if they lose less than this, which is a fifth of a percent of the RMSE.
_NEGLIGIBLE = 0.01
_FEWEST_NEIGHBORS = 8
# Tuning does as well on nearly the nearest rows, so it takes the approximate search as soon as that is possible.
_TREE_ROWS = 0


def tuned(prior: Prior, train: Rows, held: Rows, effort: Effort, may_thin: bool) -> tuple[Prior, int]:
    """A new prior, and how many neighbours it needs. With ``may_thin``, that can be few."""
    prior = copy.deepcopy(prior)
    first, group = distinct_rows(train.x)
    counts = torch.bincount(group).double()
    # Repeats are merged as the solver will merge them. Known noise is averaged, which is exact where it is equal.
    y, known = (torch.bincount(group, values) / counts for values in (train.y, train.known))
    train = Rows(train.x[first], y, known)

    def search(count: int) -> Tensor:
        index = index_points(prior.kernel.coordinates(train.x), _TREE_ROWS)
        return index.nearest(prior.kernel.coordinates(held.x), count)

    def objective(near: Tensor) -> Callable[[], Tensor]:
        near_rows, repeats = train[near], counts[near]
        return lambda: -_loss(prior, held, near_rows, repeats)

    needed = effort.neighbors
    near = search(effort.tuning_rounds[0][1])
    for number, (steps, count) in enumerate(effort.tuning_rounds, 1):
        # A step costs in proportion to the rows, so fewer rows get more steps.
        steps = round(steps * min(effort.tuning_rows / len(held), 3) ** 0.6)
        maximize(objective(near[:, :count]), prior, steps, tolerance=1e-4)
        if number < len(effort.tuning_rounds):
            # The metric has moved, so neighbours are sought again.
            near = search(needed)
            if may_thin:
                enough = objective(near)() - _NEGLIGIBLE
                # The parameters suit few neighbours so far, so half are dropped only if a quarter would do.
                while needed >= 2 * _FEWEST_NEIGHBORS and objective(near[:, : needed // 4])() > enough:
                    needed //= 2
                near = near[:, :needed]
    return prior, needed


def _loss(prior: Prior, held: Rows, near_rows: Rows, repeats: Tensor) -> Tensor:
    near_x, near_y, near_noise = prior.data(near_rows)
    x, y, noise = prior.data(held)
    mean, variance = local_moments(prior.kernel, x, near_x, near_y, near_noise / repeats)
    squares = (y - mean).square()
    variance = variance.clamp(min=0) + noise + _FLOOR * squares.mean()
    # The likelihood alone would trade accuracy on hard rows for confidence on easy ones.
    loss = 0.5 * ((squares / variance + variance.log()).mean() + _ACCURACY * (squares.mean() + 1e-300).log())
    moved = sum(p.mean().square() for p in prior.parameters())
    return loss + (_DRIFT * drift(prior) + _HOLD * moved) / len(held)
