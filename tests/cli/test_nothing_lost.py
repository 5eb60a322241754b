"""No row or column goes missing unsaid, and the way a file was saved changes no result."""

import io
import json

import numpy as np
import pandas as pd
import pytest

import kernwise as kw


def predicted(outcome):
    return pd.read_csv(io.StringIO(outcome.out), skip_blank_lines=False, keep_default_na=False)


@pytest.mark.parametrize(
    "rows",
    [
        ["50,Lyon,0", ",,", "70,Paris,1", ",,"],
        ["-,-,-", "50,Lyon,0", "70,Paris,1"],
        ["50,Lyon,1", "70,Paris,2", "40,Lyon,2", "160,Total,5"],
        [",,"],
    ],
    ids=["empty rows", "dashes", "a total", "only a gap"],
)
def test_predict_writes_a_row_for_each_row(kernwise, saved, tmp_path, rows):
    (tmp_path / "new.csv").write_text("\n".join(["area,town,dust", *rows, ""]))
    out = predicted(kernwise("predict", saved / "model", "new.csv"))
    assert out["town"].tolist() == [row.split(",")[1] for row in rows]
    np.testing.assert_allclose(kw.load(saved / "model").predict("new.csv"), out["mean"])


def test_a_first_row_of_words_for_missing_is_no_row_of_units(kernwise, saved, tmp_path):
    (tmp_path / "new.csv").write_text("area,town,dust\nunk,,unk\n50,Lyon,1\n70,Paris,2\n60,Lyon,0\n")
    assert len(predicted(kernwise("predict", saved / "model", "new.csv", "--missing", "unk"))) == 4


def test_an_empty_line_in_a_single_column_is_a_row(kernwise, tmp_path):
    kw.GPRegressor("rbf").fit(pd.DataFrame({"x": np.arange(9.0)}), np.arange(9.0)).save("model")
    (tmp_path / "new.csv").write_text("x\n3\n\n5\n\n")
    assert predicted(kernwise("predict", "model", "new.csv"))["x"].tolist() == ["3", "", "5"]


def test_a_gate_sees_a_column_with_one_odd_cell_and_says_what_it_did_not_see(kernwise, houses):
    for name, factor in (("a", 1), ("b", 1.5)):
        areas = ["80", *(f"{factor * area:.2f} m2" for area in houses["area"][1:])]
        houses[["id", "town"]].assign(area=areas).to_csv(f"{name}.csv", index=False)
    assert "area" in kernwise("compare", "a.csv", "b.csv", "--quiet", "--fail-above", 0.1, status=3).out
    with open("a.csv", "a") as file:
        file.write(",,\n")
    passed = kernwise("compare", "a.csv", "a.csv", "--quiet", "--fail-above", 0.1)
    assert passed.out == ""
    assert "Left out id" in passed.err and "Skipped 1 empty row" in passed.err


def test_a_shifted_sweep_is_compared(kernwise):
    for name, start in (("a", 100), ("b", 400)):
        pd.DataFrame({"load": range(start, start + 600, 7), "k": 1}).to_csv(f"{name}.csv", index=False)
    assert json.loads(kernwise("compare", "a.csv", "b.csv", "--json").out)["left_out"] == {}


@pytest.fixture
def with_total(houses, tmp_path):
    rows = houses[:60].to_csv(index=False)
    (tmp_path / "t.csv").write_text(
        f"{rows}00060,50,Lyon,0,\n,{houses.area[:60].sum() + 50:.1f},All,,{houses.price[:60].sum():.2f}\n"
    )


@pytest.mark.parametrize(
    "command",
    [
        "fit t.csv --target price --model gp --out m",
        "evaluate MODEL t.csv",
        "suggest MODEL t.csv",
        "compare t.csv t.csv",
        "depend t.csv --x area --y price",
        "discover t.csv",
        "pairs t.csv --x area --y price",
    ],
)
def test_what_is_skipped_is_on_stderr_and_in_the_json(kernwise, saved, with_total, command):
    outcome = kernwise(*(saved / "model" if word == "MODEL" else word for word in command.split()), "--json")
    result = json.loads(outcome.out)
    assert "a row of totals" in outcome.err
    assert any("a row of totals" in note and "--totals keep" in note for note in result["notes"])
    if command.split()[0] in ("fit", "compare", "discover"):
        assert list(result["left_out"]) == ["id"]


def test_python_warns_of_what_it_leaves_out(with_total, tmp_path, houses):
    with pytest.warns(kw.LeftOutWarning) as caught:
        kw.GPRegressor("rbf").fit(tmp_path / "t.csv", "price")
    said = " ".join(str(warning.message) for warning in caught)
    assert "a row of totals" in said and "1 row without a target" in said and "'id' (a row number or ID)" in said
    kw.GPRegressor("rbf").fit(houses.drop(columns="price"), houses["price"], drop="id")


def as_workbook(frame, **placement):
    frame.to_excel(file := io.BytesIO(), index=False, engine="xlsxwriter", **placement)
    return file.getvalue()


VARIANTS = {
    "European": lambda frame: frame.to_csv(index=False, sep=";", decimal=",", lineterminator="\r\n").encode("cp1252"),
    "titled, in UTF-16": lambda frame: ("Sales\n\n" + frame.to_csv(index=False, sep="\t") + "\n* draft\n").encode(
        "utf-16"
    ),
    "money": lambda frame: frame.assign(price=frame.price.map("${:,.2f}".format)).to_csv(index=False).encode(),
    "workbook": as_workbook,
    "workbook with a margin, as text": lambda frame: as_workbook(frame.astype(str), startrow=2, startcol=1),
}


@pytest.mark.parametrize("variant", VARIANTS)
def test_a_variant_gives_the_clean_answers(kernwise, houses, saved, tmp_path, variant):
    for name, rows in (("train", houses[:140]), ("test", houses[140:])):
        (tmp_path / name).write_bytes(VARIANTS[variant](rows))
    kernwise("fit", "train", "--target", "price", "--model", "gp", "--out", "model")
    clean = predicted(kernwise("predict", saved / "model", saved / "test.csv"))["mean"]
    for model, data in (("model", saved / "test.csv"), (saved / "model", "test"), ("model", "test")):
        np.testing.assert_allclose(predicted(kernwise("predict", model, data))["mean"], clean, rtol=1e-9)
    ours, theirs = (
        json.loads(kernwise("compare", saved / "train.csv", data, "--json").out)
        for data in ("test", saved / "test.csv")
    )
    assert (ours["pvalue"], ours["columns"]) == (theirs["pvalue"], theirs["columns"])
