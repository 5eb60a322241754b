"""Exact GPs and forecasts."""

import warnings
from pathlib import Path

import numpy as np
import torch
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import RBF, WhiteKernel

import kernwise as kw
from benchmarks.data import FOLDS, uci
from benchmarks.harness import Table, case, timed


def _scikit_learn(X: np.ndarray, y: np.ndarray) -> float:
    with warnings.catch_warnings(action="ignore"):
        kernel = 1.0 * RBF(np.ones(X.shape[1])) + WhiteKernel(0.1)
        return GaussianProcessRegressor(kernel).fit(X, y).log_marginal_likelihood_value_


def _gpytorch(X: np.ndarray, y: np.ndarray) -> float:
    import gpytorch

    x, target = torch.tensor(X), torch.tensor(y)

    class Model(gpytorch.models.ExactGP):
        def __init__(self):
            super().__init__(x, target, gpytorch.likelihoods.GaussianLikelihood())
            self.kernel = gpytorch.kernels.ScaleKernel(gpytorch.kernels.RBFKernel(ard_num_dims=X.shape[1]))
            self.kernel.base_kernel.lengthscale, self.kernel.outputscale, self.likelihood.noise = 1.0, 1.0, 0.1

        def forward(self, rows):
            return gpytorch.distributions.MultivariateNormal(rows.new_zeros(len(rows)), self.kernel(rows))

    model = Model().double()
    likelihood = gpytorch.mlls.ExactMarginalLogLikelihood(model.likelihood, model)
    optimizer = torch.optim.LBFGS(
        model.parameters(), max_iter=100, tolerance_change=1e-6, line_search_fn="strong_wolfe"
    )

    def loss():
        optimizer.zero_grad()
        value = -likelihood(model(x), target)
        value.backward()
        return value

    with gpytorch.settings.max_cholesky_size(10**6):
        optimizer.step(loss)
        with torch.no_grad():
            return likelihood(model(x), target).item() * len(y)


@case("exact", "A whole exact fit")
def exact(data: Path) -> Table:
    """An ARD RBF with a learned noise, on standardised rows of kin40k (8 columns). GPyTorch uses Cholesky in float64,
    and L-BFGS with the same stopping tolerance as ours. Each cell is seconds, and the log marginal likelihood
    reached."""
    fold, rows = uci(data, "kin40k", FOLDS[0]), []
    for n, repeats in ((100, 5), (2000, 1)):
        X, y = ((part[:n] - part[:n].mean(0)) / part[:n].std(0) for part in (fold.X, fold.y))
        fits = (lambda X, y: kw.GPRegressor("rbf").fit(X, y).log_marginal_likelihood_value_, _scikit_learn, _gpytorch)
        runs = [timed(lambda fit=fit, X=X, y=y: fit(X, y), repeats) for fit in fits]
        rows.append(
            (
                n,
                *(f"{seconds:.3g} s, {value:.2f}" for seconds, value in runs),
                *(f"{run[0] / runs[0][0]:.1f}×" for run in runs[1:]),
            )
        )
    return Table(
        ("Rows", "kernwise", "scikit-learn", "GPyTorch", "Faster than scikit-learn", "Faster than GPyTorch"), rows
    )


def _series(data: Path, name: str) -> np.ndarray:
    table = kw.read_table(data / "timeseries" / f"{name}.csv")
    return table.columns[-1].numbers()


@case("forecast", "Forecasts")
def forecast(data: Path) -> list[Table]:
    """Monthly series, with the month's number as the input. The spectral mixture runs with seeds 0 to 9 and nothing
    else set. Seasonal-naive with drift repeats the last year, plus the mean yearly change over the training rows."""
    airline, co2 = _series(data, "airline_passengers"), _series(data, "mauna_loa_co2_monthly")
    months, mixtures, defaults = np.arange(len(co2), dtype=float)[:, None], [], []
    for name, y, seen, ahead in (("Airline passengers", airline, 96, 48), ("CO₂, ppm", co2, 200, 120)):
        future, errors, times = slice(seen, seen + ahead), [], []
        for seed in range(10):
            gp = kw.GPRegressor("spectral_mixture", random_state=seed)
            times.append(timed(lambda gp=gp, y=y, seen=seen: gp.fit(months[:seen], y[:seen]))[0])
            errors.append(float(np.sqrt(np.mean((gp.predict(months[future]) - y[future]) ** 2))))
        mixtures.append(
            (name, seen, ahead, ", ".join(f"{error:.3g}" for error in sorted(errors)), float(np.mean(times)))
        )
    past, actual = co2[:-60], co2[-60:]
    for kind in (kw.GPRegressor, kw.DeepKernelRegressor):
        summary = kind().fit(months[:-60], past).predict_summary(months[-60:])
        covered = np.mean((summary.lower <= actual) & (actual <= summary.upper))
        defaults.append(
            (f"`{kind.__name__}()`", float(np.sqrt(np.mean((summary.mean - actual) ** 2))), f"{covered:.0%}")
        )
    naive = np.tile(past[-12:], 5) + np.mean(past[12:] - past[:-12]) * np.repeat(np.arange(1, 6), 12)
    defaults.append(("Seasonal-naive with drift", float(np.sqrt(np.mean((naive - actual) ** 2))), None))
    return [
        Table(("Spectral mixture", "Months seen", "Months ahead", "RMSE by seed, sorted", "Seconds a fit"), mixtures),
        Table(("Last 60 months of CO₂", "RMSE, ppm", "95% coverage"), defaults),
        Table(
            ("`GPRegressor()` from many origins", "Origins", "Months ahead", "95% coverage", "In the last third"),
            [
                ("Airline passengers", *_coverage(airline, range(54, 121, 6), 24)),
                ("CO₂", *_coverage(co2, range(120, len(co2) - 60, 36), 60)),
            ],
            "The allowance for a turn was set on simulated series and on ten other cuts of these two.",
        ),
    ]


def _coverage(y: np.ndarray, origins: range, ahead: int) -> tuple[int, int, str, str]:
    months, covered = np.arange(len(y), dtype=float)[:, None], []
    for origin in origins:
        future = slice(origin, origin + ahead)
        lower, upper = kw.GPRegressor().fit(months[:origin], y[:origin]).predict_interval(months[future])
        covered.append((lower <= y[future]) & (y[future] <= upper))
    return len(origins), ahead, f"{np.mean(covered):.0%}", f"{np.mean(np.array(covered)[:, -ahead // 3 :]):.0%}"
