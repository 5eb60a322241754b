"""Choosing the next experiments by Thompson sampling."""

import math
import warnings
from collections.abc import Mapping
from numbers import Integral
from typing import Any

import numpy as np
import torch
from torch import Tensor

from kernwise.kernels.base import normal
from kernwise.models.output import Output, Query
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


def distinct_candidates(query: Query, encoding: Encoding, candidates: Any) -> Tensor:
    """Where each distinct experiment first stands. Columns that the model does not use make no difference.

    A row with a gap where training had none is left out: it cannot be run, yet its uncertainty would favour it.
    """
    columns, keys, is_whole = encoding.inputs(candidates), [query.x], np.ones(len(query.x), bool)
    for position, column in enumerate(columns if isinstance(columns, list) else []):
        encoder = encoding.encoders[position]
        gaps = encoder.unfamiliar(column)
        if encoder.kind in ("boolean", "category", "text"):
            # The encoding gives the same numbers to all the labels that it has not seen.
            labels, codes = column.labels()
            distinct, numbers = np.unique(np.array(labels, object), return_inverse=True)
            keys.append(torch.as_tensor(numbers[codes], device=query.x.device))
            gaps = gaps & (distinct == "")[numbers[codes]]
        if gaps.any():
            cause = f"no value for {encoding.names[position]!r}, which every training row had"
            if gaps.all():
                raise ValueError(f"the candidates have {cause}")
            warnings.warn(f"{gaps.sum():,} of the candidates are left out: they have {cause}", stacklevel=4)
            is_whole &= ~gaps
    whole = torch.as_tensor(is_whole, device=query.x.device)
    # Adding 0 turns −0 into 0.
    first = distinct_rows(torch.column_stack([*keys, whole]).add_(0))[0]
    return first[whole[first]]


def thompson(goals: Goals, query: Query, rows: Tensor, n: int, seed: int) -> np.ndarray:
    """``n`` of the ``rows``, each the best one left under a draw of its own. Memory does not grow as rows × n."""
    # A campaign that kept one seed would otherwise follow the same prior draws in every round, and explore too little.
    generator = torch.Generator().manual_seed((seed + _SEED_STEP * goals[0][0].model.posterior.n_rows) % 2**32)
    hidden = torch.as_tensor(query.hidden, device=rows.device)
    # A draw costs far more than a prediction, so the most promising rows go first, and hopeless ones are skipped.
    ceilings = torch.stack([_ceiling(output, sign, query.x, hidden) for output, sign in goals])
    rows = rows[ceilings.sum(0)[rows].argsort(descending=True, stable=True)]
    chosen: dict[int, None] = {}
    while count := min(n - len(chosen), _DRAWS_A_PASS):
        objectives = _Objectives(goals, count, generator)
        # A draw's choice is among its `count` best rows, since fewer than that are taken before its turn.
        best, leaders = hidden.new_full((count, count), -math.inf), rows.new_zeros(count, count)
        for block in rows.split(_BLOCK_ROWS):
            part = block[(objectives.combine(ceilings[:, block, None]) > best[-1]).any(1)]
            if len(part):
                best, order = torch.cat([best, objectives(query.x[part], hidden[part])]).topk(count, 0)
                leaders = torch.cat([leaders, part[:, None].expand(-1, count)]).gather(0, order)
        for ranking in leaders.T.tolist():
            chosen[next(row for row in ranking if row not in chosen)] = None
        rows = rows[~torch.isin(rows, rows.new_tensor(list(chosen)))]
    return np.array(list(chosen))


def _ceiling(output: Output, sign: int, x: Tensor, hidden: Tensor) -> Tensor:
    """For each row, a value that the signed and standardised target's draws all but never pass."""
    mean, variance, _ = output.model.moments(x)
    ceiling = sign * mean / output.target.scale + _REACH * (variance / output.target.scale**2 + hidden).sqrt()
    if not ceiling.isfinite().all():
        row = int((~ceiling.isfinite()).nonzero()[0])
        raise ValueError(f"the candidate at position {row:,} has values too large to predict from")
    return ceiling


class _Objectives:
    """``count`` random objectives. Each is the worst of the standardised targets' draws, each less a random level.

    Unlike a weighted sum, that can prefer any point of the Pareto front. With one target, it ranks as the draw does.
    """

    def __init__(self, goals: Goals, count: int, generator: torch.Generator) -> None:
        self._draws = [(sign / out.target.scale, out.model.functions(count, generator)) for out, sign in goals]
        self._levels = torch.randn(len(goals), 1, count, generator=generator, dtype=torch.float64)
        self._generator = generator

    def __call__(self, x: Tensor, hidden: Tensor) -> Tensor:
        """The (rows, count) values. ``hidden`` is the share of the variance that unknown values add to each row."""
        values = torch.stack([factor * draw(x) for factor, draw in self._draws])
        if hidden.any():
            values += hidden.sqrt()[:, None] * normal(values.shape, self._generator, values)
        return self.combine(values)

    def combine(self, values: Tensor) -> Tensor:
        """From (targets, rows, count or 1) to (rows, count). It rises with every target."""
        return (values - self._levels.to(values)).amin(0) + _TIE_BREAK * values.sum(0)
