"""Columns that are easily misread or lost. Each is read as it is meant, or stops with its name and a cell."""

import datetime as dt
import re
import unicodedata
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from kernwise.tables import Encoding, as_table
from kernwise.tables.inference.kinds import kind_of

RNG = np.random.default_rng(0)
N = 48
AMOUNTS = RNG.uniform(1, 900, N).round(2)
WHOLE = RNG.choice(np.arange(1001, 99_000), N, replace=False)
DAYS = [dt.datetime(2022, 1, 3, 7) + dt.timedelta(days=7 * i + i % 3, minutes=97 * i) for i in range(N)]
MOIS = [
    "janvier",
    "février",
    "mars",
    "avril",
    "mai",
    "juin",
    "juillet",
    "août",
    "septembre",
    "octobre",
    "novembre",
    "décembre",
]
HALVINGS = [0, 300, 600, 150, 9.375, 28.125, 46.875, 103.125, 215.625] * 4


def days_of(dates):
    return [(date.date() - dt.date(1970, 1, 1)).days for date in dates]


READ = {
    "decimals beside round numbers": ([f"{value:g}" for value in HALVINGS], HALVINGS),
    "one cell without its unit": (["55", *(f"{a} m²" for a in AMOUNTS)], [55, *AMOUNTS]),
    "a unit of two words": ([f"{w} cu ft" for w in WHOLE], WHOLE),
    "a currency's code": ([f"CHF {a}" for a in AMOUNTS], AMOUNTS),
    "reais": ([f"R$ {a:.2f}".replace(".", ",") for a in AMOUNTS], AMOUNTS),
    "pounds in thousands": ([f"£{w:,}" for w in WHOLE], WHOLE),
    "thousands beside hundreds": (["640", "1,250", "12,875"], [640, 1250, 12875]),
    "an accountant's zero": (["$ 1,250.00 ", " $ -   ", "$ (3.50)", "-"], [1250, 0, -3.5, np.nan]),
    "a unit in two letter cases": (["3 kg", "4 KG", "5 Kg"], [3, 4, 5]),
    "grouping beside an exponent": (["1.234e3", "2.345e2"], [1234, 234.5]),
}


@pytest.mark.parametrize("case", READ)
def test_it_is_read_as_written(column, case):
    cells, values = READ[case]
    assert kind_of(column(cells)) == "number"
    np.testing.assert_array_equal(Encoding.learn(column(cells))[1][:2, 0], values[:2])
    np.testing.assert_array_equal(column(cells), values)


STOPS = {
    "two units": [f"{a} {'ml' if i % 3 else 'l'}" for i, a in enumerate(AMOUNTS)],
    "three units": [f"{a} {('mm', 'cm', 'in')[i % 3]}" for i, a in enumerate(AMOUNTS)],
    "thousands and millions": [f"€{a}{'kM'[i % 2]}" for i, a in enumerate(AMOUNTS)],
    "a bare number beside thousands": ["950", *(f"{a}K" for a in AMOUNTS)],
    "a bare number beside per cents": ["12", *(f"{a}%" for a in AMOUNTS)],
    "a bare number beside ten thousands": ["9500", *(f"{a}万" for a in AMOUNTS)],
    "two odd cells among a few weights": ["unknown", "500 g", *(f"{60 + i % 9} kg" for i in range(N))],
    "molar and metres": [f"{a} {('mM', 'mm')[i % 2]}" for i, a in enumerate(AMOUNTS)],
    "French dates": [f"{day.day} {MOIS[day.month - 1]} {day.year}" for day in DAYS],
    "a letter for a digit": ["1O", *map(str, WHOLE)],
    "a footnote mark": ["12.5¹", *map(str, AMOUNTS)],
    "milli and mega": [f"{a} {'mM'[i % 2]}Pa" for i, a in enumerate(AMOUNTS)],
    "currencies": [f"{'£€$'[i % 3]}{a}" for i, a in enumerate(AMOUNTS)],
    "many bounds": [f"{'>' * (i % 3 > 0)}{a}" for i, a in enumerate(AMOUNTS)],
    "ranges": [f"{w}-{w + 50}" for w in WHOLE],
    "feet and inches": [f"{4 + i % 3}'{i // 4}\"" for i in range(N)],
    "estimates": [f"about {w}" for w in WHOLE],
    "lap times": [f"{20 + i % 39}:{7 * i % 60:02}" for i in range(N)],
    "Fortran's exponents": [f"{a:.4E}".replace("E", "D") for a in AMOUNTS],
    "a zone's name": [f"{day:%Y-%m-%d %H:%M} CET" for day in DAYS],
    "SAS's times": [f"{day:%d%b%Y:%H:%M:%S}".upper() for day in DAYS],
    "Unix's times": [f"{day:%a %b %d %H:%M:%S %Y}" for day in DAYS],
    "weeks": [f"{day:%G-W%V}" for day in DAYS],
    "durations": [str(pd.Timedelta(day - DAYS[0])) for day in DAYS],
    "ISO durations": [f"PT{i}M{7 * i % 60}S" for i in range(N)],
    "vectors as text": [str(RNG.random(3).round(3).tolist()) for _ in range(N)],
    "births": [f"{13 + i % 15}/04/{40 + i}" for i in range(N)],
    "the year first": [f"{day:%y-%m-%d}" for day in DAYS],
    "no year": [f"{day:%b-%d}" for day in DAYS],
    "a date for none": ["0001-01-01", *(f"{day:%Y-%m-%d}" for day in DAYS)],
    "a date for never": ["9999-12-31", *(f"{day:%Y-%m-%d}" for day in DAYS)],
    "euros that may be thousands": [f"{w / 1000:.3f} €" for w in WHOLE],
}


@pytest.mark.parametrize("case", STOPS)
def test_it_stops_with_the_column_and_a_cell(column, case):
    with pytest.raises(ValueError, match="column 'x' holds") as stop:
        Encoding.learn(column(STOPS[case]))
    assert any(repr(cell) in str(stop.value) for cell in STOPS[case])


@pytest.mark.parametrize(
    ("separator", "mark", "beside"), [(",", ",", "1,2"), (",", ",", "0.25"), (";", ".", "47.12345")]
)
def test_another_column_never_sets_the_mark(read, separator, mark, beside):
    rows = "".join(f'"{w // 1000}{mark}{w % 1000:03}"{separator}"{beside}"\n' for w in WHOLE)
    with pytest.raises(ValueError, match="decimals or thousands"):
        read(f"cost{separator}other\n{rows}")["cost"].numbers()


@pytest.mark.parametrize("bound", ["<0.1", "<LOD"])
def test_a_bound_is_not_offered_as_missing(column, bound):
    with pytest.raises(ValueError, match="a bound") as stop:
        column([bound, *map(str, AMOUNTS)]).numbers()
    assert "missing" not in str(stop.value)


KINDS = [
    ("basket_total", sorted(WHOLE // 100 + np.arange(N) * 1000), "number"),
    ("order value", np.arange(100, 100 + 3 * N, 3), "number"),
    ("workers", np.arange(1, N + 1), "number"),
    ("x", np.arange(N), "number"),
    ("price index", np.arange(100, 100 + N), "number"),
    ("Mach number", np.arange(N), "number"),
    ("NO", WHOLE, "number"),
    ("pipe ID", AMOUNTS, "number"),
    ("spend_to_date", 20_000 + WHOLE // 3, "number"),
    ("balance at date", 20_000 + WHOLE // 3, "number"),
    ("income by zip", WHOLE, "number"),
    ("date of sale", 45_000 + WHOLE // 100, "date"),
    ("Reynolds No", 1000 + 500 * np.arange(N), "number"),
    ("ID (mm)", WHOLE, "number"),
    ("population_zip", WHOLE, "number"),
    ("term", ["1 year", *(f"{2 + i % 9} years" for i in range(N))], "number"),
    ("address", [f"{w % 997} {('Elm St', 'Broadway', 'Oak Ave')[w % 3]}" for w in WHOLE], "text"),
    ("seat", [f"{1 + i // 4}{'ABCD'[i % 4]}" for i in range(N)] * 2, "category"),
    ("diagnosis", [f"{'JKM'[i % 3]}{10 + i}.{i % 7}" for i in range(N)] * 2, "category"),
    ("version", [f"{i % 3}.{i % 7}.{i}" for i in range(N)] * 2, "category"),
    ("mobile", [f"(555) {w % 1000:03}-{w % 9973:04}" for w in WHOLE], "id"),
    ("No.", np.arange(1, N + 1), "id"),
    ("patient id", ["A17", *WHOLE], "id"),
    ("phone", [f"555-{w % 1000:03}-{w % 9973:04}" for w in WHOLE], "id"),
    ("v", [f"{w:x}{3 * w:x}-{7 * w:x}" for w in WHOLE], "id"),
    ("Zip", ["02134", "60601", "98101"] * 16, "category"),
    ("postal code", ["02134", "60601-1200", "98101"] * 16, "category"),
    ("branch", ["00417", "00082", "31001"] * 16, "category"),
    ("style", ["1Story", "2Story", "1Story", "SLvl", "1.5Fin", "2Story"] * 8, "category"),
    ("age", ["18-24", "25-34", "35-44", "45-54", "55-64", "65+"] * 8, "category"),
    ("surface", ["t", "y"] * 24, "category"),
    ("sold", ["yes", "no"] * 24 + ["maybe"], "boolean"),
    ("month", [f"{month:%b-%y}" for month in pd.date_range("2019-01", periods=N, freq="MS")], "date"),
]


@pytest.mark.parametrize(("name", "cells", "kind"), KINDS, ids=[case[0] for case in KINDS])
def test_kinds_need_evidence(column, name, cells, kind):
    assert kind_of(column(cells, name)) == kind


def test_only_a_nameless_column_beside_named_ones_is_an_index(read):
    rows = "".join(f"{i},{a}\n" for i, a in enumerate(AMOUNTS))
    assert read(",size\n" + rows).kinds["column1"] == "id"
    assert read(rows).kinds["column1"] == "number"


@pytest.mark.parametrize("grades", [["--", "-", "+", "++"], ["-", "+", ""], ["-", "--"]])
def test_dashes_that_are_grades_stay_apart(column, grades):
    encoding, x = Encoding.learn(column(grades * 10))
    assert len(np.unique(x, axis=0)) == len(grades)
    for row, grade in enumerate(grades):
        np.testing.assert_array_equal(encoding.transform(pd.DataFrame({"x": [grade]})), x[[row]])


def test_a_dash_among_words_is_a_gap(column):
    x = Encoding.learn(column(["red", "-", "", "blue"]))[1]
    np.testing.assert_array_equal(x[1], x[2])


@pytest.mark.parametrize(
    "values",
    [np.append(RNG.lognormal(10, 0.4, 300).round(), [400_000] * 9), np.tile([1, 2, 3, 4, 5, 6, 7, 8, 24, 24], 9)],
)
def test_a_cap_is_a_value(values):
    np.testing.assert_array_equal(Encoding.learn(pd.DataFrame({"x": values}))[1][:, 0], values)


def test_training_decides_at_prediction(column):
    points, commas = (Encoding.learn(column([f"{a}".replace(".", mark) for a in AMOUNTS]))[0] for mark in ".,")
    np.testing.assert_array_equal(points.transform(column([f"{v:g}" for v in HALVINGS]))[:, 0], HALVINGS)
    np.testing.assert_array_equal(points.transform(column(["3,5", "4,25"]))[:, 0], [3.5, 4.25])
    np.testing.assert_array_equal(points.transform(column(["3,5", "4,125"], separator=";"))[:, 0], [3.5, 4.125])
    assert commas.transform(column(["3.125"])).item() == 3125
    assert commas.transform(np.array([[3.125], [None]], object))[0].item() == 3.125
    # Alone, 3.125 is a decimal to this model, so the row beside it may not make it 3125.
    with pytest.raises(ValueError, match="against its training"):
        points.transform(column(["3.125", "0,5"]))
    with pytest.raises(ValueError, match="against its training"):
        Encoding.learn(column(WHOLE))[0].transform(column(["3.125", "0,5"]))


def test_training_decides_the_order_of_dates_and_their_century(column):
    day_first = Encoding.learn(column([f"{day:%d/%m/%Y}" for day in DAYS]))[0]
    assert day_first.transform(column(["04/01/2022"]))[0, 0] == 1
    with pytest.raises(ValueError, match="against its training"):
        day_first.transform(column(["04/01/2022", "01/25/2022"]))
    births, x = Encoding.learn(column([f"25/04/{1940 + i}" for i in range(N)]))
    np.testing.assert_array_equal(births.transform(column([f"25/04/{40 + i}" for i in range(N)])), x)


@pytest.mark.parametrize(
    ("trained", "new"),
    [
        ("57.7", "12%"),
        ("57.7", "12k"),
        ("5%", "12"),
        ("57.7", "1O"),
        ("450K", "450000"),
        ("$5", "€5"),
        ("5 mW", "5 MW"),
    ],
)
def test_another_scale_at_prediction_stops(column, trained, new):
    encoding = Encoding.learn(column([trained, trained.replace("5", "8")]))[0]
    with pytest.raises(ValueError, match=re.escape(repr(new))):
        encoding.transform(column([new]))


@pytest.mark.parametrize(("cell", "saved", "value"), [("12%", "", 0.12), ("$12", "", 12), ("12 MW", "mw", 12)])
def test_format_1_kept_units_in_lower_case_and_without_signs(column, cell, saved, value):
    encoding = Encoding.learn(column(["1", "2"]))[0]
    encoding.encoders[0] = replace(encoding.encoders[0], unit=saved, as_written=False)
    assert encoding.transform(column([cell])).item() == value


@pytest.mark.parametrize("towns", [["Orléans", "Nîmes", "İzmir", "ΒΟΛΟΣ", "서울"], ["É", "é", "Ö"]])
def test_labels_match_those_that_were_saved_in_another_form(towns):
    frame = pd.DataFrame({"town": towns * 6})
    encoding, x = Encoding.learn(frame)
    saved = encoding.encoders[0]
    # As pyarrow 24 wrote them.
    encoding.encoders[0] = replace(saved, levels=[unicodedata.normalize("NFKD", level) for level in saved.levels])
    for form in ("NFC", "NFD"):
        new = as_table(frame.map(lambda town, form=form: unicodedata.normalize(form, town)))
        np.testing.assert_array_equal(encoding.transform(new), x)
        assert not encoding.unfamiliar(new).any()
