import numpy as np
import pytest

import kernwise as kw


def table(n, columns, seed=0):
    rng = np.random.default_rng(seed)
    return rng.normal(size=(n, columns)), rng.normal(size=n)


def error(model, X, f):
    return np.sqrt(np.mean((model.predict(X) - f) ** 2))


@pytest.mark.parametrize("kind", [kw.GPRegressor, kw.DeepKernelRegressor, kw.KernelRidge])
def test_few_columns_among_many_are_found(kind):
    X, noise = table(650, 500)
    f = 2 * X[:, 7] + X[:, 311] ** 2 + 2 * np.tanh(2 * X[:, 499])
    model = kind().fit(X[:150], (f + 0.2 * noise)[:150])
    assert {7, 311, 499} <= set(model.kernel_.columns) and len(model.kernel_.columns) < 8
    assert error(model, X[150:], f[150:]) < 0.2 * f.std()


def test_columns_that_matter_only_together_are_found():
    X, noise = table(400, 60)
    assert {3, 40} <= set(kw.GPRegressor().fit(X, X[:, 3] * X[:, 40] + 0.2 * noise).kernel_.columns)


def test_many_weak_columns_are_kept_beside_a_strong_one():
    X, noise = table(800, 100)
    f = 2 * X[:, 0] + X[:, 1:].sum(1) / 10
    model = kw.GPRegressor().fit(X[:300], (f + 0.1 * noise)[:300])
    # The strong column alone would leave an error of 1.
    assert error(model, X[300:], f[300:]) < 0.6


def test_noise_is_not_taken_for_a_signal():
    X, noise = table(700, 1000)
    model = kw.GPRegressor().fit(X[:200], noise[:200])
    lower, upper = model.predict_interval(X[200:])
    assert error(model, X[200:], 0) < 0.4
    assert np.mean((lower < noise[200:]) & (noise[200:] < upper)) > 0.9


def test_the_network_is_not_distracted_by_the_other_columns():
    X, noise = table(1000, 200)
    f = X[:, 5] + np.sin(2 * X[:, 90])
    model = kw.DeepKernelRegressor("matern", effort="fast").fit(X[:500], (f + 0.1 * noise)[:500])
    assert {5, 90} <= set(model.network_.focus)
    assert error(model, X[500:], f[500:]) < 0.25 * f.std()


def test_with_rows_enough_the_network_starts_from_every_column():
    X, noise = table(600, 40)
    assert kw.DeepKernelRegressor("matern", effort="fast").fit(X, X[:, 0] + noise).network_.focus is None


def test_noise_may_depend_on_a_column_that_the_mean_ignores():
    X, noise = table(190, 40)
    X[:, 7] = X[:, 7] > 0
    model = kw.DeepKernelRegressor().fit(X, X[:, 0] + X[:, 1] + (0.1 + X[:, 7]) * noise)
    std = model.predict(X, return_std=True)[1]
    assert np.median(std[X[:, 7] == 1]) > 2.5 * np.median(std[X[:, 7] == 0])


@pytest.mark.parametrize("rows", [2, 3, 10, 13])
def test_a_handful_of_wide_rows_fit(rows):
    X, noise = table(rows, 50)
    assert np.isfinite(kw.GPRegressor().fit(X, noise).predict(X, return_std=True)).all()


def test_an_interaction_that_the_tests_miss_is_still_learned():
    rng = np.random.default_rng(0)
    X = rng.uniform(-1, 1, (900, 40))
    f = X[:, 0] + 3 * X[:, 1:4].prod(1)
    assert error(kw.GPRegressor().fit(X[:400], f[:400] + 0.1 * rng.normal(size=400)), X[400:], f[400:]) < 0.2
