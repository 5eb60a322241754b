"""Bayesian optimisation: through BoTorch, and with ``suggest``."""

import time
import warnings
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import torch

import kernwise as kw
from benchmarks.harness import Table, case

# Seeds from 100 up were used in development.
SEEDS = range(10)
ROUNDS, BATCH = 8, 4
RANDOM = "Random search"
HEADER = ("Mean regret", "Median", "Beats random search", "CPU seconds a round")


def _rows(searches: dict[str, Callable[[int], float]]) -> list[tuple]:
    """Each search takes a seed and gives its regret."""
    regrets, seconds = {}, {}
    for name, search in searches.items():
        start = time.process_time()
        regrets[name] = np.array([search(seed) for seed in SEEDS])
        seconds[name] = (time.process_time() - start) / len(SEEDS) / ROUNDS
    rows = []
    for name, each in regrets.items():
        mean = f"{each.mean():.3f} ± {each.std(ddof=1) / len(each) ** 0.5:.3f}"
        against = f"{np.sum(each < regrets[RANDOM])} of {len(each)}", seconds[name]
        rows.append((name, mean, f"{np.median(each):.3f}", *((None, None) if name == RANDOM else against)))
    return rows


def _single_task_gp(x: torch.Tensor, y: torch.Tensor) -> torch.nn.Module:
    from botorch.fit import fit_gpytorch_mll
    from botorch.models import SingleTaskGP
    from gpytorch.mlls import ExactMarginalLogLikelihood

    model = SingleTaskGP(x, y[:, None])
    fit_gpytorch_mll(ExactMarginalLogLikelihood(model.likelihood, model))
    return model


@case("botorch", "As BoTorch's surrogate")
def botorch(_: Path) -> Table:
    """Regret is the true maximum less the best value found, over seeds 0 to 9, ± one standard error. Every search
    starts from the same random points, 16 for Hartmann-6 and 8 for the [cliff](examples.md#optimising-at-a-cliff), and
    adds 8 rounds of 4. Each round refits the model and maximises `qLogExpectedImprovement` with the same settings.
    `SingleTaskGP` has its defaults, and the deep kernel is `DeepKernelRegressor("matern", effort="fast")`. The default
    trains no network on so few rows. CPU seconds were taken on a shared core, so they are only a guide."""
    from botorch.exceptions import OptimizationWarning
    from botorch.test_functions import Hartmann

    from examples import cliff
    from kernwise.botorch import as_model

    fits = {
        "kernwise, default": lambda x, y: as_model(kw.DeepKernelRegressor().fit(x, y)),
        "kernwise, deep kernel": cliff.surrogate,
        "`SingleTaskGP`": _single_task_gp,
        RANDOM: None,
    }

    def regret(function: Callable, best: float, shape: tuple[int, int], fit: Callable | None, seed: int) -> float:
        torch.manual_seed(seed)
        x = torch.rand(shape[0] + ROUNDS * BATCH, shape[1], dtype=torch.float64)
        with warnings.catch_warnings(action="ignore", category=OptimizationWarning):
            x = x if fit is None else cliff.optimise(function, x[: shape[0]], fit, ROUNDS, BATCH)
        return best - float(function(x).max())

    hartmann = Hartmann(6, negate=True)
    problems = {
        "Hartmann-6": (hartmann, hartmann.optimal_value, (16, 6)),
        "Cliff": (cliff.cliff, float(cliff.cliff(cliff.BEST)), (8, 2)),
    }
    rows = [
        (name, *row)
        for name, problem in problems.items()
        for row in _rows({model: partial(regret, *problem, fit) for model, fit in fits.items()})
    ]
    return Table(("Function", "Search", *HEADER), rows)


@case("suggest", "Suggesting concrete mixes")
def suggest(data: Path) -> Table:
    """The pool is the UCI concrete set, with the tests of one mix at one age averaged. Every search starts
    from the same 10 random rows and adds 8 rounds of 4, each after a new fit of the default model. Regret is the
    pool's greatest strength less the greatest found, in MPa, over seeds 0 to 9, ± one standard error. CPU seconds were
    taken on a shared core."""
    with np.load(data / "uci" / "concrete.npz") as file:
        X, mix = np.unique(file["X"].astype(float), axis=0, return_inverse=True)
        y = np.bincount(mix, file["y"].ravel()) / np.bincount(mix)

    def regret(is_guided: bool, seed: int) -> float:
        order = np.random.default_rng(seed).permutation(len(y))
        tried = order[: 10 if is_guided else 10 + ROUNDS * BATCH]
        for _ in range(ROUNDS * is_guided):
            left = np.setdiff1d(order, tried)
            tried = np.append(tried, left[kw.DeepKernelRegressor().fit(X[tried], y[tried]).suggest(X[left], BATCH)])
        return float(y.max() - y[tried].max())

    rows = _rows({"`suggest`": partial(regret, True), RANDOM: partial(regret, False)})
    return Table(("Search", *HEADER), rows, f"The pool has {len(y):,} rows.")
