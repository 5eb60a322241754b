"""Which of two numbers causes the other, by the evidence of a model for each direction.

In each, effect = m(causes) + s(causes) · noise, with GPs for m and log s, and noise of any shape. The true direction
often needs no more than this. Its reverse does, unless m is a line and everything is Gaussian.
"""

import zlib
from collections.abc import Sequence

import numpy as np

from kernwise.causal.arrows.confidence import MOST
from kernwise.stats.conditional import inverse_root, normal_scores, raise_evidence, smooth_values
from kernwise.stats.entropy import log_densities, untied

_ROUNDS = 4
# In widths of the middle 90% of the distinct values.
_FARTHEST = 20
# Student's t with this many degrees of freedom weighs the rows, so that outliers bend neither GP.
_TAILS = 5.0
# The share of a cause's log density that is a flat one's. A curve piles values up, so the variable that fills its
# range more evenly is more often the cause. In simulations a share from 0.1 to 0.3 decides the most pairs rightly.
_FLAT = 0.15
# What the models' own flaws add to the standard error of the score, in nats a row, and the log odds of one such
# error. They make the confidence about the share of simulated pairs that are decided rightly.
_FLAWS = 0.02
_ODDS = 1.2


def weigh_direction(x: np.ndarray, y: np.ndarray, parents: Sequence[np.ndarray] = ()) -> tuple[float, float]:
    """By how many nats a row x → y beats y → x, and the support for it. ``parents`` are other causes' bases."""
    rows = _is_near(x) & _is_near(y)
    first, second, known = _standard(x[rows]), _standard(y[rows]), [basis[rows] for basis in parents]
    alone, flats = zip(*(_log_likelihoods(values, [], known) for values in (first, second)), strict=True)
    forward = alone[0] + _log_likelihoods(second, [first], known)[0]
    backward = alone[1] + _log_likelihoods(first, [second], known)[0]
    evenness = (flats[0] - alone[0].mean()) - (flats[1] - alone[1].mean())
    score, n = float(np.mean(forward - backward) + _FLAT * evenness), len(first)
    error = np.hypot(np.std(forward - backward) / np.sqrt(n), _FLAWS)
    # Between variables that are independent, the flat share alone would decide.
    dependence = max(forward.sum(), backward.sum()) - alone[0].sum() - alone[1].sum()
    most = float(np.clip(dependence / 2 - np.log(n), 0, MOST))
    return score, float(np.clip(_ODDS * score / error, -most, most))


def _is_near(values: np.ndarray) -> np.ndarray:
    """The rows that are not so far from the rest that they alone would set the scale."""
    low, high = np.quantile(np.unique(values), [0.05, 0.95], method="nearest")
    return np.abs(values - (low + high) / 2) <= _FARTHEST * (high - low)


def _standard(values: np.ndarray) -> np.ndarray:
    # The ties' seed comes from the ranks, so that swapping x and y only changes the score's sign.
    seed = zlib.crc32(np.unique(values, return_inverse=True)[1].astype(np.int64).tobytes())
    values = untied(values / (np.abs(values).max() + 1e-300), seed)
    return (values - np.median(values)) / (values.std() + 1e-300)


def curves(values: np.ndarray) -> np.ndarray:
    """The basis of the GP on one number."""
    return smooth_values(normal_scores(values), int(min(2 * len(values) ** (1 / 3), 24)))


def _log_likelihoods(effect: np.ndarray, causes: list[np.ndarray], known: list[np.ndarray]) -> tuple[np.ndarray, float]:
    """Each row's, less its share of the evidence's charge for the two GPs; and their mean if the noise were flat."""
    bases = [*known, *map(curves, causes)]
    noise, log_scale, charge = _fit(effect, bases, causes) if bases else (effect, np.zeros(len(effect)), 0.0)
    rest = log_scale + charge / len(effect)
    return log_densities(noise) - rest, -float(np.log(np.ptp(np.quantile(noise, [0.01, 0.99])) + 1e-300) + rest.mean())


def _fit(effect: np.ndarray, bases: list[np.ndarray], lines: list[np.ndarray]) -> tuple[np.ndarray, np.ndarray, float]:
    """The standardised noise, log s, and the charge. m is fitted given s, and log s given m by Fisher's scoring.

    Only m has the ``lines``, which would let s grow without bound along a heavy tail.
    """
    n, sizes = len(effect), [basis.shape[1] for basis in bases]
    basis = np.column_stack([*(basis - basis.mean(0) for basis in bases), *lines, np.ones(n)])
    parts, bounded = np.repeat(np.arange(len(bases) + len(lines) + 1), sizes + [1] * (len(lines) + 1)), sum(sizes)
    weights, log_variance = np.ones(n), np.zeros(n)
    for step in range(_ROUNDS):
        mean, charge = _regress(basis, parts, effect, weights)
        squares = (effect - mean) ** 2 + 1e-12
        if not step:
            log_variance = np.full(n, np.log(2 * np.median(squares)))
        for _ in range(2):
            scaled = squares * np.exp(-log_variance)
            trust = (_TAILS + 1) / (_TAILS + scaled)
            wanted = log_variance + (trust * scaled - 1) * (_TAILS + 3) / _TAILS
            level = wanted.mean()
            log_variance, more = _regress(basis[:, :bounded], parts[:bounded], wanted - level, np.ones(n))
            log_variance += level
        weights = trust * np.exp(level - log_variance)
    return (effect - mean) * np.exp(-log_variance / 2), log_variance / 2, charge + more


def _regress(basis: np.ndarray, parts: np.ndarray, target: np.ndarray, weights: np.ndarray) -> tuple[np.ndarray, float]:
    """A GP's mean for noise variances in proportion to 1 / ``weights``, and the evidence's charge for it."""
    weighted, n = basis.T * weights, len(target)
    gram, moment, total = weighted @ basis, weighted @ target, float(weights @ target**2) + 1e-30
    penalties = raise_evidence(gram, moment, total, n, parts, np.ones(parts.max() + 1), steps=8)
    root, ridge = inverse_root(gram, penalties[parts])
    solution = root.T @ (root @ moment)
    noise = weights @ (target - basis @ solution) ** 2 / n + 1e-30
    charge = ridge @ solution**2 / noise / 2 - np.log(root.diagonal()).sum() - np.log(ridge).sum() / 2
    return basis @ solution, float(charge)


def has_enough_values(values: np.ndarray) -> bool:
    """On a variable with few values, or mostly one, residuals show its steps and not its noise."""
    counts = np.unique(values, return_counts=True)[1]
    return len(counts) > 10 and 2 * counts.max() < len(values)
