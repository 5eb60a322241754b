"""A way in for the cases that measure a stage of a fit, which the estimators do not show."""

from collections import defaultdict
from dataclasses import replace
from unittest import mock

import numpy as np
import torch

from benchmarks.data import Fold
from kernwise.networks.training import _Run
from kernwise.prediction.networks import run_in_blocks
from kernwise.prediction.rows import Rows, as_rows
from kernwise.storage import Checkpoint
from kernwise.team import Team
from kernwise.training.effort import EFFORTS
from kernwise.training.holdout import hold_out
from kernwise.training.members.pretraining import Pretraining
from kernwise.training.novelty import learn_novelty
from kernwise.training.problem import Problem
from kernwise.training.progress import FitProgress


def problem_of(X: np.ndarray, y: np.ndarray, groups: np.ndarray | None = None) -> Problem:
    """The problem that ``fit(X, y, groups=groups)`` gives its recipe."""
    split = hold_out(y[:, None], np.random.default_rng(0), groups, None, len(y))
    x, centred = as_rows(X[split.order], torch.device("cpu")), torch.tensor(y[split.order] - y.mean())
    novelty = learn_novelty(x, X.shape[1:])
    rows = Rows(x, centred, 0 * centred)
    context = FitProgress(), Team(torch.device("cpu")), Checkpoint()
    return Problem(rows, len(split.train), X.shape[1:], split.is_random, False, y.std(), novelty, 0, *context)


def network_alone(fold: Fold, groups: np.ndarray | None = None) -> tuple[np.ndarray, None]:
    """The default networks' test means. They stop on held-out rows, then train afresh on all rows for as long, and
    with the same rates of swap noise."""
    problem = problem_of(fold.X, fold.y, groups)
    test = as_rows(fold.X_test, torch.device("cpu"))
    whole, means = Pretraining.prepare(replace(problem, n_train=len(fold.y)), "auto"), []
    rates: dict[_Run, dict[int, float]] = defaultdict(dict)
    check = _Run.check

    def recording(run: _Run, *rows) -> None:
        check(run, *rows)
        rates[run][run.step] = run.swap_rate

    with mock.patch.object(_Run, "check", recording):
        members = Pretraining.prepare(problem, "auto").ensemble(EFFORTS["balanced"])
    for trained, own in zip(members, rates.values(), strict=True):

        def replaying(run: _Run, *rows, own=own) -> None:
            check(run, *rows)
            run.swap_rate = own[run.step]

        with mock.patch.object(_Run, "check", replaying):
            model = whole.train(trained.schedule, trained.seed).module
        means.append(run_in_blocks(lambda rows, model=model: model(whole.scaler(rows).float())[1], test).numpy())
    return np.mean(means, 0) * problem.scale + fold.y.mean(), None
