"""Inputs on the scale that networks train well on."""

import torch
from torch import Tensor, nn

from kernwise.kernels.base import center_and_spread
from kernwise.storage import storable

_SAMPLE_ROWS = 50_000


@storable
class Scaler(nn.Module):
    """Maps flat (n, d) rows to standardised ones of shape (n, *shape), softly clipped to ±``limit`` if it is set."""

    center: Tensor
    scale: Tensor

    def __init__(self, center: Tensor, scale: Tensor, shape: tuple[int, ...], limit: float | None = None) -> None:
        super().__init__()
        self.register_buffer("center", center)
        self.register_buffer("scale", scale)
        self.shape, self.limit = shape, limit

    @classmethod
    def learn(cls, x: Tensor, shape: tuple[int, ...], limit: float | None = None) -> "Scaler":
        """Each column of a table gets its own centre and scale, and all pixels of an image's channel share theirs."""
        if len(shape) == 1:
            return cls(*center_and_spread(x), shape, limit)
        channels = x[:: 1 + x.numel() // (100 * _SAMPLE_ROWS)].double().reshape(-1, *(1, *shape)[-3:])
        pixels = channels.movedim(1, 0).flatten(1)
        each = channels[0, 0].numel()
        center, spread = center_and_spread(pixels.T)
        return cls(center.repeat_interleave(each), spread.repeat_interleave(each), shape)

    def forward(self, x: Tensor) -> Tensor:
        z = (x - self.center) / self.scale
        if self.limit is not None:
            z = z.clamp(-1e6, 1e6)
            z = z * torch.rsqrt(1 + (z / self.limit).square())
        return z.view(len(x), *self.shape)
