"""From flat input rows to the rows that a GP sees."""

import math
from dataclasses import dataclass
from typing import Any

from kernwise.arrays import Array, Plain, namespace
from kernwise.kernels.deep import apply_network
from kernwise.prediction.networks import HeadedNetwork, Scaler, run_in_blocks
from kernwise.prediction.novelty import Novelty
from kernwise.solvers import Posterior

# A network's noise estimate comes from rows that it has fitted, so its smallest values are not believed.
_NOISE_FLOOR = 0.01


@dataclass(frozen=True, eq=False)
class Affine(Plain):
    """(x − center) @ matrix, where a vector stands for a diagonal matrix."""

    center: Array
    matrix: Array

    def __call__(self, x: Array) -> Array:
        return (x - self.center) * self.matrix if self.matrix.ndim == 1 else (x - self.center) @ self.matrix


class Embedding(Plain):
    """Takes rows of any dtype and gives float64."""

    def __call__(self, x: Array) -> Array:
        raise NotImplementedError

    def features(self, x: Array) -> Array:
        """The learned features alone."""
        return self(x)

    @property
    def bodies(self) -> list[Any]:
        """The feature networks within."""
        return []


def as_double(x: Array) -> Array:
    xp = namespace(x)
    return x if x.dtype == xp.float64 else xp.astype(x, xp.float64)


def embed(embedding: Embedding | None, x: Array) -> Array:
    """The rows as the GP sees them."""
    if embedding is None:
        return as_double(x)
    return embedding(x) if len(x) == 1 or namespace(x).tracks(x) else run_in_blocks(embedding, x)


@dataclass(frozen=True, eq=False)
class Bottleneck(Embedding):
    """The standardised outputs of one network."""

    scaler: Scaler
    network: Any
    output_map: Affine

    def __call__(self, x: Array) -> Array:
        return self.output_map(apply_network(self.network, self.scaler(x)))

    @property
    def bodies(self) -> list[Any]:
        return [self.network]


def noise_shape(roughness: Array) -> Array:
    """The noise's relative std, from |residual|^⅔ relative to its mean, less 1."""
    return (1 + roughness).clip(min=0.2) ** 1.5


@dataclass(frozen=True, eq=False)
class InputEmbedding(Embedding):
    """[0, noise shape, novelty, inputs]. ``roughness`` predicts what :func:`noise_shape` takes."""

    novelty: Novelty
    roughness: Posterior | None = None

    def features(self, x: Array) -> Array:
        return as_double(x)

    def __call__(self, x: Array) -> Array:
        xp, x = namespace(x), as_double(x)
        zeros = xp.zeros_like(x[:, :1])
        shape = 1 + zeros if self.roughness is None else noise_shape(self.roughness.mean(x))[:, None]
        return xp.concat([zeros, shape, self.novelty(x)[:, None], x], axis=1)


@dataclass(frozen=True, eq=False)
class NetworkEmbedding(Embedding):
    """[prediction, noise shape, novelty, main components of the hidden layer, inputs under the learned metric]."""

    scaler: Scaler
    networks: list[HeadedNetwork]
    feature_map: Affine
    input_map: Affine
    novelty: Novelty
    feature_novelty: Novelty | None
    target_scale: float
    typical_noise: float
    max_shape: float = math.inf

    def features(self, x: Array) -> Array:
        return self.feature_map(pooled(self.networks, self.scaler(x))[0])

    def __call__(self, x: Array) -> Array:
        xp, scaled = namespace(x), self.scaler(x)
        hidden, mean, noise = pooled(self.networks, scaled)
        shape = xp.sqrt(noise / self.typical_noise + _NOISE_FLOOR).clip(max=self.max_shape)
        features, novelty = self.feature_map(hidden), self.novelty(x)
        if self.feature_novelty is not None:
            novelty = xp.maximum(novelty, self.feature_novelty(features))
        leading = [part[:, None] for part in (self.target_scale * mean, shape, novelty)]
        return xp.concat([*leading, features, self.input_map(scaled.reshape(len(x), -1))], axis=1)

    @property
    def bodies(self) -> list[Any]:
        return [network.body for network in self.networks]


def pooled(networks: list[HeadedNetwork], scaled: Array) -> tuple[Array, Array, Array]:
    """The networks' hidden layers side by side, their mean prediction, and their noise variance plus disagreement."""
    xp, (hidden, means, log_stds) = namespace(scaled), zip(*(network(scaled) for network in networks), strict=True)
    if len(networks) == 1:
        return hidden[0], means[0], xp.exp(2 * log_stds[0])
    mean = sum(means[1:], means[0]) / len(networks)
    noises = [xp.exp(2 * log_std) + (own - mean) ** 2 for own, log_std in zip(means, log_stds, strict=True)]
    return xp.concat(hidden, axis=1), mean, sum(noises[1:], noises[0]) / len(networks)
