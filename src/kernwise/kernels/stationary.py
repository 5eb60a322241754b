"""Kernels that are one function of scaled distance."""

import math
from collections.abc import Callable
from typing import Any

from kernwise.arrays import Array, like, namespace, to_numpy
from kernwise.arrays.randomness import Generator, normal, permutation, uniform
from kernwise.kernels.base import Against, Among, GaussianTerm, Kernel, Start, filled
from kernwise.kernels.distance import distances_among, distances_to
from kernwise.kernels.parameter import as_parameter
from kernwise.kernels.periodogram import strongest_frequencies


def per_column(values: Array, x: Array, name: str) -> Array:
    """``values``, after checking that it has one entry, or one for each column of ``x``."""
    if values.ndim and values.shape[-1] not in (1, x.shape[-1]):
        raise ValueError(f"the kernel has {values.shape[-1]} {name}, but the data has {x.shape[-1]} columns")
    return values


def cosine_pairs(angles: Array, amplitudes: Array, count: int, generator: Generator) -> Array:
    """√2 cos and √2 sin of (n, ⌈count / 2⌉) angles, each shifted by a random phase and times its amplitude."""
    xp = namespace(angles)
    angles = angles + 2 * math.pi * uniform([angles.shape[1]], generator, angles)
    waves = xp.concat([xp.cos(angles), xp.sin(angles)], axis=1)
    return (math.sqrt(2) * xp.concat([amplitudes, amplitudes]) * waves)[:, :count]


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
        self.lengthscale = as_parameter(lengthscale)
        self.variance = as_parameter(variance)

    def profile(self, r2: Array) -> Array:
        """The correlation at squared distance ``r2``."""
        raise NotImplementedError

    def precisions(self, draws: Array) -> tuple[Array, Array]:
        """Turn uniform draws into (t, weight) with profile(r²) = E[weight · exp(−t r² / 2)]."""
        raise ValueError(f"{type(self).__name__} has no random features")

    def coordinates(self, x: Array) -> Array:
        return x * (1 / per_column(self.lengthscale.at(x), x, "length-scales"))

    def _against(self, z: Array) -> Against:
        scaled, variance = self.coordinates(z), self.variance.at(z)
        distances = distances_to(scaled, self.limit)
        return lambda x: variance * self.profile(distances(scaled if x is z else self.coordinates(x)))

    def _among(self, z: Array) -> Among | None:
        if (distances := distances_among(self.coordinates(z), self.limit)) is None:
            return None
        variance = self.variance.at(z)
        return lambda x, around: variance * self.profile(distances(self.coordinates(x), around))

    def diagonal(self, x: Array) -> Array:
        return filled(self.variance.at(x), x.shape[:-1], x)

    def initialize(self, start: Start) -> None:
        self.lengthscale.default_to(start.reach * start.spread * math.sqrt(start.x.shape[1]))
        start.set_variance(self.variance)

    def waves(self, x: Array, count: int, generator: Generator) -> Array:
        return cosine_pairs(*self._angles(x, math.ceil(count / 2), generator), count, generator)

    def draws(self, x: Array, rank: int, count: int, seed: int) -> Array:
        xp = namespace(x)
        generator, pairs = xp.generator(seed), math.ceil(rank / 2)
        angles, amplitudes = self._angles(x, pairs, generator)
        of_cosines, of_sines = normal([2, pairs, count], generator, x) * amplitudes[:, None] / math.sqrt(pairs)
        cosines, sines = xp.rough_waves(angles)
        return cosines @ of_cosines + sines @ of_sines

    def _angles(self, x: Array, pairs: int, generator: Generator) -> tuple[Array, Array]:
        """(n, pairs) angles at frequencies from the spectrum, and each one's amplitude."""
        scaled = self.coordinates(x)
        strata = like(permutation(pairs, generator), x, x.dtype)
        precision, weight = self.precisions((strata + 1 - uniform([pairs], generator, x)) / pairs)
        angles = scaled @ (precision**0.5 * normal([scaled.shape[1], pairs], generator, x))
        return angles, (self.variance.at(x) * weight) ** 0.5


def _gamma_quantiles(shape: float, quantiles: Array) -> Array:
    """Quantiles of the gamma distribution with this shape and mean 1."""
    from scipy.special import gammaincinv

    return like(gammaincinv(shape, to_numpy(quantiles)) / shape, quantiles, quantiles.dtype)


class RBF(Stationary):
    """exp(−r²/2): infinitely smooth functions. See :class:`Stationary` for the parameters."""

    limit = 120.0

    def profile(self, r2: Array) -> Array:
        return namespace(r2).exp_(-0.5 * r2)

    def precisions(self, draws: Array) -> tuple[Array, Array]:
        return filled(1.0, draws.shape, draws), filled(1.0, draws.shape, draws)

    def gaussian_terms(self, x: Array) -> list[GaussianTerm] | None:
        return [GaussianTerm(self.variance.at(x), self.lengthscale.at(x))]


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

    def profile(self, r2: Array) -> Array:
        return namespace(r2).with_slope(self._profile_and_slope, r2)

    def _profile_and_slope(self, r2: Array) -> tuple[Array, Callable[[Array], Array]]:
        """The default kernel's inner loop. Its slope falls out of its value, which saves most of a backward pass."""
        xp = namespace(r2)
        minus_s = xp.sqrt(r2)
        minus_s *= -math.sqrt(2 * self.nu)
        decay = xp.exp(minus_s)
        if self.nu == 0.5:
            return decay, lambda upstream: (upstream * decay).div_(minus_s).mul_(0.5)
        minus_s *= decay
        linear = xp.subtract(decay, minus_s, out=minus_s)
        if self.nu == 1.5:
            return linear, lambda upstream: (upstream * decay).mul_(-1.5)
        decay *= r2
        decay *= 5 / 3
        decay += linear
        return decay, lambda upstream: (upstream * linear).mul_(-5 / 6)

    def precisions(self, draws: Array) -> tuple[Array, Array]:
        # Rare high frequencies are all that data leaves uncertain, so they are drawn more often and weighted down.
        return 1 / _gamma_quantiles(self.nu, draws**3), 3 * draws**2

    def density(self, frequencies: Array) -> Array:
        scale = filled(self.lengthscale.at(frequencies), frequencies.shape[1:], frequencies)
        half, nu = frequencies.shape[1] / 2, self.nu
        constant = (2 * math.pi / nu) ** half * math.exp(math.lgamma(nu + half) - math.lgamma(nu))
        decay = (1 + 2 * ((math.pi * frequencies * scale) ** 2).sum(1) / nu) ** -(nu + half)
        return self.variance.at(frequencies) * scale.prod() * constant * decay


class RationalQuadratic(Stationary):
    """(1 + r²/2α)^(−α): a mixture of RBFs over many length-scales, which narrows as ``alpha`` grows."""

    def __init__(self, lengthscale: Any = None, variance: Any = None, alpha: Any = 1.0) -> None:
        super().__init__(lengthscale, variance)
        self.alpha = as_parameter(alpha)

    def profile(self, r2: Array) -> Array:
        xp, alpha = namespace(r2), self.alpha.at(r2)
        return xp.exp(-alpha * xp.log1p(r2 / (2 * alpha)))

    def precisions(self, draws: Array) -> tuple[Array, Array]:
        return _gamma_quantiles(self.alpha.at(draws).item(), draws), filled(1.0, draws.shape, draws)


class Periodic(RBF):
    """exp(−2 Σₐ sin²(π τₐ / periodₐ) / lengthscaleₐ²): functions that repeat exactly.

    ``period`` is in the units of x, and starts at the periodogram's peak if it is not given. ``lengthscale`` has
    no unit: the smaller it is, the more detail a cycle has.
    """

    def __init__(self, period: Any = None, lengthscale: Any = None, variance: Any = None) -> None:
        super().__init__(lengthscale, variance)
        self.period = as_parameter(period)

    def coordinates(self, x: Array) -> Array:
        # On the circle, the squared chord between two angles is 4 sin² of half their difference.
        xp, angles = namespace(x), 2 * math.pi * x / per_column(self.period.at(x), x, "periods")
        return xp.concat([super().coordinates(xp.cos(angles)), super().coordinates(xp.sin(angles))], axis=-1)

    def initialize(self, start: Start) -> None:
        if not self.period.is_set:
            peaks = [strongest_frequencies(x[:, None], start.y, 1, start.generator)[0] for x in start.x.T]
            self.period.default_to([1 / abs(peak.item()) for peak in peaks])
        self.lengthscale.default_to([1.0] * start.x.shape[1])
        start.set_variance(self.variance)

    def gaussian_terms(self, x: Array) -> None:
        return None
