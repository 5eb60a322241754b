"""A sample's columns one by one, as numbers or as levels."""

from dataclasses import dataclass

import numpy as np
from torch import Tensor

from kernwise.stats.samples import Sample, measure
from kernwise.tables import Column, Encoding
from kernwise.tables.inference.hints import TIME_WORDS
from kernwise.tables.names import words

_IMAGE_SUMMARIES = 8


@dataclass(frozen=True)
class Variable:
    """``values`` is (n,), with NaN where one is missing. For a category it holds positions in ``levels``."""

    name: str
    values: np.ndarray
    levels: list[str] | None = None
    is_clock: bool = False

    def __getitem__(self, rows: slice | np.ndarray) -> "Variable":
        return Variable(self.name, self.values[rows], self.levels, self.is_clock)

    @property
    def varies_in_number(self) -> bool:
        """Whether it holds numbers that are not all the same, and so can be an axis of a plot."""
        known = self.values[~np.isnan(self.values)]
        return self.levels is None and bool((known != known[:1]).any())


def variables(sample: Sample, encoding: Encoding, rows: Tensor) -> list[Variable]:
    """Each column of a table or matrix. Text is grouped into topics, and images give a few random projections."""
    if encoding.image_shape is not None:
        directions = rows.new_tensor(np.random.default_rng(0).normal(size=(_IMAGE_SUMMARIES, rows.shape[1])))
        return [Variable("image", values) for values in (directions @ rows.T).numpy()]
    if isinstance(sample, np.ndarray):
        return list(map(Variable, encoding.names, sample.T))
    found = []
    for source, (name, kind) in enumerate(encoding.kinds.items()):
        variable = column_variable(sample[name], kind, getattr(encoding.encoders[source], "cased", False))
        if kind == "text":
            axes = rows.numpy()[:, encoding.sources == source]
            topics = ((axes - axes.mean(0)) / (axes.std(0) + 1e-12)).argmax(1)
            variable = Variable(name, np.where(np.isnan(variable.values), np.nan, topics), [""] * axes.shape[1])
        found.append(variable)
    return found


def column_variable(column: Column, kind: str, cased: bool = False) -> Variable:
    """One column of this kind. Words become levels, which letter case tells apart if ``cased``."""
    if kind not in ("category", "boolean", "text"):
        is_clock = kind != "number" or bool(TIME_WORDS.intersection(words(column.name)))
        return Variable(column.name, measure(column), is_clock=is_clock)
    labels, codes = column.labels(cased)
    levels = list(dict.fromkeys(labels))
    position = {label: index if label else np.nan for index, label in enumerate(levels)}
    return Variable(column.name, np.array([position[label] for label in labels], float)[codes], levels)


def rank_shares(values: np.ndarray) -> np.ndarray:
    """(rank − ½) / n within each row of a (k, n) array without NaN. Ties get their mean rank."""
    order, n = np.argsort(values), values.shape[1]
    order += n * np.arange(len(values))[:, None]
    ordered = values.take(order)
    is_new = np.ones(values.shape, bool)
    is_new[:, 1:] = ordered[:, 1:] != ordered[:, :-1]
    middles = np.arange(n) + 0.5
    if not is_new.all():
        starts = np.flatnonzero(is_new)
        counts = np.diff(starts, append=values.size)
        middles = np.repeat(starts % n + counts / 2, counts).reshape(values.shape)
    shares = np.empty(values.shape)
    shares.reshape(-1)[order] = middles / n
    return shares
