import json

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from scipy import signal

import kernwise as kw

OWN = {(name, 1, name) for name in "abcd"}


def remembered(pushes):
    return signal.lfilter([1], [1, -0.8], pushes)


def series(seed):
    """Four AR(1) series with the links a → b, b → c two rows later, and c → d."""
    noise = np.random.default_rng(seed).normal(size=(4, 600))
    values = [remembered(noise[0])]
    for own, lag in zip(noise[1:], (1, 2, 1), strict=True):
        values.append(remembered(own + 0.3 * np.roll(values[-1], lag)))
    return pd.DataFrame(dict(zip("abcd", values, strict=True)))[100:]


@pytest.fixture(scope="module")
def graph():
    return kw.discover(series(0), lags=2)


def test_it_finds_every_lagged_link_and_few_others():
    truth, false = OWN | {("a", 1, "b"), ("b", 2, "c"), ("c", 1, "d")}, 0
    for seed in range(5):
        found = kw.discover(series(seed), lags=2)
        assert truth <= found.lagged
        false += len(found.edges) - len(truth)
    assert false <= 2


def test_the_past_directs_a_link_within_a_row():
    noise = np.random.default_rng(0).normal(size=(2, 500))
    a = remembered(noise[0])
    found = kw.discover(pd.DataFrame({"a": a, "b": remembered(np.abs(a) + a + noise[1])}), lags=1)
    assert (found.directed, found.lagged) == ({("a", "b")}, {("a", 1, "a"), ("b", 1, "b")})


def test_one_series_is_enough():
    values = signal.lfilter([1], [1, -0.4, 0, -0.4], np.random.default_rng(0).normal(size=500))
    assert kw.discover(pd.DataFrame({"x": values}), lags=4).lagged == {("x", 1, "x"), ("x", 3, "x")}


def test_a_lagged_pair_has_its_evidence_in_every_form(graph):
    pair = graph["b", 2, "c"]
    assert (pair.edge, pair.lag, pair.confidence, pair.n_rows) == ("->", 2, 1, 496)
    assert {"c[t-1]", "b[t-3]"} <= set(pair.given)
    assert not graph["b", "c"].edge
    assert not graph["c", 2, "b"].edge
    assert "b[t-2] -> c" in repr(graph)
    assert graph.to_frame().lag.value_counts().to_dict() == {0: 6, 1: 16, 2: 16}
    assert ["b", 2, "c"] in json.loads(graph.to_json())["lagged"]
    assert 'n1 -> n2 [label="lag 2"];' in graph.to_dot()
    assert graph.to_networkx().has_edge("b", "c", 2)
    ax = graph.plot(Figure().subplots())
    ax.figure.draw_without_rendering()
    assert sum(not text.get_text() for text in ax.texts) == len(graph.edges)
    assert kw.discover(series(0).iloc[:, ::-1], lags=2).pairs == graph.pairs


def test_gaps_and_subsamples_keep_the_rows_apart_by_their_lags():
    table = series(1)
    found = kw.discover(table.mask(np.random.default_rng(0).random(table.shape) < 0.02), lags=2, n_subsamples=2)
    assert ("b", 2, "c") in found.lagged
    assert found["c", 1, "c"].edge_share == found["c", 1, "c"].arrow_share == 1
    assert found["c", 2, "a"].edge_share == 0


def test_too_few_rows_and_a_clash_of_names_are_refused():
    with pytest.raises(ValueError, match="5 lags need at least 30 rows"):
        kw.discover(series(0)[:25], lags=5)
    with pytest.raises(ValueError, match="rename"):
        kw.discover(series(0).rename(columns={"b": "a[t-1]"}), lags=1)
