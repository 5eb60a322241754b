"""Joining the other processes that ``torchrun`` started."""

import io
import os
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stderr
from typing import TYPE_CHECKING

from kernwise.cli.output import note

if TYPE_CHECKING:
    from kernwise.team import Team


def process_count() -> int:
    return int(os.environ.get("WORLD_SIZE", 1)) if {"RANK", "MASTER_ADDR"} <= os.environ.keys() else 1


@contextmanager
def only_the_leader_speaks() -> Iterator[None]:
    """Drop the other processes' notes, which would repeat the leader's. Errors are reported outside this block."""
    if process_count() > 1 and int(os.environ["RANK"]):
        with redirect_stderr(io.StringIO()):
            yield
    else:
        yield


@contextmanager
def _stdout_to_stderr() -> Iterator[None]:
    kept = os.dup(1)
    os.dup2(2, 1)
    try:
        yield
    finally:
        os.dup2(kept, 1)
        os.close(kept)


@contextmanager
def joined(device_name: str) -> Iterator["Team"]:
    """This process's team. With several GPUs on a machine, each process takes its own."""
    import torch
    from torch import distributed

    from kernwise.devices import resolve_device
    from kernwise.team import Team

    device = resolve_device(device_name)
    if process_count() == 1:
        yield Team(device)
        return
    if device.type == "cuda":
        device = resolve_device(f"cuda:{os.environ.get('LOCAL_RANK', 0)}" if device.index is None else device)
        torch.cuda.set_device(device)
    note(f"Fitting in {process_count()} processes.")
    # In torch 2.9, Gloo reports its connections on stdout, where they would spoil --json.
    with _stdout_to_stderr():
        distributed.init_process_group("nccl" if device.type == "cuda" else "gloo")
    try:
        yield Team.current(device)
    finally:
        distributed.destroy_process_group()
