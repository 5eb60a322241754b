"""Rows as dicts, summaries as frames, and kernels on named columns."""

import datetime as dt
import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import kernwise as kw
from kernwise.kernels import RBF, Linear, Matern
from kernwise.tables import Encoding
from kernwise.tables.reading import arrays
from kernwise.tables.reading.dicts import dicts_as_table

# For each column, cells that a request might hold.
CELLS = {
    "area": [80, 61.5, None, float("nan"), -200, np.float64(3), np.float32(0.1), "70", "2,5", "1.250", 10**17, True],
    "age": [1, 2.5, None, -200.0],
    "town": ["Bern", "bern ", "BERN.", "Zürich", "Zu\u0308rich", "Oslo", None, "", "n/a", float("nan"), -200],
    "zone": [1, 2.0, "03", np.int64(4), 9, None],
    "lift": [True, False, "yes", "N", 1, None],
    "sold": ["2021-03-04", dt.date(2022, 1, 1), dt.datetime(2020, 5, 5, 12), None],
}


@pytest.fixture(scope="module")
def houses():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(
        {
            "area": rng.uniform(30, 150, 120),
            "age": np.where(rng.random(120) < 0.1, np.nan, rng.uniform(0, 50, 120)),
            "town": rng.choice(["Bern", "Chur", "Sion", "Zürich", "Zug", "Thun"], 120),
            "zone": pd.Categorical(rng.integers(1, 5, 120)),
            "lift": rng.random(120) < 0.5,
            "sold": pd.Timestamp("2020-01-01") + pd.to_timedelta(rng.integers(900, size=120), "D"),
        }
    )
    return X, 5 * X["area"] + 100 * (X["town"] == "Bern") + rng.normal(0, 5, 120)


@pytest.fixture(scope="module")
def model(houses):
    return kw.GPRegressor().fit(*houses, missing=-200)


def test_random_dicts_are_encoded_as_their_table_is(model):
    rng, encoding = np.random.default_rng(0), model.encoding_
    for count in [1] * 80 + [3] * 30:
        records = [{name: cells[rng.integers(len(cells))] for name, cells in CELLS.items()} for _ in range(count)]
        try:
            expected = encoding.encode(dicts_as_table(records))
        except ValueError:
            with pytest.raises(ValueError):
                encoding.encode(records)
            continue
        for found, wanted in zip(encoding.encode(records), expected, strict=True):
            assert_array_equal(found, wanted, err_msg=str(records))


def test_a_row_rows_and_columns_predict_what_the_frame_does(model, houses):
    X = houses[0][:5]
    expected, records = np.array(model.predict(X, return_std=True)), X.assign(note="unused").to_dict("records")
    for given in (records, tuple(records), X.to_dict("list"), {name: X[name].to_numpy() for name in X}, 60 * records):
        assert_allclose(np.array(model.predict(given, return_std=True))[:, :5], expected)
    loose = {name.upper(): cell for name, cell in reversed(records[2].items())}
    for row in (records[2], loose):
        assert_allclose(model.predict(row, return_std=True), expected[:, 2:3])


def test_dicts_also_fit_update_and_suggest(houses):
    X, y = houses[0][["area", "town"]], houses[1]
    model = kw.GPRegressor().fit(X.to_dict("records"), y)
    assert_allclose(model.predict(X), kw.GPRegressor().fit(X, y).predict(X))
    rows = [{"area": area, "town": "Chur"} for area in (40, 140, 60)]
    assert model.suggest(rows, 1).tolist() == [1]
    assert model.predict(rows[0]) < model.update(rows[0], 900).predict(rows[0])


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda row: {name.replace("area", "arae"): cell for name, cell in row.items()}, "no column 'area'"),
        (lambda row: row | {"area": "large"}, "'area' holds 'large'"),
        (lambda row: row | {"area": float("inf")}, "'area' is infinite"),
        (lambda row: row | {"sold": "soon"}, "'sold' holds 'soon'"),
        (lambda row: [row, [1, 2]], "position 1 is not"),
        (lambda row: {"area": [1, 2], "age": [3]}, "'area' has 2 and 'age' has 1"),
        (lambda row: {name: [] for name in row}, "no rows"),
        (lambda row: {}, "no columns"),
    ],
)
def test_a_bad_dict_names_its_fault(model, houses, change, cause):
    with pytest.raises(ValueError, match=cause):
        model.predict(change(houses[0].to_dict("records")[0]))


def test_the_input_is_read_once(model, houses, monkeypatch):
    calls, read = [], arrays.frame_as_table
    monkeypatch.setattr(arrays, "frame_as_table", lambda X: calls.append("frame") or read(X))
    encoder = type(model.encoding_.encoders[2])
    monkeypatch.setattr(encoder, "_rows", lambda *given, rows=encoder._rows: calls.append("labels") or rows(*given))
    model.predict_summary(houses[0])
    assert calls == ["frame", "labels", "labels", "labels"]


def test_a_summary_makes_a_frame(model, houses):
    X, y = houses
    summary = pickle.loads(pickle.dumps(model.predict_summary(X)))
    for frame in (pd.DataFrame(summary), pl.DataFrame(summary)):
        assert list(frame.columns) == list(vars(summary)) == ["mean", "std", "lower", "upper", "outside"]
        assert_array_equal(frame["upper"], summary.upper)
    both = kw.GPRegressor("rbf").fit(X[["area"]], pd.DataFrame({"price": y, "rent": -y}))
    frame = pd.DataFrame(both.predict_summary(iter([X[:50], X[50:]])))
    assert frame.shape == (120, 9)
    assert_allclose(frame[["price_mean", "rent_mean"]], both.predict(X))


def test_names_stand_for_their_encoded_columns(houses, tmp_path):
    X, y = houses
    sources = Encoding.learn(X, y)[0].sources.tolist()
    zones, sold = [at for at, source in enumerate(sources) if source == 3], sources.index(5)
    named = Linear().on("Area") + (RBF().on("sold") * Matern().on("zone")).on("zone", "sold") + RBF().on("age", 0)
    by_position = Linear().on(0) + (RBF().on(4) * Matern().on(0, 1, 2, 3)).on(*zones, sold) + RBF().on(1, 0)
    model = kw.GPRegressor(named).fit(X, y)
    assert_allclose(model.predict(X), kw.GPRegressor(by_position).fit(X, y).predict(X), rtol=1e-6)
    model.save(tmp_path / "model")
    learned = kw.load(tmp_path / "model").kernel_
    assert repr(learned).endswith(".on('age', 0)") and not named.parts[0].positions
    moved = X[["area", "sold", "lift", "zone", "town", "age"]]
    assert_allclose(kw.GPRegressor(learned.fixed()).fit(moved, y).predict(X), model.predict(X), rtol=1e-4)


@pytest.mark.parametrize(
    ("fit", "cause"),
    [
        (lambda X, y: kw.GPRegressor(RBF().on("aera")).fit(X, y), "Did you mean 'area'"),
        (lambda X, y: kw.GPRegressor(RBF().on("age")).fit(X, y, drop="age"), "leaves it out"),
        (lambda X, y: kw.KernelRidge(RBF().on("area")).fit(X[["area"]].to_numpy(), y), "have no names"),
        (lambda X, y: kw.GPRegressor(RBF().on("age").on("area")).fit(X, y), "inside an .on"),
        (lambda X, y: kw.DeepKernelRegressor(RBF().on("area"), effort="fast").fit(X, y), "give positions"),
    ],
)
def test_a_name_that_cannot_be_found_says_why(houses, fit, cause):
    with pytest.raises(ValueError, match=cause):
        fit(*houses)


def test_an_earlier_call_does_not_settle_how_a_date_is_read(model, houses):
    row = houses[0].to_dict("records")[0]
    for day, other in [("2021-04-03", "25/04/2021"), ("2021-03-04", "04/25/2021")]:
        pair = model.predict([row | {"sold": "03/04/2021"}, row | {"sold": other}])
        assert_allclose(pair[:1], model.predict(row | {"sold": day}))
        with pytest.raises(ValueError, match="day-first or month-first"):
            model.predict(row | {"sold": "03/04/2021"})


def test_the_order_of_keys_never_stands_for_positions():
    X = np.random.default_rng(0).random((30, 2))
    model = kw.GPRegressor("rbf").fit(X, X[:, 0])
    assert_allclose(model.predict({"column2": 0.9, "column1": 0.1}), model.predict([[0.1, 0.9]]))
    for given in ({"b": 0.9, "a": 0.1}, [{"b": 0.9, "a": 0.1}], {"b": [0.9], "a": [0.1]}):
        with pytest.raises(ValueError, match="columns without names"):
            model.predict(given)
