"""The linear kernel."""

import math
from typing import Any

import torch
from torch import Tensor

from kernwise.kernels.base import Kernel, Start, normal
from kernwise.kernels.parameter import as_parameter
from kernwise.kernels.stationary import per_column
from kernwise.storage import storable


@storable
class Linear(Kernel):
    """variance · Σₐ (xₐ − centerₐ)(x′ₐ − centerₐ) / lengthscaleₐ²: Bayesian linear regression.

    Slope a has prior variance ``variance / lengthscale[a]**2``. ``center`` is where the function is pinned to 0;
    it is not learned, and defaults to the training rows' mean. Add a :class:`Constant` for a free intercept.
    """

    center: Tensor | None

    def __init__(self, lengthscale: Any = None, variance: Any = None, center: Any = None) -> None:
        super().__init__()
        self.lengthscale = as_parameter(lengthscale)
        self.variance = as_parameter(variance)
        self.register_buffer("center", None if center is None else torch.as_tensor(center, dtype=torch.float64))

    def _scaled(self, x: Tensor) -> Tensor:
        if self.center is not None:
            x = x - per_column(self.center, x, "centres")
        return x * (self.variance().sqrt() / per_column(self.lengthscale(), x, "length-scales"))

    def forward(self, x: Tensor, z: Tensor) -> Tensor:
        left, right = self._scaled(x), self._scaled(z).mT
        return left * right if x.shape[-1] == 1 else left @ right

    def initialize(self, start: Start) -> None:
        if self.center is None:
            self.center = start.x.mean(0)
        self.lengthscale.default_to(start.spread * math.sqrt(start.x.shape[1]))
        start.set_variance(self.variance)

    def waves(self, x: Tensor, count: int, generator: torch.Generator) -> Tensor:
        return self._scaled(x) @ normal([x.shape[1], count], generator, x).sign()

    def __repr__(self) -> str:
        center = "" if self.center is None else f", center={as_parameter(self.center, step=1.0)!r}"
        return f"Linear(lengthscale={self.lengthscale!r}, variance={self.variance!r}{center})"
