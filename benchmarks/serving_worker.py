"""Fit and time one model, with whichever kernwise is on the path, and print the figures as JSON.

It uses only what every release has, but that a release which takes a dict is given one.
"""

import json
import statistics
import sys
import time
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

import kernwise as kw

SETS = ("concrete_compressive_strength", "wine_quality", "miami_housing", "ames_house_prices")
ONE_ROW_CALLS, MANY_ROWS, EXACT_ROWS = 80, 100_000, 2000


def split(data: Path, name: str) -> tuple[pd.DataFrame, pd.Series, pd.DataFrame, pd.Series]:
    frame = pd.read_parquet(data / "suite" / f"{name}.parquet")
    X, is_test = frame.drop(columns=["target", "is_test"]), frame["is_test"]
    return X[~is_test], frame["target"][~is_test], X[is_test], frame["target"][is_test]


def seconds_each(call: Callable[[Any], Any], arguments: Iterable[Any]) -> list[float]:
    seconds = []
    for argument in arguments:
        start = time.perf_counter()
        call(argument)
        seconds.append(time.perf_counter() - start)
    return seconds


def one_row_seconds(call: Callable[[Any], Any], rows: list[Any]) -> float:
    """The lowest median of several runs of twenty different rows, since other work on a machine comes in bursts."""
    seconds = seconds_each(call, rows)
    return min(statistics.median(seconds[start : start + 20]) for start in range(0, len(seconds), 20))


def many_rows(X: pd.DataFrame) -> pd.DataFrame:
    """Rows drawn from X, with their measurements moved a little so that no two are the same."""
    rng = np.random.default_rng(0)
    rows = X.iloc[rng.integers(len(X), size=MANY_ROWS)].reset_index(drop=True)
    floats = rows.select_dtypes("float")
    return rows.assign(**(floats + 0.01 * floats.std().to_numpy() * rng.normal(size=floats.shape)))


def fitted(data: Path, folder: Path, name: str) -> Any:
    path = folder / f"{name}.safetensors"
    if not path.exists():
        kw.DeepKernelRegressor().fit(*split(data, name)[:2]).save(path)
    return kw.load(path)


def one_row(data: Path, folder: Path, name: str, takes_dicts: bool) -> float:
    rows = split(data, name)[2][:ONE_ROW_CALLS]
    singles = rows.to_dict("records") if takes_dicts else [rows[i : i + 1] for i in range(len(rows))]
    return one_row_seconds(fitted(data, folder, name).predict_interval, singles)


def in_bulk(data: Path, folder: Path, name: str) -> dict[str, Any]:
    model, (X_test, y_test) = fitted(data, folder, name), split(data, name)[2:]
    return {
        "model": model.choice_,
        "rmse": float(np.sqrt(np.mean((model.predict(X_test) - y_test) ** 2))),
        "many": seconds_each(lambda part: model.predict(part, return_std=True), [many_rows(X_test)])[0],
    }


def exact_gp(folder: Path) -> dict[str, float]:
    X = np.random.default_rng(0).uniform(size=(EXACT_ROWS, 10))
    kw.GPRegressor(kw.kernels.Matern([1.0] * 10, 1.0).fixed(), noise=0.01).fit(X, X.sum(1)).save(
        path := folder / "exact"
    )
    calls = {
        "load": kw.load,
        "mean": lambda file: kw.load(file).predict(X[:1]),
        "std": lambda file: kw.load(file).predict(X[:1], return_std=True),
    }
    return {name: min(seconds_each(call, [path] * 5)) for name, call in calls.items()}


if __name__ == "__main__":
    data, folder, job = Path(sys.argv[1]), Path(sys.argv[2]), sys.argv[3]
    if job == "bulk":
        print(json.dumps({name: in_bulk(data, folder, name) for name in SETS} | {"exact": exact_gp(folder)}))
    else:
        print(json.dumps({name: one_row(data, folder, name, takes_dicts=job == "dicts") for name in SETS}))
