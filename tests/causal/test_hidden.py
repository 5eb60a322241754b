import json

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure

import kernwise as kw


@pytest.fixture(scope="module")
def table():
    """a → b ← (hidden) → c ← d, and c → e."""
    a, d, hidden, *noise = np.random.default_rng(0).normal(size=(6, 800))
    b, c = np.tanh(2 * a) + hidden + noise[0] / 2, d**2 / 2 + hidden + noise[1] / 2
    return pd.DataFrame({"a": a, "b": b, "c": c, "d": d, "e": np.abs(c) + c + noise[2]})


@pytest.fixture(scope="module")
def graph(table):
    return kw.discover(table, hidden=True)


def test_a_hidden_cause_gets_two_heads(graph, table):
    assert (graph.bidirected, graph.directed, graph.undirected) == ({("b", "c")}, {("c", "e")}, set())
    assert graph.partly_directed == {("a", "b"), ("d", "c")}
    assert all(0.8 <= pair.confidence <= 0.99 for pair in graph.edges)
    assert kw.discover(table.iloc[:, ::-1], hidden=True).pairs == graph.pairs


def test_every_form_has_the_marks_and_says_what_they_mean(graph):
    assert sorted(graph.to_frame().edge) == [""] * 6 + ["->", "<->", "o->", "o->"]
    found = json.loads(graph.to_json())
    assert (found["bidirected"], list(found["legend"])) == ([["b", "c"]], ["->", "<->", "o->"])
    assert "n1 -> n2 [dir=both];" in graph.to_dot()
    assert "n0 -> n1 [dir=both, arrowtail=odot];" in graph.to_dot()
    assert graph.to_networkx().edges["c", "b"]["edge"] == "<->"
    ax = graph.plot(Figure().subplots())
    ax.figure.draw_without_rendering()
    for text in (repr(graph), graph.to_dot(), "".join(line.get_text() for line in ax.get_legend().texts)):
        assert "a <-> b: neither causes the other" in text


def test_a_tier_gives_a_head_and_no_tail(table):
    assert kw.discover(table[["a", "b"]], hidden=True).undirected == {("a", "b")}
    assert kw.discover(table[["a", "b"]], hidden=True, tiers=["a", "b"]).partly_directed == {("a", "b")}
    assert kw.discover(table[["a", "b"]], hidden=True, required_arrows=[("a", "b")]).directed == {("a", "b")}
