"""The default model on the UCI sets of the deep kernel paper."""

from collections.abc import Callable
from functools import cache
from pathlib import Path

import numpy as np
from sklearn.metrics import roc_auc_score

import kernwise as kw
from benchmarks import regression_peers as peers
from benchmarks.data import FOLDS, LARGE, PAPER, SMALL, Fold, geometric_mean, uci
from benchmarks.harness import Table, case, in_fresh_process, memory_of, timed
from benchmarks.internals import network_alone

Scores = dict[str, float]
# The slower models run on the first reported folds only.
FEW_FOLDS = FOLDS[:1]


@cache
def ours(data: Path, name: str, number: int, effort: str = "balanced") -> Scores:
    fold = uci(data, name, number)
    _warm_up()

    def run():
        model = kw.DeepKernelRegressor(effort=effort).fit(fold.X, fold.y)
        return model, model.predict_summary(fold.X_test)

    seconds, (model, summary) = timed(run)
    scores = {"rmse": fold.rmse(summary.mean), "nll": fold.nll(summary.mean, summary.std), "seconds": seconds}
    scores |= {"deep": float(model.network_ is not None), "rows": len(fold.y_test)}
    scores |= {
        "95": fold.coverage(summary.lower, summary.upper),
        "50": fold.coverage(*model.predict_interval(fold.X_test, 0.5)),
    }
    rng, rows = np.random.default_rng(0), fold.X_test[:1000]
    direction = rng.normal(size=rows.shape)
    moved = rows + 10 * fold.X.std(0) * direction / np.linalg.norm(direction, axis=1, keepdims=True)
    stds = model.predict(np.vstack([rows, rng.permuted(rows, axis=0)]), return_std=True, noise=False)[1]
    scores["far"] = float(np.median(model.predict(moved, return_std=True)[1]) / fold.y.std())
    return scores | {"auc": roc_auc_score(np.arange(len(stds)) >= len(rows), stds)}


@cache
def _warm_up() -> None:
    kw.DeepKernelRegressor(effort="fast").fit(np.arange(200.0).reshape(100, 2) % 7, np.arange(100.0))


def _peer(data: Path, name: str, number: int, run: Callable[[Fold], tuple]) -> Scores:
    fold = uci(data, name, number)
    seconds, (mean, std) = timed(lambda: run(fold))
    return {"rmse": fold.rmse(mean), "nll": np.nan if std is None else fold.nll(mean, std), "seconds": seconds}


def _mean(runs: list[Scores]) -> Scores:
    return {key: float(np.mean([run[key] for run in runs])) for key in runs[0]}


def _ours(data: Path, name: str, folds: tuple[int, ...], effort: str = "balanced") -> Scores:
    return _mean([ours(data, name, number, effort) for number in folds])


def _ratio(name: str, rmse: float) -> float:
    return max(rmse / float(PAPER[name][0]), 0.25)


def _against_paper(rmses: dict[str, float]) -> str:
    level = sum(round(rmse, len(PAPER[name][0].split(".")[1])) <= float(PAPER[name][0]) for name, rmse in rmses.items())
    mean = geometric_mean([_ratio(name, rmse) for name, rmse in rmses.items()])
    return f"the geometric mean of RMSE ÷ the paper's is {mean:.3f}, and {level} of 11 sets are at or below the paper's"


@case("uci", "The default model on the paper's UCI sets")
def default(data: Path) -> list[Table]:
    """Means over folds 3 to 7 of Andrew Wilson's splits; folds 0 to 2 were used for tuning. RMSE is in raw units, and
    NLL on standardised y. "Paper" is the best deep kernel in Table 1
    of Wilson et al. (2016). Ratios are floored at 0.25 in the geometric mean, so that one noiseless set cannot carry
    it."""
    runs = {name: _ours(data, name, FOLDS) for name in PAPER}
    accuracy = [
        (
            name,
            PAPER[name][0],
            s["rmse"],
            s["rmse"] / float(PAPER[name][0]),
            s["nll"],
            f"{s['deep'] * len(FOLDS):.0f} of {len(FOLDS)}",
        )
        for name, s in runs.items()
    ]
    uncertainty = [
        (
            name,
            *(
                f"{s[key]:.1%} ± {200 * np.sqrt(p * (1 - p) / s['rows'] / len(FOLDS)):.1f}"
                for key, p in (("95", 0.95), ("50", 0.5))
            ),
            s["far"],
            s["auc"],
        )
        for name, s in runs.items()
    ]
    return [
        Table(
            ("Set", "Paper", "RMSE", "÷ paper", "NLL", "Network chosen"),
            accuracy,
            f"By default, {_against_paper({name: s['rmse'] for name, s in runs.items()})}.",
        ),
        Table(
            ("Set", "95% interval", "50% interval", "Far std ÷ y's", "Shuffled AUC"),
            uncertainty,
            "Coverage is given ± two standard errors. The far std is the median on test rows moved 10 standard "
            "deviations in a random direction. The AUC is how well the function's std tells test rows from rows "
            "whose columns were shuffled independently.",
        ),
    ]


@case("network-alone", "What the GP adds to the network")
def alone(data: Path) -> Table:
    """Mean RMSE over folds 3 to 5. The network alone is the same one, trained on all training rows, for as many steps
    as held-out rows chose."""
    rows = []
    for name in PAPER:
        network, scores = _mean([_peer(data, name, n, network_alone) for n in FOLDS[:3]]), _ours(data, name, FOLDS[:3])
        chosen = {0.0: "plain GP", 1.0: "deep kernel"}.get(scores["deep"], "each on some folds")
        rows.append((name, network["rmse"], scores["rmse"], f"{scores['rmse'] / network['rmse'] - 1:+.1%}", chosen))
    return Table(("Set", "Network alone", "kernwise", "Change", "Model chosen"), rows)


@case("gpytorch", "Against GPyTorch's variational deep kernel")
def gpytorch(data: Path) -> Table:
    """Fold 3. The peer is a d-1000-500-50-2 network under an RBF with 64 inducing points, trained on the ELBO for 30
    epochs of batch 256, with Adam at 2e-3 (network) and 2e-2 (GP) and cosine decay. Each cell is kernwise /
    GPyTorch."""
    pairs = {n: (_ours(data, n, FEW_FOLDS), _peer(data, n, FEW_FOLDS[0], peers.gpytorch_variational)) for n in LARGE}
    rows = [
        (name, *(f"{a[key]:.3g} / {b[key]:.3g}" for key in ("rmse", "nll", "seconds")))
        for name, (a, b) in pairs.items()
    ]
    speed = sum(b["seconds"] for _, b in pairs.values()) / sum(a["seconds"] for a, _ in pairs.values())
    error = geometric_mean([a["rmse"] / b["rmse"] for a, b in pairs.values()])
    return Table(
        ("Set", "RMSE", "NLL", "Seconds"),
        rows,
        f"In total kernwise is {speed:.1f}× faster, with {error:.2f} of the RMSE.",
    )


@case("catboost", "Against CatBoost")
def catboost(data: Path) -> Table:
    """Fold 3. CatBoost's RMSE is its default model's, and its NLL and seconds are those of `RMSEWithUncertainty`."""
    rows = []
    for name in PAPER:
        plain, uncertain = (_peer(data, name, FEW_FOLDS[0], lambda f, u=u: peers.catboost(f, u)) for u in (False, True))
        usual, fast = (_ours(data, name, FEW_FOLDS, effort) for effort in ("balanced", "fast"))
        rows.append(
            (
                name,
                usual["rmse"],
                fast["rmse"],
                plain["rmse"],
                *(s[key] for key in ("nll", "seconds") for s in (usual, fast, uncertain)),
            )
        )
    columns = np.array([row[1:] for row in rows]).T
    wins = [int((columns[a] < columns[b]).sum()) for a, b in ((0, 2), (3, 5), (4, 5))]
    note = (
        'The default has the lower RMSE on {} sets and the lower NLL on {}; `effort="fast"` has the lower NLL on {}. '
        "They take {:.0f} s and {:.0f} s in total, and CatBoost {:.0f} s."
    ).format(*wins, *columns[6:].sum(1))
    return Table(
        ("Set", *(f"{measure}{who}" for measure in ("RMSE", "NLL", "Seconds") for who in ("", ", fast", ", CatBoost"))),
        rows,
        note,
    )


@case("best", 'With effort="best"')
def best(data: Path) -> Table:
    """Fold 3, beside the default on the same fold. "best" has six times the default's training steps."""
    pairs = {name: [_ours(data, name, FEW_FOLDS, effort) for effort in ("balanced", "best")] for name in PAPER}
    rows = [(name, *(s[key] for key in ("rmse", "nll") for s in pair)) for name, pair in pairs.items()]
    usual, most = (_against_paper({name: pair[side]["rmse"] for name, pair in pairs.items()}) for side in (0, 1))
    header = ("Set", *(f"{measure}{who}" for measure in ("RMSE", "NLL") for who in ("", ", best")))
    return Table(header, rows, f'With "best", {most}. By default on this fold, {usual}.')


@case("small", "Small data")
def small(data: Path) -> Table:
    """Means over folds 3 to 7, beside scikit-learn's GP with an ARD Matérn 5/2 and a noise term on standardised data.
    Each cell is kernwise / scikit-learn."""
    rows = []
    for name in SMALL:
        a, b = _ours(data, name, FOLDS), _mean([_peer(data, name, n, peers.scikit_learn_matern) for n in FOLDS])
        rows.append((name, *(f"{a[key]:.3g} / {b[key]:.3g}" for key in ("rmse", "nll", "seconds")), f"{a['95']:.1%}"))
    fold = uci(data, "concrete", FOLDS[0])
    seconds, _ = timed(lambda: kw.DeepKernelRegressor().fit(fold.X[:5], fold.y[:5]))
    return Table(("Set", "RMSE", "NLL", "Seconds", "95% coverage"), rows, f"Five rows take {seconds:.2f} s.")


def _prediction_costs(data: Path) -> tuple:
    fold, rng = uci(data, "protein", FOLDS[0]), np.random.default_rng(0)
    _warm_up()
    fit, model = timed(lambda: kw.DeepKernelRegressor().fit(fold.X[:40_000], fold.y[:40_000]))
    rows = rng.choice(fold.X_test, 100_000) + 0.01 * fold.X.std(0) * rng.normal(size=(100_000, fold.X.shape[1]))
    memory, (seconds, _) = memory_of(lambda: timed(lambda: model.predict(rows, return_std=True)))
    return fit, seconds, 1000 * memory, 1000 * timed(lambda: model.predict(rows[:1], return_std=True), 50)[0]


@case("predict", "Predicting")
def predict(data: Path) -> Table:
    """The default model on protein, with the mean and the std."""
    header = ("Fit 40,000 rows, s", "Predict 100,000 rows, s", "Extra memory, MB", "Predict one row, ms")
    return Table(header, [in_fresh_process(_prediction_costs, data)])
