"""Printing and reporting how well a model predicts, for fit, evaluate and demo."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from kernwise.cli.examples import Examples
from kernwise.cli.output import show, show_json, show_table
from kernwise.models.data import Data
from kernwise.report import Report, Section
from kernwise.report.columns import columns_section
from kernwise.report.regression import MEASURES, Assessment
from kernwise.tables import Encoding, Table
from kernwise.tables.dates import DAY
from kernwise.tables.kinds import written_kind

# Each column costs a prediction, whose time also grows with the columns.
_IMPORTANCE_ROWS, _IMPORTANCE_CELLS, _IMPORTANCE_COLUMNS = 400, 40_000, 2000


def per_target(attribute: Any) -> list[Any]:
    """Return a fitted attribute as a list, which it already is where a model has several targets."""
    return attribute if isinstance(attribute, list) else [attribute]


def axis_of(X: Table | np.ndarray, encoding: Encoding) -> tuple[str, np.ndarray] | None:
    """Return the column along which the predictions form a curve: the only input, or dates that seldom repeat."""
    if not isinstance(X, Table) or not encoding.is_frame:
        return None
    kinds = {column.name: written_kind(column) for column in X.columns}
    date, clock = (next((X[name] for name in kinds if kinds[name] == kind), None) for kind in ("date", "time"))
    try:
        if list(encoding.kinds.values()) == ["number"]:
            return encoding.names[0], X[encoding.names[0]].numbers()
        if date is None:
            return None
        seconds = date.moments() @ [DAY, 1] + (0 if clock is None else clock.clock())
    except ValueError:
        # A column that cannot be read without the model's help costs only this plot.
        return None
    if np.isnan(seconds).any() or len(np.unique(seconds)) < 0.9 * len(seconds):
        return None
    return date.name, (1e6 * seconds).astype("datetime64[us]")


def held_out_assessments(model: Any, data: Data) -> list[Assessment]:
    """Return each target's assessment on the rows of ``data`` that the fit held out."""
    validations, axis = per_target(model.validation_), axis_of(data.X, model.encoding_)
    importances = held_out_importances(model, data.X[data.positions.searchsorted(validations[0].rows)])
    return [
        Assessment(
            name,
            *(held.y, held.mean, held.std, held.lower, held.upper, held.baseline_mean, held.baseline_std),
            held_out=True,
            importances=weights,
            along=axis and (axis[0], axis[1][data.positions.searchsorted(held.rows)]),
        )
        for name, held, weights in zip(data.names or [], validations, importances, strict=True)
    ]


def held_out_importances(model: Any, X: Table | np.ndarray) -> list[dict[str, float]]:
    """Return, for each target, about how much R² would fall on new rows when a column is shuffled.

    X holds the first target's held-out rows. The final model has seen the held-out rows, so any shuffle that makes it
    forget a row's own target would count as importance. This takes the change from the held-out prediction, less the
    part that follows the row's residual.
    """
    validations, names = per_target(model.validation_), model.encoding_.names
    if not 1 < len(names) <= _IMPORTANCE_COLUMNS:
        return [{}] * len(validations)
    count = min(_IMPORTANCE_ROWS, max(40, _IMPORTANCE_CELLS // len(names)))
    # Every target's held-out rows end with the same ones.
    last = slice(-min(count, *(len(held.rows) for held in validations)), None)
    X = X[last]
    actual, unseen = (np.column_stack([getattr(held, part)[last] for held in validations]) for part in ("y", "mean"))
    intact = model.predict(X).reshape(actual.shape)

    def distances(values: np.ndarray) -> np.ndarray:
        """Return the (columns, targets) mean squares between ``values`` and the predictions after each shuffle."""
        falls = np.transpose([list(part.values()) for part in per_target(model.column_importances(X, values))])
        return falls * _variance(values) + np.mean((intact - values) ** 2, axis=0)

    changes, losses, errors = distances(unseen), distances(actual), np.mean((actual - unseen) ** 2, axis=0)
    covariances = (changes + errors - losses) / 2
    # A row's own target draws its prediction by a share of its residual, from none to all.
    shares = np.clip(covariances / np.maximum(errors, 1e-300), 0, 1)
    rises = changes - shares * (2 * covariances - shares * errors)
    # That share differs between rows, which leaves a little for an ignored column. Its plain rise in error is 0.
    weights = np.minimum(rises, losses - np.mean((intact - actual) ** 2, axis=0)).clip(0) / _variance(actual)
    return [dict(zip(names, part.tolist(), strict=True)) for part in weights.T]


def _variance(values: np.ndarray) -> np.ndarray:
    return np.array([column.var() or 1.0 for column in values.T])


def show_assessment(assessment: Assessment) -> None:
    show(assessment.finding())
    show()
    show_table(assessment.table())
    if leading := assessment.leading_columns():
        show()
        rows = [(name, f"{assessment.importances[name]:.3g}") for name in leading]
        show_table([("Columns that matter", "importance"), *rows])


def _as_json(assessment: Assessment) -> dict[str, Any]:
    result = {"target": assessment.target, **assessment.scores, "baseline": assessment.baseline}
    return result | ({"importances": dict(assessment.importances)} if assessment.importances else {})


def present(
    title: str,
    model: Any,
    examples: Examples,
    assessments: Sequence[Assessment],
    facts: Sequence[dict[str, str]],
    json: bool,
    report: Path | None,
) -> None:
    """Write the report and print the result. ``facts`` says, for each target, how the scores came about."""
    counts = {"rows": examples.earlier + len(examples.y), "skipped": examples.skipped}
    if report is not None:
        table = [("", *examples.y.names)]
        table += [(key.replace("_", " ").capitalize(), *(part[key] for part in facts)) for key in facts[0]]
        rows = f"{counts['rows']:,} rows had a target. {examples.skipped:,} had none, and were skipped."
        sections = [assessment.section() for assessment in assessments]
        sections.append(Section("How it was computed", [" ".join([rows, *examples.labels.notes]), MEASURES], table))
        sections.append(columns_section(model.encoding_))
        Report(title, " ".join(assessment.finding() for assessment in assessments), sections).write(report)
    if json:
        results = [_as_json(assessment) | part for assessment, part in zip(assessments, facts, strict=True)]
        show_json((results[0] if len(results) == 1 else {"targets": results}) | counts)
        return
    for position, (assessment, part) in enumerate(zip(assessments, facts, strict=True)):
        if position:
            show()
        show_assessment(assessment)
        show()
        for key, fact in part.items():
            show(f"{key.replace('_', ' ').capitalize()}: {fact}")
