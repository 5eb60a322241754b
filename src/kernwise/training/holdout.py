"""Which rows are held out. They should stand to the training rows as new rows will."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from kernwise.tables import Timeline
from kernwise.training.dataset import Dataset

_MAX_HELD, _MAX_RANDOM_HELD = 2000, 20_000
_MANY_VALUES, _MAX_COPIES, _TELLING_COLUMNS = 20, 4, 16
_RANDOM = "random rows"


@dataclass(frozen=True)
class Split:
    """Positions of the training and held-out rows, each in random order, and the rule in words."""

    train: np.ndarray
    held: np.ndarray
    rule: str
    is_random: bool

    @property
    def order(self) -> np.ndarray:
        return np.concatenate([self.train, self.held])

    @property
    def train_mask(self) -> np.ndarray:
        return np.bincount(self.train, minlength=len(self.train) + len(self.held)) > 0


def _copies(data: Dataset) -> np.ndarray | None:
    """Labels for the sets of equal rows, if their sizes show that rows were copied.

    A row whose twin is trained on then says nothing about a new row.
    """
    _, labels, sizes = np.unique(data.y[:, 0], return_inverse=True, return_counts=True)
    if len(sizes) >= _MANY_VALUES and np.gcd.reduce(sizes) > 1:
        # The whole table may have been copied, and a column or two numbered anew.
        agreeing = [len(_parted(labels, values)[1]) == len(sizes) for values in data.some_columns(_TELLING_COLUMNS)]
        if 2 * sum(agreeing) >= len(agreeing):
            return labels
    for values in data.some_columns(_TELLING_COLUMNS):
        if len(sizes) > 0.99 * len(data):
            return None
        labels, sizes = _parted(labels, values)
    return labels if _are_unnatural(np.bincount(sizes, minlength=_MAX_COPIES + 2)) else None


def _parted(labels: np.ndarray, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Labels for the sets of rows that also agree in ``values``, and those sets' sizes."""
    keys = labels * len(labels) + np.unique(values, return_inverse=True)[1]
    return np.unique(keys, return_inverse=True, return_counts=True)[1:]


def _are_unnatural(counts: np.ndarray) -> bool:
    """Whether independent draws could not give ``counts[k]`` sets of each size k.

    Such sizes follow a mixture of Poisson distributions, for which k! counts[k] is log-convex. So where there are
    many pairs for each single row, there must be triples too.
    """
    k = np.arange(2, _MAX_COPIES + 1)
    doubt = 2 * counts**0.5
    least = k / (k + 1) * (counts - doubt)[k].clip(0) ** 2 / ((counts + doubt)[k - 1] + 1)
    return bool((least > 3 * counts[k + 1] + 3).any())


def split_sample(
    data: Dataset, total: int, rng: np.random.Generator, column_options: dict[str, Any]
) -> tuple[Split, Callable[[Dataset], np.ndarray]]:
    """The split of a sample of ``total`` rows, and which of any further rows are on its held-out side."""
    if (keys := data.groups) is not None:
        split = hold_out(data.y, rng, _codes(keys), None, total)
        return split, lambda part: np.isin(np.asarray(part.groups), keys[split.held])
    reading = {name: column_options.get(name) for name in ("missing", "dates")}
    if timeline := Timeline.find(data.X, data.y, share=len(data) / total, **reading):
        split = hold_out(data.y, rng, None, timeline.order, total)
        return split, lambda part: timeline.is_from(timeline.order[len(split.train)], part.X)
    split = hold_out(data.y, rng, _copies(data), None, total, "sets of copied rows")
    return split, lambda part: np.zeros(len(part), bool)


def _codes(keys: np.ndarray) -> np.ndarray:
    """0, 1, 2 and so on, in order of first appearance, so that the groups' names make no difference."""
    _, first, codes = np.unique(keys, return_index=True, return_inverse=True)
    return first.argsort().argsort()[codes]


def hold_out(
    y: np.ndarray,
    rng: np.random.Generator,
    groups: np.ndarray | None,
    time_order: np.ndarray | None,
    total: int,
    kind: str = "groups",
) -> Split:
    """Whole groups where given, the latest block of a time series, or else random rows. y is (n, targets)."""
    n = len(y)
    count = min(round(min(0.2 * n, max(0.1 * n, 400))), _MAX_HELD)
    count = max(count, min(n - 1, 1))
    order = rng.permutation(n)
    if groups is not None:
        sizes = np.bincount(groups)
        if len(sizes) < 2:
            raise ValueError("groups holds one value, so no group can be held out; leave it out")
        shuffled = rng.permutation(len(sizes))
        # A group's rows err together, so the calibration needs many groups and not only many rows.
        taken = max(np.searchsorted(sizes[shuffled].cumsum(), count) + 1, min(round(0.2 * len(sizes)), 100))
        taken = min(taken, len(sizes) - 1)
        is_held, rule = np.isin(groups, shuffled[:taken]), f"{taken:,} of {len(sizes):,} {kind}, whole"
    elif time_order is not None:
        is_held, rule = np.isin(np.arange(n), time_order[n - count :]), "the latest rows in time"
    else:
        count = max(count, min(total // 100, _MAX_RANDOM_HELD, n // 10))
        # One row from each stretch of the sorted target, or a few rows could miss all its rare large values.
        ranked = order[y[order, 0].argsort(kind="stable")]
        edges = np.linspace(0, n, count + 1).astype(int)
        picks = rng.integers(edges[:-1], edges[1:])
        is_held, rule = np.isin(np.arange(n), ranked[picks]), _RANDOM
    return Split(order[~is_held[order]], order[is_held[order]], rule, rule == _RANDOM)
