"""Printing and reporting how well a model predicts, for fit, evaluate and demo."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from kernwise.cli.examples import Examples
from kernwise.cli.importances import held_out_importances
from kernwise.cli.options import notes_on
from kernwise.cli.output import show, show_json, show_table
from kernwise.cli.predictions import per_target
from kernwise.report import Report, Section
from kernwise.report.columns import columns_section
from kernwise.report.regression import MEASURES, Assessment
from kernwise.tables import Encoding, Table
from kernwise.tables.inference.kinds import written_kind
from kernwise.tables.parsing.dates import DAY

if TYPE_CHECKING:
    from kernwise.training.dataset import Dataset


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


def held_out_assessments(model: Any, data: "Dataset") -> list[Assessment]:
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
    notes = notes_on(examples.labels)
    if report is not None:
        table = [("", *examples.y.names)]
        table += [(key.replace("_", " ").capitalize(), *(part[key] for part in facts)) for key in facts[0]]
        rows = f"{counts['rows']:,} rows had a target. {examples.skipped:,} had none, and were skipped."
        sections = [assessment.section() for assessment in assessments]
        sections.append(Section("How it was computed", [" ".join([rows, *notes]), MEASURES], table))
        sections.append(columns_section(model.encoding_))
        Report(title, " ".join(assessment.finding() for assessment in assessments), sections).write(report)
    if json:
        results = [_as_json(assessment) | part for assessment, part in zip(assessments, facts, strict=True)]
        left_out = {"left_out": model.encoding_.left_out} if assessments[0].held_out else {}
        show_json((results[0] if len(results) == 1 else {"targets": results}) | counts | left_out | {"notes": notes})
        return
    for position, (assessment, part) in enumerate(zip(assessments, facts, strict=True)):
        if position:
            show()
        show_assessment(assessment)
        show()
        for key, fact in part.items():
            show(f"{key.replace('_', ' ').capitalize()}: {fact}")
