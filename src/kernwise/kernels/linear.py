"""The linear kernel."""

import math
from typing import Any

import numpy as np

from kernwise.arrays import Array, like, namespace, to_numpy
from kernwise.arrays.randomness import Generator, normal
from kernwise.kernels.base import Against, Kernel, Start
from kernwise.kernels.parameter import as_parameter
from kernwise.kernels.stationary import per_column


class Linear(Kernel):
    """variance · Σₐ (xₐ − centerₐ)(x′ₐ − centerₐ) / lengthscaleₐ²: Bayesian linear regression.

    Slope a has prior variance ``variance / lengthscale[a]**2``. ``center`` is where the function is pinned to 0;
    it is not learned, and defaults to the training rows' mean. Add a :class:`Constant` for a free intercept.
    """

    def __init__(self, lengthscale: Any = None, variance: Any = None, center: Any = None) -> None:
        self.lengthscale = as_parameter(lengthscale)
        self.variance = as_parameter(variance)
        self.center = None if center is None else np.array(to_numpy(center), np.float64)

    def _scaled(self, x: Array) -> Array:
        if self.center is not None:
            x = x - per_column(like(self.center, x), x, "centres")
        return x * (self.variance.at(x) ** 0.5 / per_column(self.lengthscale.at(x), x, "length-scales"))

    def _against(self, z: Array) -> Against:
        right = self._scaled(z).mT
        return lambda x: self._scaled(x) * right if x.shape[-1] == 1 else self._scaled(x) @ right

    def initialize(self, start: Start) -> None:
        if self.center is None:
            self.center = to_numpy(start.x.mean(0))
        self.lengthscale.default_to(start.spread * math.sqrt(start.x.shape[1]))
        start.set_variance(self.variance)

    def waves(self, x: Array, count: int, generator: Generator) -> Array:
        return self._scaled(x) @ namespace(x).sign(normal([x.shape[1], count], generator, x))

    def __repr__(self) -> str:
        center = "" if self.center is None else f", center={as_parameter(self.center, step=1.0)!r}"
        return f"Linear(lengthscale={self.lengthscale!r}, variance={self.variance!r}{center})"
