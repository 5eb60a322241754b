"""One target's predictions, in its own units."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from kernwise.arrays import Array, Plain, like, namespace, to_numpy
from kernwise.arrays.randomness import Generator, normal
from kernwise.prediction.calibration import Calibration
from kernwise.prediction.member import Member
from kernwise.prediction.results import Validation
from kernwise.prediction.target import Target


@dataclass(frozen=True)
class Query:
    """Flat rows, the share of y's variance that unknown values hide in each, and their noise std if it is known."""

    x: Array
    hidden: np.ndarray
    noise_std: np.ndarray | None = None


@dataclass(frozen=True)
class Marginals:
    """Each row's Gaussian, on the scale that the GP models."""

    target: Target
    center: np.ndarray
    function: np.ndarray
    noise: np.ndarray

    @property
    def mean(self) -> np.ndarray:
        return self.target.mean(self.center, self.function + self.noise)

    def std(self, noise: bool = True) -> np.ndarray:
        return np.sqrt(self.target.covariance(self.mean**2, self.function + noise * self.noise))

    def interval(self, half_width: float) -> tuple[np.ndarray, np.ndarray]:
        reach = half_width * np.sqrt(self.function + self.noise)
        return self.target.decode(self.center - reach), self.target.decode(self.center + reach)


@dataclass(frozen=True, eq=False)
class Output(Plain):
    """A target's model, and the calibration of its variances. ``log_jacobian`` takes its likelihood to y's units."""

    model: Member
    calibration: Calibration
    target: Target
    validation: Validation
    log_jacobian: float

    def marginals(self, query: Query) -> Marginals:
        center, function, noise = map(to_numpy, self.model.moments(query.x))
        return Marginals(self.target, center, *self._variances(query, center, function, noise))

    def mean(self, query: Query) -> np.ndarray:
        if self.target.is_log:
            return self.marginals(query).mean
        return self.target.decode(to_numpy(self.model.mean(query.x)))

    def joint(self, query: Query, with_noise: bool) -> tuple[Array, Array]:
        """The means (..., q) and the covariance (..., q, q) of rows (..., q, d), differentiable in them."""
        xp, (center, matrix, noise) = namespace(query.x), self.model.joint(query.x)
        function, noise = self._variances(query, center, xp.copy(xp.diagonal(matrix)).clip(min=0), noise)
        matrix *= self.calibration.scale
        xp.diagonal(matrix)[...] = function + with_noise * noise
        mean = self.target.mean(center, function + noise)
        products = mean[..., :, None] * mean[..., None, :] if self.target.is_log else mean
        return mean, self.target.covariance(products, matrix)

    def covariance(self, query: Query, noise: bool) -> tuple[np.ndarray, ...]:
        return tuple(map(to_numpy, self.joint(query, noise)))

    def sample(self, query: Query, count: int, noise: bool, generator: Generator) -> np.ndarray:
        draws = to_numpy(self.model.sample(query.x, count, generator, self.calibration.scale**0.5))
        independent = self._hidden(query) + (self.marginals(query).noise if noise else 0)
        values = draws + np.sqrt(independent)[:, None] * normal(draws.shape, generator, draws)
        return self.target.decode(values) if noise else self._expected(query, values)

    def functions(self, count: int, generator: Generator) -> Callable[[Query], np.ndarray]:
        draw = self.centred_functions(count, generator)
        return lambda query: self._expected(query, draw(query.x))

    def centred_functions(self, count: int, generator: Generator) -> Callable[[Array], np.ndarray]:
        """Calibrated draws on the scale that the GP models, as a callable from flat rows to (n, count) values."""
        draw = self.model.functions(count, generator, self.calibration.scale**0.5)
        return lambda x: to_numpy(draw(x))

    def _variances(self, query: Query, center: Array, function: Array, noise: Array) -> tuple[Array, Array]:
        """The calibrated function and noise variances, with what unknown values hide and with the known noise."""
        known: float | np.ndarray = self.target.known
        if query.noise_std is not None:
            known = self.target.encode(self.target.decode(to_numpy(center)), query.noise_std)[1]
        function = self.calibration.scale * function + like(self._hidden(query), function)
        return function, self.calibration.variances(noise + like(known, noise))

    def _expected(self, query: Query, values: np.ndarray) -> np.ndarray:
        """E[y | f] for draws (n, count) of f."""
        noise = self.marginals(query).noise if self.target.is_log else np.zeros(len(values))
        return self.target.mean(values, noise[:, None])

    def _hidden(self, query: Query) -> np.ndarray:
        return query.hidden * self.target.scale**2
