"""Unusual and bad input."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.stats import multivariate_normal
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

import kernwise as kw

BOTH = pytest.mark.parametrize("kind", [kw.GPRegressor, kw.DeepKernelRegressor])


@parametrize_with_checks([kw.DeepKernelRegressor(effort="fast"), kw.GPRegressor(), kw.KernelRidge()])
def test_scikit_learns_contract(estimator, check):
    check(estimator)


def test_pipeline_and_grid_search(wave):
    X, y, _ = wave(60)
    grid = {"gpregressor__kernel": [kw.kernels.Linear(), "rbf"]}
    search = GridSearchCV(make_pipeline(StandardScaler(), kw.GPRegressor()), grid, cv=2).fit(X, y)
    frames = make_pipeline(StandardScaler(), kw.DeepKernelRegressor()).set_output(transform="pandas")
    assert list(frames.fit(X, y).transform(X)) == ["feature0", "feature1", "feature2"]
    assert search.best_params_ == {"gpregressor__kernel": "rbf"}


@pytest.mark.parametrize("factor", [1e-4, 5e4])
@pytest.mark.parametrize(
    ("make", "tolerance"),
    [
        (kw.GPRegressor, 1e-4),
        (lambda: kw.DeepKernelRegressor(effort="fast"), 1e-3),
        (lambda: kw.DeepKernelRegressor("rbf", effort="fast"), 1e-3),
    ],
    ids=["gp", "default", "joint"],
)
def test_units_change_nothing(wave, make, tolerance, factor):
    X, y, _ = wave(100)
    moved = X * [factor, 1, 1 / factor] + [0, 1e4, 0]
    mean, std = make().fit(moved, factor * (y + 7)).predict(moved, return_std=True)
    assert_allclose([mean / factor - 7, std / factor], make().fit(X, y).predict(X, return_std=True), atol=tolerance)


@BOTH
@pytest.mark.parametrize(
    "case", ["noiseless", "repeated", "constant column", "constant target", "same input", "five rows", "one row"]
)
def test_degenerate_data_fits(wave, kind, case):
    X, y, f = wave(100, 2)
    X, y = {
        "noiseless": wave(2100, 2, noise=0)[:2],
        "repeated": (np.tile(X[:20], (5, 1)), np.tile(f[:20], 5)),
        "constant column": (np.column_stack([X, np.full(100, 3.3)]), f),
        "constant target": (X, np.full(100, 0.1)),
        "same input": (np.ones((100, 2)), 5 + 1e-3 * y),
        "five rows": (X[:5], 1e-2 * y[:5]),
        "one row": (X[:1], y[:1]),
    }[case]
    mean, std = kind(effort="fast").fit(X, y).predict(X, return_std=True)
    assert_allclose(mean, y, atol=0.02)
    assert (std >= 0).all() and (std < 0.05).all()


@BOTH
def test_several_targets_keep_their_own_units(wave, kind):
    X, y, _ = wave(50)
    Y = np.column_stack([y, 1e6 * X[:, 1] + 1e3 * y])
    model = kind().fit(X, Y)
    mean, std = model.predict(X, return_std=True)
    assert_allclose([mean[:, 0], std[:, 0]], kind().fit(X, y).predict(X, return_std=True))
    rescaled = kind().fit(X, Y / [1, 1e6]).predict(X, return_std=True)
    assert_allclose([mean / [1, 1e6], std / [1, 1e6]], rescaled, atol=1e-4)
    assert_allclose(mean[:, 1], Y[:, 1], atol=3e3)
    assert model.predict(X, return_cov=True)[1].shape == (50, 50, 2)
    assert model.sample_y(X, 3).shape == (50, 2, 3)


@BOTH
def test_any_array_gives_the_same_result_and_is_left_untouched(wave, kind):
    X, y, _ = wave(50)
    X, y = (100 * X).round(), (100 * y).round()
    expected = kind().fit(X, y).predict(X)
    for variant in (
        X.astype(np.float32),
        X.astype(int),
        np.asfortranarray(X),
        np.repeat(X, 2, 1)[:, ::2],
        X[::-1].copy()[::-1],
    ):
        variant.flags.writeable = False
        assert_allclose(kind().fit(variant, y.astype(int)).predict(variant), expected, rtol=1e-9)
        assert_array_equal(variant, X)


def test_log_targets_stay_positive_and_have_lognormal_moments(wave):
    X, y, _ = wave(80, noise=0.4)
    model = kw.GPRegressor(target_transform="log").fit(X, np.exp(y))
    assert (model.predict_interval(3 * X, 0.999)[0] > 0).all()
    for noise in (True, False):
        draws = model.sample_y(X[:4], 40_000, noise=noise)
        assert_allclose([draws.mean(1), draws.std(1)], model.predict(X[:4], return_std=True, noise=noise), rtol=0.03)
    in_logs = multivariate_normal.logpdf(y - y.mean(), cov=model.kernel_(X) + model.noise_ * np.eye(80))
    assert model.log_marginal_likelihood_value_ == pytest.approx(in_logs - y.sum())
    with pytest.raises(ValueError, match="positive targets"):
        model.fit(X, y)


def test_frames_match_by_name_and_rank_their_columns(wave):
    X, y, _ = wave(100)
    frame = pd.DataFrame(X, columns=list("abc")).assign(kind=np.where(np.arange(100) % 2, "x", "y"))
    y = y + 3 * (frame["kind"] == "x")
    model = kw.GPRegressor().fit(frame, y)
    assert_allclose(model.predict(frame.iloc[:, ::-1].assign(extra=1)), model.predict(frame))
    importances = model.column_importances(frame, y)
    assert sorted(importances, key=importances.get) == ["b", "c", "a", "kind"]
    with pytest.raises(ValueError, match="no column 'b'"):
        model.predict(frame.drop(columns="b"))


@BOTH
@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"y": [1, np.nan, 2]}, "y contains NaN, first in row 1"),
        ({"y": [1, 2, np.inf]}, "y contains infinity, first in row 2"),
        ({"y": [1, 2]}, "X has 3 rows but y has 2"),
        ({"X": [[1], [np.inf], [2]]}, "infinity"),
        ({"X": np.empty((0, 2)), "y": []}, "0 sample"),
        ({"noise_std": [1, 2]}, "noise_std has 2"),
        ({"noise_std": -1}, "at least 0"),
        ({"groups": [1, 2]}, "groups has 2"),
        ({"groups": [1, 1, 1]}, "one value"),
    ],
)
def test_bad_data_names_the_cause(kind, change, cause):
    with pytest.raises(ValueError, match=cause):
        kind().fit(**{"X": [[0], [1], [2]], "y": [1, 2, 4]} | change)


@pytest.mark.parametrize("setting", ["kernel", "network", "solver", "effort", "device", "target_transform"])
def test_a_bad_setting_is_named(setting):
    with pytest.raises(ValueError, match=f"{setting} must be"):
        kw.DeepKernelRegressor(**{setting: "nonsense"}).fit([[0], [1]], [0, 1])


@BOTH
def test_many_columns_and_few_rows_are_not_overconfident(kind):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(1200, 120))
    y = X[:, 0] + 0.5 * X[:, 1] + rng.normal(size=1200)
    model = kind(effort="fast").fit(X[:200], y[:200])
    fresh, held = model.predict_summary(X[200:]), model.validation_
    assert np.mean((fresh.lower < y[200:]) & (y[200:] < fresh.upper)) > 0.9
    assert np.std(held.mean - held.y) == pytest.approx(np.std(fresh.mean - y[200:]), rel=0.25)


@BOTH
def test_one_wild_cell_does_not_hide_its_column(wave, kind):
    X, y, f = wave(150)
    X[7, 0] = 1e7
    assert np.std(kind(effort="fast").fit(X, y).predict(X[8:]) - f[8:]) < 0.1


@BOTH
def test_copied_rows_do_not_collapse_the_fit(kind):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(1300, 3))
    y, rows = X[:, 0] + rng.normal(size=1300), np.r_[0:300, 0:90]
    assert np.std(kind(effort="fast").fit(X[rows], y[rows]).predict(X[300:]) - y[300:]) < 1.1


@pytest.mark.parametrize("seed", range(3))
def test_rare_large_targets_are_allowed_for(seed):
    rng = np.random.default_rng(seed)
    X, y = rng.normal(size=(1500, 4)), (rng.random(1500) < 0.04) * rng.exponential(100, 1500)
    std = kw.DeepKernelRegressor(effort="fast").fit(X[:300], y[:300]).predict(X[300:], return_std=True)[1]
    assert np.median(std) > 0.4 * y[:300].std()


def test_a_table_that_stands_twice_is_not_memorised():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(1300, 3))
    y, rows = X[:, 0] + rng.normal(size=1300), np.r_[0:200, 0:200]
    model = kw.DeepKernelRegressor(effort="fast").fit(X[rows], y[rows])
    lower, upper = model.predict_interval(X[200:])
    assert np.std(model.predict(X[200:]) - y[200:]) < 1.1
    assert np.mean((lower < y[200:]) & (y[200:] < upper)) > 0.88
