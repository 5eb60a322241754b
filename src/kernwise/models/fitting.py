"""The steps around a recipe: hold out, encode, fit each target, and keep the held-out predictions."""

import os
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass
from importlib.metadata import version
from typing import Any

import numpy as np
import torch

from kernwise.models.data import checksum
from kernwise.models.fitted import Checked
from kernwise.models.holdout import Split, split_sample
from kernwise.models.novelty import Novelty
from kernwise.models.output import Marginals, Output
from kernwise.models.prediction import as_rows
from kernwise.models.progress import FitProgress
from kernwise.models.rest import EncodedParts
from kernwise.models.results import Validation
from kernwise.models.sample import Sample
from kernwise.models.target import Target
from kernwise.models.task import Rows, Task
from kernwise.networks import seed_torch
from kernwise.storage import Checkpoint
from kernwise.tables import Encoding

_MAX_VALIDATION_ROWS = 10_000


@dataclass(frozen=True)
class Recipe:
    """What an estimator contributes: how it scales and fits one target.

    ``settings`` and the ``weights`` of the modules among them tell recipes apart.
    """

    target: Callable[[np.ndarray, np.ndarray], Target]
    fit: Callable[[Task], Checked]
    settings: str
    weights: list[np.ndarray]
    seed: int
    verbose: Any


@dataclass(frozen=True)
class Fit:
    """``order`` holds the positions of the sample's rows, as the recipe saw them."""

    encoding: Encoding
    novelty: Novelty
    outputs: list[Output]
    order: np.ndarray


def fit_sample(
    sample: Sample, recipe: Recipe, checkpoint_path: str | os.PathLike[str] | None, column_options: dict[str, Any]
) -> Fit:
    data, team = sample.data, sample.team
    if len(set(team.gather((recipe.settings, repr(column_options))))) > 1:
        raise ValueError("the processes were given different settings. To fit a model in each, pass distributed=False")
    seed, device = team.agree(recipe.seed), team.device
    split, withholds = split_sample(data, sample.total, np.random.default_rng(seed), column_options)
    encoding, x = Encoding.learn(data.X, data.y, train=split.train_mask, **column_options)
    encoding = team.agree(encoding)
    shape, order = x.shape[1:], split.order
    x = x[order]
    rows, is_series = as_rows(x, device), list(encoding.kinds.values()) in (["number"], ["date"])

    with ExitStack() as stack:
        stack.enter_context(torch.random.fork_rng([device] if device.type == "cuda" else []))
        stack.enter_context(torch.no_grad())
        progress = stack.enter_context(FitProgress(team.rank == 0 and recipe.verbose))
        parts = EncodedParts(stack.enter_context(sample.shard.scratch()))
        if not sample.is_whole:
            progress.stage(f"Encoding {sample.total:,} rows")
            team.attempt(lambda: parts.add(sample, encoding, withholds, progress))
        counts, sums = zip(*team.gather((sum(size for _, size in parts.training), parts.checksum)), strict=True)

        def resume() -> Checkpoint:
            if checkpoint_path is None or team.rank:
                return Checkpoint()
            own = checksum([*recipe.weights, x, data.y, data.noise_std, order, np.array([len(split.train), *sums])])
            return Checkpoint.open(checkpoint_path, f"{version('kernwise')} {recipe.settings} {seed} {own:08x}", device)

        checkpoint, novelty, outputs = team.attempt(resume), Novelty.learn(rows, shape), []
        if checkpoint.states:
            progress.stage("Resuming from the checkpoint")
        for column, (y, noise_std) in enumerate(zip(data.y.T, data.noise_std.T, strict=True)):
            target = team.agree(recipe.target(y, noise_std))
            jacobians = team.gather(team.attempt(lambda: parts.log_jacobian(column, target)))  # noqa: B023
            task = Task(
                rows=Rows.encode(rows, target, y[order], noise_std[order]),
                n_train=len(split.train),
                shape=shape,
                is_random_split=split.is_random,
                is_series=is_series,
                scale=target.scale,
                novelty=novelty,
                seed=seed,
                progress=progress,
                team=team,
                checkpoint=checkpoint,
                rest=None if sample.is_whole else parts.rest(column, target, device, sum(counts)),
            )
            seed_torch(seed, device)
            checked = recipe.fit(task)
            validation = _validation(checked, target, y, data.positions, task.rows, split)
            outputs.append(Output(checked.model, target, validation, target.log_jacobian(y) + sum(jacobians)))
    return team.agree(Fit(encoding, novelty, outputs, order))


def _validation(
    checked: Checked, target: Target, y: np.ndarray, positions: np.ndarray, data: Rows, split: Split
) -> Validation:
    last = slice(len(y) - min(len(checked.residuals), _MAX_VALIDATION_ROWS), None)
    rows, kept = split.order[last], slice(-_MAX_VALIDATION_ROWS, None)
    center = (data.y[last] - checked.residuals[kept]).numpy(force=True)
    marginals = Marginals(target, center, checked.variances[kept].numpy(force=True), np.zeros(len(rows)))
    interval = marginals.interval(checked.model.calibration.half_width(0.95))
    rule, seen = ("each row in turn", y) if checked.is_leave_one_out else (split.rule, y[split.train])
    return Validation(
        rule, positions[rows], y[rows], marginals.mean, marginals.std(), *interval, seen.mean(), seen.std()
    )
