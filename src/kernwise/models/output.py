"""One target's predictions, in its own units."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from kernwise.kernels.base import normal
from kernwise.models.fitted import Fitted
from kernwise.models.results import Validation
from kernwise.models.target import Target
from kernwise.storage import storable


@dataclass(frozen=True)
class Query:
    """Flat rows, the share of y's variance that unknown values hide in each, and their noise std if it is known."""

    x: Tensor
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


@storable
@dataclass(frozen=True, eq=False)
class Output:
    """A fitted model and its target. ``log_jacobian`` takes its likelihood to y's units."""

    model: Fitted
    target: Target
    validation: Validation
    log_jacobian: float

    def marginals(self, query: Query) -> Marginals:
        center, function, noise = self.model.moments(query.x)
        parts = center, *self._variances(query, center, function, noise)
        return Marginals(self.target, *(part.numpy(force=True) for part in parts))

    def mean(self, query: Query) -> np.ndarray:
        if self.target.is_log:
            return self.marginals(query).mean
        return self.target.decode(self.model.mean(query.x).numpy(force=True))

    def joint(self, query: Query, with_noise: bool) -> tuple[Tensor, Tensor]:
        """The means (..., q) and the covariance (..., q, q) of rows (..., q, d), differentiable in them."""
        center, matrix, noise = self.model.joint(query.x)
        function, noise = self._variances(query, center, matrix.diagonal(0, -2, -1).clone().clamp(min=0), noise)
        matrix.diagonal(0, -2, -1).copy_(function + with_noise * noise)
        mean = self.target.mean(center, function + noise)
        products = mean[..., :, None] * mean[..., None, :] if self.target.is_log else mean
        return mean, self.target.covariance(products, matrix)

    def covariance(self, query: Query, noise: bool) -> tuple[np.ndarray, ...]:
        return tuple(part.numpy(force=True) for part in self.joint(query, noise))

    def sample(self, query: Query, count: int, noise: bool, generator: torch.Generator) -> np.ndarray:
        draws = self.model.sample(query.x, count, generator)
        independent = self._hidden(query) + (self.marginals(query).noise if noise else 0)
        errors = np.sqrt(independent)[:, None] * normal(draws.shape, generator, draws).numpy(force=True)
        values = draws.numpy(force=True) + errors
        return self.target.decode(values) if noise else self._expected(query, values)

    def functions(self, count: int, generator: torch.Generator) -> Callable[[Query], np.ndarray]:
        draw = self.model.functions(count, generator)
        return lambda query: self._expected(query, draw(query.x).numpy(force=True))

    def _variances(self, query: Query, center: Tensor, function: Tensor, noise: Tensor) -> tuple[Tensor, Tensor]:
        """The model's function and noise variances, with what unknown values hide and with the known noise."""
        known: float | np.ndarray = self.target.known
        if query.noise_std is not None:
            known = self.target.encode(self.target.decode(center.numpy(force=True)), query.noise_std)[1]
        noise = noise + self.model.calibration.scale * noise.new_tensor(known)
        return function + function.new_tensor(self._hidden(query)), noise

    def _expected(self, query: Query, values: np.ndarray) -> np.ndarray:
        """E[y | f] for draws (n, count) of f."""
        noise = self.marginals(query).noise if self.target.is_log else np.zeros(len(values))
        return self.target.mean(values, noise[:, None])

    def _hidden(self, query: Query) -> np.ndarray:
        return query.hidden * self.target.scale**2
