"""Thompson sampling from a pool of candidates."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.exceptions import NotFittedError

import kernwise as kw
from kernwise.decisions import suggestion

LINE = np.linspace(0, 1, 60)[:, None]


@pytest.fixture(scope="module")
def hill():
    return kw.GPRegressor(kw.kernels.RBF(0.3, 1.0).fixed(), noise=1e-6).fit(LINE, -((LINE[:, 0] - 0.3) ** 2))


def test_every_model_suggests_high_rows_or_low_ones(model, wave):
    X, _, f = wave(60, 2, seed=1)
    assert f[model.suggest(X, 3)].min() > np.quantile(f, 0.8)
    assert f[model.suggest(X, 3, maximize=False)].max() < np.quantile(f, 0.2)


def test_a_row_comes_first_as_often_as_it_is_the_best():
    X, candidates = np.array([[0.0], [0.5], [1.0]]), np.array([[0.1], [0.45], [0.8]])
    model = kw.GPRegressor(kw.kernels.RBF(0.3, 1.0).fixed(), noise=0.1).fit(X, [0.0, 0.8, 0.3])
    draws = np.random.default_rng(0).multivariate_normal(*model.predict(candidates, return_cov=True, noise=False), 9999)
    first = [model.suggest(candidates, 1, random_state=seed)[0] for seed in range(200)]
    assert_allclose(np.bincount(first) / 200, np.bincount(draws.argmax(1)) / 9999, atol=0.09)


def test_a_seed_repeats_in_any_order_of_rows_until_the_data_grow():
    model = kw.GPRegressor(kw.kernels.RBF(0.05, 1.0).fixed(), noise=0.1).fit([[0.0], [1.0]], [0.0, 1.0])
    chosen = model.suggest(LINE)
    assert_array_equal(59 - model.suggest(LINE[::-1]), chosen)
    assert list(model.suggest(LINE, random_state=1)) != list(chosen)
    assert np.abs(model.update([[9.0]], [0.5]).suggest(LINE) - chosen).mean() > 5


def test_copies_count_once(hill):
    candidates = np.vstack([np.tile(LINE[:5], (50, 1)), [[-0.0]]])
    assert list(hill.suggest(candidates, 5)) == [4, 3, 2, 1, 0]
    with pytest.raises(ValueError, match="only 5 of the candidates are distinct"):
        hill.suggest(candidates, 6)


def test_skipping_hopeless_rows_changes_no_choice(monkeypatch):
    X = LINE[::12]
    model = kw.GPRegressor(kw.kernels.RBF(0.1, 1.0).fixed(), noise=0.01).fit(X, np.hstack([3 * X, np.sin(9 * X)]))
    whole = [model.suggest(LINE, 6, goal) for goal in (True, {0: False})]
    monkeypatch.setattr(suggestion, "_BLOCK_ROWS", 4)
    assert_array_equal([model.suggest(LINE, 6, goal) for goal in (True, {0: False})], whole)


def test_several_passes_lose_no_row(hill, monkeypatch):
    monkeypatch.setattr(suggestion, "_DRAWS_A_PASS", 4)
    assert list(hill.suggest(LINE[:10], 10)) == list(range(9, -1, -1))


def test_tables_ignore_ids_and_keep_new_labels_apart():
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"heat": rng.uniform(size=40), "metal": ["iron", "zinc"] * 20})
    model = kw.GPRegressor("rbf").fit(table, table["heat"] + (table["metal"] == "zinc"))
    metals = ["iron", "zinc", "Zinc", "gold", "tin", "tin"]
    chosen = model.suggest(pd.DataFrame({"run": range(6), "metal": metals, "heat": 0.5}), 4)
    assert sorted(chosen) == [0, 1, 3, 4]
    assert list(chosen).index(1) < list(chosen).index(0)
    gapped = pd.DataFrame({"metal": ["zinc", None, "iron"], "heat": [np.nan, 0.9, 0.1]})
    with pytest.warns(UserWarning, match="1 of the candidates are left out: they have no value for '(heat|metal)'"):
        assert list(model.suggest(gapped, 1)) == [2]
    with pytest.raises(ValueError, match="no value for 'heat'"):
        model.suggest(gapped[:1], 1)


def test_several_targets_spread_over_a_concave_front_or_follow_their_goals():
    X = np.stack(np.meshgrid(np.linspace(0, 1, 15), [0, 0.5, 1]), 2).reshape(-1, 2)
    y = pd.DataFrame({"a": X[:, 0] ** 2 - X[:, 1], "b": 1e4 * ((1 - X[:, 0]) ** 2 - X[:, 1])})
    model = kw.GPRegressor("rbf").fit(X, y)
    first = X[[model.suggest(X, 1, random_state=seed)[0] for seed in range(20)]]
    assert (first[:, 1] == 0).all()
    assert np.histogram(first[:, 0], [0, 0.2, 0.8, 1])[0].all()
    assert list(X[model.suggest(X, 1, {"a": True})[0]]) == [1, 0]
    assert list(X[model.suggest(X, 1, {1: False})[0]]) in ([1, 1], [13 / 14, 1])
    assert X[model.suggest(X, 1, {"a": False, "b": True})[0], 0] == 0
    with pytest.raises(ValueError, match=r"no target 'c', only \['a', 'b'\]"):
        model.suggest(X, maximize={"c": True})


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"n": 0}, "whole number"),
        ({"n": 2.5}, "whole number"),
        ({"maximize": "min"}, "True, False"),
        ({"maximize": {}}, "True, False"),
        ({"maximize": {1: True}}, "no target 1"),
        ({"candidates": np.zeros((20, 2))}, "expecting 1 feature"),
        ({"candidates": np.zeros((0, 1))}, "0 sample"),
    ],
)
def test_bad_arguments_are_named(hill, arguments, message):
    with pytest.raises(ValueError, match=message):
        hill.suggest(**{"candidates": LINE} | arguments)


def test_it_needs_a_fit():
    with pytest.raises(NotFittedError):
        kw.GPRegressor().suggest(LINE)
