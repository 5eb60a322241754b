"""Libraries tried in place of kernwise's own separator search, date parser and n-gram counter."""

import csv
import io
import tempfile
import warnings
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
import pyarrow as pa

import kernwise as kw
from benchmarks.harness import Table, case, process_seconds
from kernwise.tables import Column
from kernwise.tables.reading.dialect import find_dialect

_DATES = ("%Y-%m-%d", "%d/%m/%Y", "%m/%d/%Y", "%d.%m.%Y", "%d/%m/%y", "%d %b %Y", "%B %d, %Y", "%Y-%m", "%b-%y")
# The same command, with scikit-learn's counter behind the two functions that count.
_SKLEARN = """
import numpy as np, unicodedata
from kernwise.tables.encoding import text

def counter(longest, **settings):
    settings["dtype"] = np.float32
    from sklearn.feature_extraction.text import CountVectorizer
    plain = lambda line: unicodedata.normalize("NFKC", line).casefold()
    return CountVectorizer(analyzer="char_wb", ngram_range=(1, longest), preprocessor=plain, **settings)

def learn(cls, texts, dimensions=16):
    wide = np.mean([unicodedata.east_asian_width(letter) == "W" for letter in "".join(texts[:1000])]) > 0.5
    counts = (fitted := counter(2 if wide else 4, max_features=30_000)).fit_transform(texts)
    idf = (1 + np.log((1 + len(texts)) / (1 + np.bincount(counts.indices)))).astype(np.float32)
    axes = text._leading_axes(text._weighted(text.scipy.sparse.csr_array(counts), idf), dimensions)
    return cls(fitted.get_feature_names_out().tolist(), idf, axes)

def transform(self, texts):
    if not hasattr(self, "counter"):
        self.counter = counter(max(map(len, self.grams)), vocabulary=self.grams)
    counts = text.scipy.sparse.csr_array(self.counter.transform(texts))
    return (text._weighted(counts, self.idf) @ self.axes).astype(np.float64)

text.TextEmbedding.learn, text.TextEmbedding.transform = classmethod(learn), transform
"""
_MAIN = "from kernwise.cli import main; main()"


def _files() -> Iterator[tuple[str, str | None, int]]:
    """Yield ordinary files, each with its separator (None for runs of spaces) and its number of columns."""
    rng = np.random.default_rng(0)
    numbers = rng.uniform(1, 99, (40, 3)).round(2).astype(str)
    words = np.column_stack([rng.choice(["Lyon, Rhône", "it's far", 'the "old" mill'], 40), numbers[:, :2]])
    for rows in (numbers, np.char.replace(numbers, ".", ","), words):
        for separator in ",;\t|":
            csv.writer(file := io.StringIO(), delimiter=separator, lineterminator="\n").writerows([list("abc"), *rows])
            for above, below in (("", ""), ("Sales, by town\n\n", ""), ("", "\n* provisional\n")):
                yield above + file.getvalue() + below, separator, 3
    yield "".join("".join(cell.rjust(9) for cell in row) + "\n" for row in numbers), None, 3
    yield "".join(f'{a:>7}{b:>9}\t"ford {c}"\n' for a, b, c in numbers), None, 3
    yield "".join(f"{name}\n" for name in ["name", *["Ada Lovelace", "Emmy Noether"] * 20]), "\t", 1
    yield (
        "".join(f"{line}\t{n}\n" for n, line in enumerate(['"Stop," he said.', 'It is 5" long, or so.', '"Why'] * 9)),
        "\t",
        2,
    )


def _passes(check: Callable[..., bool], *arguments: object) -> bool:
    try:
        with warnings.catch_warnings(action="ignore"):
            return bool(check(*arguments))
    except Exception:
        return False


def _separators(folder: Path) -> Table:
    import clevercsv
    import duckdb

    def by_duckdb(text: str, separator: str | None, width: int) -> bool:
        (folder / "t.csv").write_text(text, encoding="utf-8")
        found, columns = duckdb.execute(
            "select Delimiter, Columns from sniff_csv(?)", [str(folder / "t.csv")]
        ).fetchone()
        return (found, len(columns)) == (separator or " ", width) or len(columns) == width == 1

    def by_clevercsv(text: str, separator: str | None, width: int) -> bool:
        return clevercsv.Detector().detect(text, list(",;\t| ")).delimiter == ((separator or " ") if width > 1 else "")

    checks: dict[str, Callable[..., bool]] = {
        "kernwise": lambda text, separator, _: find_dialect(text).separator == separator,
        "`csv.Sniffer`": lambda text, separator, _: csv.Sniffer().sniff(text, ",;\t| ").delimiter == (separator or " "),
        "CleverCSV": by_clevercsv,
        "DuckDB": by_duckdb,
    }
    files = list(_files())
    rows = [(name, sum(_passes(check, *file) for file in files)) for name, check in checks.items()]
    return Table(("Separator found by", f"Right, of {len(files)} files"), rows)


def _dates() -> Table:
    import pandas as pd
    from dateutil import parser

    readers: dict[str, Callable[[list[str]], object]] = {
        "kernwise": lambda cells: Column.from_arrow("day", pa.array(cells)).moments()[:, 0].astype("datetime64[D]"),
        "`pandas.to_datetime`": pd.to_datetime,
        'The same, `format="mixed"`': lambda cells: pd.to_datetime(cells, format="mixed"),
        "dateutil": lambda cells: [parser.parse(cell, default=pd.Timestamp("2000-01-01")) for cell in cells],
    }
    rows = []
    for name, read in readers.items():
        outcomes = []
        for spelling in _DATES:
            days = pd.date_range("2021-02-01", periods=40, freq="9D" if "%d" in spelling else "MS")
            cells = list(days.strftime(spelling))
            is_read = _passes(lambda read=read, cells=cells: len(read(cells)))
            is_right = _passes(lambda read=read, cells=cells, days=days: (pd.DatetimeIndex(read(cells)) == days).all())
            outcomes.append(0 if is_right else 2 if is_read else 1)
        rows.append((name, *np.bincount(outcomes, minlength=3).tolist()))
    return Table((f"Dates in {len(_DATES)} spellings", "Right", "Refused", "Misread"), rows)


def _grams(data: Path, folder: Path) -> Table:
    sentences, model = data / "text" / "tatoeba_en_zh.tsv", folder / "model"
    some = kw.read_table(sentences)[::30]
    length = [len(line) for line in some["zh"].to_arrow().to_pylist()]
    kw.GPRegressor(kw.kernels.Linear()).fit(some[["en", "attribution"]], length).save(model)
    rows = []
    for command in (("pairs", sentences, "--x", "en", "--y", "zh"), ("predict", model, sentences)):
        ours, theirs = (process_seconds("-c", start + _MAIN, *command) for start in ("", _SKLEARN))
        rows.append((f"`kernwise {command[0]}`", ours, theirs, theirs / ours))
    return Table(("Counting n-grams", "Seconds", "With scikit-learn's counter", "Ratio"), rows)


@case("libraries", "Libraries in place of our own parsers")
def libraries(data: Path) -> list[Table]:
    """Why three parts of the reading are kernwise's own. The files have four separators, decimal points or commas,
    quoted words, and a title or a footnote. Two more are aligned with spaces, one is a column of names, and one has
    tabs and plain quotes. Each column of dates holds a cell that proves its order. The n-grams are counted in whole
    commands on Tatoeba's 29,155 rows: `predict` reads two columns of text."""
    with tempfile.TemporaryDirectory() as folder:
        return [_separators(Path(folder)), _dates(), _grams(data, Path(folder))]
