"""One fit, from start to end: hold out, encode, fit and calibrate each target, and put the predictor together."""

import os
from contextlib import ExitStack
from importlib.metadata import version
from typing import Any

import numpy as np
import torch

from kernwise.prediction.output import Marginals, Output
from kernwise.prediction.predictor import Predictor
from kernwise.prediction.results import Validation
from kernwise.prediction.rows import Rows, as_rows
from kernwise.prediction.target import Target
from kernwise.solvers.exact import MAX_ROWS
from kernwise.solvers.optimize import one_blas_thread
from kernwise.storage import Checkpoint
from kernwise.tables import Encoding
from kernwise.training.candidate import Validated
from kernwise.training.dataset import checksum
from kernwise.training.holdout import Split, split_sample
from kernwise.training.novelty import learn_novelty
from kernwise.training.problem import Problem
from kernwise.training.progress import FitProgress
from kernwise.training.recipes import fit_target
from kernwise.training.settings import Settings
from kernwise.training.streaming.parts import EncodedParts
from kernwise.training.streaming.resident import ResidentRows

_MAX_VALIDATION_ROWS = 10_000


def fit_predictor(
    resident: ResidentRows,
    settings: Settings,
    column_options: dict[str, Any],
    seed: int,
    verbose: Any,
    checkpoint_path: str | os.PathLike[str] | None,
) -> Predictor:
    """The fitted model, which every process of the team gets. The checkpoint is left in place."""
    data, team = resident.data, resident.team
    if len(set(team.gather((repr(settings), repr(column_options))))) > 1:
        raise ValueError("the processes were given different settings. To fit a model in each, pass distributed=False")
    seed, device = team.agree(seed), team.device
    with ExitStack() as stack:
        stack.enter_context(torch.inference_mode(False))
        stack.enter_context(torch.no_grad())
        # Held throughout, or a fit in another thread would change how this one rounds.
        stack.enter_context(one_blas_thread())
        split, withholds = split_sample(data, resident.total, np.random.default_rng(seed), column_options)
        encoding, x = Encoding.learn(data.X, data.y, train=split.train_mask, **column_options)
        encoding = team.agree(encoding)
        shape, order = x.shape[1:], split.order
        x = x[order]
        located, is_series = settings.for_columns(encoding), list(encoding.kinds.values()) in (["number"], ["date"])
        rows = as_rows(x, device)

        progress = stack.enter_context(FitProgress(team.rank == 0 and verbose))
        parts = EncodedParts(stack.enter_context(resident.shard.scratch()))
        if not resident.is_whole:
            progress.stage(f"Encoding {resident.total:,} rows")
            team.attempt(lambda: parts.add(resident, encoding, withholds, progress))
        counts, sums = zip(*team.gather((sum(size for _, size in parts.training), parts.checksum)), strict=True)

        def resume() -> Checkpoint:
            if checkpoint_path is None or team.rank:
                return Checkpoint()
            own = checksum([*settings.weights(), x, data.y, data.noise_std, order, np.array([len(split.train), *sums])])
            return Checkpoint.open(checkpoint_path, f"{version('kernwise')} {settings!r} {seed} {own:08x}", device)

        checkpoint, novelty, outputs = team.attempt(resume), learn_novelty(rows, shape), []
        if checkpoint.states:
            progress.stage("Resuming from the checkpoint")
        for column, (y, noise_std) in enumerate(zip(data.y.T, data.noise_std.T, strict=True)):
            target = team.agree(Target.learn(y, noise_std, settings.is_log, settings.center))
            jacobians = team.gather(team.attempt(lambda: parts.log_jacobian(column, target)))  # noqa: B023
            problem = Problem(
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
                streamed=None if resident.is_whole else parts.streamed(column, target, device, sum(counts)),
            )
            validated = fit_target(problem, located)
            validation = _validation(validated, target, y, data.positions, problem.rows, split)
            log_jacobian = target.log_jacobian(y) + sum(jacobians)
            outputs.append(Output(validated.member, validated.calibration, target, validation, log_jacobian))
        # Only an exact posterior's `leave_one_out` needs the order of the rows.
        kept = order if len(order) <= MAX_ROWS else order[:0]
        predictor = Predictor(encoding, outputs, novelty, data.names, data.is_flat, kept)
        return team.agree(predictor).placed(device)


def _validation(
    validated: Validated, target: Target, y: np.ndarray, positions: np.ndarray, data: Rows, split: Split
) -> Validation:
    last = slice(len(y) - min(len(validated.residuals), _MAX_VALIDATION_ROWS), None)
    rows, kept = split.order[last], slice(-_MAX_VALIDATION_ROWS, None)
    center = (data.y[last] - validated.residuals[kept]).numpy(force=True)
    marginals = Marginals(target, center, validated.variances[kept].numpy(force=True), np.zeros(len(rows)))
    interval = marginals.interval(validated.calibration.half_width(0.95))
    rule, seen = ("each row in turn", y) if validated.is_leave_one_out else (split.rule, y[split.train])
    return Validation(
        rule, positions[rows], y[rows], marginals.mean, marginals.std(), *interval, seen.mean(), seen.std()
    )
