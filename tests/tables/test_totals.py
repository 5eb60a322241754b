import numpy as np
import pandas as pd
import pytest

from kernwise import read_chunks
from kernwise.tables import limits

RNG = np.random.default_rng(1)
SALES = pd.DataFrame(
    {
        "shop": RNG.choice(["Ost", "West", "Nord"], 150),
        "kg": RNG.uniform(5, 90, 150).round(1),
        "n": RNG.integers(99, size=150),
    }
)
HEADER, BODY = SALES.to_csv(index=False).split("\n", 1)
KG, COUNT = round(SALES.kg.sum(), 1), SALES.n.sum()
MEANS = f"{SALES.kg.mean():.2f},{SALES.n.mean():.1f}"
FOOTERS = {
    "English": f"Total,{KG},{COUNT}",
    "Finnish": f"Yhteensä,{KG},{COUNT}",
    "Japanese": f"合計,{KG},{COUNT}",
    "no label": f",{KG},{COUNT}",
    "one sum": f",,{COUNT}",
    "rounded": f"All,{KG:.0f},{COUNT}",
    "a sum and a mean": f"All,{KG},{SALES.n.mean():.1f}",
    "the label among the numbers": f",Sum,{COUNT}",
    "then the means": f"Total,{KG},{COUNT}\nAverage,{MEANS}",
    "after other figures": f"Average,{MEANS}\nMax,{SALES.kg.max()},{SALES.n.max()}\nTotal,{KG},{COUNT}",
    "then a remark": f"Total,{KG},{COUNT}\nSource: the tills,,",
    "then a short remark": f"Total,{KG},{COUNT}\n\n* not final",
}


def assert_is_sales(table):
    np.testing.assert_array_equal([table["kg"], table["n"]], [SALES.kg, SALES.n])


@pytest.mark.parametrize("footer", FOOTERS)
def test_totals_are_skipped_with_a_note(read, footer):
    table = read(f"{HEADER}\n{BODY}{FOOTERS[footer]}\n")
    assert_is_sales(table)
    assert any("of totals below" in note for note in table.notes)


def test_totals_above_the_data(read, tmp_path, monkeypatch):
    table = read(f"{HEADER}\nGesamt,{KG},{COUNT}\n{BODY}")
    assert_is_sales(table)
    assert "totals above" in table.notes[0]
    assert table["kg"].place(0) == "data row 2"
    monkeypatch.setattr(limits, "CHUNK_CELLS", 1)
    with pytest.raises(ValueError, match="data row 1 holds the sums"):
        list(read_chunks(tmp_path / "table.csv"))


def test_totals_among_numbers_alone_and_with_decimal_commas(read):
    rows = pd.concat([SALES[["kg", "n"]], pd.DataFrame({"kg": [KG], "n": [COUNT]})])
    assert_is_sales(read(rows.to_csv(index=False, sep=";", decimal=",")))


@pytest.mark.parametrize(
    "last", [f"Ost,{KG},{COUNT}", f"Ost,{KG},7", f"Mean,{MEANS}", f"Total,{0.8 * KG:.1f},{COUNT - 900}"]
)
def test_a_row_that_may_be_real_stops_until_the_user_says(read, last):
    text = f"{HEADER}\n{BODY}{last}\n"
    with pytest.raises(ValueError, match=r"data row 151, '.*totals='skip'.*totals='keep'"):
        read(text)
    assert_is_sales(read(text, totals="skip"))
    assert len(read(text, totals="keep")) == 151


@pytest.mark.parametrize("grand", [False, True])
@pytest.mark.parametrize("layout", ["below", "above", "a first group of one", "long groups"])
def test_subtotals_stop(read, layout, grand):
    sales = pd.concat([SALES] * 25) if layout == "long groups" else SALES
    sales = sales.assign(shop=["Alt", *sales.shop[1:]]) if layout == "a first group of one" else sales
    lines = [HEADER + "\n"]
    for _, part in sales.groupby("shop"):
        group = [part.to_csv(index=False, header=False), f"Sub,{part.kg.sum():.1f},{part.n.sum()}\n"]
        lines += group[:: -1 if layout == "above" else 1]
    text = "".join(lines) + f"Total,{sales.kg.sum():.1f},{sales.n.sum()}\n" * grand
    with pytest.raises(ValueError, match="subtotals"):
        read(text)
    assert len(read(text, totals="keep")) == text.count("\n") - 1


@pytest.mark.parametrize(
    "text",
    [
        f"{HEADER}\n{BODY}Total,31.5,12\n",
        f"{HEADER}\n{BODY}West,,\n",
        f"{HEADER}\n{BODY}Neue Filiale,,\n",
        "x,y\n1,2\n2,4\n3,6\n",
        "batch,seconds\n" + "".join(f"{2**i},{0.1 * 2**i:.1f}\n" for i in range(12)),
        "hours,level\n1,9.1\n2,8.3\n3,7.7\n6,5.2\n12,3.1\n24,1.2\n",
        "a,b\n" + "10,1\n20,2\n30,7\n" * 9,
    ],
    ids=[
        "a shop named Total",
        "a last row with gaps",
        "a name alone",
        "1, 2, 3",
        "doubling",
        "sampling times",
        "a design",
    ],
)
def test_real_rows_stay(read, text):
    table = read(text)
    assert (len(table), table.notes) == (text.count("\n") - 1, [])


def test_random_tables_keep_every_row(read):
    rng, stops = np.random.default_rng(2), 0
    for _ in range(150):
        shape = rng.integers(5, 80), rng.integers(2, 6)
        draws = rng.normal(size=shape).round(2), rng.poisson(0.4, shape), rng.lognormal(0, 2, shape).round(1)
        frame = pd.DataFrame(draws[rng.integers(3)]).add_prefix("x").assign(k=rng.choice(list("abcdefg"), shape[0]))
        try:
            assert len(read(frame.to_csv(index=False))) == len(frame)
        except ValueError:
            stops += 1
    assert stops <= 1


@pytest.mark.parametrize("remark", ["\n* provisional", "Source: the tills, 2024", "\nUnaudited", '"Note: a, b, and c"'])
def test_remarks_below_the_table(read, remark):
    table = read(f"{HEADER}\n{BODY}{remark}\n")
    assert_is_sales(table)
    assert remark.strip('\n",') in table.notes[0]


@pytest.mark.parametrize("place", ["above", "below"])
def test_totals_of_a_long_table(read, place):
    total = f"All,{20 * KG:.1f},{20 * COUNT}\n"
    table = read(f"{HEADER}\n" + (total + 20 * BODY if place == "above" else 20 * BODY + total))
    assert len(table) == 3000 and place in table.notes[0]
