"""The estimators inside other libraries' tools, and in threads."""

import pickle
from concurrent.futures import ThreadPoolExecutor
from threading import Barrier

import numpy as np
import pytest
from mapie.regression import CrossConformalRegressor, SplitConformalRegressor
from numpy.testing import assert_allclose
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import StandardScaler

import kernwise as kw

ESTIMATORS = [kw.DeepKernelRegressor, kw.GPRegressor, kw.KernelRidge]


def test_a_search_over_pipelines_runs_in_two_processes(wave):
    X, y, f = wave(60, 2)
    pipeline = Pipeline([("scale", StandardScaler()), ("model", kw.GPRegressor())])
    grid = [
        {"model": [kw.DeepKernelRegressor(effort="fast")], "model__kernel": ["matern"]},
        {"model__kernel": ["rbf", kw.kernels.Linear()]},
        {"model": [kw.KernelRidge()]},
    ]
    search = GridSearchCV(pipeline, grid, cv=2, n_jobs=2, error_score="raise").fit(X, y)
    deep, rbf, linear, ridge = search.cv_results_["mean_test_score"]
    assert min(deep, rbf, ridge) > 0.7 > linear
    mean, std = search.best_estimator_.predict(X, return_std=True)
    assert np.mean(np.abs(mean - f) < 2 * std) > 0.9


@pytest.mark.parametrize("estimator", ESTIMATORS)
def test_mapie_gives_intervals_that_hold(estimator, wave):
    X, y, _ = wave(1000, 2)
    split = SplitConformalRegressor(estimator(), 0.9, prefit=False).fit(X[:50], y[:50])
    cross = CrossConformalRegressor(estimator(), 0.9, cv=3, random_state=0).fit_conformalize(X[:60], y[:60])
    for conformal in (split.conformalize(X[50:350], y[50:350]), cross):
        lower, upper = conformal.predict_interval(X[350:])[1][:, :, 0].T
        assert np.mean((lower <= y[350:]) & (y[350:] <= upper)) > 0.83
        assert np.mean(upper - lower) < y.std()


def test_two_threads_predict_other_rows_from_one_model_at_once(model, wave):
    shared, barrier = pickle.loads(pickle.dumps(model)), Barrier(2)

    def answers(fitted, seed, wait=lambda: None):
        X = 1.3 * wave(10 + seed, 2, seed=seed)[0]
        calls = (
            lambda: fitted.predict(X, return_std=True),
            lambda: fitted.predict(X[:4], return_cov=True)[1],
            lambda: fitted.predict_interval(X),
            lambda: fitted.sample_y(X[:4], 2, random_state=seed),
        )
        return np.concatenate([np.ravel((wait(), call())[1]) for call in calls])

    with ThreadPoolExecutor(2) as pool:
        together = list(pool.map(lambda seed: answers(shared, seed, lambda: barrier.wait(60)), (1, 2)))
    for seed, result in zip((1, 2), together, strict=True):
        assert_allclose(result, answers(model, seed), atol=1e-9)
