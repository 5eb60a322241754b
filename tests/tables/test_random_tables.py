"""Random tables in random ordinary spellings, with the odd cell that real files have."""

import csv
import datetime as dt
import io
from dataclasses import dataclass, replace

import numpy as np

from kernwise.tables import Encoding
from kernwise.tables.inference.kinds import kind_of, written_kind
from kernwise.tables.reading.chunks import Reader
from kernwise.tables.reading.dicts import dicts_as_table

SEEDS = range(120)
DATES = ["%Y-%m-%d", "%d/%m/%Y", "%m/%d/%Y", "%d.%m.%Y", "%d/%m/%y", "%m/%d/%y", "%y-%m-%d", "%d %b %Y", "%B %d, %Y"]
AROUND = ["{}"] * 6 + ["${}", "{} €", "EUR {}", "{} kg", "{}m²", "{} km/h", "{}%"]
GAPS = ["", "NA", "n/a", "-", "#DIV/0!", "NULL"]
SLIPS = ["unknown", "<0.5", "12..5", "see note 3", "7 lb", "1O", "2021-13-45"]


@dataclass(frozen=True)
class Made:
    """A column's cells, and what they mean: numbers, days since 1970, or the positions of labels."""

    name: str
    kind: str
    cells: list[str]
    values: np.ndarray
    slip: str | None = None


def numbers(rng, n, mark):
    places, around = rng.integers(5), rng.choice(AROUND)
    values = (rng.lognormal(0, rng.uniform(0.3, 2), n) * 10.0 ** rng.integers(5) * rng.choice([1, 1, 1, -1], n)).round(
        places
    )
    values = np.abs(values) if rng.random() < 0.7 or around != "{}" else values
    # Nothing tells 1.234 for a thousand from a decimal, but in a file with semicolons.
    group = rng.choice(["", "", " ", "'", "," if mark[0] == "." else "." if mark == ",;" else ""])
    cells = [f"{value:,.{places}f}" for value in values]
    if places and rng.random() < 0.5:
        cells = [cell.rstrip("0").rstrip(".") for cell in cells]
    cells = [around.format(cell.translate({ord(","): group, ord("."): mark[0]})) for cell in cells]
    return "number", cells, values / 100 if around == "{}%" else values


def dates(rng, n, _):
    days, spelling = rng.integers(12_000, 19_000) + rng.integers(rng.choice([12, 400, 3000]), size=n), rng.choice(DATES)
    return "date", [f"{dt.date(1970, 1, 1) + dt.timedelta(int(day)):{spelling}}" for day in days], days.astype(float)


def labels(rng, n, _):
    levels = [["Nîmes", "São Paulo", "Lyon, Rhône"], ["A1", "B2", "C3", "D4"], ["18-24", "25-34", "35+"]][
        rng.integers(3)
    ]
    positions = rng.permutation(n) % len(levels)
    return "category", [levels[position] for position in positions], positions.astype(float)


def with_odd_cell(rng, made):
    row, cells, values = rng.integers(len(made.cells)), list(made.cells), made.values.copy()
    is_gap = rng.random() < 0.5
    cells[row], values[row] = rng.choice(GAPS if is_gap else SLIPS), np.nan
    return replace(made, cells=cells, values=values, slip=None if is_gap else cells[row])


def random_table(seed):
    rng = np.random.default_rng(seed)
    n, separator = rng.choice([25, 60, 300]), rng.choice(list(",;\t|"))
    mark = rng.choice([".", "," + separator])
    makers = [numbers, *rng.choice([numbers, numbers, dates, labels], rng.integers(1, 5))]
    columns = [Made(f"col {'abcde'[i]}", *maker(rng, n, mark)) for i, maker in enumerate(makers)]
    return rng, separator, [with_odd_cell(rng, made) if rng.random() < 0.3 else made for made in columns]


def saved(path, columns, separator, rows=slice(None)):
    file = io.StringIO()
    body = np.array([made.cells for made in columns], object).T[rows]
    csv.writer(file, delimiter=separator).writerows([[made.name for made in columns], *body])
    path.write_text(file.getvalue(), encoding="utf-8")
    return path


def is_read(column, made):
    """Check a column against its meaning, and return whether it was read and not refused."""
    try:
        kind = kind_of(column)
        found = {"number": column.numbers, "date": lambda: column.moments()[:, 0]}.get(kind, column.identities)()
    except ValueError as error:
        assert repr(made.name) in str(error)
        assert any(repr(cell) in str(error) or repr(cell.replace("²", "2")) in str(error) for cell in made.cells)
        assert written_kind(column) == made.kind
        return False
    assert kind == made.kind
    if kind == "category":
        known = ~np.isnan(made.values)
        np.testing.assert_array_equal(*(part[known] == part[known, None] for part in (found, made.values)))
    else:
        assert made.slip is None
        np.testing.assert_allclose(found, made.values, rtol=1e-15)
    return True


def test_each_column_is_read_exactly_or_refused_by_name(tmp_path):
    outcomes = []
    for seed in SEEDS:
        _, separator, columns = random_table(seed)
        (table,) = Reader(whole=True, every_row=seed % 2).tables(saved(tmp_path / "t", columns, separator))
        assert (table.names, table.notes) == ([made.name for made in columns], []), seed
        read = [is_read(column, made) for column, made in zip(table.columns, columns, strict=True)]
        outcomes += [was for was, made in zip(read, columns, strict=True) if made.slip is None]
    # Refusing everything would pass the checks above.
    assert np.mean(outcomes) > 0.9


def learned_tables(folder):
    """Yield each random table that can be encoded, with its encoding."""
    for seed in SEEDS[::2]:
        rng, separator, columns = random_table(seed)
        (table,) = Reader(whole=True).tables(saved(folder / "t", columns, separator))
        try:
            encoding = Encoding.learn(table, missing="none")[0]
        except ValueError:
            continue
        yield seed, rng, separator, columns, table, encoding


def test_any_subset_of_rows_is_encoded_as_in_the_whole_file(tmp_path):
    compared = 0
    for seed, rng, separator, columns, table, encoding in learned_tables(tmp_path):
        whole = encoding.transform(table)
        for size in (1, 1, 2, 9):
            rows = np.sort(rng.choice(len(whole), size, replace=False))
            (part,) = Reader(whole=True, every_row=True).tables(saved(tmp_path / "p", columns, separator, rows))
            np.testing.assert_array_equal(encoding.transform(part), whole[rows], err_msg=f"seed {seed}")
            compared += 1
    assert compared > len(SEEDS) // 2


def test_dicts_give_the_values_and_the_stops_of_their_table(tmp_path):
    def outcome(encoding, X):
        try:
            return [part.tolist() for part in encoding.encode(X)]
        except ValueError as error:
            return str(error)

    stops = []
    for seed, rng, _, columns, table, encoding in learned_tables(tmp_path):
        for size in (1, 1, 1, 1, 3):
            rows = rng.choice(len(table), size, replace=False)
            cells = {}
            for made in columns:
                as_numbers = made.kind == "number" and rng.random() < 0.5
                cells[made.name] = made.values[rows].tolist() if as_numbers else [made.cells[row] for row in rows]
                if rng.random() < 0.1:
                    cells[made.name][0] = str(rng.choice(GAPS + SLIPS))
            records = [dict(zip(cells, row, strict=True)) for row in zip(*cells.values(), strict=True)]
            expected = outcome(encoding, dicts_as_table(records))
            # The second call finds the cells remembered.
            assert outcome(encoding, records) == outcome(encoding, records) == expected, (seed, records)
            stops.append(isinstance(expected, str))
    assert len(stops) > len(SEEDS) and 0 < np.mean(stops) < 0.5
