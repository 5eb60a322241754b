"""One of two processes. The first argument is the folder that they share, and the second this one's rank."""

import os
import pickle
import signal
import sys
from pathlib import Path

import pandas as pd
from torch import distributed

import kernwise as kw
from kernwise.networks.training import _Run
from kernwise.training.streaming import resident, shards

shards.WHOLE_CELLS, shards.SAMPLE_ROWS, resident.PART_CELLS, resident.LEAST_PART_ROWS = 0, 7000, 12_000, 1
folder, rank = Path(sys.argv[1]), int(sys.argv[2])
distributed.init_process_group("gloo", init_method=(folder / "store").as_uri(), rank=rank, world_size=2)
frame = pd.read_parquet(folder / "data")
# Uneven shards, one of which has all the small targets.
own = frame.sort_values("y")[slice(3000, None) if rank else slice(3000)]
numbers = ["a", "b"]


def gp():
    return kw.GPRegressor(kw.kernels.RBF(0.8, 1.0).fixed(), noise=0.01, mean=0)


def deep():
    return kw.DeepKernelRegressor("matern", effort="fast")


def refusal(fit):
    try:
        fit()
    except ValueError as error:
        return str(error)


results = {
    "same file": gp().fit(folder / "data", "y", features=numbers),
    "shards": gp().fit(own[numbers], own.y),
    "one row": gp().fit(*(part[:1] if rank else part[1:] for part in (frame[numbers], frame.y))),
    "groups": gp().fit(own[numbers], own.y, groups=own.index % 300),
    "small": gp().fit(own[numbers][:50], own.y[:50]),
    "alone": gp().fit(own[numbers][:50], own.y[:50], distributed=False),
    "deep": deep().fit(own.drop(columns="y"), own.y),
    "bad shard": refusal(lambda: gp().fit(own[numbers], own.y / (1 - rank))),
    "other columns": refusal(lambda: gp().fit(own[numbers[rank:]], own.y)),
    "other settings": refusal(lambda: gp().set_params(noise=1 + rank).fit(own[numbers], own.y)),
}
(folder / f"results{rank}").write_bytes(pickle.dumps(results))

if rank:
    _Run.check = lambda *_: os.kill(os.getpid(), signal.SIGKILL)
deep().fit(own.drop(columns="y"), own.y).save(folder / "model")
