"""The time of every regression function and command, beside a peer or a plain baseline."""

import copy
import pickle
import tempfile
import warnings
from collections.abc import Callable, Iterator
from functools import cache, partial
from pathlib import Path
from typing import Any

import numpy as np
import torch
from sklearn.datasets import make_friedman1
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import RBF, WhiteKernel
from sklearn.inspection import permutation_importance
from sklearn.kernel_ridge import KernelRidge
from sklearn.model_selection import GridSearchCV

import kernwise as kw
from benchmarks import regression_peers as peers
from benchmarks.data import Fold
from benchmarks.harness import Table, best_seconds, case, process_seconds, ratio, timed
from kernwise.networks import HeadedModule, Schedule, TabularNetwork
from kernwise.networks.training import _Run
from kernwise.team import Team

SMALL, MEDIUM, SMALL_WIDE, MEDIUM_WIDE = (100, 10), (10_000, 10), (100, 1000), (10_000, 1000)
PEER_ROWS = 1000
_GRADIENT = "torch_view, with a gradient"
_SCRIPT = """
import sys, pandas as pd, catboost
job, model, data, out = sys.argv[1:]
table, booster = pd.read_csv(data), catboost.CatBoostRegressor(loss_function="RMSEWithUncertainty", verbose=False)
X = table.drop(columns="y")
if job == "fit":
    booster.set_params(allow_writing_files=False).fit(X, table.y).save_model(model)
else:
    table[["mean", "variance"]] = booster.load_model(model).predict(X)
    table["error"] = table["mean"] - table.y
    {"predict": table, "evaluate": table.describe(), "suggest": table.nlargest(10, "mean")}[job].to_csv(out)
"""


@cache
def _fold(rows: int, columns: int) -> Fold:
    return Fold(
        *make_friedman1(rows, columns, noise=1, random_state=1), *make_friedman1(1000, columns, noise=1, random_state=2)
    )


def _their_gp(fold: Fold) -> np.ndarray:
    columns = fold.X.shape[1]
    kernel = 1.0 * RBF(np.ones(columns) if columns < 100 else 10.0) + WhiteKernel(0.1)
    model = GaussianProcessRegressor(kernel, normalize_y=True).fit(fold.X[:PEER_ROWS], fold.y[:PEER_ROWS])
    return model.predict(fold.X_test)


def _their_ridge(fold: Fold) -> np.ndarray:
    grid = {"alpha": np.logspace(-4, 0, 5), "gamma": np.logspace(-1, 1, 5) / fold.X.shape[1]}
    search = GridSearchCV(KernelRidge(kernel="rbf"), grid).fit(fold.X[:PEER_ROWS], fold.y[:PEER_ROWS] - fold.y.mean())
    return search.predict(fold.X_test) + fold.y.mean()


def _fits() -> Iterator[list[Any]]:
    for estimator, shapes, peer, other in (
        (kw.DeepKernelRegressor, (SMALL, MEDIUM, SMALL_WIDE), "CatBoost", lambda f: peers.catboost(f, True)[0]),
        (partial(kw.DeepKernelRegressor, effort="fast"), (MEDIUM,), "CatBoost", lambda f: peers.catboost(f, True)[0]),
        (kw.DeepKernelRegressor, (MEDIUM_WIDE,), "GPyTorch", lambda f: peers.gpytorch_variational(f)[0]),
        (kw.GPRegressor, (SMALL, MEDIUM, SMALL_WIDE, MEDIUM_WIDE), "scikit-learn", _their_gp),
        (kw.KernelRidge, (SMALL, MEDIUM), "`GridSearchCV`", _their_ridge),
    ):
        for shape in shapes:
            fold = _fold(*shape)
            ours, mean = timed(lambda make=estimator, f=fold: make().fit(f.X, f.y).predict(f.X_test))
            theirs, their_mean = timed(partial(other, fold))
            errors = f"{fold.rmse(mean):.2f} / {fold.rmse(their_mean):.2f}"
            yield [f"`{estimator()!r}`", *shape, ours, peer, theirs, ratio(theirs, ours), errors]


Calls = dict[tuple[str, int | None], Callable[[], Any]]


def _our_calls(model: Any, path: Path) -> Calls:
    fold = _fold(*MEDIUM)
    new, point = fold.X_test, torch.tensor(fold.X_test[:5], requires_grad=True)
    view = model.torch_view()
    calls: Calls = {
        ("predict(return_std=True)", 1): lambda: model.predict(new[:1], return_std=True),
        ("predict_summary", 10_000): lambda: model.predict_summary(fold.X),
        ("predict_interval", 1000): lambda: model.predict_interval(new),
        ("predict(return_cov=True)", 1000): lambda: model.predict(new, return_cov=True),
        ("sample_y(n_samples=10)", 1000): lambda: model.sample_y(new, 10),
        ("sample_function(10)", 1000): lambda: model.sample_function(10)(new),
        ("suggest", 1000): lambda: model.suggest(new),
        (_GRADIENT, 5): lambda: view(point)[0].sum().backward(),
        ("column_importances", 1000): lambda: model.column_importances(new, fold.y_test),
        ("update", 100): lambda: copy.copy(model).update(new[:100], fold.y_test[:100]),
        ("save", None): lambda: model.save(path),
        ("load", None): lambda: kw.load(path),
    }
    if isinstance(model, kw.GPRegressor):
        return calls | {("sample_prior", 1000): lambda: model.sample_prior(new, 10)}
    return calls | {("transform", 10_000): lambda: model.transform(fold.X)}


def _their_calls(peer: Any, rows: int, path: Path) -> Calls:
    fold, is_gp = _fold(*MEDIUM), isinstance(peer, GaussianProcessRegressor)
    new, predict = fold.X_test, partial(peer.predict, return_std=True) if is_gp else peer.predict
    more = np.vstack([fold.X[:rows], new[:100]]), np.append(fold.y[:rows], fold.y_test[:100])
    calls: Calls = {
        ("predict(return_std=True)", 1): lambda: predict(new[:1]),
        ("predict_summary", 10_000): lambda: predict(fold.X),
        ("predict_interval", 1000): lambda: predict(new),
        ("update", 100): lambda: type(peer)(**peer.get_params(deep=False)).fit(*more),
        ("save", None): lambda: path.write_bytes(pickle.dumps(peer)),
        ("load", None): lambda: pickle.loads(path.read_bytes()),
    }
    if not is_gp:
        importances = partial(permutation_importance, scoring=lambda model, X, y: -np.var(model.predict(X)[:, 0] - y))
        return calls | {("column_importances", 1000): lambda: importances(peer, new, fold.y_test, n_repeats=1)}
    return calls | {
        ("predict(return_cov=True)", 1000): lambda: peer.predict(new, return_cov=True),
        ("sample_y(n_samples=10)", 1000): lambda: peer.sample_y(new, 10),
        ("sample_function(10)", 1000): lambda: peer.sample_y(new, 10),
        ("suggest", 1000): lambda: peer.sample_y(new, 10).argmax(0),
        ("column_importances", 1000): lambda: permutation_importance(peer, new, fold.y_test, n_repeats=1),
        ("sample_prior", 1000): lambda: GaussianProcessRegressor(peer.kernel).sample_y(new, 10),
    }


def _variational_calls() -> Calls:
    fold = _fold(*MEDIUM)
    peer, new, draws = peers.fit_variational(fold), fold.X_test, torch.Size([10])
    point = peer.inputs(new[:5]).requires_grad_()
    return {
        ("predict(return_cov=True)", 1000): lambda: peer.posterior(new).covariance_matrix,
        ("sample_y(n_samples=10)", 1000): lambda: peer.posterior(new).sample(draws),
        ("sample_function(10)", 1000): lambda: peer.posterior(new).sample(draws),
        ("suggest", 1000): lambda: peer.posterior(new).sample(draws).argmax(1),
        (_GRADIENT, 5): lambda: peer.head(peer.network(point)).mean.sum().backward(),
        ("transform", 10_000): lambda: peer.network(peer.inputs(fold.X)),
    }


def _exact_gradient(X: np.ndarray, y: np.ndarray) -> Calls:
    from botorch.models import SingleTaskGP

    peer = SingleTaskGP(torch.tensor(X), torch.tensor(y)[:, None]).eval().requires_grad_(False)
    point = torch.tensor(_fold(*MEDIUM).X_test[:5], requires_grad=True)
    return {(_GRADIENT, 5): lambda: peer.posterior(point).mean.sum().backward()}


def _methods(folder: Path) -> Iterator[list[Any]]:
    from catboost import CatBoostRegressor

    X, y, pickled = _fold(*MEDIUM).X, _fold(*MEDIUM).y, folder / "pickle"
    gp, deep = kw.GPRegressor("rbf").fit(X[:2000], y[:2000]), kw.DeepKernelRegressor("matern").fit(X, y)
    kernel = gp.kernel_.variance.value.item() * RBF(gp.kernel_.lengthscale.value)
    their_gp = GaussianProcessRegressor(kernel, alpha=gp.noise_, optimizer=None).fit(X[:2000], y[:2000])
    booster = CatBoostRegressor(loss_function="RMSEWithUncertainty", verbose=False, allow_writing_files=False).fit(X, y)
    for name, model, rivals in (
        (
            "GP",
            gp,
            {"scikit-learn": _their_calls(their_gp, 2000, pickled), "BoTorch": _exact_gradient(X[:2000], y[:2000])},
        ),
        ("Deep", deep, {"CatBoost": _their_calls(booster, len(y), pickled), "GPyTorch": _variational_calls()}),
    ):
        for key, call in _our_calls(model, folder / name).items():
            peer = next(peer for peer, calls in rivals.items() if key in calls)
            own, other = best_seconds(call), best_seconds(rivals[peer][key])
            yield [name, f"`{key[0]}`", key[1], 1000 * own, peer, 1000 * other, ratio(other, own)]


def _float64_rate() -> float:
    square = torch.randn(2000, 2000, dtype=torch.float64)
    return 2e-9 * 2000**3 / timed(lambda: square @ square, 3)[0]


def _commands(folder: Path) -> Iterator[list[Any]]:
    import pandas as pd

    data, model, out, run = (
        folder / "data.csv",
        folder / "model",
        folder / "out.csv",
        partial(process_seconds, "-m", "kernwise"),
    )
    for shape in (SMALL, MEDIUM):
        fold = _fold(*shape)
        pd.DataFrame(fold.X).add_prefix("x").assign(y=fold.y).to_csv(data, index=False)
        for name, arguments in (
            ("fit", (data, "--target", "y", "--out", model)),
            ("predict", (model, data, "--out", out)),
            ("evaluate", (model, data)),
            ("suggest", (model, data)),
        ):
            ours, other = run(name, *arguments), process_seconds("-c", _SCRIPT, name, folder / "peer", data, out)
            reported = run(name, *arguments, "--report", folder / "page.html") if name in ("fit", "evaluate") else None
            yield [f"`{name}`", *shape, ours, reported, other, ratio(other, ours)]
    yield ["`demo`", 442, 10, run("demo", "--out", folder / "demo.png"), None, None, None]


@case("timing", "Every regression function and command")
def timing(_: Path) -> list[Table]:
    """Default settings on Friedman's first function, where five columns matter and the noise has std 1. A ratio above 1
    is in kernwise's favour. Fits at a million rows and more are under [Large data](#large-data), and reading files
    under [Tables](#tables).

    A fit's time includes predicting 1,000 rows, on which the RMSE is taken. CatBoost has `RMSEWithUncertainty`, and
    GPyTorch is the variational deep kernel. scikit-learn's GP has an RBF, with a length-scale for each of up to 100
    columns, and the search tries 25 kernel ridges in five folds. Both are cubic, so they get at most 1,000 rows."""
    kw.DeepKernelRegressor("matern", effort="fast").fit(_fold(*SMALL).X, _fold(*SMALL).y)
    with tempfile.TemporaryDirectory() as folder, warnings.catch_warnings(action="ignore"):
        fits, methods, commands = list(_fits()), list(_methods(Path(folder))), list(_commands(Path(folder)))
    return [
        Table(("Fit", "Rows", "Columns", "kernwise, s", "Peer", "Its time, s", "Ratio", "RMSE, ours / its"), fits),
        Table(
            ("Model", "Call", "Rows", "kernwise, ms", "Peer", "Its time, ms", "Ratio"),
            methods,
            "The GP has 2,000 rows, and scikit-learn's has the same kernel. The deep kernel has 10,000. A peer updates "
            "by fitting again, saves by pickling, and has no lasting functions, so it draws at the rows.\n\n"
            "The GP's std takes 40 GFLOP for 10,000 rows, and the first after loading 2.7 GFLOP more, since the file "
            "does not hold the 32 MB factor. The deep kernel's network alone takes 0.1 MFLOP a row. At the "
            f"{_float64_rate():.0f} GFLOP/s that this machine reaches in float64, that is about CatBoost's whole time. "
            "GPyTorch's posterior has 64 inducing points, where ours conditions each row on its own neighbours.",
        ),
        Table(
            ("Command", "Rows", "Columns", "kernwise, s", "With `--report`, s", "Script, s", "Ratio"),
            commands,
            "Whole processes on CSV files. The script uses pandas and CatBoost. Importing torch "
            f"takes {process_seconds('-c', 'import os, torch; os._exit(0)'):.2f} s of `fit` and `demo`.",
        ),
    ]


@case("training", "The training loop against the machine")
def training(_: Path) -> Table:
    """The default network on 10 columns. The machine's rate is that of a product of two float32 matrices of side 2,000.
    A step's rate counts only the layers' three products each, not the activations or the optimiser."""
    square, rows = torch.randn(2000, 2000), []
    peak = 2 * 2000**3 / timed(lambda: square @ square, 5)[0]
    for batch in (256, 1024, 4096):
        network, x = TabularNetwork(10), torch.randn(batch, 10)
        run = _Run(HeadedModule(network, network.width, torch.Generator()), Schedule(1000, batch), Team(x.device))
        data = x, x[:, 0].sin(), torch.ones(batch)
        seconds = timed(lambda run=run, data=data: [run.learn(data) for _ in range(64)], 3)[0] / 64
        rate = 6 * batch * sum(layer.weight.numel() for layer in network.layers) / seconds
        rows.append((batch, 1000 * seconds, rate / 1e9, f"{rate / peak:.0%}"))
    return Table(("Batch", "A step, ms", "GFLOP/s", "Share"), rows, f"The machine reaches {peak / 1e9:.0f} GFLOP/s.")
