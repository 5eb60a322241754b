"""kernwise fit"""

import itertools
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

from cyclopts import Parameter

from kernwise.cli.options import COLUMNS, READING, Columns, Data, Json, Reading, ReportFile, note_columns, source_name
from kernwise.cli.output import check_outputs, note
from kernwise.cli.processes import joined, only_the_leader_speaks, process_count

if TYPE_CHECKING:
    from kernwise.cli.examples import Examples
    from kernwise.models.sample import Sample
    from kernwise.report.regression import Assessment
    from kernwise.tables import Table
    from kernwise.team import Team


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

    check_outputs([out, report], [data, labels, *(name for name in target if name.endswith(".npy"))])
    if model == "gp" and network != "auto":
        raise ValueError("--model gp has no network, so it cannot take --network")
    if not 0 <= seed < 2**32:
        raise ValueError(f"--seed must be a whole number from 0 to {2**32 - 1:,}, and is {seed}")
    if data == "-" and process_count() > 1:
        raise ValueError("several processes cannot share standard input: give them a file")
    checkpoint = None if out.is_char_device() or out.is_fifo() else out.resolve().with_name(f"{out.name}.checkpoint")
    with only_the_leader_speaks():
        chunks = Examples.chunks(data, reading, target, labels)
        first = next(chunks)
        with joined(device) as team:
            from kernwise.models import DeepKernelRegressor, GPRegressor

            estimator: Any = GPRegressor() if model == "gp" else DeepKernelRegressor(network=network)
            estimator.set_params(kernel=kernel, solver=solver, effort=effort, device=device, random_state=seed)
            estimator.set_params(target_transform="log" if log else None, verbose=True)
            sample, examples = _sample(first, chunks, in_one_table(data, target, labels), group, solver, team)
            estimator.fit_sample(sample, checkpoint, **_column_options(examples, columns, group))
    if team.rank:
        return
    estimator.save(out)
    if checkpoint is not None:
        checkpoint.unlink(missing_ok=True)
    note(f"Saved the model to {out}.")

    from kernwise.cli.scores import per_target, present

    facts = [
        {"model": choice, "held_out": validation.rule}
        for choice, validation in zip(per_target(estimator.choice_), per_target(estimator.validation_), strict=True)
    ]
    title = f"Predicting {', '.join(examples.y.names)} from {source_name(data)}"
    present(title, estimator, examples, _held_out(estimator, sample), facts, json, report)


def _sample(
    first: "Examples", later: Iterator["Examples"], is_one_table: bool, group: str | None, solver: str, team: "Team"
) -> tuple["Sample", "Examples"]:
    """Return the rows to fit, and the last chunk with the sample's inputs and the whole data's counts."""
    from kernwise.models.data import Data
    from kernwise.models.sample import Sample
    from kernwise.models.shards import InMemory, Roles, Shard, from_chunks
    from kernwise.models.solver_choice import can_stream

    last, names = first, first.y.names

    def tables() -> Iterator["Table"]:
        nonlocal last
        for last in itertools.chain([first], later):
            yield last.labels

    def read() -> Shard:
        grouping = None if group is None else first.labels.resolve(group)
        if is_one_table:
            return from_chunks(tables(), Roles(names, None, grouping), can_stream(solver))
        return InMemory(Data.check(first.X, first.y, None, grouping and first.labels[grouping]))

    sample = Sample.draw(team.attempt(read), team, can_stream(solver))
    sample = replace(sample, data=replace(sample.data, is_flat=len(names) == 1))
    return sample, replace(last, X=sample.data.X, earlier=sample.total - len(last.y))


def _column_options(examples: "Examples", columns: Columns, group: str | None) -> dict[str, Any]:
    from kernwise.tables import Table

    X = examples.X
    grouping = examples.labels.resolve(group and [group])
    if not isinstance(X, Table):
        if columns != COLUMNS:
            raise ValueError("images have no columns for --features, --drop or --categorical")
        return {}
    source = examples.labels if set(X.names) <= set(examples.labels.names) else X
    features, drop, categorical = (source.resolve(names) for names in vars(columns).values())
    if both := [name for name in examples.y.names if name in features + drop + categorical]:
        raise ValueError(f"{both[0]!r} is the target, so it cannot be in --features, --drop or --categorical")
    # Scores on unseen groups would suffer from a model that leans on the group's name.
    drop += [name for name in grouping if name in X.names and name not in features]
    options = {"features": features or None, "drop": drop, "categorical": categorical}
    note_columns(X, **options)
    return options


def _held_out(model: Any, sample: "Sample") -> list["Assessment"]:
    from kernwise.cli.scores import axis_of, encoding_of, held_out_importances, per_target
    from kernwise.report.regression import Assessment

    data, validations = sample.data, per_target(model.validation_)
    axis = axis_of(data.X, encoding_of(model))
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
