"""Kernels that are one function of scaled distance."""

import math
from typing import Any

import scipy
import torch
from torch import Tensor

from kernwise.kernels.base import GaussianTerm, Kernel, Start, normal, uniform
from kernwise.kernels.distance import squared_distance
from kernwise.kernels.parameter import as_parameter
from kernwise.kernels.periodogram import strongest_frequencies
from kernwise.storage import storable


def per_column(values: Tensor, x: Tensor, name: str) -> Tensor:
    """``values``, after checking that it has one entry, or one for each column of ``x``."""
    if values.ndim and values.shape[-1] not in (1, x.shape[-1]):
        raise ValueError(f"the kernel has {values.shape[-1]} {name}, but the data has {x.shape[-1]} columns")
    return values


def cosine_pairs(angles: Tensor, count: int, generator: torch.Generator) -> Tensor:
    """√2 cos and √2 sin of (n, ⌈count / 2⌉) angles, each shifted by a random phase."""
    angles = angles + 2 * math.pi * uniform([angles.shape[1]], generator, angles)
    return math.sqrt(2) * torch.cat([angles.cos(), angles.sin()], 1)[:, :count]


class Stationary(Kernel):
    """k(x, x′) = variance · profile(‖(x − x′) / lengthscale‖²).

    Parameters
    ----------
    lengthscale : float, (d,) array, Parameter or None
        In the units of x. A number is shared by all columns; ``None`` learns one for each.
    variance : float, Parameter or None
        k(x, x), in the squared units of y.
    """

    # Squared distances are capped where the profile is below 1e-25: exp is many times slower once it underflows.
    limit = math.inf

    def __init__(self, lengthscale: Any = None, variance: Any = None) -> None:
        super().__init__()
        self.lengthscale = as_parameter(lengthscale)
        self.variance = as_parameter(variance)

    def profile(self, r2: Tensor) -> Tensor:
        """The correlation at squared distance ``r2``."""
        raise NotImplementedError

    def precisions(self, draws: Tensor) -> tuple[Tensor, Tensor]:
        """Turn uniform draws into (t, weight) with profile(r²) = E[weight · exp(−t r² / 2)]."""
        raise ValueError(f"{type(self).__name__} has no random features")

    def coordinates(self, x: Tensor) -> Tensor:
        return x * per_column(self.lengthscale(), x, "length-scales").reciprocal()

    def forward(self, x: Tensor, z: Tensor) -> Tensor:
        scaled = self.coordinates(x)
        r2 = squared_distance(scaled, scaled if z is x else self.coordinates(z), self.limit)
        return self.variance() * self.profile(r2)

    def diagonal(self, x: Tensor) -> Tensor:
        return self.variance().expand(x.shape[:-1])

    def initialize(self, start: Start) -> None:
        self.lengthscale.default_to(start.reach * start.spread * math.sqrt(start.x.shape[1]))
        start.set_variance(self.variance)

    def waves(self, x: Tensor, count: int, generator: torch.Generator) -> Tensor:
        angles, amplitudes = self._angles(x, math.ceil(count / 2), generator)
        return amplitudes.repeat(2)[:count] * cosine_pairs(angles, count, generator)

    def draws(self, x: Tensor, rank: int, count: int, seed: int) -> Tensor:
        generator, pairs = torch.Generator().manual_seed(seed), math.ceil(rank / 2)
        angles, amplitudes = self._angles(x, pairs, generator)
        of_cosines, of_sines = normal([2, pairs, count], generator, x) * amplitudes[:, None] / math.sqrt(pairs)
        return angles.cos() @ of_cosines + angles.sin() @ of_sines

    def _angles(self, x: Tensor, pairs: int, generator: torch.Generator) -> tuple[Tensor, Tensor]:
        """(n, pairs) angles at frequencies from the spectrum, and each one's amplitude."""
        scaled = self.coordinates(x)
        strata = torch.randperm(pairs, generator=generator).to(x)
        precision, weight = self.precisions((strata + 1 - uniform([pairs], generator, x)) / pairs)
        angles = scaled @ (precision.sqrt() * normal([scaled.shape[1], pairs], generator, x))
        return angles, (self.variance() * weight).sqrt()


def _gamma_quantiles(shape: float, quantiles: Tensor) -> Tensor:
    """Quantiles of the gamma distribution with this shape and mean 1."""
    return torch.as_tensor(scipy.special.gammaincinv(shape, quantiles.numpy(force=True)) / shape).to(quantiles)


@storable
class RBF(Stationary):
    """exp(−r²/2): infinitely smooth functions. See :class:`Stationary` for the parameters."""

    limit = 120.0

    def profile(self, r2: Tensor) -> Tensor:
        return (-0.5 * r2).exp_()

    def precisions(self, draws: Tensor) -> tuple[Tensor, Tensor]:
        return torch.ones_like(draws), torch.ones_like(draws)

    def gaussian_terms(self) -> list[GaussianTerm] | None:
        return [GaussianTerm(self.variance(), self.lengthscale())]


@storable
class Matern(Stationary):
    """Functions with no (``nu=0.5``), one (1.5) or two (2.5) derivatives.

    With s = √(2ν) r the profiles are e⁻ˢ, (1 + s) e⁻ˢ and (1 + s + s²/3) e⁻ˢ.
    """

    def __init__(self, lengthscale: Any = None, variance: Any = None, nu: float = 2.5) -> None:
        super().__init__(lengthscale, variance)
        if nu not in (0.5, 1.5, 2.5):
            raise ValueError(f"nu must be 0.5, 1.5 or 2.5, not {nu}")
        self.nu = nu
        self.limit = 66.0**2 / (2 * nu)

    def profile(self, r2: Tensor) -> Tensor:
        return _MaternProfile.apply(r2, self.nu)

    def precisions(self, draws: Tensor) -> tuple[Tensor, Tensor]:
        # Rare high frequencies are all that data leaves uncertain, so they are drawn more often and weighted down.
        return 1 / _gamma_quantiles(self.nu, draws**3), 3 * draws**2

    def density(self, frequencies: Tensor) -> Tensor:
        scale = self.lengthscale().expand(frequencies.shape[1])
        half, nu = frequencies.shape[1] / 2, self.nu
        constant = (2 * math.pi / nu) ** half * math.exp(math.lgamma(nu + half) - math.lgamma(nu))
        decay = (1 + 2 * (math.pi * frequencies * scale).square().sum(1) / nu) ** -(nu + half)
        return self.variance() * scale.prod() * constant * decay


class _MaternProfile(torch.autograd.Function):
    """The default kernel's inner loop. Its slope falls out of its value, which saves most of a backward pass."""

    @staticmethod
    def forward(ctx: Any, r2: Tensor, nu: float) -> Tensor:
        minus_s = r2.sqrt().mul_(-math.sqrt(2 * nu))
        decay = minus_s.exp()
        if nu == 0.5:
            ctx.slope, ctx.factor = (decay / minus_s if ctx.needs_input_grad[0] else None), 0.5
            return decay
        linear = torch.addcmul(decay, minus_s, decay, value=-1, out=minus_s)
        if nu == 1.5:
            ctx.slope, ctx.factor = decay, -1.5
            return linear
        ctx.slope, ctx.factor = linear, -5 / 6
        return torch.addcmul(linear, r2, decay, value=5 / 3, out=decay)

    @staticmethod
    @torch.autograd.function.once_differentiable
    def backward(ctx: Any, upstream: Tensor) -> tuple[Tensor, None]:
        return (upstream * ctx.slope).mul_(ctx.factor), None


@storable
class RationalQuadratic(Stationary):
    """(1 + r²/2α)^(−α): a mixture of RBFs over many length-scales, which narrows as ``alpha`` grows."""

    def __init__(self, lengthscale: Any = None, variance: Any = None, alpha: Any = 1.0) -> None:
        super().__init__(lengthscale, variance)
        self.alpha = as_parameter(alpha)

    def profile(self, r2: Tensor) -> Tensor:
        alpha = self.alpha()
        return torch.exp(-alpha * torch.log1p(r2 / (2 * alpha)))

    def precisions(self, draws: Tensor) -> tuple[Tensor, Tensor]:
        return _gamma_quantiles(self.alpha().item(), draws), torch.ones_like(draws)


@storable
class Periodic(RBF):
    """exp(−2 Σₐ sin²(π τₐ / periodₐ) / lengthscaleₐ²): functions that repeat exactly.

    ``period`` is in the units of x, and starts at the periodogram's peak if it is not given. ``lengthscale`` has
    no unit: the smaller it is, the more detail a cycle has.
    """

    def __init__(self, period: Any = None, lengthscale: Any = None, variance: Any = None) -> None:
        super().__init__(lengthscale, variance)
        self.period = as_parameter(period)

    def coordinates(self, x: Tensor) -> Tensor:
        # On the circle, the squared chord between two angles is 4 sin² of half their difference.
        angles = 2 * math.pi * x / per_column(self.period(), x, "periods")
        return torch.cat([super().coordinates(angles.cos()), super().coordinates(angles.sin())], -1)

    def initialize(self, start: Start) -> None:
        if not self.period.is_set:
            peaks = [strongest_frequencies(x, start.y, 1, start.generator)[0] for x in start.x.split(1, dim=1)]
            self.period.default_to(1 / torch.cat(peaks, 1)[0].abs())
        self.lengthscale.default_to(torch.ones(start.x.shape[1]))
        start.set_variance(self.variance)

    def gaussian_terms(self) -> None:
        return None
