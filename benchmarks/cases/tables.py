"""Raw tables, and the command line."""

import json
import re
import subprocess
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet

import kernwise as kw
from benchmarks import regression_peers as peers
from benchmarks.data import FOLDS, Fold
from benchmarks.harness import Table, case, timed
from kernwise.tables import Encoding, as_table

# The file, its target, the columns to leave out, how pandas reads it, and the folds.
PROBLEMS = {
    "Ames": ("tables/AmesHousing.txt", "SalePrice", [], {"sep": "\t"}, FOLDS),
    "penguins": ("tables/penguins.csv", "body_mass_g", [], {}, FOLDS),
    "white wine": ("tables/winequality-white.csv", "quality", [], {"sep": ";"}, FOLDS),
    "flights": ("large/flights.csv.zip", "arr_delay", ["arr_time"], {}, FOLDS[:1]),
}


def _scores(data: Path, file: str, target: str, drop: list[str], reading: dict, number: int) -> list[float]:
    import pandas as pd

    table, frame = kw.read_table(data / file), pd.read_csv(data / file, **reading)
    y = table[target].numbers()
    in_fold = np.random.default_rng(0).permutation(len(y)) % 10 == number
    train, test = ~in_fold & ~np.isnan(y), in_fold & ~np.isnan(y)
    model = kw.DeepKernelRegressor().fit(table.drop([target, *drop])[train], y[train])
    ours = model.predict_summary(table[test])

    frame = frame.drop(columns=[target, *drop, *model.encoding_.left_out])
    words = [name for name in frame if not pd.api.types.is_numeric_dtype(frame[name])]
    frame[words] = frame[words].fillna("missing")
    fold = Fold(frame[train], y[train], frame[test], y[test])
    plain, uncertain = (peers.catboost(fold, uncertainty, cat_features=words) for uncertainty in (False, True))
    scores = [fold.rmse(ours.mean), fold.rmse(plain[0]), fold.nll(ours.mean, ours.std), fold.nll(*uncertain)]
    return [*scores, 100 * fold.coverage(ours.lower, ours.upper)]


@case("tables", "Raw tables against CatBoost")
def tables(data: Path) -> Table:
    """Each file as it is published, in ten random folds: means over folds 3 to 7, and fold 3 for flights. Flights
    predicts `arr_delay` without `arr_time`. CatBoost gets the text columns as categories, and not the ID columns that
    kernwise leaves out. Its RMSE is its default model's, and its NLL that of `RMSEWithUncertainty`."""
    rows = [
        (name, *np.mean([_scores(data, *problem[:4], number) for number in problem[4]], 0).tolist())
        for name, problem in PROBLEMS.items()
    ]
    return Table(("Table", "RMSE", "RMSE, CatBoost", "NLL", "NLL, CatBoost", "95% coverage, %"), rows)


def _command(*arguments: object) -> str:
    command = [sys.executable, "-m", "kernwise", *map(str, arguments)]
    return subprocess.run(command, check=True, capture_output=True, text=True).stdout


@case("drift", "A sensor that drifts")
def drift(data: Path) -> Table:
    """`kernwise fit` on AirQuality up to January 2005, predicting `CO(GT)` from the five sensors, temperature and
    humidity, then `kernwise evaluate` on the last two months."""
    header, *lines = (data / "tables" / "AirQualityUCI.csv").read_text().splitlines()
    cut = next(position for position, line in enumerate(lines) if line.startswith("04/02/2005"))
    sensors = ",".join([*(name for name in header.split(";") if name.startswith("PT08")), "T", "RH", "AH"])
    with tempfile.TemporaryDirectory() as folder:
        early, late, model = (Path(folder) / name for name in ("early.csv", "late.csv", "model"))
        for path, part in ((early, lines[:cut]), (late, lines[cut:])):
            path.write_text("\n".join([header, *part]))
        options = "--target", "CO(GT)", "--features", sensors, "--missing", "-200", "--out", model
        results = {
            "Printed by fit, on the latest block": _command("fit", early, *options, "--json"),
            "The last two months": _command("evaluate", model, late, "--json"),
        }
    scores = {name: json.loads(text) for name, text in results.items()}
    return Table(
        ("", "RMSE", "NLL", "95% coverage"),
        [(n, s["rmse"], s["nll"], f"{s['coverage']:.1%}") for n, s in scores.items()],
    )


def _in_turn(*runs: Callable[[], object]) -> list[float]:
    """Each call's best time. They take turns, so that a slow spell of the machine does not fall on one of them."""
    return np.min([[timed(run)[0] for run in runs] for _ in range(8)], axis=0).tolist()


@case("reading", "Reading tables, and the command line")
def reading(data: Path) -> list[Table]:
    """Best of eight runs, taken in turn. A column's cells are converted when it is first used. The commands are timed
    once, as whole processes."""
    import pandas as pd

    flights, wine = data / "large" / "flights.csv.zip", data / "tables" / "winequality-white.csv"

    def read_and_encode() -> None:
        table = kw.read_table(flights)
        y = table["arr_delay"].numbers()
        Encoding.learn(table.drop(["arr_delay", "arr_time"])[~np.isnan(y)], y[~np.isnan(y)])

    pairs = {
        "Read flights, against `pandas.read_csv`": (lambda: kw.read_table(flights), lambda: pd.read_csv(flights)),
        "Read and encode flights, against `pandas.read_csv`": (read_and_encode, lambda: pd.read_csv(flights)),
        "`kernwise --help`, against importing `rich.console`": (
            lambda: _command("--help"),
            lambda: subprocess.run([sys.executable, "-c", "import rich.console"], check=True),
        ),
    }
    times = {name: _in_turn(*pair) for name, pair in pairs.items()}
    with tempfile.TemporaryDirectory() as folder:
        model, wide = Path(folder) / "model", Path(folder) / "wide.csv"
        numbers = np.random.default_rng(0).normal(size=(1000, 10_000)).round(5)
        pyarrow.csv.write_csv(pa.table({f"x{i}": column for i, column in enumerate(numbers)}), wide)
        read, converted, baseline = _in_turn(
            lambda: kw.read_table(wide),
            lambda: [column.numbers() for column in kw.read_table(wide).columns],
            lambda: pd.read_csv(wide),
        )
        times["Read 10,000 rows of 1,000 numbers, against `pandas.read_csv`"] = [read, baseline]
        times["The same, and convert every column"] = [converted, baseline]
        commands = (
            ("fit", wine, "--target", "quality", "--out", model),
            ("predict", model, wine),
            ("evaluate", model, wine),
        )
        seconds = [timed(lambda command=command: _command(*command))[0] for command in commands]
    return [
        Table(("", "kernwise, s", "Baseline, s", "Ratio"), [(name, a, b, a / b) for name, (a, b) in times.items()]),
        Table(("White wine, 4,898 rows", "fit", "predict", "evaluate"), [("Seconds", *seconds)]),
    ]


def _measured(code: str, *arguments: object) -> tuple[float, float]:
    """Run Python code as a process, and return its seconds and its peak memory in GB."""
    report = "print(open('/proc/self/status').read(), file=sys.stderr)"
    command = [sys.executable, "-c", f"import sys\ntry: exec({code!r})\nfinally: {report}", *map(str, arguments)]
    seconds, done = timed(lambda: subprocess.run(command, check=True, capture_output=True, text=True))
    return seconds, int(re.findall(r"VmHWM:\s*(\d+)", done.stderr)[0]) * 1024 / 1e9


_KERNWISE = "from kernwise.cli import main; main()"
_PANDAS = """
import pandas as pd, kernwise as kw
frame = pd.read_csv(sys.argv[2])
frame.assign(**vars(kw.load(sys.argv[1]).predict_summary(frame))).to_csv(sys.argv[3], index=False)
"""


@case("large-files", "Predicting from large files")
def large_files(data: Path, rows: int = 2_000_000) -> Table:
    """Whole processes, on eight columns of numbers, a category and a target. The model is linear, so that the time is
    mostly that of reading and writing. The Parquet file has one row group. The baseline calls the same model between
    `pandas.read_csv` and `to_csv`."""
    rng = np.random.default_rng(0)
    x, town = rng.normal(size=(8, rows)).round(5), rng.integers(3, size=rows)
    y = (x.sum(axis=0) + town + rng.normal(size=rows)).round(4)
    table = pa.table(
        {f"x{i}": x[i] for i in range(8)} | {"town": pa.array(["Lyon", "Metz", "Nîmes"]).take(town), "y": y}
    )
    with tempfile.TemporaryDirectory() as folder:
        names = "model", "small.csv", "large.csv", "large.parquet", "out.csv", "out.parquet"
        model, small, large, parquet, out, out_parquet = (Path(folder) / name for name in names)
        pyarrow.csv.write_csv(table[: rows // 10], small)
        pyarrow.csv.write_csv(table, large)
        pyarrow.parquet.write_table(table, parquet, row_group_size=rows)
        train = as_table(table[:100])
        kw.GPRegressor(kw.kernels.Linear()).fit(train.drop("y"), train["y"]).save(model)
        runs = [
            ("Baseline, CSV to CSV", rows // 10, (_PANDAS, model, small, out)),
            ("`predict`, CSV to CSV", rows // 10, (_KERNWISE, "predict", model, small, "--out", out)),
            ("`predict`, CSV to CSV", rows, (_KERNWISE, "predict", model, large, "--out", out)),
            ("`predict`, Parquet to Parquet", rows, (_KERNWISE, "predict", model, parquet, "--out", out_parquet)),
            ("`evaluate`, CSV", rows, (_KERNWISE, "evaluate", model, large)),
        ]
        results = [(name, count, *_measured(*run)) for name, count, run in runs]
    return Table(("", "Rows", "Seconds", "Peak memory, GB"), results)
