"""Random numbers from a generator of either library, or from a record of earlier ones."""

from collections.abc import Sequence
from typing import Any, TypeAlias

import numpy as np

from kernwise.arrays import on_numpy
from kernwise.arrays.libraries import Array, like, to_numpy, torch_namespace

# What ``namespace(x).generator(seed)`` returns, or a ``Tape``.
Generator: TypeAlias = Any


class Tape:
    """Plays ``draws`` back in order. With a ``source``, it adds to them what that generator draws.

    The libraries' generators differ, and NumPy's may change between releases. A tape gives the same numbers anywhere.
    """

    def __init__(self, draws: list[Array], source: Generator = None) -> None:
        self.draws, self.source, self.played = draws, source, 0


def _drawn(generator: Generator, kind: str, *arguments: Any) -> np.ndarray:
    if not isinstance(generator, Tape):
        xp = on_numpy if isinstance(generator, np.random.Generator) else torch_namespace()
        return getattr(xp, kind)(generator, *arguments)
    if generator.source is not None:
        generator.draws.append(_drawn(generator.source, kind, *arguments))
    generator.played += 1
    return to_numpy(generator.draws[generator.played - 1])


def normal(shape: Sequence[int], generator: Generator, x: Array) -> Array:
    """Standard normal draws, with the library, device and dtype of ``x``."""
    return like(_drawn(generator, "normal", shape), x, x.dtype)


def uniform(shape: Sequence[int], generator: Generator, x: Array) -> Array:
    """Uniform draws on [0, 1), with the library, device and dtype of ``x``."""
    return like(_drawn(generator, "uniform", shape), x, x.dtype)


def integers(high: int, shape: Sequence[int], generator: Generator) -> np.ndarray:
    return _drawn(generator, "integers", high, shape)


def permutation(count: int, generator: Generator) -> np.ndarray:
    return _drawn(generator, "permutation", count)


def weighted_choice(weights: Array, count: int, generator: Generator) -> np.ndarray:
    """``count`` distinct positions, drawn in proportion to their weights."""
    return _drawn(generator, "weighted_choice", to_numpy(weights), count)
