import datetime as dt

import numpy as np
import pytest

from kernwise.tables.inference.kinds import kind_of
from kernwise.tables.inference.missing import missing_code

NAN = np.nan


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        (["1.5", "NA", "?", "", "-2e3", "None", "#DIV/0!"], [1.5, NAN, NAN, NAN, -2000, NAN, NAN]),
        (["1,5", "1.234,5", "1.234", "−3"], [1.5, 1234.5, 1234, -3]),
        (["1,234.5", "1,234", "12,34,567", "+.5"], [1234.5, 1234, 1234567, 0.5]),
        (["1 234,5", "1'234", "１２"], [1234.5, 1234, 12]),
        (["0,125", "1,250"], [0.125, 1.25]),
        (["$1,200.50", "($30)", "7-", "-$2"], [1200.5, -30, -7, -2]),
        (["12.5%", "50 %"], [0.125, 0.5]),
        (["3 kg", "4.5 kg", "NA", "7kg"], [3, 4.5, NAN, 7]),
        (["Yes", "no", ""], [1, 0, NAN]),
    ],
)
def test_numbers_as_people_write_them(column, cells, values):
    np.testing.assert_array_equal(column(cells).numbers(), values)


@pytest.mark.parametrize("marks", [",.", ".,", " ,", "'."])
def test_random_numbers_survive_any_marks(column, marks):
    rng = np.random.default_rng(0)
    values = np.round(rng.normal(size=200) * 10.0 ** rng.integers(8, size=200), 3)
    cells = [f"{value:,.3f}".translate(str.maketrans(",.", marks)) for value in values]
    np.testing.assert_array_equal(column(cells).numbers(), values)


def test_ambiguous_mark_is_settled_by_its_own_column_or_the_user(read, column):
    np.testing.assert_array_equal(column(["1.250", "2.500", "0,5"]), [1250, 2500, 0.5])
    with pytest.raises(ValueError, match=r"'a' holds '1.250'.*decimal=','"):
        read("a\tb\n1.250\t0,5\n2.500\t1\n")["a"].numbers()
    both = read("a;b\n1.250;51.25\n2.500;1.125\n", decimal=",")
    np.testing.assert_array_equal([both["a"], both["b"]], [[1250, 2500], [51.25, 1.125]])
    for cells, separator in ((["1,250", "2,500"], "\t"), (["1.250", "2.500"], ";")):
        with pytest.raises(ValueError, match="decimal="):
            column(cells, separator=separator).numbers()
    np.testing.assert_array_equal(column(["1,250", "2,500"], decimal=","), [1.25, 2.5])


@pytest.mark.parametrize("stray", ["about 7", "<0.5", "1.2.3"])
def test_a_stray_cell_does_not_turn_numbers_into_categories(column, stray):
    cells = ["1.5", "2.5", stray, "4.5", "3"]
    with pytest.raises(ValueError, match=f"'x' holds '{stray}' in data row 3"):
        kind_of(column(cells))
    np.testing.assert_array_equal(column(cells, missing=stray), [1.5, 2.5, NAN, 4.5, 3])


def test_infinity_is_refused_unless_it_means_missing(column):
    with pytest.raises(ValueError, match="infinite in data row 2"):
        column(["1", "inf", "2"]).numbers()
    np.testing.assert_array_equal(column(["1", "inf", "2"], missing="inf"), [1, NAN, 2])


@pytest.mark.parametrize(
    ("cell", "moment"),
    [
        ("1958-03", "1958-03-01"),
        ("Mar 1958", "1958-03-01"),
        ("03/1958", "1958-03-01"),
        ("2020Q3", "2020-07-01"),
        ("31-Jan-24", "2024-01-31"),
        ("September 3rd, 1999", "1999-09-03"),
        ("1492/10/12", "1492-10-12"),
        ("1/31/2024 12:05 AM", "2024-01-31T00:05"),
        ("31.01.2024 18:30:15", "2024-01-31T18:30:15"),
        ("2024-01-01T01:00:00.25+05:30", "2023-12-31T19:30:00.25"),
        ("2024-01-01 23:00:00-0030", "2024-01-01T23:30"),
    ],
)
def test_date_spellings(column, cell, moment):
    since = dt.datetime.fromisoformat(moment) - dt.datetime(1970, 1, 1)
    expected = [[since.days, since.seconds + since.microseconds / 1e6], [NAN, NAN]]
    assert kind_of(column([cell, "NA"])) == "date"
    np.testing.assert_array_equal(column([cell, "NA"]).moments(), expected)


def test_numbers_under_a_date_heading_are_dates(column):
    for cells in (["20240131", "20240229"], ["45322", "45351"]):
        assert kind_of(column(cells, "Sale date")) == "date"
        np.testing.assert_array_equal(
            column(cells, "Sale date").moments(), column(["2024-01-31", "2024-02-29"]).moments()
        )


def test_ambiguous_dates_need_a_flag(column):
    cells = ["01/02/1970", "01/03/1970"]
    with pytest.raises(ValueError, match=r"01/02/1970.*dates='day-first'"):
        column(cells).moments()
    assert column(cells, dates="day-first").moments()[:, 0].tolist() == [31, 59]
    assert column(cells, dates="month-first").moments()[:, 0].tolist() == [1, 2]
    assert column([*cells, "13/01/1970"])[:2].moments()[:, 0].tolist() == [31, 59]


def test_impossible_date_is_named(column):
    with pytest.raises(ValueError, match="'2023-02-29' in data row 2"):
        column(["2023-02-28", "2023-02-29", "2023-03-01"]).moments()


ROWS = range(40)


@pytest.mark.parametrize(
    ("name", "cells", "kind"),
    [
        ("n", [i + 1 for i in ROWS], "number"),
        ("Row", [i + 1 for i in ROWS], "id"),
        ("Unnamed: 0", [3 * i for i in ROWS], "id"),
        ("customerId", [7919 * i % 1000 for i in ROWS], "id"),
        ("store_id", [100 + i % 5 for i in ROWS], "category"),
        ("code", [f"AB-{i}" for i in ROWS], "id"),
        ("day", [i + 1 for i in ROWS], "number"),
        ("depth_m", list(ROWS), "number"),
        ("cycle no", list(ROWS), "id"),
        ("built", [1950 + i for i in ROWS], "number"),
        ("paid", [7919 * i % 1000 for i in ROWS], "number"),
        ("x", ["Y", "N"] * 20, "boolean"),
        ("x", ["M", "F"] * 20, "category"),
        ("x", ["New York", "San Jose", "Los Angeles", "NA"] * 10, "category"),
        ("x", [f"{i % 24}.00.00" for i in ROWS], "time"),
        ("x", [f"the room number {i} was cold" for i in ROWS], "text"),
        ("x", [f"这个房间很冷{i}" for i in ROWS], "text"),
        ("x", ["Same", "same"] * 20, "constant"),
        ("x", ["NA", ""] * 20, "empty"),
    ],
)
def test_kinds(column, name, cells, kind):
    assert kind_of(column(cells, name)) == kind


RNG = np.random.default_rng(0)
SKEWED = np.round(RNG.lognormal(5, 1, 1000))
LIKERT = RNG.integers(1, 6, 1000)


@pytest.mark.parametrize(
    ("values", "code"),
    [
        (SKEWED, -200),
        (RNG.normal(18, 9, 1000), -200),
        (LIKERT, 99),
        (LIKERT, -9),
        (LIKERT, 98),
        (LIKERT, 65535),
        (LIKERT, -3.4028235e38),
    ],
)
def test_codes_for_missing_are_seen(values, code):
    assert missing_code(np.append(values, [float(code)] * 30)) == code


@pytest.mark.parametrize(
    "values",
    [
        np.append(RNG.normal(2000, 10, 500), [0] * 200),
        np.minimum(SKEWED, 999),
        np.maximum(np.round(RNG.normal(0, 20, 1000)), -20),
        np.append(RNG.normal(size=1000), -200),
        np.tile(10.0 ** np.arange(8), 20),
        np.tile([-1, 1], 50),
        np.tile([0, 1, 2, 3, 4, 5, 8], 50),
    ],
    ids=["zeros", "cap", "floor", "one outlier", "decades", "signs", "counts"],
)
def test_real_values_are_not_taken_for_codes(values):
    assert missing_code(values.astype(float)) is None


@pytest.mark.parametrize("odd", ["NA", "", "-nan", "1E3", "+.5", " 7 ", "1,234.5"])
def test_an_odd_cell_far_down_among_numbers_that_never_repeat(column, odd):
    values = np.random.default_rng(0).normal(size=600)
    cells = [*map(repr, values.tolist()), odd]
    expected = np.append(values, NAN if odd in ("NA", "") else float(odd.replace(",", "")))
    read = column(cells)
    np.testing.assert_array_equal(read.numbers(), expected)
    np.testing.assert_array_equal(read[::-7].numbers(), expected[::-7])
    assert read.to_arrow().to_pylist() == [cell or None for cell in cells]


def test_numbers_that_repeat_only_far_down_still_give_one_label_each(column):
    read = column([*range(300), *range(300), "NA"])
    labels, codes = read[100:].labels()
    assert len(labels) == 301
    assert [labels[code] for code in codes] == [*map(str, [*range(100, 300), *range(300)]), ""]
