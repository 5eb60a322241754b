"""The result of scoring a regression model, as a sentence, a table and a report's sections."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from kernwise.prediction.metrics import score
from kernwise.report.page import Picture, Section

_NORMAL_95 = 1.959963984540054
DRAWN_ROWS = 20_000


def _figure(value: float) -> str:
    return f"{value:,.0f}" if 1000 <= abs(value) < 1e12 else f"{value:.4g}"


@dataclass(frozen=True)
class Totals:
    """The scores of the model and the baseline on ``count`` rows, and their targets' mean and variance."""

    count: int
    mean: float
    variance: float
    scores: dict[str, float]
    baseline: dict[str, float]

    def __add__(self, other: "Totals") -> "Totals":
        count = self.count + other.count
        share = other.count / count

        def pooled(first: float, second: float) -> float:
            return first + share * (second - first)

        gap = other.mean - self.mean
        variance = pooled(self.variance, other.variance) + share * (1 - share) * gap**2

        def rescored(first: dict[str, float], second: dict[str, float]) -> dict[str, float]:
            square = pooled(first["rmse"] ** 2, second["rmse"] ** 2)
            errors = {"rmse": square**0.5, "r2": 1 - square / variance if variance > 0 else 0.0}
            return errors | {name: pooled(first[name], second[name]) for name in ("nll", "coverage")}

        scores, baseline = rescored(self.scores, other.scores), rescored(self.baseline, other.baseline)
        return Totals(count, pooled(self.mean, other.mean), variance, scores, baseline)


@dataclass(frozen=True)
class Assessment:
    """One target's predictions, with 95% intervals, on rows where it is known.

    The baseline predicts the training rows' mean and std for every row. ``along`` names and holds a column of dates,
    or the only input, against which the rows can be drawn. Where the arrays are a sample, ``whole`` covers all rows.
    """

    target: str
    y: np.ndarray
    mean: np.ndarray
    std: np.ndarray
    lower: np.ndarray
    upper: np.ndarray
    baseline_mean: float
    baseline_std: float
    held_out: bool = False
    importances: Mapping[str, float] = field(default_factory=dict)
    along: tuple[str, np.ndarray] | None = None
    whole: Totals | None = None

    @cached_property
    def totals(self) -> Totals:
        if self.whole is not None:
            return self.whole
        y, mean, std = self.y, self.baseline_mean, self.baseline_std
        baseline = score(y, mean, std, mean - _NORMAL_95 * std, mean + _NORMAL_95 * std)
        scores = score(y, self.mean, self.std, self.lower, self.upper)
        return Totals(len(y), float(y.mean()), float(y.var()), scores, baseline)

    @property
    def scores(self) -> dict[str, float]:
        return self.totals.scores

    @property
    def baseline(self) -> dict[str, float]:
        return self.totals.baseline

    def joined(self, other: "Assessment") -> "Assessment":
        """Return the scores of both sets of rows, with a random sample of at most ``DRAWN_ROWS`` of them to draw."""
        whole = self.totals + other.totals
        rng, size = np.random.default_rng(whole.count), min(DRAWN_ROWS, whole.count)
        from_other = np.count_nonzero(rng.choice(whole.count, size, replace=False) < other.totals.count)
        first = np.sort(rng.choice(len(self.y), size - from_other, replace=False))
        second = np.sort(rng.choice(len(other.y), from_other, replace=False))

        def sample(mine: np.ndarray, theirs: np.ndarray) -> np.ndarray:
            return np.concatenate([mine[first], theirs[second]])

        along = None
        if self.along is not None and other.along is not None and self.along[0] == other.along[0]:
            along = self.along[0], sample(self.along[1], other.along[1])
        names = "y", "mean", "std", "lower", "upper"
        arrays: dict[str, Any] = {name: sample(getattr(self, name), getattr(other, name)) for name in names}
        return replace(self, **arrays, along=along, whole=whole)

    def finding(self) -> str:
        error, baseline, coverage = self.scores["rmse"], self.baseline["rmse"], self.scores["coverage"]
        versus = f"{1 - error / baseline:.0%} less than" if error < 0.995 * baseline else "no better than"
        count = self.totals.count
        rows = f"{count:,} {'held-out ' * self.held_out}row{'s' * (count != 1)}"
        too_few = coverage < 0.95 - max(0.03, 3 * np.sqrt(0.95 * 0.05 / count))
        return (
            f"On {rows}, the model predicts {self.target} with a typical error (RMSE) of {_figure(error)}, {versus} "
            f"always guessing the average, and its 95% intervals hold {'only ' * int(too_few)}{coverage:.0%} of the "
            "actual values."
        )

    def table(self) -> list[Sequence[str]]:
        rows = [
            (name, _figure(part["rmse"]), f"{part['r2']:.3f}", f"{part['nll']:.3f}", f"{part['coverage']:.1%}")
            for name, part in (("model", self.scores), ("constant baseline", self.baseline))
        ]
        return [("", "RMSE", "R²", "NLL", "95% coverage"), *rows]

    def leading_columns(self, most: int = 8) -> list[str]:
        """Return the columns whose importance is not negligible beside the greatest, from that one down."""
        ranked = sorted(self.importances, key=self.importances.__getitem__, reverse=True)[:most]
        return [name for name in ranked if self.importances[name] > max(0, 0.01 * self.importances[ranked[0]])]

    def pictures(self) -> list[Picture]:
        from kernwise import plots

        y, mean, lower, upper = self.y, self.mean, self.lower, self.upper
        pictures = [
            Picture(
                lambda ax: plots.predicted_against_actual(y, mean, lower, upper, name=self.target, ax=ax),
                "Each dot is a row. The nearer the dashed line, the better the prediction.",
            ),
            Picture(
                lambda ax: plots.calibration(y, mean, self.std, ax=ax),
                "Whether the stated uncertainty is right. Below the grey band the model is too sure of itself, and "
                "above it too cautious.",
            ),
        ]
        if self.along is not None:
            name, x = self.along
            pictures.append(
                Picture(
                    lambda ax: plots.fit_with_band(
                        x, mean, lower, upper, data=(x, y), xlabel=name, ylabel=self.target, ax=ax
                    ),
                    f"The predictions and their 95% intervals along {name}.",
                    wide=True,
                )
            )
        if len(self.importances) > 1:
            pictures.append(
                Picture(
                    lambda ax: plots.column_importances(self.importances, ax=ax),
                    "How much worse the predictions get when one column is shuffled. This shows what the model "
                    "relies on, not what causes what.",
                    wide=True,
                )
            )
        return pictures

    def section(self) -> Section:
        return Section(f"How well {self.target} is predicted", table=self.table(), pictures=self.pictures())


MEASURES = (
    "RMSE is the root of the mean squared error, in the target's units. R² is the share of the target's variance that "
    "is explained. NLL is the mean negative log density of the actual values; lower is better, and it punishes both "
    "error and misplaced confidence. The constant baseline gives every row the training rows' mean and spread."
)
