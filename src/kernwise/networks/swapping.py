"""Swap noise: training on rows in which a few cells come from another row.

It teaches a network to outvote a faulty column, and curbs overfitting, but it blurs a column that nothing else can
stand in for. So its rate follows what the network has to gain and to lose.
"""

from collections.abc import Callable

import torch
from torch import Tensor

from kernwise.networks.batches import Batch

_MAX_RATE = 0.04
_LEAST_SHARE = 0.15
_ROWS = 1000


def swapped(x: Tensor, rate: float, generator: torch.Generator) -> Tensor:
    if not rate:
        return x
    return torch.where(torch.rand(x.shape, generator=generator, device=x.device) < rate, x.roll(1, 0), x)


@torch.no_grad()
def swap_rate(predict: Callable[[Tensor], Tensor], seen: Batch, held: Batch, generator: torch.Generator) -> float:
    """The rate at which swaps change predictions by as much as held-out rows err beyond ``seen`` ones, or 0 if low."""
    x, y, seen_x, seen_y = (part[:_ROWS] for part in (*held[:2], *seen[:2]))
    clean = predict(x)
    # One outlier in a batch would decide a ratio of squared errors.
    ratio = (predict(seen_x) - seen_y).abs().median() / ((clean - y).abs().median() + 1e-30)
    overfit = (1 - ratio**2) * (clean - y).square().mean()
    share = float(overfit / ((predict(swapped(x, _MAX_RATE, generator)) - clean).square().mean() + 1e-30))
    return _MAX_RATE * min(share, 1.0) if share > _LEAST_SHARE else 0.0
