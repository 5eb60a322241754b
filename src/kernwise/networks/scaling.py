"""Inputs on the scale that networks train well on."""

from torch import Tensor

from kernwise.kernels.base import center_and_spread
from kernwise.prediction.networks import Scaler

_SAMPLE_ROWS = 50_000


def learn_scaler(x: Tensor, shape: tuple[int, ...], limit: float | None = None) -> Scaler:
    """Each column of a table gets its own centre and scale, and all pixels of an image's channel share theirs."""
    if len(shape) == 1:
        return Scaler(*center_and_spread(x), tuple(shape), limit)
    channels = x[:: 1 + x.numel() // (100 * _SAMPLE_ROWS)].double().reshape(-1, *(1, *shape)[-3:])
    pixels = channels.movedim(1, 0).flatten(1)
    each = channels[0, 0].numel()
    center, spread = center_and_spread(pixels.T)
    return Scaler(center.repeat_interleave(each), spread.repeat_interleave(each), tuple(shape))
