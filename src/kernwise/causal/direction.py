"""kw.causal_direction"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from kernwise.causal.arrows.confidence import ENOUGH, confidence
from kernwise.causal.arrows.noise_model import has_enough_values, weigh_direction
from kernwise.solvers.optimize import one_blas_thread
from kernwise.stats.conditional import MIN_ROWS, Source
from kernwise.stats.samples import paired_samples


@dataclass(frozen=True)
class Direction:
    """What :func:`kernwise.causal_direction` found.

    Attributes
    ----------
    direction : "x->y", "y->x" or None
        ``None`` when the data do not say.
    score : float
        By how much the log evidence for x → y exceeds that for y → x, for each row. It is above 0 where x causes y.
    confidence : float
        How sure the sign of the score is, from 0.5 to 0.99.
    n_rows : int
        The rows that have both values.
    reason : str
        The verdict in words.
    """

    direction: str | None
    score: float
    confidence: float
    n_rows: int
    reason: str


def causal_direction(x: Any, y: Any) -> Direction:
    """Say which of two numbers causes the other, by the evidence of GPs whose noise may vary with the cause.

    It assumes that one of them does, and that effect = m(cause) + s(cause) · noise in their own units. It abstains
    where both directions fit, as for a line with Gaussian noise.

    Parameters
    ----------
    x, y : arrays or columns of shape (n,)
        Rows in which either is missing are left out.

    Returns
    -------
    Direction
    """
    columns = []
    for name, sample in zip("xy", paired_samples(x, y, MIN_ROWS), strict=True):
        first, *others = Source.read(sample, name).columns
        if others or first.levels is not None:
            found = f"has {1 + len(others)} columns" if others else "holds categories or text"
            raise ValueError(f"{name} {found}; causal_direction takes one column of numbers, and discover any table")
        columns.append(first.values)
    pair = np.array(columns)[:, ~np.isnan(columns).any(0)]
    if (n := pair.shape[1]) < MIN_ROWS:
        raise ValueError(f"too few rows have both x and y: {n}, where {MIN_ROWS} are needed")
    if not np.ptp(pair, axis=1).all():
        return Direction(None, 0.0, 0.5, n, "one of them is constant")
    with one_blas_thread():
        score, support = weigh_direction(*pair)
    if not all(map(has_enough_values, pair)):
        return Direction(None, score, 0.5, n, "one of them has too few values to show its noise")
    if abs(support) < ENOUGH:
        reason = "both directions fit about as well" if support else "they show too little dependence"
        return Direction(None, score, confidence(abs(support)), n, reason)
    cause, effect = "xy" if support > 0 else "yx"
    reason = f"{effect} is better explained as a function of {cause} with noise than the reverse"
    return Direction(f"{cause}->{effect}", score, confidence(abs(support)), n, reason)
