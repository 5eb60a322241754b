"""Simulated problems for the two-sample and independence tests. Each maps a generator to (x, y)."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

import kernwise as kw

Pair = tuple[Any, Any]
Problem = Callable[[np.random.Generator], Pair]


def draw(problem: Problem, run: int) -> Pair:
    """The draw that every method sees in this run."""
    return problem(np.random.default_rng([1, run]))


def four_gaussians(rng: np.random.Generator, sd: float, n: int = 500) -> Pair:
    """Unit Gaussians at (±20, ±20); in the second sample one of them has this standard deviation."""
    centres = 20.0 * np.array([[1, 1], [1, -1], [-1, 1], [-1, -1]])
    first, second = rng.integers(4, size=(2, n))
    spread = np.where(second == 0, sd, 1.0)[:, None]
    return centres[first] + rng.normal(size=(n, 2)), centres[second] + spread * rng.normal(size=(n, 2))


def _bump(t: np.ndarray) -> np.ndarray:
    return np.exp(-1 / np.maximum(1 - t**2, 1e-12))


def perturbed_uniform(rng: np.random.Generator, d: int, amplitude: float, n: int = 500) -> Pair:
    """The uniform density on [0, 1]^d against the same with 2^d smooth waves of random sign."""
    signs = rng.choice([-1, 1], size=(2,) * d)
    points = rng.random((4 * n, d))
    cell, t = (2 * points).astype(int), (2 * points) % 1 - 1
    waves = (_bump(4 * t + 3) - _bump(4 * t + 1)).prod(1)
    density = 1 + amplitude * np.e**d * signs[tuple(cell.T)] * waves
    return rng.random((n, d)), points[(1 + amplitude) * rng.random(4 * n) < density][:n]


def blobs(rng: np.random.Generator, ratio: float = 2.0, n: int = 900) -> Pair:
    """A 3 × 3 grid of unit Gaussians, 14 apart; in the second sample each is stretched along the diagonal."""
    stretch = np.array([[np.sqrt(ratio), np.sqrt(ratio)], [-1, 1]]) / np.sqrt(2)
    first, second = 14.0 * rng.integers(3, size=(2, n, 2))
    return first + rng.normal(size=(n, 2)), second + rng.normal(size=(n, 2)) @ stretch


def shifted_column(rng: np.random.Generator, shift: float = 0.3, d: int = 50, n: int = 500) -> Pair:
    """Standard normal columns, of which the first is shifted in the second sample."""
    x, y = rng.normal(size=(2, n, d))
    y[:, 0] += shift
    return x, y


def sinusoid(rng: np.random.Generator, frequency: int, n: int = 300) -> Pair:
    """The density ∝ 1 + sin(ωx) sin(ωy) on [−π, π]²."""
    points = rng.uniform(-np.pi, np.pi, (4 * n, 2))
    kept = points[2 * rng.random(4 * n) < 1 + np.sin(frequency * points).prod(1)][:n]
    return kept[:, :1], kept[:, 1:]


def hyppo_simulation(rng: np.random.Generator, name: str, n: int = 50) -> Pair:
    """One of hyppo's dependent simulations, in one dimension and with its noise."""
    from hyppo.tools import SIMULATIONS

    np.random.seed(rng.integers(2**31))  # hyppo draws from the global generator
    noise = {} if name == "multiplicative_noise" else {"noise": True}
    x, y = SIMULATIONS[name](n, 1, **noise)
    return x.astype(float), y.astype(float)


def autoregressive(
    rng: np.random.Generator, rho: float = 0.9, n: int = 500, columns: int = 1, shift: float = 0.0
) -> Pair:
    """Two independent stationary AR(1) series. ``shift`` moves the second's first column, in standard deviations."""
    from scipy.signal import lfilter

    x, y = lfilter([1], [1, -rho], rng.normal(size=(2, n + 1000, columns)), axis=1)[:, 1000:]
    y[:, 0] += shift / np.sqrt(1 - rho**2)
    return x, y


def null(rng: np.random.Generator, kind: str) -> Pair:
    """Two independent samples of one distribution."""

    def sample(n: int) -> Any:
        if kind == "tied":
            return rng.poisson(0.3, (n, 2))
        if kind == "mixed":
            numbers = np.where(rng.random(n) < 0.1, np.nan, rng.lognormal(size=n))
            return pd.DataFrame({"amount": numbers, "kind": rng.choice(["a", "b", "c"], n, p=[0.6, 0.3, 0.1])})
        return rng.normal(size=(n, 2))

    return (sample(25), sample(150)) if kind == "unequal" else (sample(67), sample(67))


def swapped_digits(rng: np.random.Generator, images: np.ndarray, digits: np.ndarray, n: int = 500) -> Pair:
    """Images of one digit, against others of it of which a tenth are swapped for a digit that looks like it."""
    pair = rng.permutation(rng.choice([(3, 5), (3, 8), (4, 9), (7, 9), (5, 8)]))
    own, other = (rng.permutation(np.flatnonzero(digits == digit)) for digit in pair)
    return images[own[:n]], images[rng.permutation(np.append(own[n : 2 * n - n // 10], other[: n // 10]))]


TWO_SAMPLE: dict[str, Problem] = {
    "Four Gaussians, one with sd 2": partial(four_gaussians, sd=2.0),
    "Four Gaussians, one with sd 0.6": partial(four_gaussians, sd=0.6),
    "Perturbed uniform, d = 1": partial(perturbed_uniform, d=1, amplitude=0.4),
    "Perturbed uniform, d = 2": partial(perturbed_uniform, d=2, amplitude=0.8),
    "Blobs, ε = 2": blobs,
    "50 columns, one shifted by 0.3": shifted_column,
}
SINUSOIDS: dict[str, Problem] = {f"Sinusoid, ω = {w}": partial(sinusoid, frequency=w) for w in (1, 2, 3, 4)}
_SIMULATIONS = """linear exponential cubic joint_normal step quadratic w_shaped spiral uncorrelated_bernoulli
logarithmic fourth_root sin_four_pi sin_sixteen_pi square two_parabolas circle ellipse diamond multiplicative_noise"""
SIMULATIONS: dict[str, Problem] = {name: partial(hyppo_simulation, name=name) for name in _SIMULATIONS.split()}


def _clustered(rng: np.random.Generator, effects: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Rows in random order around their clusters' effects, and their clusters."""
    ids = rng.permutation(
        np.repeat(np.arange(len(effects)), np.ceil(rng.lognormal(1.5, 0.9, len(effects))).astype(int))
    )
    return effects[ids] + 0.4 * rng.normal(size=(len(ids), effects.shape[1])), ids


def other_clusters(rng: np.random.Generator, /, **options: Any) -> Any:
    count = rng.integers(5, 51)
    while True:
        rows, ids = _clustered(rng, rng.normal(size=(count, 2)))
        first = ids < rng.integers(2, count - 1)
        if min(first.sum(), (~first).sum()) >= 4:
            return kw.two_sample_test(rows[first], rows[~first], **{"clusters": (ids[first], ids[~first])} | options)


def same_clusters(rng: np.random.Generator, /, **options: Any) -> Any:
    effects = rng.normal(size=(rng.integers(5, 51), 2))
    (x, first), (y, second) = (_clustered(rng, effects + 0.5 * rng.normal(size=effects.shape)) for _ in range(2))
    return kw.two_sample_test(x, y, **{"clusters": (first, second)} | options)


def pairs(rng: np.random.Generator, /, **options: Any) -> Any:
    effects = rng.normal(size=(rng.integers(5, 51), 2))
    x, y = effects + 0.4 * rng.normal(size=(2, *effects.shape))
    return kw.two_sample_test(x, y, paired="clusters" not in options, **options)


def unrelated_in_clusters(rng: np.random.Generator, /, **options: Any) -> Any:
    rows, ids = _clustered(rng, rng.normal(size=(rng.integers(5, 51), 2)))
    return kw.independence_test(rows[:, 0], rows[:, 1], **{"clusters": ids} | options)


CLUSTERED = {
    "Two samples of different clusters": other_clusters,
    "The same clusters in both samples": same_clusters,
    "Pairs": pairs,
    "Independence": unrelated_in_clusters,
}
