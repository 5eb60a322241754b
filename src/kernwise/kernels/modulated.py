"""Kernels whose amplitude varies from row to row."""

from typing import Any

from kernwise.arrays import Array, namespace
from kernwise.arrays.randomness import Generator
from kernwise.kernels.base import Against, Among, Kernel, Start, filled
from kernwise.kernels.neighborhoods import Neighborhoods
from kernwise.kernels.parameter import as_parameter


class Scaled(Kernel):
    """a(x) a(x′) · base(x, x′), where a subclass gives a as :meth:`amplitude`."""

    def __init__(self, base: Kernel) -> None:
        self.base = base

    def amplitude(self, x: Array) -> Array:
        raise NotImplementedError

    def _against(self, z: Array) -> Against:
        return self._scaled(z, self.base.against(z))

    def _scaled(self, z: Array, base: Against) -> Against:
        right = self.amplitude(z)[..., None, :]
        return lambda x: self.amplitude(x)[..., :, None] * right * base(x)

    def _among(self, z: Array) -> Among:
        base, known = self.base.among(z), namespace(z).contiguous(self.amplitude(z))
        # A switch is mostly all on or all off, and then costs nothing.
        level = next((level for level in (0, 1) if (known == level).all()), None)

        def scaled(x: Array, around: Neighborhoods) -> Array:
            new = self.amplitude(x)
            if level == 0 or (level == 1 and (new == 1).all()):
                return base(x, around) if level else filled(0.0, around.shape, x)
            amplitudes = around.rows(known, new)
            if (is_open := amplitudes.any(1)).all():
                return around.products(amplitudes) * base(x, around)
            values = filled(0.0, around.shape, x)
            if is_open.any():
                some = Neighborhoods(around.near[is_open])
                values[is_open] = some.products(amplitudes[is_open]) * base(x[is_open], some)
            return values

        return scaled

    def diagonal(self, x: Array) -> Array:
        return self.amplitude(x) ** 2 * self.base.diagonal(x)

    def initialize(self, start: Start) -> None:
        self.base.initialize(start)

    def waves(self, x: Array, count: int, generator: Generator) -> Array:
        return self.amplitude(x)[:, None] * self.base.waves(x, count, generator)

    def draws(self, x: Array, rank: int, count: int, seed: int) -> Array:
        amplitude = self.amplitude(x)[:, None]
        return amplitude * self.base.draws(x, rank, count, seed) if amplitude.any() else filled(0.0, (len(x), count), x)

    def coordinates(self, x: Array) -> Array:
        return self.base.coordinates(x)

    def typical_variance(self, x: Array) -> Array | float:
        return self.base.typical_variance(x)


class Growing(Scaled):
    """``base`` with the amplitude 1 + slope · (x − center) along the first column: a season that follows a trend."""

    def __init__(self, base: Kernel, slope: Any, center: float) -> None:
        super().__init__(base)
        self.slope, self.center = as_parameter(slope, step=1.0), center

    def amplitude(self, x: Array) -> Array:
        return 1 + self.slope.at(x) * (x[..., 0] - self.center)

    def density(self, frequencies: Array) -> Array:
        return self.base.density(frequencies)


class Beyond(Scaled):
    """``base`` times how far the first column lies outside [low, high]: a trend that may turn where the data end."""

    def __init__(self, base: Kernel, low: float, high: float) -> None:
        super().__init__(base)
        self.low, self.high = low, high

    def amplitude(self, x: Array) -> Array:
        return x[..., 0] - x[..., 0].clip(self.low, self.high)


class Modulated(Scaled):
    """``base`` with a positive ``column`` of x, raised to a learned ``power``, as its amplitude."""

    def __init__(self, base: Kernel, column: int, power: Any) -> None:
        super().__init__(base)
        self.column, self.power = column, as_parameter(power, step=0.3)

    def amplitude(self, x: Array) -> Array:
        return x[..., self.column] ** self.power.at(x)


class Faded(Scaled):
    """``base``, which fades out as a ``column`` of x goes from 0 to 1."""

    def __init__(self, base: Kernel, column: int) -> None:
        super().__init__(base)
        self.column = column

    def amplitude(self, x: Array) -> Array:
        return 1 - x[..., self.column]

    def _against(self, z: Array) -> Against:
        base = self.base.against(z)
        faded = self._scaled(z, base)
        return faded if z[..., self.column].any() else lambda x: faded(x) if x[..., self.column].any() else base(x)


class Gated(Scaled):
    """``base`` times a ``column`` of x that is 0 on most rows, which then cost nothing."""

    def __init__(self, base: Kernel, column: int) -> None:
        super().__init__(base)
        self.column = column

    def amplitude(self, x: Array) -> Array:
        return x[..., self.column]

    def _against(self, z: Array) -> Against:
        xp, whole, z_is_open = namespace(z), super()._against, z[..., self.column].any(-1)

        def gated(x: Array) -> Array:
            values = xp.zeros((*x.shape[:-1], z.shape[-2]), dtype=x.dtype, device=x.device)
            if (is_open := z_is_open & x[..., self.column].any(-1)).any():
                rows = is_open if x.ndim > 2 else x[:, self.column] != 0
                values[rows] = whole(z[rows] if x.ndim > 2 else z)(x[rows])
            return values

        return gated

    def coordinates(self, x: Array) -> Array:
        return x[..., :0]

    def typical_variance(self, x: Array) -> float:
        return 0.0
