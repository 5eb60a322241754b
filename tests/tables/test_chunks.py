import csv
import gzip
import io
import pickle
import sys
import zipfile

import numpy as np
import pyarrow as pa
import pyarrow.parquet
import pytest

from kernwise import read_chunks, read_table
from kernwise.tables import Table, limits

NAMES = ["town", "sold", "area", "late"]
ROWS = [
    ["Nîmes" if i > 150 else "Lyon", f"{28 - i % 28}/{1 + i % 12}/2021", f"{40 + 1.25 * i:g}", str(i) * (i > 200)]
    for i in range(300)
]
NOTES = [[f'say "{i}",\nthen\n\n{"x" * (i % 50)}', *row[1:]] for i, row in enumerate(ROWS)]


def saved(rows=ROWS, names=NAMES, separator=",", end="\n"):
    file = io.StringIO()
    csv.writer(file, delimiter=separator, lineterminator=end).writerows([names, *rows] if names else rows)
    return file.getvalue()


def total(rows):
    return f"Total,,{sum(float(row[2]) for row in rows)},{sum(int(row[3] or 0) for row in rows)}\n"


def zipped(text):
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("table.csv", text)
    return file.getvalue()


def parquet(rows):
    file = io.BytesIO()
    pyarrow.parquet.write_table(
        pa.table([[cell or None for cell in part] for part in zip(*rows, strict=True)], NAMES), file
    )
    return file.getvalue()


def cells(tables):
    return [[cell or "" for cell in row.values()] for table in tables for row in table.to_arrow().to_pylist()]


@pytest.fixture
def chunks(tmp_path, monkeypatch):
    """Save text or bytes as a file, and read it in chunks of 60 rows from blocks of 101 bytes."""

    def save_and_read(content, **options):
        path = tmp_path / "table.csv"
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        with monkeypatch.context() as patch:
            patch.setattr(limits, "BLOCK_BYTES", 101)
            patch.setattr(limits, "CHUNK_CELLS", 1)
            return list(read_chunks(path, **options))

    return save_and_read


CLEAN = saved()
COMMAS = [[cell.replace(".", ",") for cell in row] for row in ROWS]
FILES = {
    "plain": (CLEAN, ROWS),
    "title and totals": ("Sales\n\n" + CLEAN + total(ROWS), ROWS),
    "totals alone in a chunk": (saved(ROWS[:299]) + total(ROWS[:299]), ROWS[:299]),
    "a town named Total": (saved(rows := [["Total", *ROWS[0][1:]], *ROWS, ["Total", *ROWS[1][1:]]]), rows),
    "decimal commas": (saved(COMMAS, separator=";"), COMMAS),
    "spaces": (saved([row[:3] for row in ROWS], NAMES[:3], " ").replace(" ", "   "), [row[:3] for row in ROWS]),
    "byte-order mark": (CLEAN.encode("utf-8-sig"), ROWS),
    "utf-16": (saved(NOTES, end="\r\n").encode("utf-16"), NOTES),
    "windows-1252": (CLEAN.encode("cp1252"), ROWS),
    "crlf": (saved(end="\r\n"), ROWS),
    "cr": (saved(end="\r"), ROWS),
    "quoted newlines": (saved(NOTES), NOTES),
    "empty rows": (saved([*ROWS[:70], *[[""] * 4] * 130, [], *ROWS[70:]]), ROWS),
    "spare separators": (CLEAN.replace(",250\n", ",250,,\n"), ROWS),
    "no last line end": (CLEAN.rstrip(), ROWS),
    "gzip": (gzip.compress(CLEAN.encode()), ROWS),
    "zip": (zipped(CLEAN), ROWS),
    "parquet": (parquet(ROWS), ROWS),
}


@pytest.mark.parametrize("name", FILES)
def test_chunks_hold_the_rows_of_the_whole_file(chunks, tmp_path, name):
    content, rows = FILES[name]
    parts, whole = chunks(content), read_table(tmp_path / "table.csv")
    assert len(parts) >= 5 and max(map(len, parts)) < 63
    assert cells(parts) == cells([whole]) == cells([Table.concat(parts)]) == rows
    assert {part.to_arrow().schema for part in parts} == {whole.to_arrow().schema}
    assert [note for part in parts for note in part.notes] == whole.notes
    np.testing.assert_array_equal(np.concatenate([part["area"] for part in parts]), whole["area"])


@pytest.mark.parametrize("name", ["gzip", "parquet", "utf-16"])
def test_standard_input(monkeypatch, name):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(FILES[name][0])))
    monkeypatch.setattr(limits, "CHUNK_CELLS", 1)
    assert cells(read_chunks("-")) == FILES[name][1]
    assert not sys.stdin.closed


def test_only_a_whole_table_has_a_size_limit(chunks, tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "MAX_FILE_BYTES", 1000)
    assert cells(chunks(CLEAN)) == ROWS
    with pytest.raises(ValueError, match="read_chunks"):
        read_table(tmp_path / "table.csv")


LINES = saved(NOTES).count("\n")
BAD_FILES = {
    f"line {LINES + 3} has fewer than the 4 fields": "Title\n\n" + saved(NOTES) + "Lyon,1\n" + saved(NOTES, None),
    "line 302 has more than the 4 fields": (CLEAN + "a,b,c,d,e\n").replace("\n", "\r\n"),
    "line 302 has a quote that is not closed": CLEAN + 'a,b,c,"d\n' + saved(names=None),
    f"line {LINES + 1} has a quote": saved(NOTES) + '"a" b,c,d,e\n' + saved(names=None),
    "line 302 is not text in utf-8": CLEAN.encode() + "Nîmes,,,\n".encode("cp1252"),
    "column 4 has no name": saved(names=[*NAMES[:3], ""]),
    "damaged": gzip.compress(CLEAN.encode())[:-20],
}


@pytest.mark.parametrize("cause", BAD_FILES)
def test_fault_far_down_is_placed(chunks, cause):
    with pytest.raises(ValueError, match=f"table.csv: .*{cause}"):
        chunks(BAD_FILES[cause])


def test_stray_cell_is_placed_in_the_file(chunks):
    parts = chunks(CLEAN.replace(",290,", ",many,"))
    for table in (parts[3], Table.concat(part[::2] if part is parts[0] else part for part in parts)):
        with pytest.raises(ValueError, match="'many' in data row 201"):
            table["area"].numbers()


def two_columns(numbers, dates):
    return "x\tday\n" + "".join(f"{x}\t{day}\n" for x, day in zip(numbers, dates, strict=True))


def test_what_a_chunk_proves_holds_for_the_later_ones(chunks):
    parts = chunks(two_columns(["1,5"] + ["1,250"] * 199, ["13/01/1970"] + ["02/01/1970"] * 199))
    last = pickle.loads(pickle.dumps(parts[-1]))
    for table in (last, parts[0].with_cells(last.to_arrow()), Table.concat(parts[1:])):
        assert set(table["x"].numbers()) == {1.25}
        assert set(table["day"].moments()[:, 0]) == {1}


def test_late_proof_that_overturns_earlier_chunks_is_an_error(chunks):
    text = two_columns(["1.250"] * 199 + ["1,5"], ["02/01/1970"] * 199 + ["13/01/1970"])
    parts = chunks(text.replace("1.250\t02/01/1970\n1,5", "1,75\t02/01/1970\n1,5"))
    assert parts[0]["x"].numbers()[0] == 1.25
    with pytest.raises(ValueError, match="only far down that its mark is ','"):
        parts[-1]["x"].numbers()
    with pytest.raises(ValueError, match="only far down that it is day-first"):
        parts[-1]["day"].moments("month-first")
    assert parts[-1]["day"].moments("day-first")[0, 0] == 1
    assert Table.concat(parts)["x"].numbers()[0] == 1250
    assert {part["x"].numbers()[0] for part in chunks(text, decimal=",")} == {1250}


def test_concat_needs_the_same_columns(chunks):
    first, second, *_ = chunks(CLEAN)
    with pytest.raises(ValueError, match="different columns"):
        Table.concat([first, second.drop("town")])


def test_wide_table_keeps_its_rows_and_line_numbers(chunks):
    rows = np.random.default_rng(0).integers(99, size=(250, 260)).astype(str).tolist()
    text = saved(rows, [f"x{i}" for i in range(260)])
    assert cells(chunks(text)) == rows
    with pytest.raises(ValueError, match="line 252 has fewer"):
        chunks(text + "1,2\n")
