"""From a target's own units to the centred values that a GP models, and back."""

from dataclasses import dataclass

import numpy as np

from kernwise.arrays import Array, namespace

# In logs, a variance beyond this many times the target's would make the mean follow the tail and not the data.
_MAX_LOG_VARIANCE = 4.0


def _log(y: np.ndarray) -> np.ndarray:
    if (y <= 0).any():
        raise ValueError(f"target_transform='log' needs positive targets, and y holds {y.min():g}")
    return np.log(y)


@dataclass(frozen=True)
class Target:
    """The GP models y − ``center``, or log y − ``center``, whose typical size is ``scale``.

    ``known`` is the median of the noise variances that the user gave, and stands in for a new row's.
    """

    center: float
    scale: float
    is_log: bool
    known: float

    @classmethod
    def learn(cls, y: np.ndarray, noise_std: np.ndarray, is_log: bool, center: float | None) -> "Target":
        values, known = cls(0.0, 1.0, is_log, 0.0).encode(y, noise_std)
        if center is None:
            center = float(values.mean() if np.ptp(values) else values[0])
        scale = float(np.sqrt(np.mean((values - center) ** 2)))
        if scale and not 1e-100 < scale < 1e100:
            raise ValueError(f"y's spread is {scale:.3g}, which cannot be squared safely; change its unit")
        return cls(center, scale or 1e-6 * max(abs(center), 1.0), is_log, float(np.median(known)))

    def encode(self, y: np.ndarray, noise_std: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The modelled values, and their known noise variances."""
        if not self.is_log:
            return y - self.center, noise_std**2
        return _log(y) - self.center, np.log1p((noise_std / y) ** 2)

    def decode(self, values: Array) -> Array:
        return namespace(values).exp((values + self.center).clip(max=700)) if self.is_log else values + self.center

    def mean(self, mean: Array, variance: Array) -> Array:
        """The mean in y's units, given a Gaussian's mean and its variance with the noise."""
        return self.decode(mean + 0.5 * self._capped(variance) if self.is_log else mean)

    def covariance(self, products: Array, covariance: Array) -> Array:
        """The covariance or variance in y's units. ``products`` are those of the means in y's units."""
        return products * namespace(products).expm1(self._capped(covariance)) if self.is_log else covariance

    def log_jacobian(self, y: np.ndarray) -> float:
        return -float(_log(y).sum()) if self.is_log else 0.0

    def _capped(self, variance: Array) -> Array:
        return variance.clip(max=_MAX_LOG_VARIANCE * max(self.scale**2, 1.0))
