"""The spectral mixture kernel."""

import math
from typing import Any

import numpy as np

from kernwise.arrays import Array, like, namespace, to_numpy
from kernwise.arrays.randomness import Generator, integers, normal
from kernwise.kernels.base import Against, GaussianTerm, Kernel, Start, filled
from kernwise.kernels.distance import distances_to
from kernwise.kernels.parameter import Parameter, as_parameter
from kernwise.kernels.periodogram import strongest_frequencies
from kernwise.kernels.stationary import RBF, cosine_pairs, per_column

MAX_COMPONENTS = 10_000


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
        if isinstance(frequency, Parameter) and frequency.step is None:
            frequency = Parameter(frequency.value, frequency.bounds, frequency.fixed, step=1.0)
        self.frequency = as_parameter(frequency, step=1.0)
        self.lengthscale = as_parameter(lengthscale)
        self.variance = as_parameter(variance)
        sizes = {len(p.start) for p in (self.frequency, self.lengthscale, self.variance) if p.start.ndim}
        if len(sizes) > 1 or components < 1:
            raise ValueError("a spectral mixture needs one or more components, and one row for each in every array")
        self.components = sizes.pop() if sizes else components
        if self.components > MAX_COMPONENTS:
            raise ValueError(f"a spectral mixture has at most {MAX_COMPONENTS:,} components, not {self.components:,}")

    def _rows_of(self, parameter: Parameter, x: Array) -> Array:
        value = parameter.at(x)
        return value.reshape(self.components, -1) if value.ndim else filled(value, (self.components, 1), x)

    def gaussian_terms(self, x: Array) -> list[GaussianTerm]:
        arrays = (self._rows_of(parameter, x) for parameter in (self.variance, self.lengthscale, self.frequency))
        return [GaussianTerm(a[0], scale, mu) for a, scale, mu in zip(*arrays, strict=True)]

    def _against(self, z: Array) -> Against:
        xp, terms = namespace(z), self.gaussian_terms(z)
        scales = [per_column(term.lengthscale, z, "length-scales") for term in terms]
        distances = [distances_to(z / scale, RBF.limit) for scale in scales]
        carriers = [carrier(term, z).mT for term in terms]

        def mixture(x: Array) -> Array:
            total = filled(0.0, (*x.shape[:-1], z.shape[-2]), x)
            for term, scale, distance, right in zip(terms, scales, distances, carriers, strict=True):
                envelope = xp.exp_(-0.5 * distance(x / scale))
                total = xp.add_product_(total, envelope, term.variance * carrier(term, x) @ right)
            return total

        return mixture

    def diagonal(self, x: Array) -> Array:
        return filled(self._rows_of(self.variance, x).sum(), x.shape[:-1], x)

    def coordinates(self, x: Array) -> Array:
        return x / namespace(x).min(self._rows_of(self.lengthscale, x), axis=0)

    def initialize(self, start: Start) -> None:
        spread, total = to_numpy(start.spread), 1.0 if start.variance is None else start.variance
        peaks, power = map(to_numpy, strongest_frequencies(start.x, start.y, self.components, start.generator))
        shares = (power / max(float((start.y**2).mean()), 1e-300)).clip(min=1e-4)
        peaks, shares = np.roll(peaks, 1, 0), np.roll(shares, 1)
        peaks[0], shares[0] = 0.0, max(1 - shares[1:].sum(), 0.05)
        jitter = np.exp(0.3 * normal(peaks.shape, start.generator, peaks))
        self.frequency.default_to(peaks)
        self.lengthscale.default_to(start.reach * spread * jitter)
        self.variance.default_to(total * shares)
        # A step of 1 moves a cycle's phase by about a radian over the data.
        steps, first = 1 / (2 * math.pi * spread), self.frequency.start
        if not self.frequency.has_moved:
            self.frequency.restart(first, steps if first.shape[1:] == steps.shape else steps.min())

    def waves(self, x: Array, count: int, generator: Generator) -> Array:
        pairs = math.ceil(count / 2)
        # Every term gets the same number of waves, so that a weak one is not left out.
        term = like((np.arange(pairs) + integers(self.components, (), generator)) % self.components, x)
        spread = normal([pairs, x.shape[1]], generator, x) / self._rows_of(self.lengthscale, x)[term]
        angles = x @ (spread + 2 * math.pi * self._rows_of(self.frequency, x)[term]).T
        amplitudes = (self.components * self._rows_of(self.variance, x)[term, 0]) ** 0.5
        return cosine_pairs(angles, amplitudes, count, generator)


def carrier(term: GaussianTerm, x: Array) -> Array:
    """cos and sin of 2π frequencyᵀx, as (..., n, 2); their inner product is the term's cosine."""
    xp = namespace(x)
    angles = 2 * math.pi * (x * per_column(term.frequency, x, "frequencies a component")).sum(-1)
    return xp.stack([xp.cos(angles), xp.sin(angles)], axis=-1)
