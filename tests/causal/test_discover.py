import json
import re
from itertools import combinations, product
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest
from matplotlib.figure import Figure
from scipy import signal

import kernwise as kw


@pytest.fixture(scope="module")
def garden():
    """rain → soil ← shade, soil → moss, and dice on its own."""
    rain, shade, dice, *noise = np.random.default_rng(0).normal(size=(5, 400))
    soil = np.sin(2 * rain) + shade**2 / 2 + 0.3 * noise[0]
    return pd.DataFrame({"rain": rain, "shade": shade, "soil": soil, "moss": soil + 0.5 * noise[1], "dice": dice})


@pytest.fixture(scope="module")
def graph(garden):
    return kw.discover(garden)


@pytest.fixture(scope="module")
def chain():
    x, *noise = np.random.default_rng(0).normal(size=(3, 500))
    y = x**2 + 0.5 * noise[0]
    return pd.DataFrame({"X": x, "Y": y, "Z": 2 * np.sin(y) + 0.4 * noise[1]})


GARDEN = {("rain", "soil"), ("shade", "soil"), ("soil", "moss")}


def test_it_finds_the_graph_and_says_why(graph):
    assert (graph.directed, graph.undirected, graph.conflicts, graph.notes) == (GARDEN, set(), (), ())
    assert graph["soil", "rain"].reason == "collider rain -> soil <- shade"
    assert graph["soil", "moss"].reason.startswith("Meek's rule 1")
    assert "soil -> moss" in repr(graph)
    assert "no edge detected: dice" in repr(graph)


def test_the_code_in_the_docs_runs():
    page, names = (Path(__file__).parents[2] / "docs" / "causal.md").read_text(encoding="utf-8"), {}
    exec(re.findall(r"```python\n(.*?)```", page, re.DOTALL)[0], names)
    assert names["graph"].directed == GARDEN
    assert names["graph"]["soil", "moss"].reason in page


def test_each_pair_has_its_evidence(graph, garden):
    frame = graph.to_frame()
    assert len(frame) == 10
    assert ((frame.pvalue <= 0.05) == (frame.edge != "")).all()
    assert (frame.separating_set.isna() == (frame.edge != "")).all()
    assert graph["rain", "shade"].separating_set == ()
    assert graph["rain", "moss"].separating_set == ("soil",)
    alone = kw.independence_test(garden.moss, garden.rain, given=garden.soil)
    assert graph["rain", "moss"].pvalue == pytest.approx(alone.pvalue)
    assert graph.to_frame("polars").shape == graph.to_frame("pyarrow").shape == frame.shape


def test_order_units_and_library_change_nothing(graph, garden):
    assert kw.discover(garden.iloc[:, ::-1]).pairs == graph.pairs
    rescaled = kw.discover(pl.from_pandas(garden * 1e-6))
    assert [pair.pvalue for pair in rescaled.pairs] == pytest.approx([pair.pvalue for pair in graph.pairs], rel=1e-3)
    assert rescaled.directed == kw.discover(np.exp(garden) * 1e-6).directed == GARDEN
    name = dict(zip([f"column{i}" for i in range(1, 6)], garden.columns[::-1], strict=True))
    assert {(name[a], name[b]) for a, b in kw.discover(garden.to_numpy()[:, ::-1]).directed} == GARDEN


def test_sorting_the_table_keeps_its_graph(garden):
    found = kw.discover(garden.sort_values("soil"))
    assert (found.directed, found.notes) == (GARDEN, ())


def test_independent_series_are_rarely_joined():
    series = signal.lfilter([1], [1, -0.9], np.random.default_rng(0).normal(size=(20, 600)))[:, 100:].T
    assert len(kw.discover(series, max_depth=0).edges) <= 0.08 * 190
    assert len(kw.discover(series, max_depth=0, serial=False).edges) > 0.5 * 190


def test_a_table_in_blocks_or_with_a_trend_keeps_its_edges():
    rng = np.random.default_rng(0)
    site = np.repeat([0, 1, 2, 0], 100)
    weather = signal.lfilter([1], [1, -0.5], rng.normal(size=400))
    depth, heat = site + rng.normal(size=400) / 2, weather + np.arange(400) / 100
    table = pd.DataFrame({"site": np.array(list("abc"))[site], "depth": depth, "heat": heat, "day": range(400)})
    found = kw.discover(table, max_depth=0)
    assert "serial" in found.notes[-1]
    assert found["site", "depth"].pvalue < 1e-6
    assert found["day", "heat"].edge


def test_tables_of_few_distinct_rows_and_many_gaps_give_a_graph():
    for seed in range(4):
        rng = np.random.default_rng(seed)
        level = rng.integers(4, size=3000 if seed else 25)
        noisy = [np.where(rng.random(len(level)) < share, 3 - level, level) for share in (0, 0.002, 0.1)]
        table = pd.DataFrame({"a": noisy[0].astype(str), "b": noisy[1], "c": noisy[2], "d": level > 0, "e": level**2})
        found = kw.discover(table.assign(c=table.c.mask(rng.random(len(level)) < 0.1)), categorical="a", max_depth=2)
        assert all(0 < pair.pvalue <= 1 for pair in found.pairs if pair.n_rows)


def test_a_forbidden_edge_invents_no_collider(chain):
    found = kw.discover(chain, forbidden_edges=[("X", "Z")])
    assert (found.directed, found.undirected, found.conflicts) == (set(), {("X", "Y"), ("Y", "Z")}, ())
    assert (found["X", "Z"].reason, found["X", "Z"].separating_set) == ("forbidden", ("Y",))


def test_knowledge_holds_against_the_data_and_the_conflict_is_reported(garden, chain):
    found = kw.discover(garden, required_edges=[("dice", "rain")], forbidden_edges=[("soil", "moss")])
    assert found["dice", "rain"].edge
    assert not found["soil", "moss"].edge
    assert found.conflicts[0].startswith("dice -- rain is required")
    assert found.conflicts[1].startswith("moss -- soil is forbidden")

    found = kw.discover(garden, tiers=[["soil"], ["rain", "shade"]])
    assert {("soil", "rain"), ("soil", "shade")} <= found.directed
    assert found["soil", "rain"].reason == "tiers"
    assert "rain -> soil <- shade" in found.conflicts[0]

    found = kw.discover(chain, tiers=[["X", "Z"], ["Y"]])
    assert found.directed == {("X", "Y"), ("Z", "Y")}
    assert "no collider" in found.conflicts[0]


def test_one_known_arrow_directs_a_chain(chain):
    assert kw.discover(chain, forbidden_arrows=[("y", "x")]).directed == {("X", "Y"), ("Y", "Z")}


def test_additive_noise_directs_only_what_it_can(chain):
    found = kw.discover(chain, additive_noise=True)
    assert found.directed == {("X", "Y"), ("Y", "Z")}
    assert found["X", "Y"].reason.startswith("additive noise fits")
    for seed in range(5):
        x, noise = np.random.default_rng(seed).normal(size=(2, 500))
        for y in (x + noise, 1.0 * (x > noise)):
            assert kw.discover(pd.DataFrame({"x": x, "y": y}), additive_noise=True).undirected == {("x", "y")}
        varying = pd.DataFrame({"x": x, "y": x + np.exp(x / 2) * noise**3})
        assert kw.discover(varying, additive_noise=True).directed == {("x", "y")}


def test_missing_values_are_left_out_test_by_test(garden):
    gaps = garden.mask(np.random.default_rng(0).random(garden.shape) < 0.1)
    found = kw.discover(gaps)
    assert found.directed == GARDEN
    for pair in found.pairs:
        assert pair.n_rows == len(gaps[[pair.a, pair.b, *pair.given]].dropna())


def test_gaps_that_follow_the_other_column_invent_no_edge():
    x, y, *noise = np.random.default_rng(0).normal(size=(4, 1000))
    table = pd.DataFrame({"x": np.where(y + noise[0] > 0.3, np.nan, x), "y": np.where(x + noise[1] > 0.3, np.nan, y)})
    assert not kw.discover(table).edges


def test_columns_that_never_meet_are_not_tested(garden):
    halves = garden.assign(rain=garden.rain[:200], dice=garden.dice[200:])
    found = kw.discover(halves)
    assert (found["rain", "dice"].reason, found["rain", "dice"].n_rows) == ("too few rows", 0)
    assert "not tested" in found.notes[0]
    assert None in [pair["pvalue"] for pair in json.loads(found.to_json())["pairs"]]


def test_categories_text_and_useless_columns():
    rng = np.random.default_rng(0)
    kind, noise = rng.integers(3, size=300), rng.normal(size=(2, 300))
    words = np.array([["purrs", "naps", "climbs"], ["barks", "fetches", "digs"], ["swims", "bubbles", "glides"]])
    table = pd.DataFrame(
        {
            "id": np.arange(300),
            "site": "north",
            "animal": np.array(["cat", "dog", "fish"])[kind],
            "note": [f"it {' and '.join(rng.choice(words[k], 2))} on day {rng.integers(999)}" for k in kind],
            "weight": np.array([1, 3, 0])[kind] + noise[0],
            "price": np.array([2, 1, 0])[kind] + noise[1],
        }
    )
    found = kw.discover(table.drop(columns="note"))
    assert found.undirected == {("animal", "price"), ("animal", "weight")}
    assert set(found.left_out) == {"id", "site"}
    renamed = table.assign(animal=table.animal.map({"cat": "z", "dog": "y", "fish": "x"}))
    assert kw.discover(renamed, drop="note").pairs == found.pairs
    found = kw.discover(table, drop="animal")
    assert (found.kinds["note"], found.undirected) == ("text", {("note", "price"), ("note", "weight")})


def test_a_group_is_one_variable(garden):
    found = kw.discover(garden, groups={"weather": ["rain", "shade"]}, tiers=["weather", "soil"])
    assert found.names == ("weather", "soil", "moss", "dice")
    assert found.directed == {("weather", "soil"), ("soil", "moss")}


def test_a_variable_can_have_its_own_kernel():
    rng = np.random.default_rng(0)
    hour = rng.uniform(0, 2400, 300)
    light, heat = np.sin(2 * np.pi * hour / 24) + 0.4 * rng.normal(size=(2, 300))
    table = pd.DataFrame({"hour": np.where(rng.random(300) < 0.05, np.nan, hour), "light": light, "heat": heat})
    assert kw.discover(table).undirected == {("heat", "light")}
    found = kw.discover(table, kernels={"hour": kw.kernels.Periodic([24.0], [1.0])})
    assert found.undirected == {("heat", "hour"), ("hour", "light")}


def test_a_copy_of_a_column_does_not_erase_its_edges(chain):
    found = kw.discover(chain[["X", "Y"]].assign(copy=1.8 * chain.Y + 32))
    assert found["X", "Y"].edge
    assert "determined by" in found.notes[0]


def test_a_total_keeps_its_effect():
    a, b, noise = np.random.default_rng(0).normal(size=(3, 400))
    found = kw.discover(pd.DataFrame({"a": a, "b": b, "total": a + b, "out": a + b + 0.5 * noise}))
    assert found.directed == {("a", "total"), ("b", "total"), ("total", "out")}
    assert found.derived == {"total": ("a", "b")}
    assert "total is determined by a, b" in found.notes[0]


DERIVED = {
    "product": lambda a, b: a * b,
    "ratio": lambda a, b: (a + 5) / (b + 5) ** 2,
    "larger": np.maximum,
    "distance": np.hypot,
    "rounded": lambda a, b: np.round(10 * np.sin(a) + 5 * b, 2),
    "band": lambda a, b: np.digitize(a, [-1, 0, 1]),
    "flag": lambda a, b: 1 * (a > b),
}


@pytest.mark.parametrize("hidden", [False, True])
@pytest.mark.parametrize("name", DERIVED)
def test_any_derived_column_is_noted_and_erases_no_edge(name, hidden):
    a, b, *noise = np.random.default_rng(0).normal(size=(4, 500))
    made = DERIVED[name](a, b)
    table = pd.DataFrame({"a": a, "b": b, name: made, "out": made / made.std() + noise[0] / 2, "side": a + noise[1]})
    found = kw.discover(table, hidden=hidden)
    assert found[name, "out"].edge
    assert found["a", "side"].edge
    assert set(found.derived[name]) == {"a"} | ({"b"} if name != "band" else set())
    assert not {"out", "side"} & set(found.derived)


def test_precise_readings_of_the_same_settings_keep_all_their_causes():
    rng = np.random.default_rng(0)
    settings = rng.random((1500, 3))
    readings = (0.1 + settings @ rng.uniform(0.2, 1, (3, 4))) * (1 + 0.1 * rng.normal(size=(1500, 4)))
    table = pd.DataFrame(np.hstack([settings, readings]), columns=list("abcwxyz"))
    found = kw.discover(table)
    assert (found.directed, found.derived) == (set(product("abc", "wxyz")), {})
    assert not any(found[pair].edge for pair in combinations("wxyz", 2))
    # An array's names follow its order.
    turned = kw.discover(table.to_numpy()[:, ::-1])
    assert sorted(p.pvalue for p in turned.pairs) == pytest.approx(sorted(p.pvalue for p in found.pairs), rel=1e-2)


def test_a_large_separating_set_is_found_in_a_dense_graph():
    """a and b have five common causes and five common effects."""
    rng = np.random.default_rng(0)
    causes = rng.normal(size=(2000, 5))
    pair = causes @ rng.uniform(0.4, 0.8, (5, 2)) + rng.normal(size=(2000, 2))
    effects = pair @ (rng.uniform(0.4, 0.8, (2, 5)) * [[1], [-1]]) + rng.normal(size=(2000, 5))
    found = kw.discover(pd.DataFrame(np.hstack([pair, causes, effects]), columns=list("abcdefghijkl")))
    assert found["a", "b"].separating_set == tuple("cdefg")


def test_causes_that_show_only_together_are_found():
    a, b, noise = np.random.default_rng(0).normal(size=(3, 500))
    assert kw.discover(pd.DataFrame({"a": a, "b": b, "y": a * b + noise / 3})).directed == {("a", "y"), ("b", "y")}


def test_a_table_of_counts_gives_its_network():
    rng = np.random.default_rng(0)
    a, b = rng.integers(3, size=(2, 2000))
    c = np.where(rng.random(2000) < 0.8, np.maximum(a, b), rng.integers(3, size=2000))
    table = pd.DataFrame({"a": a, "b": b, "c": c, "d": rng.random(2000) < (c + 1) / 4})
    for form in (table, table.map("level {}".format)):
        assert kw.discover(form).directed == {("a", "c"), ("b", "c"), ("c", "d")}


def test_an_arrow_has_its_own_confidence_and_a_weak_one_is_not_drawn(graph):
    assert 0.8 <= graph["soil", "moss"].confidence < graph["rain", "soil"].confidence <= 0.99
    assert graph["rain", "moss"].confidence is None
    assert graph.edge_table()[0][1:3] == ["arrow confidence", "dependence p-value"]
    # The ends of a weak chain look independent, as those of a collider do.
    drawn = 0
    for seed in range(20):
        x, *noise = np.random.default_rng(seed).normal(size=(3, 400))
        middle = 0.27 * x + noise[0]
        drawn += bool(kw.discover(np.column_stack([x, middle, 0.27 * middle + noise[1]])).directed)
    assert drawn <= 2


def test_a_long_table_is_sampled_unless_asked_otherwise(garden):
    found = kw.discover(garden, max_rows=300)
    assert (found.n_rows, found["rain", "soil"].n_rows, found.directed) == (300, 300, GARDEN)
    assert "300 of the 400 rows" in found.notes[0]


def test_subsamples_count_edges_and_arrows(garden):
    found = kw.discover(garden.drop(columns="moss"), n_subsamples=5)
    assert found["rain", "soil"].edge_share == 1
    assert found["rain", "soil"].arrow_share >= 0.6
    assert found["rain", "soil"].reverse_share == 0
    # Rows drawn twice would join the dice to everything.
    assert max(found["dice", name].edge_share for name in ("rain", "shade", "soil")) <= 0.4
    assert "edge_share" in found.to_frame()
    assert "100%" in repr(found)


def test_exports_keep_names_as_text(chain):
    names = ['a "b" \\N &lt;', "$x^$ <b>", "plain"]
    found = kw.discover(chain.set_axis(names, axis=1), required_arrows=[(2, 1)], forbidden_arrows=[(1, 0)])
    assert found.to_dot().splitlines()[1] == r'  n0 [label="a \"b\" \\N &amp;lt;"];'
    assert found.to_dot().splitlines()[4:6] == ["  n0 -> n1;", "  n2 -> n1;"]
    assert json.loads(found.to_json())["directed"] == sorted([[names[0], names[1]], [names[2], names[1]]])
    ax = found.plot(Figure().subplots())
    ax.figure.draw_without_rendering()
    assert [text.get_text() for text in ax.texts if text.get_text()] == [
        r"\$x^\$ <b>" if "$" in n else n for n in names
    ]


def test_undirected_edges_are_exported_as_such(chain):
    found = kw.discover(chain, bandwidth="median")
    assert found.to_dot().count("[dir=none]") == len(found.undirected) >= 2
    arcs = found.to_networkx().edges
    assert set(arcs) == found.undirected | {(b, a) for a, b in found.undirected}
    assert (arcs["Y", "X"]["directed"], arcs["Y", "X"]["pvalue"]) == (False, found["X", "Y"].pvalue)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"alpha": 5}, "alpha"),
        ({"max_depth": -1}, "max_depth"),
        ({"n_subsamples": 0.5}, "n_subsamples"),
        ({"lags": -1}, "lags"),
        ({"lags": 80}, "300 variables"),
        ({"lags": 1, "hidden": True}, "cannot be combined with lags"),
        ({"hidden": True, "additive_noise": True}, "cannot be combined with additive noise"),
        ({"max_rows": 5}, "max_rows"),
        ({"bandwidth": "wide"}, "bandwidth"),
        ({"tiers": [["rian"], ["soil"]]}, "Did you mean 'rain'"),
        ({"drop": "dice", "required_edges": [("dice", "rain")]}, "left out"),
        ({"features": ["rain"]}, "from 2 to 300"),
        ({"groups": {"a": ["rain"], "b": ["rain"]}}, "two groups"),
        ({"groups": {"soil": ["rain"]}}, "name of a column"),
        ({"kernels": {"rain": "rbf"}}, "kw.kernels"),
    ],
)
def test_bad_options_are_named(garden, options, message):
    with pytest.raises(ValueError, match=message):
        kw.discover(garden, **options)


@pytest.mark.parametrize(("shape", "message"), [((10, 3), "too few rows"), ((30, 301), "301")])
def test_limits(shape, message):
    with pytest.raises(ValueError, match=message):
        kw.discover(np.random.default_rng(0).normal(size=shape))
