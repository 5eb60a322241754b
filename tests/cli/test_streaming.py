"""predict and evaluate give in chunks what they give for a whole file."""

import datetime
import json
from decimal import Decimal
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet
import pytest

import kernwise as kw
from kernwise.report import regression
from kernwise.tables import limits


@pytest.fixture
def sales(houses, kernwise):
    """A file sorted by its target, in which the second chunk of 60 rows has none, and a few rows lie far out."""
    frame = houses.sort_values("price", ignore_index=True)
    frame.loc[55:125, "price"] = np.nan
    frame.loc[[3, 200], "town"] = "Oslo"
    Path("sales.csv").write_text("Sales\n" + frame.to_csv(index=False) + "Total,,,,\n", encoding="utf-8")
    return frame


def test_predict(kernwise, saved, sales, monkeypatch):
    whole = kernwise("predict", saved / "model", "sales.csv", "--out", "whole.csv")
    monkeypatch.setattr(limits, "CHUNK_CELLS", 1)
    chunked = kernwise("predict", saved / "model", "sales.csv", "--out", "chunked.csv")
    assert chunked.err.replace("chunked", "whole") == whole.err
    assert "Read 241 rows" in whole.err and "less reliable" in whole.err and "Wrote 241 rows" in whole.err
    pd.testing.assert_frame_equal(pd.read_csv("chunked.csv"), pd.read_csv("whole.csv"), rtol=1e-9)


def test_evaluate(kernwise, saved, sales, monkeypatch):
    whole = kernwise("evaluate", saved / "model", "sales.csv", "--json")
    monkeypatch.setattr(limits, "CHUNK_CELLS", 1)
    chunked = kernwise("evaluate", saved / "model", "sales.csv", "--json", "--report", "report.html")
    expected, found = json.loads(whole.out), json.loads(chunked.out)
    assert found.pop("baseline") == pytest.approx(expected.pop("baseline"))
    assert found.pop("notes") == expected.pop("notes")
    assert found == pytest.approx(expected)
    assert (found["rows"], found["skipped"], chunked.err) == (169, 71, whole.err)
    page = Path("report.html").read_text(encoding="utf-8")
    assert "On 169 rows" in page and "above the table" in page and "remarks below the table" in page


def test_drawn_rows_are_a_bounded_even_sample(monkeypatch):
    monkeypatch.setattr(regression, "DRAWN_ROWS", 1000)
    parts = [
        regression.Assessment("y", y, y + 1, np.ones(len(y)), y, y + 2, 0.0, 1.0, along=("x", -y))
        for y in np.split(np.arange(40_000.0), [10, 300, 20_000, 39_000])
    ]
    total = parts[0]
    for part in parts[1:]:
        total = total.joined(part)
    assert (total.totals.count, len(set(total.y))) == (40_000, 1000)
    assert np.abs(np.histogram(total.y, 4, (0, 40_000))[0] - 250).max() < 55
    np.testing.assert_array_equal([total.mean - 1, -total.along[1]], [total.y, total.y])


def test_fault_far_down_leaves_the_old_file(kernwise, saved, sales, monkeypatch):
    monkeypatch.setattr(limits, "CHUNK_CELLS", 1)
    sales.astype({"area": str}).assign(area=lambda f: f["area"].mask(f.index == 230, "big")).to_csv("sales.csv")
    for out in ("out.csv", "out.parquet"):
        Path(out).write_text("earlier")
        assert "'big' in data row 231" in kernwise("predict", saved / "model", "sales.csv", "--out", out, status=1).err
        assert Path(out).read_text() == "earlier"
    assert not list(Path().glob(".kernwise*"))


def test_parquet_keeps_the_types_of_its_columns(kernwise, saved, houses, monkeypatch):
    monkeypatch.setattr(limits, "CHUNK_CELLS", 1)
    extra = {
        "sold": datetime.datetime(2024, 1, 31, 12, tzinfo=datetime.UTC),
        "fee": Decimal("0.10"),
        "new": True,
        "rooms": [1, 2],
        "note": "=1+1",
    }
    table = pa.table({**houses.to_dict("list"), **{name: [None] * 100 + [cell] * 140 for name, cell in extra.items()}})
    pyarrow.parquet.write_table(table, "new.parquet")
    kernwise("predict", saved / "model", "new.parquet", "--out", "out.parquet")
    result = pyarrow.parquet.read_table("out.parquet")
    assert result.select(table.column_names) == table
    assert result["outside"].type == pa.bool_()
    np.testing.assert_allclose(result["mean"], kw.load(saved / "model").predict(houses))


def test_another_kind_of_model_is_named(kernwise, saved):
    kw.MeanEmbedding().fit(np.arange(20.0)[:, None]).save("embedding")
    assert "holds a MeanEmbedding" in kernwise("predict", "embedding", saved / "test.csv", status=1).err
