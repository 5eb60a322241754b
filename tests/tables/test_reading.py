import bz2
import csv
import gzip
import io
import lzma
import zipfile

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from kernwise.tables import Encoding, limits, read_table

NAMES = ["town", "sold", "area", "price", "garden"]
TOWNS = ["Orléans", "Besançon", "Châteauroux, près de la forêt", "Nîmes"]
ROWS = [
    [
        TOWNS[i % 4],
        f"2021-{1 + i % 12:02}-{1 + 5 * i % 28:02}",
        f"{40 + 1.25 * i:g}",
        str(900 + 137 * i),
        ("yes", "no")[i % 3 > 0],
    ]
    for i in range(30)
]


def saved(rows=ROWS, names=NAMES, separator=",", end="\n", **dialect):
    file = io.StringIO()
    csv.writer(file, delimiter=separator, lineterminator=end, **dialect).writerows([names, *rows] if names else rows)
    return file.getvalue()


def changed(position, change):
    return [[change(cell) if i == position else cell for i, cell in enumerate(row)] for row in ROWS]


def dated(spelling):
    return saved(changed(1, lambda cell: pd.Timestamp(cell).strftime(spelling)))


def zipped(*members):
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED) as archive:
        for number, member in enumerate(members):
            archive.writestr(f"{number}.csv", member)
    return file.getvalue()


def workbook(frame, cover=False, **placement):
    file = io.BytesIO()
    with pd.ExcelWriter(file, engine="xlsxwriter") as book:
        if cover:
            pd.DataFrame({"About": ["Made by the sales office"]}).to_excel(book, sheet_name="About", index=False)
        frame.to_excel(book, sheet_name="Sales", index=False, **placement)
    return file.getvalue()


CLEAN = saved()
FRAME = pd.read_csv(io.StringIO(CLEAN), parse_dates=["sold"])
VARIANTS = {
    "tabs": saved(separator="\t"),
    "bars": saved(separator="|"),
    "spaces": saved(separator=" ").replace(" 2021", "    2021"),
    "all quoted": saved(quoting=csv.QUOTE_ALL),
    "decimal commas": saved(changed(2, lambda cell: cell.replace(".", ",")), separator=";"),
    "quoted decimal commas": saved(changed(2, lambda cell: cell.replace(".", ","))),
    "thousands commas": saved(changed(3, lambda cell: f"{int(cell):,}")),
    "thousands spaces": saved(changed(3, lambda cell: f"{int(cell):,}".replace(",", "\u202f"))),
    "currency": saved(changed(3, lambda cell: f"${int(cell):,}.00")),
    "units in cells": saved(changed(2, lambda cell: f"{cell} m²")),
    "day first": dated("%d/%m/%Y"),
    "month first": dated("%m/%d/%y"),
    "dotted dates": dated("%d.%m.%Y"),
    "month names": dated("%d %b %Y"),
    "long dates": dated("%A, %B %d, %Y"),
    "capitals": CLEAN.upper(),
    "true and false": CLEAN.replace("yes", "TRUE").replace("no", "FALSE"),
    "windows line ends": saved(end="\r\n"),
    "old mac line ends": saved(end="\r"),
    "byte-order mark": CLEAN.encode("utf-8-sig"),
    "utf-16": CLEAN.encode("utf-16"),
    "windows-1252": CLEAN.encode("cp1252"),
    "title": "Sales in 2021\n\n" + CLEAN,
    "padded title": "Sales in 2021,,,,\n,,,,\n" + CLEAN,
    "export details": "Exported,2022-01-31\nBy,the office\n" + CLEAN,
    "comments": "# made by a script\n# on a Monday\n" + CLEAN,
    "comment as wide as the table": "# one, two, three, 4, 5\n" + CLEAN,
    "units row": saved([["", "", "m2", "EUR", ""], *ROWS]),
    "totals row": CLEAN + "Total,,1743.75,86595,\n",
    "empty rows": saved([*ROWS[:5], [], [""] * 5, *ROWS[5:], [""] * 5]) + "   \n\n",
    "empty column": CLEAN.replace("\n", ",\n"),
    "gzip": gzip.compress(CLEAN.encode()),
    "bzip2": bz2.compress(CLEAN.encode()),
    "xz": lzma.compress(CLEAN.encode()),
    "zstd": pa.compress(CLEAN.encode(), "zstd", asbytes=True),
    "zip": zipped(CLEAN),
    "parquet": FRAME.to_parquet(),
    "xlsx": workbook(FRAME),
    "xlsx with a cover and a margin": workbook(FRAME, cover=True, startrow=2, startcol=1),
}


@pytest.mark.parametrize("variant", VARIANTS)
def test_another_way_of_saving_gives_the_same_table(read, variant):
    table = read(VARIANTS[variant])
    assert [name.lower() for name in table.names] == NAMES
    assert list(table.kinds.values()) == ["category", "date", "number", "number", "boolean"]
    np.testing.assert_array_equal(table["area"], FRAME["area"])
    np.testing.assert_array_equal(table["price"], FRAME["price"])
    np.testing.assert_array_equal(table["sold"].moments()[:, 0], (FRAME["sold"] - pd.Timestamp(0)).dt.days)
    encoding, x = Encoding.learn(read(CLEAN))
    np.testing.assert_array_equal(Encoding.learn(table)[1], x)
    np.testing.assert_array_equal(encoding.transform(table), x)


@pytest.mark.parametrize("seed", range(20))
def test_random_cells_survive_any_dialect(read, seed):
    rng = np.random.default_rng(seed)
    pieces = ["a", "Zoë", "漢字", " ", ",", ";", "\t", '"', "'", "\n", "#", "|", "\\", "<b>", "=", "$1"]
    rows = [["w" + "".join(rng.choice(pieces, 3)), f"{rng.normal():.5f}", str(rng.integers(9))] for _ in range(40)]
    table = read(saved(rows, ["note", "x", "k"], separator=",;\t|"[seed % 4], quoting=csv.QUOTE_ALL))
    assert [list(row.values()) for row in table.to_arrow().to_pylist()] == rows


def test_quotes_are_plain_characters_in_a_tab_separated_file(read):
    lines = ["Go.", '"Stop," he said.', 'It is 5" long.', '"Why']
    table = read("en\tn\n" + "".join(f"{line}\t{n}\n" for n, line in enumerate(lines)))
    assert table["en"].to_arrow().to_pylist() == lines


def test_two_columns_with_decimal_commas_are_not_split_at_the_commas(read):
    table = read("x;y\n" + "".join(f"{i},5;{i},25\n" for i in range(30)))
    np.testing.assert_array_equal(table["y"], np.arange(30) + 0.25)


def test_runs_of_spaces_without_a_header(read):
    table = read('18.0   8   130.0\t"ford torino"\n25.0   4   ?    \t"vw rabbit"\n15.0   6   95.00\t"amc gremlin"\n')
    assert table.names == ["column1", "column2", "column3", "column4"]
    np.testing.assert_array_equal(table["column3"], [130, np.nan, 95])
    assert table["column4"].to_arrow().to_pylist() == ["ford torino", "vw rabbit", "amc gremlin"]


@pytest.mark.parametrize(
    ("text", "names"),
    [
        ("land,2019,2020\nPeru,5,9\nChad,7,2\n", ["land", "2019", "2020"]),
        ("0,1,2\n5,9,4\n7,2,8\n", ["0", "1", "2"]),
        (",a\n0,5\n1,7\n", ["column1", "a"]),
        ("a,a,b\n1,2,3\n4,5,6\n", ["a", "a_2", "b"]),
        ("name\nAda Lovelace\nEmmy Noether\n", ["name"]),
        ("# of rooms,price\n3,100\n4,250\n", ["# of rooms", "price"]),
        ("# x y\n3 100\n4 250\n", ["column1", "column2"]),
        ("1.5,2\n3.5,9\n", ["column1", "column2"]),
        ("a,b,c\nx,NA,NA\ny,1,2\n", ["a", "b", "c"]),
    ],
)
def test_header_is_found(read, text, names):
    table = read(text)
    assert (table.names, len(table)) == (names, 2)


@pytest.mark.parametrize("name", ["€", "°C", "“price”"])
def test_windows_1252_may_start_with_a_symbol(read, name):
    assert read(f"{name},x\n1,2\n".encode("cp1252")).names == [name, "x"]


def test_another_code_page_must_be_named(read):
    assert "Windows-1252" in read("город,цена\nПермь,5\n".encode("cp1251")).notes[0]
    assert read("город,цена\nПермь,5\n".encode("cp1251"), encoding="cp1251").names == ["город", "цена"]


def test_header_can_be_overruled(read):
    assert read("7,3\n1,2\n", header=True).names == ["7", "3"]
    assert read("cat,red\ndog,blue\n", header=False).shape == (2, 2)


def test_workbook_keeps_every_digit_and_can_name_its_sheet(read):
    values = [1.234567890123e-12, 0.1234567890123, 123456789.125]
    book = workbook(pd.DataFrame({"x": values}), cover=True)
    np.testing.assert_array_equal(read(book, sheet="Sales")["x"], values)
    with pytest.raises(ValueError, match="no sheet 'Costs'"):
        read(book, sheet="Costs")


@pytest.mark.parametrize("name", ["it's [1] *.csv", "a'); DROP TABLE t; --.csv", "$HOME <script>.CSV", "x=1.parquet"])
def test_file_name_is_only_a_name(read, name):
    assert read(CLEAN, name).shape == (30, 5)


BAD_FILES = {
    "the file is empty": "\n\n",
    "a header but no rows": "a,b\n",
    "2 names but the rows have 3 fields": "a,b\n" + "1,2,3\n4,5,7\n",
    "line 32 has fewer than the 5 fields": CLEAN + "Nîmes,2021-01-01\n",
    "line 34 has more than the 5 fields": "Title\n\n" + CLEAN + "Nîmes,2021-01-01,4,5,6,no\n",
    "line 2 has fewer than the 5 fields": saved([ROWS[0][:3], *ROWS]),
    "quote": CLEAN + '"Nîmes,2021-01-01,4,5,no\n',
    "damaged": gzip.compress(CLEAN.encode())[:-20],
    "holds 2 files": zipped(CLEAN, CLEAN),
    "not text": np.random.default_rng(0).bytes(4000),
    "limit is 25,000": ",".join(["1"] * 25_001),
    "limit is 1,000,000": "a,b\n1," + "x" * 1_000_001,
    "limit of 4,000,000 bytes": "a,b\n1," + "x" * 4_000_001,
}


@pytest.mark.parametrize("cause", BAD_FILES)
def test_bad_file_names_itself_and_the_cause(read, cause):
    with pytest.raises(ValueError, match=f"table.csv: .*{cause}"):
        read(BAD_FILES[cause])


@pytest.mark.parametrize("pack", [bytes, gzip.compress, zipped])
def test_size_limit_applies_after_decompression(read, monkeypatch, pack):
    monkeypatch.setattr(limits, "MAX_FILE_BYTES", 1000)
    with pytest.raises(ValueError, match="limit"):
        read(pack(b"a,b\n" + b"1,2\n" * 1000))


def test_missing_file(tmp_path):
    with pytest.raises(FileNotFoundError):
        read_table(tmp_path / "absent.csv")


def test_names_match_loosely_and_a_slip_gets_a_suggestion(read):
    table = read("Body Mass,x,X\n1,2,3\n4,6,9\n")
    assert table.resolve(["body_mass", "X,x"]) == ["Body Mass", "X", "x"]
    with pytest.raises(ValueError, match="Did you mean 'Body Mass'"):
        table["bodymas"]


def test_spaces_around_quotes_and_quotes_inside_a_cell(read):
    table = read('a,b,c\n1,"p, "" q",3\n4, "r, s" ,6\n7,5" x,8\n')
    assert table["b"].to_arrow().to_pylist() == ['p, " q', "r, s", '5" x']
