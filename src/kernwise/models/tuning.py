"""Learning a GP's parameters by how well it predicts held-out rows from their nearest training rows."""

import torch
from torch import Tensor

from kernwise.models.effort import Effort
from kernwise.models.evidence import drift
from kernwise.models.prior import Prior
from kernwise.models.task import Rows
from kernwise.solvers import maximize
from kernwise.solvers.neighbors import local_moments
from kernwise.solvers.repeats import distinct_rows
from kernwise.solvers.search import NeighborIndex

# As in the calibration, no variance is below this share of the mean squared error.
_FLOOR = 0.02
# A few rows must not move the parameters far: neither length-scales apart, nor any from its start.
_DRIFT, _HOLD = 3.0, 1.0
# The weight of the log RMSE beside the negative log likelihood.
_ACCURACY = 4.0


def tune(prior: Prior, train: Rows, held: Rows, effort: Effort) -> None:
    """Change ``prior`` in place. Neighbours are sought again in each round, since the metric has moved."""
    first, group = distinct_rows(train.x)
    counts = torch.bincount(group).double()
    # Repeats are merged as the solver will merge them. Known noise is averaged, which is exact where it is equal.
    y, known = (torch.bincount(group, values) / counts for values in (train.y, train.known))
    train = Rows(train.x[first], y, known)
    for steps, count in effort.tuning_rounds:
        near = NeighborIndex(prior.kernel.coordinates(train.x)).nearest(prior.kernel.coordinates(held.x), count)

        def objective(near_rows: Rows = train[near], repeats: Tensor = counts[near]) -> Tensor:
            near_x, near_y, near_noise = prior.data(near_rows)
            x, y, noise = prior.data(held)
            mean, variance = local_moments(prior.kernel, x, near_x, near_y, near_noise / repeats)
            squares = (y - mean).square()
            variance = variance.clamp(min=0) + noise + _FLOOR * squares.mean()
            # The likelihood alone would trade accuracy on hard rows for confidence on easy ones.
            loss = 0.5 * ((squares / variance + variance.log()).mean() + _ACCURACY * (squares.mean() + 1e-300).log())
            moved = sum(p.mean().square() for p in prior.parameters())
            return -loss - (_DRIFT * drift(prior) + _HOLD * moved) / len(held)

        # A step costs in proportion to the rows, so fewer rows get more steps.
        maximize(objective, prior, round(steps * min(effort.tuning_rows / len(held), 3) ** 0.6), tolerance=1e-4)
