"""Kernels whose amplitude varies from row to row."""

from typing import Any

import torch
from torch import Tensor

from kernwise.kernels.base import Kernel, Start
from kernwise.kernels.parameter import as_parameter
from kernwise.storage import storable


class Scaled(Kernel):
    """a(x) a(x′) · base(x, x′), where a subclass gives a as :meth:`amplitude`."""

    def __init__(self, base: Kernel) -> None:
        super().__init__()
        self.base = base

    def amplitude(self, x: Tensor) -> Tensor:
        raise NotImplementedError

    def forward(self, x: Tensor, z: Tensor) -> Tensor:
        return self.amplitude(x)[..., :, None] * self.amplitude(z)[..., None, :] * self.base.forward(x, z)

    def diagonal(self, x: Tensor) -> Tensor:
        return self.amplitude(x).square() * self.base.diagonal(x)

    def initialize(self, start: Start) -> None:
        self.base.initialize(start)

    def waves(self, x: Tensor, count: int, generator: torch.Generator) -> Tensor:
        return self.amplitude(x)[:, None] * self.base.waves(x, count, generator)

    def draws(self, x: Tensor, rank: int, count: int, seed: int) -> Tensor:
        amplitude = self.amplitude(x)[:, None]
        return amplitude * self.base.draws(x, rank, count, seed) if amplitude.any() else amplitude.repeat(1, count)

    def coordinates(self, x: Tensor) -> Tensor:
        return self.base.coordinates(x)

    def weight(self) -> Tensor | float:
        return self.base.weight()


@storable
class Growing(Scaled):
    """``base`` with the amplitude 1 + slope · (x − center) along the first column: a season that follows a trend."""

    def __init__(self, base: Kernel, slope: Any, center: float) -> None:
        super().__init__(base)
        self.slope, self.center = as_parameter(slope, step=1.0), center

    def amplitude(self, x: Tensor) -> Tensor:
        return 1 + self.slope() * (x[..., 0] - self.center)

    def density(self, frequencies: Tensor) -> Tensor:
        return self.base.density(frequencies)


@storable
class Beyond(Scaled):
    """``base`` times how far the first column lies outside [low, high]: a trend that may turn where the data end."""

    def __init__(self, base: Kernel, low: float, high: float) -> None:
        super().__init__(base)
        self.low, self.high = low, high

    def amplitude(self, x: Tensor) -> Tensor:
        return x[..., 0] - x[..., 0].clamp(self.low, self.high)


@storable
class Modulated(Scaled):
    """``base`` with a positive ``column`` of x, raised to a learned ``power``, as its amplitude."""

    def __init__(self, base: Kernel, column: int, power: Any) -> None:
        super().__init__(base)
        self.column, self.power = column, as_parameter(power, step=0.3)

    def amplitude(self, x: Tensor) -> Tensor:
        return x[..., self.column] ** self.power()


@storable
class Faded(Scaled):
    """``base``, which fades out as a ``column`` of x goes from 0 to 1."""

    def __init__(self, base: Kernel, column: int) -> None:
        super().__init__(base)
        self.column = column

    def amplitude(self, x: Tensor) -> Tensor:
        return 1 - x[..., self.column]

    def forward(self, x: Tensor, z: Tensor) -> Tensor:
        is_whole = not (x[..., self.column].any() or z[..., self.column].any())
        return self.base.forward(x, z) if is_whole else super().forward(x, z)


@storable
class Gated(Scaled):
    """``base`` times a ``column`` of x that is 0 on most rows, which then cost nothing."""

    def __init__(self, base: Kernel, column: int) -> None:
        super().__init__(base)
        self.column = column

    def amplitude(self, x: Tensor) -> Tensor:
        return x[..., self.column]

    def forward(self, x: Tensor, z: Tensor) -> Tensor:
        shape = (*x.shape[:-1], z.shape[-2])
        is_open = x[..., self.column].any(-1) & z[..., self.column].any(-1)
        if not is_open.any():
            return x.new_zeros(()).expand(shape)
        values = x.new_zeros(shape)
        if x.ndim > 2:
            values[is_open] = super().forward(x[is_open], z[is_open])
        else:
            rows = x[:, self.column] != 0
            values[rows] = super().forward(x[rows], z)
        return values

    def coordinates(self, x: Tensor) -> Tensor:
        return x[..., :0]

    def weight(self) -> float:
        return 0.0
