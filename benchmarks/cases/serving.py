"""Predicting from a saved model, beside release 0.1 and CatBoost."""

import compileall
import io
import itertools
import json
import os
import subprocess
import sys
import tarfile
import tempfile
from pathlib import Path
from typing import Any

import pandas as pd

import kernwise
from benchmarks import serving_worker
from benchmarks.harness import Skipped, Table, case, ratio, timed
from benchmarks.serving_worker import ONE_ROW_CALLS, SETS, many_rows, one_row_seconds, seconds_each, split

RELEASE = "22019c0"
# The releases take turns at single rows, since a shared machine changes its speed from minute to minute.
_TURNS = 3
_BULK_NOTE = (
    "Both releases compute in float64, so that a row's result does not depend on its batch. An exact GP's std then "
    "takes n² operations a row, which is 0.5 million for concrete's 686 rows and 0.9 million for Ames's 973. With "
    "`neighbors`, each row takes a search, 528 pairs for each of three kernel terms, and a factorisation of its own."
)
_SCRIPT = """
import sys
import pandas as pd
from catboost import CatBoostRegressor
model = CatBoostRegressor().load_model(sys.argv[1])
frame = pd.read_csv(sys.argv[2])
labels = dict.fromkeys(frame.columns[model.get_cat_feature_indices()], "")
frame.assign(mean=model.predict(frame.fillna(labels))).to_csv(sys.argv[3], index=False)
"""


def _release(folder: Path) -> Path:
    """The source of release 0.1, from this repository's history."""
    archive = subprocess.run(["git", "archive", RELEASE, "src"], capture_output=True, cwd=Path(__file__).parents[2])
    if archive.returncode:
        raise Skipped("it needs the repository's history")
    with tarfile.open(fileobj=io.BytesIO(archive.stdout)) as files:
        files.extractall(folder, filter="data")
    compileall.compile_dir(folder / "src", quiet=1)
    return folder / "src"


def _python(source: Path, *arguments: object) -> str:
    command, environment = [sys.executable, *map(str, arguments)], os.environ | {"PYTHONPATH": str(source)}
    return subprocess.run(command, check=True, capture_output=True, text=True, env=environment).stdout


def _catboost(data: Path, name: str, path: Path) -> dict[str, float]:
    from catboost import CatBoostRegressor

    X, y, X_test, _ = split(data, name)
    labels = {column: "" for column in X if not pd.api.types.is_numeric_dtype(X[column])}
    X, X_test = (frame.fillna(labels).astype(dict.fromkeys(labels, object)) for frame in (X, X_test))
    if not path.exists():
        CatBoostRegressor(cat_features=list(labels), verbose=0, allow_writing_files=False).fit(X, y).save_model(path)
    model = CatBoostRegressor().load_model(path)
    singles = [X_test[i : i + 1] for i in range(_TURNS * ONE_ROW_CALLS)]
    return {"one": one_row_seconds(model.predict, singles), "many": seconds_each(model.predict, [many_rows(X_test)])[0]}


def measure(data: Path, folder: Path) -> list[Table]:
    """The tables. Models that are already in ``folder`` are not fitted again."""
    sources = {"now": Path(kernwise.__path__[0]).parent, "before": _release(folder)}

    def work(side: str, job: str) -> dict[str, Any]:
        (folder / side).mkdir(exist_ok=True)
        return json.loads(_python(sources[side], serving_worker.__file__, data, folder / side, job))

    figures = {side: work(side, "bulk") for side in sources}
    turns = [{"now": work("now", "dicts"), "before": work("before", "frames")} for _ in range(_TURNS)]
    for side, name in itertools.product(sources, SETS):
        figures[side][name]["one"] = min(turn[side][name] for turn in turns)
    one, many, commands = [], [], []
    for name in SETS:
        now, before, peer = figures["now"][name], figures["before"][name], _catboost(data, name, folder / name)
        for rows, key, unit in ((one, "one", 1000), (many, "many", 1)):
            times = [unit * side[key] for side in (now, before, peer)]
            rows.append([name, times[0], times[1], ratio(times[1], times[0]), times[2], ratio(times[2], times[0])])
        many[-1] += [now["model"], f"{now['rmse'] / before['rmse']:.3f}"]
        split(data, name)[2][:100].to_csv(csv := folder / "rows.csv", index=False)
        runs = [
            (source, "-m", "kernwise", "predict", folder / side / f"{name}.safetensors", csv, "--out", folder / "a.csv")
            for side, source in sources.items()
        ]
        runs.append((folder, "-c", _SCRIPT, folder / name, csv, folder / "b.csv"))
        times = [timed(lambda run=run: _python(*run), repeats)[0] for run, repeats in zip(runs, (4, 1, 4), strict=True)]
        commands.append([name, times[0], times[1], ratio(times[1], times[0]), times[2], ratio(times[2], times[0])])
    steps = {"load": "`kw.load`", "mean": "And one mean", "std": "And one std"}
    loading = [[title, *(1000 * figures[side]["exact"][key] for side in sources)] for key, title in steps.items()]
    sides = "kernwise", "Release 0.1", "Ratio", "CatBoost", "Ratio"
    return [
        Table(("One row with its interval, ms", *sides), one),
        Table(("100,000 rows with std, s", *sides, "Model", "Test RMSE ÷ 0.1's"), many, _BULK_NOTE),
        Table(("`kernwise predict`, 100 rows, s", *sides), commands),
        Table(("An exact GP on 2,000 rows, ms", *sides[:3]), [[*row, ratio(row[2], row[1])] for row in loading]),
    ]


@case("serving", "Predicting from a saved model")
def serving(data: Path) -> list[Table]:
    """Each release fits its default model to a table's training rows, saves it and loads it. One row is the lowest
    median of 12 runs of 20 test rows: as a dict for kernwise, and as a ready frame for the others. The 100,000 rows
    are test rows, moved by 1% of each measurement's spread. Commands are whole processes from CSV to CSV, beside a
    script with pandas. CatBoost has its defaults, and gives only a mean. A ratio above 1 is in kernwise's favour."""
    with tempfile.TemporaryDirectory() as folder:
        return measure(data, Path(folder))
