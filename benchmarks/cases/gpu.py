"""The default model on a CUDA GPU."""

from functools import partial
from pathlib import Path

import torch

import kernwise as kw
from benchmarks.data import LARGE, Fold, uci
from benchmarks.harness import Skipped, Table, case, timed
from benchmarks.regression_peers import gpytorch_variational


def _ours(fold: Fold, device: str) -> tuple:
    return kw.DeepKernelRegressor(device=device).fit(fold.X, fold.y).predict(fold.X_test, return_std=True)


def compare(folds: dict[str, Fold], device: str) -> list[tuple]:
    runs = {"kernwise": partial(_ours, device=device), "GPyTorch": partial(gpytorch_variational, device=device)}
    first = next(iter(folds.values()))
    for run in runs.values():
        run(Fold(first.X[:300], first.y[:300], first.X_test, first.y_test))
    rows = []
    for name, fold in folds.items():
        for model, run in runs.items():
            # Both end in numpy arrays, so the GPU has finished when the clock stops.
            seconds, (mean, std) = timed(partial(run, fold))
            rows.append((name, model, seconds, fold.rmse(mean), fold.nll(mean, std)))
    return rows


@case("gpu", "Against GPyTorch on a GPU")
def gpu(data: Path) -> Table:
    """The default model and GPyTorch's variational deep kernel, both on the GPU and after a warm-up. Seconds are for
    fitting fold 3 and predicting its test rows."""
    if not torch.cuda.is_available():
        raise Skipped("it needs a CUDA GPU, and torch finds none")
    rows = compare({name: uci(data, name, 3) for name in LARGE}, "cuda")
    return Table(("Set", "Model", "Seconds", "RMSE", "NLL"), rows, f"The GPU is {torch.cuda.get_device_name()}.")
