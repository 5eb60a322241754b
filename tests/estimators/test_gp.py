import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose
from scipy.stats import multivariate_normal
from sklearn import gaussian_process, kernel_ridge
from sklearn.gaussian_process import kernels as sk

import kernwise as kw
from kernwise.kernels import RBF, Constant, Linear, Matern, Parameter, Periodic
from kernwise.training import solver_choice


def dense(kernel, X, y, noise, points):
    solved = np.linalg.solve(kernel(X) + np.diag(noise), kernel(X, points))
    return solved.T @ y, kernel(points) - kernel(points, X) @ solved


def test_fixed_parameters_match_scikit_learn(wave):
    X, y, _ = wave(80)
    ours = kw.GPRegressor(Matern([0.5, 1, 2], 1.7, nu=1.5).fixed(), noise=0.02, mean=0).fit(X, y)
    theirs = gaussian_process.GaussianProcessRegressor(1.7 * sk.Matern([0.5, 1, 2]), alpha=0.02, optimizer=None)
    theirs.fit(X, y)
    for option in ("return_std", "return_cov"):
        for a, b in zip(
            ours.predict(-X, noise=False, **{option: True}), theirs.predict(-X, **{option: True}), strict=True
        ):
            assert_allclose(a, b, atol=1e-8)
    assert ours.log_marginal_likelihood_value_ == pytest.approx(theirs.log_marginal_likelihood_value_, abs=1e-8)


def test_learned_parameters_are_as_likely_as_scikit_learns(wave):
    X, y, _ = wave(100, 2)
    ours = kw.GPRegressor("rbf").fit(X, y)
    theirs = gaussian_process.GaussianProcessRegressor(1.0 * sk.RBF([1, 1]) + sk.WhiteKernel(0.1)).fit(X, y - y.mean())
    assert ours.log_marginal_likelihood_value_ > theirs.log_marginal_likelihood_value_ - 1e-3
    assert_allclose(ours.kernel_.lengthscale.value, theirs.kernel_.k1.k2.length_scale, rtol=0.02)


def test_ridge_matches_scikit_learn_and_the_gp(wave):
    X, y, _ = wave(70)
    y, penalty = 100 * y + 40, 0.003
    ours = kw.KernelRidge(RBF(0.8), alpha=len(y) * penalty).fit(X, y)
    theirs = kernel_ridge.KernelRidge(len(y) * penalty, kernel="rbf", gamma=0.5 / 0.8**2).fit(X, y)
    gp = kw.GPRegressor(RBF(0.8, 1.0).fixed(), noise=len(y) * penalty, mean=0).fit(X, y)
    assert_allclose(ours.predict(-X), theirs.predict(-X), atol=1e-8)
    assert_allclose(ours.predict(-X), gp.predict(-X), atol=1e-8)
    assert ours.alpha_ == pytest.approx(len(y) * penalty)


@pytest.mark.parametrize(("kernel", "alpha"), [("auto", "auto"), (RBF(0.8), "auto"), ("rbf", 0.05)])
def test_what_ridge_learns_plugs_into_scikit_learn(wave, kernel, alpha):
    X, y, f = wave(120)
    y, f = 1e3 * (y - y.mean()), 1e3 * (f - y.mean())
    ours = kw.KernelRidge(kernel, alpha).fit(X, y)
    theirs = kernel_ridge.KernelRidge(ours.alpha_, kernel="precomputed").fit(ours.kernel_(X), y)
    assert_allclose(ours.predict(-X), theirs.predict(ours.kernel_(-X, X)), atol=1e-5)
    assert np.std(ours.predict(X) - f) < 80


def test_linear_kernel_is_bayesian_linear_regression(wave):
    X, y, _ = wave(60)
    gp = kw.GPRegressor((Linear(1.0, 2.0, center=0.0) + Constant(2.0)).fixed(), noise=0.3, mean=0).fit(X, y)
    design = np.column_stack([X, np.ones(60)])
    covariance = np.linalg.inv(design.T @ design / 0.3 + np.eye(4) / 2)
    mean, predicted = gp.predict(X, return_cov=True, noise=False)
    assert_allclose(mean, design @ covariance @ design.T @ y / 0.3, atol=1e-8)
    assert_allclose(predicted, design @ covariance @ design.T, atol=1e-8)


@pytest.mark.parametrize(("solver", "tolerance"), [("exact", 1e-8), ("inducing", 2e-3), ("kiss", 2e-3)])
def test_known_noise_over_four_orders_equals_the_dense_solve(wave, solver, tolerance):
    X, _, f = wave(200, 2)
    rng = np.random.default_rng(0)
    stds = 10 ** rng.uniform(-2, 2, 200) / 3
    y = f + stds * rng.normal(size=200)
    gp = kw.GPRegressor("rbf", solver, mean=0).fit(X, y, noise_std=stds)
    mean, covariance = dense(gp.kernel_, X, y, stds**2, 0.9 * X[:30])
    assert_allclose(
        gp.predict(0.9 * X[:30], return_std=True, noise=False), [mean, np.diag(covariance) ** 0.5], atol=tolerance
    )
    assert_allclose(
        gp.predict(0.9 * X[:30], return_std=True, noise=2.0)[1] ** 2, np.diag(covariance) + 4, atol=tolerance
    )


@pytest.mark.parametrize(("solver", "tolerance"), [("exact", 1e-8), ("inducing", 2e-3), ("kiss", 2e-3)])
def test_update_equals_conditioning_on_both(wave, solver, tolerance):
    X, y, _ = wave(160, 2)
    gp = kw.GPRegressor("rbf", solver, mean=0.5).fit(X[:100], y[:100]).update(X[100:], y[100:])
    mean, covariance = dense(gp.kernel_, X, y - 0.5, np.full(160, gp.noise_), -X)
    assert_allclose(
        gp.predict(-X, return_std=True, noise=False), [mean + 0.5, np.diag(covariance) ** 0.5], atol=tolerance
    )
    expected = multivariate_normal.logpdf(y - 0.5, cov=gp.kernel_(X) + gp.noise_ * np.eye(160))
    assert gp.log_marginal_likelihood_value_ == pytest.approx(expected, abs=100 * tolerance)


def test_leave_one_out_equals_refitting(wave):
    X, y, _ = wave(30)
    gp = kw.GPRegressor(mean=0).fit(X[:25], y[:25]).update(X[25:], y[25:])
    residuals, stds = gp.leave_one_out()
    for row in (0, 11, 27):
        mean, variance = dense(gp.kernel_, np.delete(X, row, 0), np.delete(y, row), np.full(29, gp.noise_), X[[row]])
        assert_allclose([residuals[row], stds[row] ** 2], [y[row] - mean[0], variance[0, 0] + gp.noise_], atol=1e-8)


def test_parameters_can_be_fixed_or_bounded(wave):
    kernel = RBF(Parameter(2.0, bounds=(1.5, 3)), Parameter(0.7, fixed=True))
    gp = kw.GPRegressor(kernel).fit(*wave(80, 1)[:2])
    assert repr(gp.kernel_) == "RBF(lengthscale=1.5, variance=0.7)"
    assert kernel.lengthscale.value == 2


def test_prior_samples_have_the_kernels_covariance(wave):
    X, kernel = wave(5)[0], Matern(0.7, 2.0)
    draws = kw.GPRegressor(kernel, mean=3).sample_prior(X, 20_000)
    assert_allclose(np.cov(draws), kernel(X), atol=0.08)
    assert draws.mean() == pytest.approx(3, abs=0.05)


@pytest.mark.parametrize("solver", ["exact", "kiss", "inducing", "neighbors"])
def test_the_posterior_returns_smoothly_to_the_prior(solver):
    x = np.linspace(0, 1, 120)[:, None]
    y = np.sin(20 * x[:, 0]) + 0.1 * np.random.default_rng(0).normal(size=120)
    gp = kw.GPRegressor("rbf", solver).fit(x, y)
    mean, std = gp.predict([[1 - 1e-6], [1 + 1e-6], [2], [10], [1e6]], return_std=True, noise=False)
    assert_allclose([mean[0], std[0]], [mean[1], std[1]], atol=1e-3)
    assert_allclose(mean[2:], y.mean(), atol=1e-6)
    assert_allclose(std[2:] ** 2, gp.kernel_.variance.value, rtol=1e-6)


def test_kiss_refuses_five_dimensions(wave):
    with pytest.raises(ValueError, match=r"at most 3 dimensions.*'inducing'"):
        kw.GPRegressor(solver="kiss").fit(*wave(1000, 5)[:2])


@pytest.mark.parametrize("columns", [2, 6])
def test_no_cliff_where_the_solver_changes(wave, monkeypatch, columns):
    monkeypatch.setattr(solver_choice, "EXACT_ROWS", 700)
    X, y, _ = wave(701, columns)
    exact, other = (kw.GPRegressor("matern", effort="fast").fit(X[:n], y[:n]) for n in (700, 701))
    assert exact.solver_ == "exact" != other.solver_
    assert_allclose(other.predict(-X[:200], return_std=True), exact.predict(-X[:200], return_std=True), atol=0.02)


def test_samples_at_many_points_are_one_function():
    x = np.linspace(0, 1, 30)[:, None]
    gp = kw.GPRegressor(RBF(0.3, 1.0).fixed(), noise=0.1).fit(x, np.sin(5 * x[:, 0]))
    draws = gp.sample_y(np.linspace(-2, 3, 10_000)[:, None], 3)
    assert np.abs(np.diff(draws, axis=0)).max() < 0.02 < draws[0].std()


def seasonal(n, growth):
    t = np.arange(n, dtype=float)
    cycle = np.sin(2 * np.pi * t / 7.3) + 0.5 * np.cos(4 * np.pi * t / 7.3)
    return t[:, None], growth * t + (1 + growth * t / 5) * cycle + 0.1 * np.random.default_rng(0).normal(size=n)


@pytest.mark.parametrize(
    "make",
    [kw.GPRegressor, lambda: kw.GPRegressor("spectral_mixture"), kw.DeepKernelRegressor],
    ids=["gp", "mixture", "default"],
)
@pytest.mark.parametrize("growth", [0.0, 0.05])
def test_a_forecast_carries_trend_and_season(make, growth):
    t, y = seasonal(130, growth)
    model = make().fit(t[:90], y[:90])
    assert np.sqrt(np.mean((model.predict(t[90:]) - y[90:]) ** 2)) < 0.25


def test_spectral_density_has_each_cycles_power():
    gp = kw.GPRegressor("spectral_mixture").fit(*seasonal(60, 0.05))
    bands = [np.linspace(cycles - 0.1, cycles + 0.1, 200_000) / 7.3 for cycles in (1, 2, 1.5)]
    first, second, between = (np.trapezoid(gp.kernel_.spectral_density(band), band) for band in bands)
    assert first / second == pytest.approx(4, rel=0.3)
    assert between < 0.02 * second


def test_noise_alone_gets_no_season():
    rng = np.random.default_rng(0)
    for _ in range(3):
        gp = kw.GPRegressor().fit(np.arange(100.0)[:, None], rng.normal(size=100).cumsum())
        assert not any(isinstance(part, Periodic) for part in gp.kernel_.modules())


def test_forecasts_allow_for_a_trend_that_wanders():
    months, covered = np.arange(200.0)[:, None], []
    for seed in range(8):
        rng = np.random.default_rng(seed)
        y = np.cumsum(0.05 + 0.2 * rng.normal(size=200)) + 2 * np.sin(np.pi * months[:, 0] / 6)
        lower, upper = kw.GPRegressor().fit(months[:140], y[:140]).predict_interval(months[160:])
        covered.append(np.mean((lower < y[160:]) & (y[160:] < upper)))
    assert np.mean(covered) > 0.9


def test_a_basis_that_holds_the_kernel_ends_the_search(wave, monkeypatch):
    monkeypatch.setattr(solver_choice, "EXACT_ROWS", 500)
    monkeypatch.setattr(kw.solvers.Neighbors, "condition", None)
    X, y, _ = wave(1500, 2)
    model = kw.GPRegressor(RBF(0.5, 1.0).fixed(), noise=0.01, mean=0).fit(X, y)
    assert model.solver_ == "inducing"
    assert_allclose(model.predict(X[:50]), dense(RBF(0.5, 1.0), X, y, np.full(1500, 0.01), X[:50])[0], atol=1e-3)


@pytest.mark.parametrize("kind", [kw.GPRegressor, kw.DeepKernelRegressor])
def test_after_an_update_the_trend_may_turn_at_the_new_end(kind, tmp_path):
    months = np.arange(200.0)[:, None]
    y = np.cumsum(0.05 + 0.2 * np.random.default_rng(0).normal(size=200)) + 2 * np.sin(np.pi * months[:, 0] / 6)
    kind().fit(months[:120], y[:120]).save(tmp_path / "model")
    model = kw.load(tmp_path / "model")
    before = model.predict([[169.0]], return_std=True)[1]
    after = model.update(months[120:170], y[120:170]).predict([[219.0]], return_std=True)[1]
    assert after == pytest.approx(before, rel=0.2)


def test_a_users_kernel_learns_its_own_torch_parameters(wave):
    class Stretched(kw.kernels.Kernel):
        def __init__(self):
            super().__init__()
            self.log_rate = torch.nn.Parameter(torch.tensor(-2.0, dtype=torch.float64))

        def forward(self, x, z):
            return torch.exp(-self.log_rate.exp() * kw.kernels.squared_distance(x, z))

    X, y, f = wave(80, 1)
    learned, fixed = (kw.GPRegressor(kernel).fit(X, y) for kernel in (Stretched(), Stretched().fixed()))
    assert fixed.kernel_.log_rate == -2 < 0 < learned.kernel_.log_rate
    assert np.std(learned.predict(X) - f) < 0.06
