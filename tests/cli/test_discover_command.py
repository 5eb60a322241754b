import json
from pathlib import Path

import pytest


@pytest.fixture
def table(houses, kernwise):
    houses.rename(columns={"dust": "<i>dust--free"}).to_csv("houses.csv", index=False, sep=";", decimal=",")
    return "houses.csv"


def test_it_prints_the_graph_and_writes_its_files(kernwise, table):
    outcome = kernwise("discover", table, "--report", "graph.html", "--dot", "graph.dot", "--subsamples", 2)
    assert "area -> price" in outcome.out
    assert "town -> price" in outcome.out
    assert "left out: id" in outcome.out
    assert "assumes" in outcome.err
    assert Path("graph.dot").read_text().count("->") == 2
    page = Path("graph.html").read_text(encoding="utf-8")
    assert "area -&gt; price" in page
    assert "&lt;i&gt;dust" in page
    assert "<i>" not in page


def test_knowledge_and_json(kernwise, table):
    known = "--tier", "price", "--tier", "area, town", "--require", "price<-<i>dust--free", "--forbid", "town--price"
    found = json.loads(kernwise("discover", table, *known, "--json").out)
    assert ["price", "area"] in found["directed"]
    assert ["<i>dust--free", "price"] in found["directed"]
    assert ["price", "town"] not in found["directed"]
    assert len(found["pairs"]) == 6
    assert len(found["conflicts"]) >= 2


def test_groups_and_bandwidth(kernwise, table):
    found = json.loads(kernwise("discover", table, "--group", "home=area,town", "--bandwidth", "1.5", "--json").out)
    assert ["home", "price"] in found["undirected"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--require", "area-"], "with the quotes"),
        (["--forbid", "area->prize"], "Did you mean 'price'"),
        (["--group", "area,town"], "--group takes"),
        (["--dot", "houses.csv"], "cannot write"),
    ],
)
def test_bad_options(kernwise, table, arguments, message):
    assert message in kernwise("discover", table, *arguments, status=1).err


def test_hidden_causes_and_lags(kernwise, table):
    outcome = kernwise("discover", table, "--hidden", "--report", "graph.html", "--max-rows", 150)
    assert "area o-> price" in outcome.out
    assert "a o-> b: b does not cause a" in outcome.out
    assert "--max-rows sets" in outcome.out
    assert "common cause" not in outcome.err
    found = json.loads(kernwise("discover", table, "--lags", 1, "--json", "--report", "graph.html").out)
    assert (found["lags"], found["lagged"], len(found["pairs"])) == (1, [], 6 + 16)
    assert "price[t-1], area" in Path("graph.html").read_text(encoding="utf-8")
