"""Choosing the next experiments by Thompson sampling."""

import math
import warnings
from collections.abc import Mapping
from numbers import Integral
from typing import Any

import numpy as np

from kernwise.arrays import Array, like, namespace, to_numpy
from kernwise.arrays.randomness import Generator, normal
from kernwise.prediction.output import Output, Query
from kernwise.solvers.repeats import distinct_rows
from kernwise.tables import Encoding

# Each target that matters, with 1 if it is to be high and −1 if low.
Goals = list[tuple[Output, int]]

_DRAWS_A_PASS, _BLOCK_ROWS = 256, 2048
# In standard deviations: a draw goes further once in three million times.
_REACH = 5.0
# The weight of the targets' sum beside the worst of them, so that a row never ties with one that dominates it.
_TIE_BREAK = 0.05
# An odd number that spreads row counts over the 32 bits of a seed.
_SEED_STEP = 0x9E3779B1


def goals(maximize: Any, outputs: list[Output], names: list[str] | None) -> Goals:
    """The goals that a ``maximize`` argument stands for."""
    wishes = maximize if isinstance(maximize, Mapping) else dict.fromkeys(range(len(outputs)), maximize)
    if not wishes or not all(isinstance(wish, bool | np.bool_) for wish in wishes.values()):
        raise ValueError(f"maximize must be True, False or a dict from targets to those, not {maximize!r}")
    signs = {}
    for key, wish in wishes.items():
        position = names.index(key) if names and key in names else key
        if not (isinstance(position, Integral) and position in range(len(outputs))):
            raise ValueError(f"the model has no target {key!r}, only {names or list(range(len(outputs)))}")
        signs[int(position)] = 1 if wish else -1
    return [(outputs[position], sign) for position, sign in sorted(signs.items())]


def distinct_candidates(query: Query, encoding: Encoding, candidates: Any) -> np.ndarray:
    """Where each distinct experiment first stands. Columns that the model does not use make no difference.

    A row with a gap where training had none is left out: it cannot be run, yet its uncertainty would favour it.
    """
    columns, keys, is_whole = encoding.inputs(candidates), [to_numpy(query.x)], np.ones(len(query.x), bool)
    for position, column in enumerate(columns if isinstance(columns, list) else []):
        encoder = encoding.encoders[position]
        gaps = encoder.encode(column)[1]
        if encoder.kind in ("boolean", "category", "text"):
            # The encoding gives the same numbers to all the labels that it has not seen.
            labels, codes = column.labels()
            distinct, numbers = np.unique(np.array(labels, object), return_inverse=True)
            keys.append(numbers[codes])
            gaps = gaps & (distinct == "")[numbers[codes]]
        if gaps.any():
            cause = f"no value for {encoding.names[position]!r}, which every training row had"
            if gaps.all():
                raise ValueError(f"the candidates have {cause}")
            warnings.warn(f"{gaps.sum():,} of the candidates are left out: they have {cause}", stacklevel=4)
            is_whole &= ~gaps
    # Adding 0 turns −0 into 0.
    first = distinct_rows(np.column_stack([*keys, is_whole]) + 0)[0]
    return first[is_whole[first]]


def thompson(goals: Goals, query: Query, rows: np.ndarray, n: int, seed: int) -> np.ndarray:
    """``n`` of the ``rows``, each the best one left under a draw of its own. Memory does not grow as rows × n."""
    # A campaign that kept one seed would otherwise follow the same prior draws in every round, and explore too little.
    generator = namespace(query.x).generator((seed + _SEED_STEP * goals[0][0].model.posterior.n_rows) % 2**32)
    # A draw costs far more than a prediction, so the most promising rows go first, and hopeless ones are skipped.
    ceilings = np.stack([_ceiling(output, sign, query) for output, sign in goals])
    rows = rows[np.argsort(-ceilings.sum(0)[rows], kind="stable")]
    chosen: dict[int, None] = {}
    while count := min(n - len(chosen), _DRAWS_A_PASS):
        objectives = _Objectives(goals, count, generator)
        # A draw's choice is among its `count` best rows, since fewer than that are taken before its turn.
        best, leaders = np.full((count, count), -math.inf), np.zeros((count, count), int)
        for start in range(0, len(rows), _BLOCK_ROWS):
            block = rows[start : start + _BLOCK_ROWS]
            if len(part := block[(objectives.combine(ceilings[:, block, None]) > best[-1]).any(1)]):
                values = np.vstack([best, objectives(query.x[like(part, query.x)], query.hidden[part])])
                order = np.argsort(-values, axis=0)[:count]
                best = np.take_along_axis(values, order, 0)
                leaders = np.take_along_axis(np.vstack([leaders, part[:, None].repeat(count, 1)]), order, 0)
        for ranking in leaders.T.tolist():
            chosen[next(row for row in ranking if row not in chosen)] = None
        rows = rows[~np.isin(rows, list(chosen))]
    return np.array(list(chosen))


def _ceiling(output: Output, sign: int, query: Query) -> np.ndarray:
    """For each row, a value that the signed and standardised target's draws all but never pass."""
    marginals = output.marginals(query)
    ceiling = (sign * marginals.center + _REACH * np.sqrt(marginals.function)) / output.target.scale
    if len(wild := np.flatnonzero(~np.isfinite(ceiling))):
        raise ValueError(f"the candidate at position {wild[0]:,} has values too large to predict from")
    return ceiling


class _Objectives:
    """``count`` random objectives. Each is the worst of the standardised targets' draws, each less a random level.

    Unlike a weighted sum, that can prefer any point of the Pareto front. With one target, it ranks as the draw does.
    """

    def __init__(self, goals: Goals, count: int, generator: Generator) -> None:
        self._draws = [(sign / out.target.scale, out.centred_functions(count, generator)) for out, sign in goals]
        self._levels = normal([len(goals), 1, count], generator, np.empty(0))
        self._generator = generator

    def __call__(self, x: Array, hidden: np.ndarray) -> np.ndarray:
        """The (rows, count) values. ``hidden`` is the share of the variance that unknown values add to each row."""
        values = np.stack([factor * draw(x) for factor, draw in self._draws])
        if hidden.any():
            values += np.sqrt(hidden)[:, None] * normal(values.shape, self._generator, values)
        return self.combine(values)

    def combine(self, values: np.ndarray) -> np.ndarray:
        """From (targets, rows, count or 1) to (rows, count). It rises with every target."""
        return (values - self._levels).min(0) + _TIE_BREAK * values.sum(0)
