"""The spectral mixture kernel."""

import math
from typing import Any

import torch
from torch import Tensor

from kernwise.kernels.base import GaussianTerm, Kernel, Start, normal
from kernwise.kernels.distance import squared_distance
from kernwise.kernels.parameter import Parameter, as_parameter
from kernwise.kernels.periodogram import strongest_frequencies
from kernwise.kernels.stationary import RBF, cosine_pairs, per_column
from kernwise.storage import storable


@storable
class SpectralMixture(Kernel):
    """Σ_q variance_q · exp(−½‖τ / lengthscale_q‖²) · cos(2π frequency_qᵀτ), with τ = x − x′.

    Its spectral density is a mixture of Gaussians, so it can approach any stationary kernel.

    Parameters
    ----------
    components : int
        The number of terms, q. Arrays that are given overrule it.
    frequency : (q, d) or (q,) array, Parameter or None
        In cycles per unit of x. By default one term starts at 0 and the rest at the periodogram's peaks.
    lengthscale : (q, d) or (q,) array, Parameter or None
        How far each cycle stays in phase, in the units of x.
    variance : (q,) array, Parameter or None
    """

    def __init__(
        self, components: int = 4, frequency: Any = None, lengthscale: Any = None, variance: Any = None
    ) -> None:
        super().__init__()
        if isinstance(frequency, Parameter) and frequency.step is None:
            frequency = Parameter(frequency.value, frequency.bounds, frequency.fixed, step=1.0)
        self.frequency = as_parameter(frequency, step=1.0)
        self.lengthscale = as_parameter(lengthscale)
        self.variance = as_parameter(variance)
        sizes = {len(p.start) for p in (self.frequency, self.lengthscale, self.variance) if p.start.ndim}
        if len(sizes) > 1 or components < 1:
            raise ValueError("a spectral mixture needs one or more components, and one row for each in every array")
        self.components = sizes.pop() if sizes else components

    def _rows_of(self, parameter: Parameter) -> Tensor:
        value = parameter()
        return value.reshape(self.components, -1) if value.ndim else value.expand(self.components, 1)

    def gaussian_terms(self) -> list[GaussianTerm]:
        arrays = map(self._rows_of, (self.variance, self.lengthscale, self.frequency))
        return [GaussianTerm(a[0], scale, mu) for a, scale, mu in zip(*arrays, strict=True)]

    def forward(self, x: Tensor, z: Tensor) -> Tensor:
        total = x.new_zeros(())
        for term in self.gaussian_terms():
            scale = per_column(term.lengthscale, x, "length-scales")
            envelope = (-0.5 * squared_distance(x / scale, z / scale, RBF.limit)).exp_()
            total = torch.addcmul(total, envelope, term.variance * carrier(term, x) @ carrier(term, z).mT)
        return total

    def diagonal(self, x: Tensor) -> Tensor:
        return self._rows_of(self.variance).sum().expand(x.shape[:-1])

    def coordinates(self, x: Tensor) -> Tensor:
        return x / self._rows_of(self.lengthscale).amin(0)

    def initialize(self, start: Start) -> None:
        spread, total = start.spread, 1.0 if start.variance is None else start.variance
        peaks, power = strongest_frequencies(start.x, start.y, self.components, start.generator)
        peaks, shares = peaks.roll(1, 0), (power / start.y.square().mean().clamp(min=1e-300)).roll(1).clamp(min=1e-4)
        peaks[0], shares[0] = 0.0, (1 - shares[1:].sum()).clamp(min=0.05)
        jitter = torch.exp(0.3 * normal(peaks.shape, start.generator, peaks))
        self.frequency.default_to(peaks)
        self.lengthscale.default_to(start.reach * spread * jitter)
        self.variance.default_to(total * shares)
        # A step of 1 moves a cycle's phase by about a radian over the data.
        steps = 1 / (2 * math.pi * spread)
        if self.frequency.raw.count_nonzero() == 0:
            self.frequency.step = steps if self.frequency.start.shape[1:] == steps.shape else steps.min()

    def waves(self, x: Tensor, count: int, generator: torch.Generator) -> Tensor:
        pairs = math.ceil(count / 2)
        # Every term gets the same number of waves, so that a weak one is not left out.
        term = (torch.arange(pairs) + torch.randint(self.components, (), generator=generator)) % self.components
        spread = normal([pairs, x.shape[1]], generator, x) / self._rows_of(self.lengthscale)[term]
        angles = x @ (spread + 2 * math.pi * self._rows_of(self.frequency)[term]).T
        amplitudes = (self.components * self._rows_of(self.variance)[term, 0]).sqrt()
        return amplitudes.repeat(2)[:count] * cosine_pairs(angles, count, generator)


def carrier(term: GaussianTerm, x: Tensor) -> Tensor:
    """cos and sin of 2π frequencyᵀx, as (..., n, 2); their inner product is the term's cosine."""
    assert term.frequency is not None
    angles = 2 * math.pi * (x * per_column(term.frequency, x, "frequencies a component")).sum(-1)
    return torch.stack([angles.cos(), angles.sin()], -1)
