"""kernwise evaluate"""

from pathlib import Path
from typing import TYPE_CHECKING, Any

from kernwise.cli.options import READING, Data, Json, ModelFile, Names, Reading, ReportFile, source_name
from kernwise.cli.output import check_outputs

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
    from kernwise.cli.scores import encoding_of, per_target, present
    from kernwise.loading import load

    fitted = load(model)
    targets = target or fitted.target_names_
    if targets is None:
        raise ValueError("the model does not know the name of its target: pass --target COLUMN")
    examples = Examples.read(data, reading, targets, labels, encoding_of(fitted).missing)
    facts = [{"model": choice} for choice in per_target(fitted.choice_)]
    if len(facts) != len(examples.y.names):
        raise ValueError(f"the model predicts {len(facts)} targets, and --target names {len(examples.y.names)}")
    title = f"The model {Path(model).name} on {source_name(data)}"
    present(title, fitted, examples, assess(fitted, examples), facts, json, report)


def assess(model: Any, examples: "Examples", held_out: bool = False) -> list["Assessment"]:
    from kernwise.cli.predict import summarise
    from kernwise.cli.scores import axis_of, encoding_of, per_target
    from kernwise.report.regression import Assessment

    summary = summarise(model, examples.X, 0.95)
    axis = axis_of(examples.X, encoding_of(model))
    return [
        Assessment(
            column.name,
            column.numbers(),
            summary["mean"][:, position],
            summary["std"][:, position],
            summary["lower"][:, position],
            summary["upper"][:, position],
            baseline_mean=held.baseline_mean,
            baseline_std=held.baseline_std,
            held_out=held_out,
            along=axis,
        )
        for position, (column, held) in enumerate(zip(examples.y.columns, per_target(model.validation_), strict=True))
    ]
