import json
import os
import pickle
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
import torch

import kernwise as kw
from kernwise.team import Team
from kernwise.training.dataset import Dataset
from kernwise.training.streaming.resident import ResidentRows
from kernwise.training.streaming.shards import InMemory

ONE_THREAD = os.environ | {"OMP_NUM_THREADS": "1"}


@pytest.fixture(scope="module")
def team(table, tmp_path_factory):
    """The folder, each process's results, and how the leader ended once the other was killed."""
    folder = tmp_path_factory.mktemp("team")
    table().to_parquet(folder / "data")
    command = [sys.executable, Path(__file__).with_name("team_script.py"), folder]
    with subprocess.Popen([*command, "1"], env=ONE_THREAD) as worker:
        try:
            leader = subprocess.run([*command, "0"], env=ONE_THREAD, capture_output=True, text=True, timeout=300)
        finally:
            worker.kill()
    assert (folder / "results0").exists(), leader.stderr
    return folder, [pickle.loads((folder / f"results{rank}").read_bytes()) for rank in (0, 1)], leader


@pytest.mark.parametrize("name", ["same file", "shards", "one row", "groups"])
def test_the_sums_are_those_of_one_process(team, table, name):
    frame = table()
    for results in team[1]:
        posterior = results[name].predictor_.outputs[0].model.posterior
        phi = posterior.basis.features(frame[["a", "b"]].to_numpy())
        rows = np.column_stack([phi, frame.y]) / 0.1
        expected = rows.T @ rows
        assert posterior.sums.count == len(frame)
        assert np.abs(posterior.sums.gram - expected).max() < 1e-10 * expected.max()


@pytest.mark.parametrize("rows", [300, 16_000])
def test_each_row_counts_once_where_some_processes_share_a_shard(table, small_limits, rows):
    frame, barrier, sent = table(rows), threading.Barrier(5, timeout=60), {}
    shards = [frame[: rows // 3]] * 2 + [frame[rows // 3 :]] * 3

    class Threads(Team):
        def gather(self, value):
            sent[self.rank] = value
            barrier.wait()
            values = [sent[rank] for rank in range(self.size)]
            barrier.wait()
            return values

        def agree(self, value):
            return self.gather(value)[0]

    def draw(rank):
        shard = InMemory(Dataset.check(shards[rank].drop(columns="y"), shards[rank].y))
        return ResidentRows.draw(lambda _: shard, Threads(torch.device("cpu"), rank, 5), "auto")

    with ThreadPoolExecutor(5) as pool:
        samples = list(pool.map(draw, range(5)))
    data = samples[-1].data
    parts = [data, *(part for sample in samples for part in sample.parts())]
    assert sorted(np.concatenate([part.y[:, 0] for part in parts])) == sorted(frame.y)
    np.testing.assert_array_equal(data.y[:, 0], frame.y[data.positions])
    assert {(sample.total, len(sample.edges)) for sample in samples} == {(rows, len(samples[0].edges))}


def test_small_shards_are_joined_unless_each_fits_alone(team):
    for results in team[1]:
        assert [len(results[name].predictor_.outputs[0].model.posterior.x) for name in ("small", "alone")] == [100, 50]


def test_uneven_sorted_shards_train_as_well_as_one_process(team, table, small_limits):
    frame, new = table(), table(3000, seed=1)
    alone = kw.DeepKernelRegressor("matern", effort="fast").fit(frame.drop(columns="y"), frame.y).predict(new)
    first, second = (results["deep"].predict(new) for results in team[1])
    np.testing.assert_array_equal(first, second)
    assert np.std(first - new.y) == pytest.approx(np.std(alone - new.y), rel=0.03)


@pytest.mark.parametrize(
    ("name", "cause"),
    [("bad shard", "is infinite"), ("other columns", "different columns"), ("other settings", "settings")],
)
def test_one_process_with_bad_input_fails_all(team, name, cause):
    assert all(cause in results[name] for results in team[1])


def test_a_killed_worker_ends_the_leader_and_leaves_no_model(team):
    folder, _, leader = team
    assert leader.returncode == 1
    assert "another process of this fit has stopped" in leader.stderr
    assert not (folder / "model").exists()


def test_torchrun_prints_one_result_and_writes_one_model(table, tmp_path):
    table(300).to_csv(tmp_path / "data.csv", index=False)
    launcher = [sys.executable, "-m", "torch.distributed.run", "--standalone", "--local-addr", "127.0.0.1"]
    fit = ["fit", "data.csv", "--target", "y", "--out", "model", "--kernel", "matern", "--effort", "fast", "--json"]
    command = [*launcher, "--nproc-per-node", "2", "-m", "kernwise", *fit]
    done = subprocess.run(command, cwd=tmp_path, env=ONE_THREAD, capture_output=True, text=True, timeout=300)
    assert done.returncode == 0, done.stderr
    assert json.loads(done.stdout)["rows"] == 300
    assert done.stderr.count("Read 300 rows") == 1
    assert sorted(path.name for path in tmp_path.iterdir()) == ["data.csv", "model"]
    assert kw.load(tmp_path / "model").validation_.rows.max() < 300
