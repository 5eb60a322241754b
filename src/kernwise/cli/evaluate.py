"""kernwise evaluate"""

from pathlib import Path
from typing import TYPE_CHECKING, Any

from kernwise.cli.options import READING, Data, Json, ModelFile, Names, Reading, ReportFile, load_regressor, source_name
from kernwise.cli.output import check_outputs
from kernwise.cli.predictions import note_outside, per_target

if TYPE_CHECKING:
    from kernwise.cli.examples import Examples
    from kernwise.report.regression import Assessment


def evaluate(
    model: ModelFile,
    data: Data,
    /,
    *,
    target: Names = None,
    labels: str | None = None,
    json: Json = False,
    report: ReportFile = None,
    reading: Reading = READING,
) -> None:
    """Score a model on rows whose target is known.

    Parameters
    ----------
    target
        The column of actual values, if it is not named as in training. For images, it can be a .npy file.
    labels
        A table with one row for each image, which holds the target.
    """
    check_outputs([report], [model, data, labels])

    from kernwise.cli.examples import Examples
    from kernwise.cli.scores import present

    fitted = load_regressor(model)
    targets = target or fitted.target_names_
    if targets is None:
        raise ValueError("the model does not know the name of its target: pass --target COLUMN")
    facts = [{"model": choice} for choice in per_target(fitted.choice_)]
    totals: list[Assessment] = []
    outside = 0
    for examples in Examples.chunks(data, reading, targets, labels, fitted.encoding_.missing):
        if len(facts) != len(examples.y.names):
            raise ValueError(f"the model predicts {len(facts)} targets, and --target names {len(examples.y.names)}")
        if len(examples.y):
            parts, strays = assess(fitted, examples, drawn=report is not None)
            totals = [total.joined(part) for total, part in zip(totals, parts, strict=True)] if totals else parts
            outside += strays
    note_outside(outside, totals[0].totals.count)
    present(f"The model {Path(model).name} on {source_name(data)}", fitted, examples, totals, facts, json, report)


def assess(
    model: Any, examples: "Examples", held_out: bool = False, drawn: bool = False
) -> tuple[list["Assessment"], int]:
    """Return each target's assessment, and how many rows lie outside the training data.

    If they are to be ``drawn``, look for a column to draw them along.
    """
    from kernwise.cli.scores import axis_of
    from kernwise.report.regression import Assessment

    summary = model.predict_summary(examples.X)
    parts = summary.mean, summary.std, summary.lower, summary.upper
    mean, std, lower, upper = (part.reshape(len(part), -1) for part in parts)
    axis = axis_of(examples.X, model.encoding_) if drawn else None
    assessments = [
        Assessment(
            column.name,
            column.numbers(),
            mean[:, position],
            std[:, position],
            lower[:, position],
            upper[:, position],
            baseline_mean=held.baseline_mean,
            baseline_std=held.baseline_std,
            held_out=held_out,
            along=axis,
        )
        for position, (column, held) in enumerate(zip(examples.y.columns, per_target(model.validation_), strict=True))
    ]
    return assessments, int(summary.outside.sum())
