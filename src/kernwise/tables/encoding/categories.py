"""Categories as numbers: indicators for the common levels, and the target's mean in each level."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from kernwise.tables.column import Column
from kernwise.tables.encoding.encoders import Encoded
from kernwise.tables.parsing.strings import DASHES, folded, normal

# Up to this many levels, indicators alone describe a column.
FEW_LEVELS = 4
# Beside the target's means, a level has an indicator if it has this many rows, up to this many levels.
COMMON_ROWS = 300
MAX_INDICATORS = 16
MAX_INDICATORS_WITHOUT_TARGET = 64
FOLDS = 10

_TRUTH = dict.fromkeys(("yes", "y", "t", "1"), "true") | dict.fromkeys(("no", "n", "f", "0"), "false")


def _labels(column: Column, cased: bool, boolean: bool, has_grades: bool | None = None) -> tuple[list[str], np.ndarray]:
    labels, codes = column.labels(cased, has_grades)
    return [_TRUTH.get(label, label) for label in labels] if boolean else labels, codes


def _case_matters(column: Column) -> bool:
    """Return whether two common labels differ only in letter case, as the genotypes Aa and aa do."""
    common = column.cells.text.filter((column.counts >= 5) & ~column.absent()).to_pylist()
    return len(set(map(folded, common))) < len(set(common))


def _shrunk(sums: np.ndarray, counts: np.ndarray, prior_rows: float) -> np.ndarray:
    return sums / (counts + prior_rows)


def target_means(levels: np.ndarray, size: int, y: np.ndarray, train: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the mean of y, centred and shrunk, for each level and for each row.

    Only ``train`` rows count, and each of them gets the mean from the other folds, so no row sees its own target.
    The shrinkage is that of a random-effects model: the variance within levels over the variance between them.
    """
    known, target = levels[train], y[train] - y[train].mean()
    folds = np.random.default_rng(0).integers(FOLDS, size=len(known))
    slots = folds * size + known
    fold_counts, fold_sums = (np.bincount(slots, part, FOLDS * size).reshape(FOLDS, size) for part in (None, target))
    counts, sums = fold_counts.sum(axis=0), fold_sums.sum(axis=0)

    seen, total = np.count_nonzero(counts), target @ target
    explained = np.sum(sums**2 / np.maximum(counts, 1))
    within = (total - explained) / max(len(known) - seen, 1)
    between = (explained - (seen - 1) * within) / max(len(known) - np.sum(counts**2.0) / len(known), 1)
    prior_rows = float(np.clip(within / between, 0.5, 100)) if between > 0 else 100.0

    means = _shrunk(sums, counts, prior_rows)
    rows = means[levels]
    rows[train] = _shrunk(sums - fold_sums, counts - fold_counts, prior_rows).ravel()[slots]
    return means, rows


@dataclass(eq=False)
class CategoryEncoder:
    """``levels`` run from the commonest down, and the first ``indicators`` of them have a column each.

    ``scores`` holds further columns, with a row for each level and a last row for an unseen one.
    """

    levels: list[str]
    indicators: int
    scores: np.ndarray
    cased: bool
    boolean: bool

    @classmethod
    def learn(
        cls, column: Column, y: np.ndarray | None, train: np.ndarray, boolean: bool = False
    ) -> tuple["CategoryEncoder", list[np.ndarray]]:
        """Return the encoder and the encoded columns; ``y`` is (n, targets)."""
        column = column.as_text
        cased = not boolean and _case_matters(column)
        labels, codes = _labels(column, cased, boolean)
        tally: dict[str, int] = {}
        for label, count in zip(labels, column.counts.tolist(), strict=True):
            if count:
                tally[label] = tally.get(label, 0) + count
        # Ties keep their order of appearance, so renaming the levels changes nothing.
        levels = sorted(tally, key=lambda label: -tally[label])
        counts = np.array([tally[label] for label in levels])
        encoder = cls(levels, len(levels), np.empty((len(levels) + 1, 0)), cased, boolean)
        rows = encoder._positions(labels).take(codes)

        extra: list[tuple[np.ndarray, np.ndarray]] = []
        if len(levels) <= 2:
            encoder.indicators = 1
        elif y is not None and len(levels) > FEW_LEVELS:
            encoder.indicators = min(int(np.sum(counts >= COMMON_ROWS)), MAX_INDICATORS)
            extra = [target_means(rows, len(levels) + 1, target, train) for target in y.T]
        elif len(levels) > MAX_INDICATORS_WITHOUT_TARGET:
            # Random directions keep the rarer levels apart without a column for each.
            encoder.indicators = MAX_INDICATORS_WITHOUT_TARGET
            directions = np.random.default_rng(0).normal(size=(8, len(levels) + 1)) / np.sqrt(8)
            directions[:, : encoder.indicators] = directions[:, -1:] = 0
            extra = [(direction, direction[rows]) for direction in directions]
        if extra:
            encoder.scores = np.column_stack([by_level for by_level, _ in extra])
        return encoder, encoder._indicators(rows) + [by_row for _, by_row in extra]

    @property
    def kind(self) -> str:
        return "boolean" if self.boolean else "category"

    @cached_property
    def _known(self) -> dict[str, int]:
        """Each level's position. A saved level is normalised again, so it matches whichever library wrote it."""
        exact = [(normal(level), position) for position, level in enumerate(self.levels)][::-1]
        return {folded(level): position for level, position in exact} | dict(exact)

    def _positions(self, labels: list[str]) -> np.ndarray:
        known, unseen = self._known, len(self.levels)
        found = [known[label] if label in known else known.get(folded(label), unseen) for label in labels]
        return np.array(found, np.int32)

    def _rows(self, column: Column) -> np.ndarray:
        labels, codes = _labels(column, self.cased, self.boolean, any(dash in self._known for dash in DASHES))
        return self._positions(labels).take(codes)

    def _indicators(self, rows: np.ndarray) -> list[np.ndarray]:
        if len(self.levels) == 2:
            return [np.array([1, 0, 0.5])[rows]]
        return [rows == level for level in range(self.indicators)]

    def encode(self, column: Column) -> Encoded:
        rows = self._rows(column)
        return self._indicators(rows) + [score[rows] for score in self.scores.T], rows == len(self.levels)
