"""A way in for the cases that measure a stage of a fit, which the estimators do not show."""

from collections import defaultdict
from dataclasses import replace
from unittest import mock

import numpy as np
import torch

from benchmarks.data import Fold
from kernwise.models.effort import EFFORTS
from kernwise.models.holdout import hold_out
from kernwise.models.novelty import Novelty
from kernwise.models.prediction import as_rows
from kernwise.models.pretraining import Pretraining, network_maker
from kernwise.models.progress import FitProgress
from kernwise.models.task import Rows, Task
from kernwise.networks import run_in_blocks
from kernwise.networks.training import _Run
from kernwise.storage import Checkpoint
from kernwise.team import Team


def task_of(X: np.ndarray, y: np.ndarray, groups: np.ndarray | None = None) -> Task:
    """The task that ``fit(X, y, groups=groups)`` gives its recipe. It seeds torch, as ``fit`` does."""
    split = hold_out(y[:, None], np.random.default_rng(0), groups, None, len(y))
    x, centred = as_rows(X[split.order], torch.device("cpu")), torch.tensor(y[split.order] - y.mean())
    novelty = Novelty.learn(x, X.shape[1:])
    torch.manual_seed(0)
    rows = Rows(x, centred, 0 * centred)
    context = FitProgress(), Team(torch.device("cpu")), Checkpoint()
    return Task(rows, len(split.train), X.shape[1:], split.is_random, False, y.std(), novelty, 0, *context)


def network_alone(fold: Fold, groups: np.ndarray | None = None) -> tuple[np.ndarray, None]:
    """The default networks' test means. They stop on held-out rows, then train afresh on all rows for as long, and
    with the same rates of swap noise."""
    task = task_of(fold.X, fold.y, groups)
    make, test = network_maker("auto", task, None), as_rows(fold.X_test, torch.device("cpu"))
    whole, means = Pretraining.prepare(replace(task, n_train=len(fold.y)), "auto"), []
    rates: dict[_Run, dict[int, float]] = defaultdict(dict)
    check = _Run.check

    def recording(run: _Run, *rows) -> None:
        check(run, *rows)
        rates[run][run.step] = run.swap_rate

    with mock.patch.object(_Run, "check", recording):
        members = Pretraining.prepare(task, "auto").ensemble(make, EFFORTS["balanced"])
    for (_, schedule), own in zip(members, rates.values(), strict=True):

        def replaying(run: _Run, *rows, own=own) -> None:
            check(run, *rows)
            run.swap_rate = own[run.step]

        model = whole.untrained(make)
        with mock.patch.object(_Run, "check", replaying):
            whole.train(model, schedule)
        means.append(run_in_blocks(lambda rows, model=model: model(whole.scaler(rows).float())[1], test).numpy())
    return np.mean(means, 0) * task.scale + fold.y.mean(), None
