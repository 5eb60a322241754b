"""Formats that type their cells."""

import datetime as dt
import io
import json
import uuid
import zipfile

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import xlsxwriter

from kernwise import read_chunks, read_table
from kernwise.tables import Encoding, Table, as_table, limits
from kernwise.tables.writing import write_parquet

RNG = np.random.default_rng(0)
FRAME = pd.DataFrame(
    {"size": RNG.uniform(1, 9, 200).round(3), "count": RNG.integers(9, size=200), "kind": RNG.choice(["é", "b"], 200)}
)


def assert_is_frame(table, frame=FRAME):
    assert table.names == list(frame)
    np.testing.assert_array_equal([table["size"], table["count"]], [frame["size"], frame["count"]])
    assert table["kind"].to_arrow().to_pylist() == frame["kind"].tolist()


def arrow_stream(path):
    with pa.ipc.new_stream(path, (table := pa.table(FRAME)).schema) as writer:
        writer.write_table(table, 30)


def numbered_parts(path):
    path.mkdir()
    (path / "_SUCCESS").touch()
    for number in range(20):
        FRAME[10 * number : 10 * number + 10].to_parquet(path / f"part-{number}.parquet")


WRITERS = {
    "JSON Lines": lambda path: FRAME.to_json(path, orient="records", lines=True),
    "JSON Lines, gzipped": lambda path: FRAME.to_json(path, orient="records", lines=True, compression="gzip"),
    "Feather": FRAME.to_feather,
    "polars' Feather": lambda path: (
        pl.from_pandas(FRAME).with_columns(pl.col("kind").cast(pl.Categorical)).write_ipc(path)
    ),
    "Arrow's stream": arrow_stream,
    "a folder": numbered_parts,
    "pandas' index": lambda path: FRAME.set_axis(RNG.permutation(200)).to_parquet(path),
    "views": lambda path: pq.write_table(pa.table(pl.from_pandas(FRAME)), path),
}


@pytest.mark.parametrize("name", WRITERS)
def test_it_reads_whole_and_in_chunks(tmp_path, monkeypatch, name):
    WRITERS[name](tmp_path / "data")
    assert_is_frame(read_table(tmp_path / "data"))
    monkeypatch.setattr(limits, "CHUNK_CELLS", 1)
    monkeypatch.setattr(limits, "BLOCK_BYTES", 500)
    chunks = list(read_chunks(tmp_path / "data"))
    assert len(chunks) > 2
    assert_is_frame(Table.concat(chunks))


def test_an_index_is_left_out_with_a_note_unless_it_has_a_name(tmp_path):
    FRAME[::-3].sample(frac=1, random_state=0).to_parquet(tmp_path / "a")
    FRAME.set_index("kind").to_parquet(tmp_path / "b")
    assert "pandas' index" in read_table(tmp_path / "a").notes[0]
    assert_is_frame(read_table(tmp_path / "b"))


def test_a_folder_gives_its_keys_and_every_part_s_columns(tmp_path):
    FRAME.to_parquet(tmp_path / "data", partition_cols=["kind"])
    assert_is_frame(read_table(tmp_path / "data"), FRAME.sort_values("kind", ascending=False, kind="stable"))
    FRAME[["size"]][:5].assign(extra=1).to_parquet(tmp_path / "data" / "kind=b" / "z.parquet")
    assert np.nansum(read_table(tmp_path / "data")["extra"]) == 5
    FRAME.to_csv(tmp_path / "data" / "more.csv")
    with pytest.raises(ValueError, match=r"more\.csv"):
        read_table(tmp_path / "data")


def test_json_with_gaps_words_among_numbers_and_nesting(read):
    rows = [
        {"a": 1.125, "at": {"x": 1, "y": 2}},
        {"a": "NA", "at": None, "v": [1, 2]},
        {"a": 3, "at": {"x": 5, "y": "NA"}, "v": [3, 4.5]},
    ]
    table = read("\n\n".join(map(json.dumps, rows)), decimal=",")
    expected = {
        "a": [1.125, None, 3],
        "at.x": [1, None, 5],
        "at.y": [2, None, None],
        "v[0]": [None, 1, 3],
        "v[1]": [None, 2, 4.5],
    }
    assert table.names == list(expected)
    np.testing.assert_array_equal(table.columns, np.array(list(expected.values()), float))
    with pytest.raises(ValueError, match="line 2 is not a JSON object"):
        read('{"a": 1}\n{"a": \n')
    with pytest.raises(ValueError, match="JSON Lines"):
        read(json.dumps(rows))


@pytest.mark.parametrize("kind", [pa.list_(pa.float64()), pa.large_list(pa.float64()), pa.list_(pa.float64(), 4)])
def test_vectors_give_their_numbers_and_are_written_back_whole(tmp_path, kind):
    vectors = RNG.normal(size=(30, 4))
    cells = pa.table({"v": pa.array(vectors.tolist(), kind), "k": RNG.normal(size=30)})
    pq.write_table(cells, tmp_path / "in")
    for table in (read_table(tmp_path / "in"), as_table(cells.to_pandas()), as_table(pl.from_arrow(cells))):
        np.testing.assert_array_equal(Encoding.learn(table, features="v")[1], vectors)
    write_parquet([read_table(tmp_path / "in")[::2]], tmp_path / "out")
    assert pq.read_table(tmp_path / "out").equals(pq.read_table(tmp_path / "in")[::2])


def test_vectors_of_several_lengths_stop():
    with pytest.raises(ValueError, match=r"column 'v' holds '\["):
        Encoding.learn(pa.table({"v": [RNG.random(2 + i % 3).tolist() for i in range(30)]}))
    with pytest.raises(ValueError, match=r"holds '\[1.0, 2.0\]' in data row 30"):
        Encoding.learn(pa.table({"v": [*RNG.random((29, 3)).tolist(), [1.0, 2.0]]}))


def test_uuids_are_ids_and_keep_their_type(tmp_path):
    ids = [uuid.UUID(bytes=RNG.bytes(16)) for _ in range(30)]
    pq.write_table(pa.table({"v": pa.array([one.bytes for one in ids], pa.uuid())}), tmp_path / "in")
    table = read_table(tmp_path / "in")
    assert (table.kinds, table["v"].to_arrow().to_pylist()) == ({"v": "id"}, list(map(str, ids)))
    write_parquet([table], tmp_path / "out")
    assert pq.read_table(tmp_path / "out")["v"].to_pylist() == ids


def test_polars_categories_through_arrow_and_pandas_gaps_in_an_array():
    frame = pl.from_pandas(FRAME).with_columns(pl.col("kind").cast(pl.Categorical))
    np.testing.assert_array_equal(Encoding.learn(pa.table(frame))[1], Encoding.learn(FRAME)[1])
    assert Encoding.learn(np.array([[1, 5], [pd.NA, 6], [3, 7]], object))[1].tolist() == [
        [1, 0, 5],
        [2, 1, 6],
        [3, 0, 7],
    ]


def book(*sheets, hidden=()):
    file = io.BytesIO()
    with xlsxwriter.Workbook(file) as workbook:
        formats = {dt.time: "hh:mm", dt.timedelta: "[h]:mm:ss", dt.date: "dd/mm/yy"}
        for number, rows in enumerate(sheets):
            sheet = workbook.add_worksheet(f"s{number}")
            sheet.hide() if number in hidden else sheet.activate()
            for i, row in enumerate(rows):
                for j, cell in enumerate(row):
                    sheet.write(i, j, cell, workbook.add_format({"num_format": formats.get(type(cell), "General")}))
    return file.getvalue()


def test_a_workbook_s_cells_keep_their_types(read):
    rows = [[i + 1.125, i + 1.375, dt.time(8, i), dt.timedelta(hours=9 * i), dt.date(1950, 2, 1 + i)] for i in range(5)]
    rows[2][1] = "n/a"
    table = read(book([["a", "b", "at", "took", "born"], *rows]), decimal=",", dates="month-first")
    assert list(table.kinds.values()) == ["number", "number", "time", "number", "date"]
    steps = np.arange(5)
    np.testing.assert_array_equal(
        [table["a"], table["b"]], [steps + 1.125, np.where(steps == 2, np.nan, steps + 1.375)]
    )
    np.testing.assert_array_equal([table["at"].clock(), table["took"]], [28_800 + 60 * steps, 32_400 * steps])
    np.testing.assert_array_equal(
        table["born"].moments()[:, 0], (dt.date(1950, 2, 1) - dt.date(1970, 1, 1)).days + steps
    )


def test_a_hidden_sheet_is_read_only_by_name(read):
    data = book([["old"], *([i] for i in range(10, 500, 7))], [["new"], [5], [8]], hidden=[0])
    assert (read(data).names, read(data, sheet="s0").names) == (["new"], ["old"])


def test_a_workbook_s_autosum_and_error_cell(read):
    rows = [[1.5 + i, 7 * i % 11] for i in range(20)]
    source, changed = (
        zipfile.ZipFile(io.BytesIO(book([["a", "b"], *rows, [None, sum(b for _, b in rows)]]))),
        io.BytesIO(),
    )
    with zipfile.ZipFile(changed, "w") as archive:
        for name in source.namelist():
            archive.writestr(name, source.read(name).replace(b"><v>3.5</v>", b' t="e"><v>#SPILL!</v>'))
    table = read(changed.getvalue())
    np.testing.assert_array_equal(table["a"], [np.nan if a == 3.5 else a for a, _ in rows])
    assert "totals" in table.notes[0]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-32", "cp1252"])
@pytest.mark.parametrize("word", ["Nîmes", "£5", "Ö", "½ × °C", "it’s"])
def test_documented_encodings_read_exactly_wherever_the_first_accent_comes(tmp_path, monkeypatch, encoding, word):
    cells = ["<meta charset=windows-1252>", *["plain"] * 150, word]
    (tmp_path / "t").write_bytes("".join(f"{cell},b\n" for cell in ["a", *cells]).encode(encoding))
    assert read_table(tmp_path / "t")["a"].to_arrow().to_pylist() == cells
    monkeypatch.setattr(limits, "BLOCK_BYTES", 101)
    assert Table.concat(read_chunks(tmp_path / "t"))["a"].to_arrow().to_pylist() == cells
