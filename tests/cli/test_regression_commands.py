import io
import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from matplotlib.image import imread
from scipy import stats

import kernwise as kw
from kernwise.cli.importances import held_out_importances
from kernwise.tables.reading.files import as_table

QUICK = ("--model", "gp", "--effort", "fast", "--out", "model")


def frame(outcome):
    return pd.read_csv(io.StringIO(outcome.out), dtype={"id": str})


def test_fit_says_what_it_decided_and_how_well_it_did(kernwise, houses):
    houses.assign(price=houses["price"].mask(houses.index < 3)).to_csv("houses.csv", index=False)
    outcome = kernwise("fit", "houses.csv", "--target", "Price", *QUICK, "--report", "report.html")
    for decision in ("numbers: area, dust", "categories: town", "ID): id", "Skipped 3 rows without a target"):
        assert decision in outcome.err
    for heading in ("RMSE", "R²", "NLL", "coverage", "constant baseline", "Held out:"):
        assert heading in outcome.out
    ranked = [line.split()[0] for line in outcome.out.split("Columns that matter")[1].splitlines()[1:3]]
    assert ranked == ["area", "town"]
    page = Path("report.html").read_text(encoding="utf-8")
    assert (
        page.index("held-out rows, the model predicts price") < page.index("<img") < page.index("How it was computed")
    )


def test_predict_adds_the_models_answers_to_untouched_rows(kernwise, saved, houses):
    test = houses[140:].reset_index(drop=True).iloc[:, ::-1]
    test.to_csv("new.csv", index=False)
    result = frame(kernwise("predict", saved / "model", "new.csv", "--level", "0.5"))
    assert list(result)[5:] == ["mean", "std", "lower", "upper", "outside"]
    pd.testing.assert_frame_equal(result.iloc[:, :5], test)
    model = kw.load(saved / "model")
    np.testing.assert_allclose(result[["mean", "std"]].T, model.predict(test, return_std=True))
    np.testing.assert_allclose(result[["lower", "upper"]].T, model.predict_interval(test, 0.5))


def test_unusual_rows_get_wider_intervals(kernwise, saved):
    Path("new.csv").write_text("area,town,dust,mean\n80,Lyon,0,a\n80,Oslo,0,b\n9000,Lyon,0,c\nNA,Lyon,0,d\n")
    kernwise("predict", saved / "model", "new.csv", "--out", "out.csv")
    result = pd.read_csv("out.csv")
    assert result["mean"].tolist() == list("abcd")
    assert (result["predicted_std"][1:] > 2 * result["predicted_std"][0]).all()
    assert result["predicted_outside"][[0, 2]].tolist() == [False, True]


def test_evaluate_agrees_with_the_predictions(kernwise, saved):
    scores = json.loads(kernwise("evaluate", saved / "model", saved / "test.csv", "--json", "--report", "r.html").out)
    rows = frame(kernwise("predict", saved / "model", saved / "test.csv"))
    assert scores["rmse"] == pytest.approx(np.sqrt(np.mean((rows["price"] - rows["mean"]) ** 2)))
    assert scores["nll"] == pytest.approx(-stats.norm.logpdf(rows["price"], rows["mean"], rows["std"]).mean())
    assert scores["coverage"] == rows["price"].between(rows["lower"], rows["upper"]).mean()
    assert scores["rmse"] < 7 < 50 < scores["baseline"]["rmse"]
    assert str(saved) not in Path("r.html").read_text(encoding="utf-8")


def test_european_export_gives_the_same_results(kernwise, saved, houses):
    text = "Prices\r\n\r\n" + houses[:140].to_csv(index=False, sep=";", decimal=",", lineterminator="\r\n")
    Path("export.txt").write_bytes(text.encode("cp1252"))
    results = []
    for data in (saved / "train.csv", "export.txt"):
        fitted = kernwise("fit", data, "--target", "price", *QUICK, "--json").out
        scored = kernwise("evaluate", saved / "model", data, "--json").out
        fitted, scored = json.loads(fitted), json.loads(scored)
        assert fitted.pop("notes") == scored.pop("notes")
        results.append((fitted, scored, frame(kernwise("predict", saved / "model", data))["mean"].tolist()))
    assert results[0] == results[1]


def test_time_series_holds_out_its_end_and_remembers_its_code_for_missing(kernwise):
    rng = np.random.default_rng(0)
    level = np.where(np.arange(150) % 10 == 3, -200, 5 + np.sin(np.arange(150) / 9) + 0.05 * rng.normal(size=150))
    series = pd.DataFrame({"day": pd.date_range("2024-01-01", periods=150), "level": level})
    series[::-1].to_csv("series.csv", index=False, date_format="%d/%m/%Y")
    assert "--missing -200" in kernwise("fit", "series.csv", "--target", "level", *QUICK, status=1).err
    kernwise("fit", "series.csv", "--target", "level", *QUICK, "--missing", "-200", "--report", "report.html")
    rows = kw.load("model").validation_.rows
    assert sorted(rows) == list(range(len(rows)))
    assert json.loads(kernwise("evaluate", "model", "series.csv", "--json").out)["skipped"] == 15
    assert "intervals along day" in Path("report.html").read_text(encoding="utf-8")


def test_groups_are_held_out_whole(kernwise, houses):
    agents = np.arange(120) % 15
    houses[:120].assign(agent=agents).to_csv("houses.csv", index=False)
    kernwise("fit", "houses.csv", "--target", "price", "--group", "agent", "--drop", "dust", *QUICK)
    model = kw.load("model")
    assert model.encoding_.names == ["area", "town"]
    assert not set(agents[model.validation_.rows]) & set(np.delete(agents, model.validation_.rows))


def test_several_targets(kernwise, saved):
    fitted = json.loads(kernwise("fit", saved / "train.csv", "--target", "price,area", *QUICK, "--json").out)
    assert [part["target"] for part in fitted["targets"]] == ["price", "area"]
    assert {"price_mean", "area_upper"} <= set(frame(kernwise("predict", "model", saved / "test.csv")))
    assert kernwise("evaluate", "model", saved / "test.csv").out.count("constant baseline") == 2


def test_images(kernwise):
    rng = np.random.default_rng(0)
    brightness = rng.uniform(0, 200, 80)
    np.save("images.npy", (brightness[:, None, None] + rng.uniform(0, 20, (80, 8, 8))).astype(np.uint8))
    np.save("y.npy", brightness)
    pd.DataFrame({"light": brightness}).to_csv("labels.csv", index=False)
    kernwise("fit", "images.npy", "--labels", "labels.csv", "--target", "light", "--effort", "fast", "--out", "model")
    assert json.loads(kernwise("evaluate", "model", "images.npy", "--target", "y.npy", "--json").out)["r2"] > 0.9
    assert frame(kernwise("predict", "model", "images.npy"))["image"].tolist() == list(range(80))


def test_hostile_names_stay_text(kernwise, houses):
    names = ["=1+1", '<script>alert("a")</script>', "'); DROP TABLE t; --", "$\\frac{$\x1b[2J", "[bold]$y$"]
    data = "<script>$x '*'.csv"
    houses[:100].replace("Lyon", "=cmd|' /c calc'!A0").set_axis(names, axis=1).to_csv(data, index=False)
    outcome = kernwise("fit", data, "--target", names[-1], *QUICK, "--report", "report.html")
    assert names[-1] in outcome.out
    assert "\x1b[2J" not in outcome.out + outcome.err
    assert "<script" not in Path("report.html").read_text(encoding="utf-8")
    result = frame(kernwise("predict", "model", data))
    assert list(result)[:5] == ["'=1+1", *names[1:]]
    assert set(result[names[2]]) == {"Orléans", "Paris", "'=cmd|' /c calc'!A0"}


@pytest.mark.parametrize(
    ("content", "options", "cause"),
    [
        ("", [], "the file is empty"),
        ("x,prize\n1,2\n", [], "Did you mean 'prize'?"),
        ("x,price\n1,NA\n2,\n", [], "no row has a value for 'price'"),
        ("x,price\n1,5\n2,inf\n3,4\n", [], "'price' is infinite in data row 2"),
        ("x,price\n1,low\n2,high\n", [], "must hold numbers"),
        ("price\n1\n2\n", [], "no column besides 'price'"),
        ("x,price\nlow,NA\n1,5\n2,6\nabc,7\n3,9\n4,2\n", [], "'abc' in data row 4"),
        ("x,price\n1,5\n2,7\n", ["--features", "x,price"], "is the target"),
        ("x,price\n1,5\n2,7\n", ["--report", "data.csv"], "also reads or writes"),
        ("x,price\n1,5\n2,7\n", ["--report", "nowhere/r.html"], "folder does not exist"),
        ("x,price\n1,5\n2,7\n", ["--labels", "absent.csv"], "absent.csv: No such file"),
    ],
)
def test_bad_input_gives_one_message_and_leaves_the_output(kernwise, content, options, cause):
    Path("data.csv").write_text(content)
    Path("model").write_text("earlier")
    outcome = kernwise("fit", "data.csv", "--target", "price", *QUICK, *options, status=1)
    assert outcome.err.count("error:") == 1
    assert cause in outcome.err
    assert (outcome.out, Path("model").read_text(), Path("data.csv").read_text()) == ("", "earlier", content)


def test_failed_fit_gives_one_message(kernwise, saved, monkeypatch):
    def diverge(*_, **__):
        raise kw.FitError("training diverged")

    monkeypatch.setattr("kernwise.training.fitting.fit_target", diverge)
    assert kernwise("fit", saved / "train.csv", "--target", "price", *QUICK, status=1).err.endswith(
        "training diverged\n"
    )
    assert not Path("model").exists()


def test_predict_refuses_bad_input(kernwise, saved):
    Path("new.csv").write_text("area,dust\n80,0\n")
    assert "no column 'town'" in kernwise("predict", saved / "model", "new.csv", status=1).err
    assert "not a kernwise model" in kernwise("predict", "new.csv", saved / "test.csv", status=1).err
    assert "--level" in kernwise("predict", saved / "model", "new.csv", "--level", "95", status=1).err
    assert "--level" in kernwise("predict", saved / "model", "new.csv", "--levl", "0.5", status=2).err


def test_demo(kernwise):
    assert "less than always guessing the average" in kernwise("demo").out
    assert imread("kernwise-demo.png").std() > 0.05


def test_recalling_a_rows_own_target_does_not_count_as_importance():
    # The short kernel stores each row's noise, and recalls it only while no column is shuffled.
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(1200, 3)), columns=["signal", "dust", "lint"])
    y = X["signal"] + rng.normal(size=1200)
    kernel = kw.kernels.Linear().on(0) + kw.kernels.RBF(0.03, 1.0).fixed()
    model = kw.GPRegressor(kernel, noise=0.01).fit(X[:200], y[:200])
    fresh = model.column_importances(X[200:], y[200:])
    assert model.column_importances(X[:200], y[:200])["dust"] > 0.3 > 0.02 > abs(fresh["dust"])
    assert held_out_importances(model, as_table(X[:200])[model.validation_.rows]) == [
        pytest.approx(fresh, rel=0.3, abs=0.03)
    ]


def test_groups_can_be_made_of_several_columns(kernwise, houses):
    houses[:90].assign(agent=np.arange(90) % 5).to_csv("houses.csv", index=False)
    outcome = kernwise("fit", "houses.csv", "--target", "price", "--group", "town,agent", *QUICK)
    assert "of 15 groups" in outcome.out


def test_a_negative_seed_is_refused_by_name(kernwise, saved):
    assert "--seed" in kernwise("fit", saved / "train.csv", "--target", "price", *QUICK, "--seed=-1", status=1).err


def test_log_keeps_intervals_positive(kernwise, saved):
    kernwise("fit", saved / "train.csv", "--target", "price", "--log", *QUICK)
    Path("new.csv").write_text("area,town,dust\n-900,Oslo,0\n")
    assert frame(kernwise("predict", "model", "new.csv"))["lower"][0] > 0
