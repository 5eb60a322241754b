"""What a network computes, given its weights. Training calls the same functions with weights that take gradients."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from kernwise.arrays import Array, Plain, namespace
from kernwise.bases import blocks
from kernwise.kernels.deep import apply_network

_LOG_STD_RANGE = -7, 2


@dataclass(frozen=True, eq=False)
class Scaler(Plain):
    """Maps flat (n, d) rows to standardised ones of shape (n, *shape), softly clipped to ±``limit`` if it is set."""

    center: Array
    scale: Array
    shape: tuple[int, ...]
    limit: float | None = None

    def __call__(self, x: Array) -> Array:
        z = (x - self.center) / self.scale
        if self.limit is not None:
            z = z.clip(-1e6, 1e6)
            z = z / namespace(z).sqrt(1 + (z / self.limit) ** 2)
        return z.reshape(len(x), *self.shape)


@dataclass(frozen=True, eq=False)
class Layer(Plain):
    """x ↦ x · weightᵀ + bias, in the precision of the weights."""

    weight: Array
    bias: Array

    def __call__(self, x: Array) -> Array:
        xp = namespace(x)
        if x.dtype == self.weight.dtype:
            return xp.linear(x, self.weight, self.bias)
        return xp.astype(self(xp.astype(x, self.weight.dtype)), x.dtype)


@dataclass(frozen=True, eq=False)
class Cosines(Plain):
    """Embeds each column as its value and a few learned cosines, under a learned gate.

    With a ``focus`` on some columns, the others get no cosines.
    """

    gate: Array
    frequency: Array
    phase: Array
    amplitude: Array
    focus: list[int] | None = None

    def __call__(self, x: Array) -> Array:
        xp, waving = namespace(x), self.focus or slice(None)
        values = x[:, waving]
        count = len(self.frequency) // values.shape[1]
        angles = xp.multiply_add(xp.tile(values, (1, count)), self.frequency, self.phase)
        amplitudes = self.amplitude * xp.tile(self.gate[waving], (count,))
        return xp.concat([x * self.gate, xp.cos(angles) * amplitudes], axis=1)


@dataclass(frozen=True, eq=False)
class Perceptron(Plain):
    """Dense ``layers``, each followed by the ``activation``, between an optional embedding and linear map."""

    cosines: Cosines | None
    layers: Sequence[Layer]
    activation: str
    bottleneck: Layer | None = None

    def hidden(self, x: Array) -> Array:
        """The last hidden layer."""
        xp = namespace(x)
        activation = xp.silu_ if self.activation == "silu" else xp.relu_
        x = x if self.cosines is None else self.cosines(x)
        for layer in self.layers:
            x = activation(xp.linear(x, layer.weight, layer.bias))
        return x

    def __call__(self, x: Array) -> Array:
        return self.hidden(x) if self.bottleneck is None else self.bottleneck(self.hidden(x))


@dataclass(frozen=True, eq=False)
class HeadedNetwork(Plain):
    """``body`` gives features, and a linear ``head`` the mean and log noise std of the standardised target."""

    body: Any
    head: Layer

    def __call__(self, x: Array) -> tuple[Array, Array, Array]:
        """The features (n, width), the mean (n,) and the log noise std (n,), in the dtype of ``x``."""
        features = apply_network(self.body, x)
        return features, *read_head(self.head, features)


def read_head(head: Layer, features: Array) -> tuple[Array, Array]:
    outputs = head(features)
    return outputs[:, 0], outputs[:, 1].clip(*_LOG_STD_RANGE)


def run_in_blocks(function: Any, x: Array) -> Array:
    """``function(x)`` for a function of single rows, without gradients and with its arrays bounded by a block."""
    xp, result = namespace(x), None
    parts = blocks(len(x), max(512, 4 * math.prod(x.shape[1:])))
    with xp.untracked():
        for rows in parts:
            part = function(x[rows])
            if result is None:
                result = xp.empty((len(x), *part.shape[1:]), dtype=part.dtype, device=part.device)
            result[rows] = part
    return result
