"""Millions of rows, several processes, and fits that are killed."""

import os
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet

import kernwise as kw
from benchmarks.data import FOLDS, Fold
from benchmarks.harness import Table, case, in_fresh_process, resident, timed
from benchmarks.regression_peers import gpytorch_variational
from kernwise.tables import Encoding

NOISE = 0.1
NAMES = [f"x{column}" for column in range(11)]


def synthetic(rows: int, seed: int) -> tuple[np.ndarray, np.ndarray]:
    rng = np.random.default_rng(seed)
    X = rng.uniform(-1, 1, (rows, 11))
    f = np.sin(4 * X[:, 0] * X[:, 1]) + np.abs(X[:, 2] - X[:, 3]) * np.cos(3 * X[:, 4]) + (X[:, 5] > X[:, 6] ** 2)
    return X, f + np.sin(2 * X[:, 7:10].sum(1)) * X[:, 0] + NOISE * rng.normal(size=rows)


def write_parquet(path: Path, rows: int) -> None:
    """Each million rows is sorted by the target."""
    with pyarrow.parquet.ParquetWriter(path, pa.schema([(name, pa.float64()) for name in [*NAMES, "y"]])) as writer:
        for seed, start in enumerate(range(0, rows, 10**6), 2):
            X, y = synthetic(min(rows - start, 10**6), seed)
            writer.write_table(pa.table([*X.T, y], names=[*NAMES, "y"]).sort_by("y"))


def _test_fold() -> Fold:
    X, y = synthetic(100_000, 0)
    return Fold(X, y, X, y)


def _fit(rows: int, file: Path | None, folder: Path) -> tuple:
    data = (file, "y") if file else synthetic(rows, 1)
    seconds, model = timed(lambda: kw.DeepKernelRegressor().fit(*data))
    memory, fold = resident(), _test_fold()
    predicting, summary = timed(lambda: model.predict_summary(fold.X_test))
    model.save(folder / "model")
    scores = f"{fold.rmse(summary.mean):.4f}", f"{fold.coverage(summary.lower, summary.upper):.1%}"
    size = (folder / "model").stat().st_size / 1e6
    return rows, "Parquet" if file else "Memory", seconds, predicting, *scores, memory, size, model.solver_


@case("millions", "Millions of rows")
def millions(_: Path) -> Table:
    """The default model on a function of 11 columns with a ridge, a jump and waves, and noise of std 0.1, which is the
    least possible RMSE. It predicts 100,000 new rows. Memory is the process's peak, the arrays included."""
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        rows = [in_fresh_process(_fit, count, None, folder) for count in (200_000, 2_000_000)]
        in_fresh_process(write_parquet, folder / "data", 20_000_000)
        rows.append(in_fresh_process(_fit, 20_000_000, folder / "data", folder))
    header = "Rows", "From", "Fit, s", "Predict, s", "RMSE", "95% coverage", "Memory, GB", "Model file, MB", "Solver"
    return Table(header, rows, f"Ten times the rows take {rows[1][2] / rows[0][2]:.1f}× the time.")


def _command(folder: Path, processes: int = 1) -> list[str]:
    launcher = ["torch.distributed.run", "--nproc-per-node", str(processes), "--master-addr", "127.0.0.1", "-m"]
    arguments = ["kernwise", "fit", folder / "data", "--target", "y", "--out", folder / "model", "--json"]
    return [sys.executable, "-m", *launcher * (processes > 1), *map(str, arguments)]


@case("processes", "Two processes")
def processes(_: Path) -> Table:
    """`kernwise fit` on two million rows of that function in Parquet, alone and under `torchrun`, on loopback. Each
    process has one thread. Times include starting up and reading the file."""
    rows, fold = [], _test_fold()
    with tempfile.TemporaryDirectory() as name:
        write_parquet((folder := Path(name)) / "data", 2_000_000)
        for count in (1, 2):
            options = {"env": os.environ | {"OMP_NUM_THREADS": "1"}, "check": True, "capture_output": True}
            seconds, _ = timed(lambda count=count, options=options: subprocess.run(_command(folder, count), **options))
            rows.append((count, seconds, f"{fold.rmse(kw.load(folder / 'model').predict(fold.X_test)):.4f}"))
    return Table(("Processes", "Seconds", "RMSE"), rows, f"Two are {rows[0][1] / rows[1][1]:.2f}× as fast as one.")


@case("killed", "A fit that is killed")
def killed(_: Path) -> Table:
    """`kernwise fit` on 20,000 rows replaces an older model. It gets SIGKILL at a random moment and is started again,
    20 times. Whenever it gets to its end, the model is compared with an unbroken fit's, and the older one is put
    back."""
    rng, kills, whole, resumed, same = np.random.default_rng(0), 0, 0, 0, []
    with tempfile.TemporaryDirectory() as name:
        write_parquet((folder := Path(name)) / "data", 20_000)
        model, command = folder / "model", _command(folder)
        seconds, _ = timed(lambda: subprocess.run(command, check=True, capture_output=True))
        X = _test_fold().X_test[:1000]
        expected = kw.load(model).predict(X, return_std=True)
        kw.GPRegressor().fit(*synthetic(20, 1)).save(model)
        old = model.read_bytes()
        while kills < 20 or (folder / "model.checkpoint").exists():
            model.write_bytes(old)
            process = subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True)
            deadline = time.monotonic() + (rng.uniform(0.1, 0.75) * seconds if kills < 20 else np.inf)
            while process.poll() is None and time.monotonic() < deadline:
                time.sleep(0.01)
            process.send_signal(signal.SIGKILL)
            resumed += "Resuming" in process.communicate()[1]
            is_old = model.read_bytes() == old
            is_new = not is_old and np.array_equal(kw.load(model).predict(X, return_std=True), expected)
            if process.returncode == 0:
                same.append(is_new)
            else:
                kills, whole = kills + 1, whole + (is_old or is_new)
    header = "Kills", "Model file whole", "Starts that resumed", "Fits that ended", "Equal to the unbroken fit"
    return Table(header, [(kills, whole, resumed, len(same), sum(same))])


@case("flights", "Flights, against GPyTorch's variational deep kernel")
def flights(data: Path) -> Table:
    """`arr_delay` without `arr_time`, from the 327,346 flights that have one; fold 3 of ten random ones. kernwise gets
    the raw table, and its time includes the encoding. The peer, described
    [above](#against-gpytorchs-variational-deep-kernel), gets the numbers that kernwise encodes the table to."""
    table = kw.read_table(data / "large" / "flights.csv.zip")
    y, table = table["arr_delay"].numbers(), table.drop(["arr_delay", "arr_time"])
    in_fold = np.random.default_rng(0).permutation(len(y)) % 10 == FOLDS[0]
    train, test = ~in_fold & ~np.isnan(y), in_fold & ~np.isnan(y)
    encoding, X = Encoding.learn(table[train], y[train])
    fold = Fold(X, y[train], encoding.transform(table[test]), y[test])
    runs = {
        "kernwise": timed(lambda: kw.DeepKernelRegressor().fit(table[train], fold.y).predict(table[test], True)),
        "GPyTorch": timed(lambda: gpytorch_variational(fold)),
    }
    rows = [(name, seconds, fold.rmse(result[0]), fold.nll(*result)) for name, (seconds, result) in runs.items()]
    return Table(("", "Seconds", "RMSE", "NLL"), rows, f"kernwise is {rows[1][1] / rows[0][1]:.1f}× faster.")
