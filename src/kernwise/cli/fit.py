"""kernwise fit"""

from pathlib import Path
from typing import Annotated, Any, Literal

from cyclopts import Parameter

from kernwise.cli.options import COLUMNS, READING, Columns, Data, Json, Reading, ReportFile, note_columns, source_name
from kernwise.cli.output import check_outputs, note
from kernwise.cli.predictions import per_target
from kernwise.cli.processes import joined, only_the_leader_speaks, process_count


def fit(
    data: Data,
    /,
    *,
    target: Annotated[list[str], Parameter(json_list=False)],
    out: Path,
    labels: str | None = None,
    group: str | None = None,
    model: Literal["deep", "gp"] = "deep",
    kernel: str = "auto",
    network: Literal["auto", "paper"] = "auto",
    solver: Literal["auto", "exact", "kiss", "inducing", "neighbors"] = "auto",
    effort: Literal["fast", "balanced", "best"] = "balanced",
    log: Annotated[bool, Parameter(show_default=False)] = False,
    device: str = "auto",
    seed: int = 0,
    json: Json = False,
    report: ReportFile = None,
    columns: Columns = COLUMNS,
    reading: Reading = READING,
) -> None:
    """Fit a model to a table or to images, and score it on held-out rows.

    Parameters
    ----------
    target
        The column to predict; repeat it for several. For images, it can be a .npy file of numbers.
    out
        The model file to write. Until then OUT.checkpoint keeps the progress, and the same command resumes from it.
    labels
        A table with one row for each image, which holds the target.
    group
        Hold out whole groups of this column, such as patients. The column is not used as an input.
    model
        "deep" lets a network learn features where that helps; "gp" is a plain Gaussian process.
    kernel
        auto, rbf, matern or spectral_mixture.
    network
        "paper" is the architecture of the deep kernel learning paper.
    solver
        How the Gaussian process is solved.
    effort
        How long to search for a better model.
    log
        Model the logarithm of a positive target, such as a price, so that intervals stay positive.
    device
        auto, cpu or cuda.
    seed
        The seed of every random choice.
    """
    from kernwise.cli.examples import Examples, in_one_table
    from kernwise.cli.training import column_options, draw_sample
    from kernwise.storage.atomic import is_stream
    from kernwise.tables import Table

    check_outputs([out, report], [data, labels, *(name for name in target if name.endswith(".npy"))])
    if model == "gp" and network != "auto":
        raise ValueError("--model gp has no network, so it cannot take --network")
    if not 0 <= seed < 2**32:
        raise ValueError(f"--seed must be a whole number from 0 to {2**32 - 1:,}, and is {seed}")
    if data == "-" and process_count() > 1:
        raise ValueError("several processes cannot share standard input: give them a file")
    checkpoint = None if is_stream(out) else out.resolve().with_name(f"{out.name}.checkpoint")
    with only_the_leader_speaks():
        chunks = Examples.chunks(data, reading, target, labels)
        first = next(chunks)
        options = column_options(first, columns, group)
        with joined(device) as team:
            from kernwise.estimators.deep_kernel import DeepKernelRegressor
            from kernwise.estimators.gp import GPRegressor

            settings: dict[str, Any] = {"kernel": kernel, "solver": solver, "effort": effort, "device": device}
            settings |= {"target_transform": "log" if log else None, "random_state": seed, "verbose": True}
            estimator = GPRegressor(**settings) if model == "gp" else DeepKernelRegressor(network=network, **settings)
            sample, examples = draw_sample(first, chunks, in_one_table(data, target, labels), group, solver, team)
            if isinstance(examples.X, Table):
                note_columns(examples.X, **options)
            estimator.fit_resident(sample, checkpoint, **options)
    if team.rank:
        return
    estimator.save(out)
    if checkpoint is not None:
        checkpoint.unlink(missing_ok=True)
    note(f"Saved the model to {out}. It holds training rows, so share it as you would share the data.")

    from kernwise.cli.scores import held_out_assessments, present

    facts = [
        {"model": choice, "held_out": validation.rule}
        for choice, validation in zip(per_target(estimator.choice_), per_target(estimator.validation_), strict=True)
    ]
    title = f"Predicting {', '.join(examples.y.names)} from {source_name(data)}"
    present(title, estimator, examples, held_out_assessments(estimator, sample.data), facts, json, report)
