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
        center, function, noise = (part.numpy(force=True) for part in self.model.moments(query.x))
        known: float | np.ndarray = self.target.known
        if query.noise_std is not None:
            known = self.target.encode(self.target.decode(center), query.noise_std)[1]
        noise = noise + self.model.calibration.scale * known
        return Marginals(self.target, center, function + self._hidden(query), noise)

    def mean(self, query: Query) -> np.ndarray:
        if self.target.is_log:
            return self.marginals(query).mean
        return self.target.decode(self.model.mean(query.x).numpy(force=True))

    def covariance(self, query: Query, noise: bool) -> tuple[np.ndarray, np.ndarray]:
        """The means (n,) and the covariance (n, n)."""
        marginals = self.marginals(query)
        matrix, mean = self.model.covariance(query.x).numpy(force=True), marginals.mean
        np.fill_diagonal(matrix, marginals.function + noise * marginals.noise)
        return mean, self.target.covariance(np.outer(mean, mean) if self.target.is_log else mean, matrix)

    def sample(self, query: Query, count: int, noise: bool, generator: torch.Generator) -> np.ndarray:
        draws = self.model.sample(query.x, count, generator)
        independent = self._hidden(query) + (self.marginals(query).noise if noise else 0)
        errors = np.sqrt(independent)[:, None] * normal(draws.shape, generator, draws).numpy(force=True)
        values = draws.numpy(force=True) + errors
        return self.target.decode(values) if noise else self._expected(query, values)

    def functions(self, count: int, generator: torch.Generator) -> Callable[[Query], np.ndarray]:
        draw = self.model.functions(count, generator)
        return lambda query: self._expected(query, draw(query.x).numpy(force=True))

    def _expected(self, query: Query, values: np.ndarray) -> np.ndarray:
        """E[y | f] for draws (n, count) of f."""
        noise = self.marginals(query).noise if self.target.is_log else np.zeros(len(values))
        return self.target.mean(values, noise[:, None])

    def _hidden(self, query: Query) -> np.ndarray:
        return query.hidden * self.target.scale**2
