"""What a case is made of: its registration, its measurements and its table."""

import gc
import multiprocessing
import re
import subprocess
import sys
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Any


@dataclass(frozen=True)
class Table:
    """``rows`` under a ``header``. Floats are shown to three significant digits, and ``note`` follows the table."""

    header: Sequence[str]
    rows: Sequence[Sequence[Any]]
    note: str = ""

    def markdown(self) -> str:
        lines = [self.header, ["---"] * len(self.header), *self.rows]
        table = "\n".join("| " + " | ".join(map(_cell, line)) + " |" for line in lines)
        return f"{table}\n\n{self.note}".strip()


def _cell(value: Any) -> str:
    if isinstance(value, float):
        return f"{value:,.0f}" if abs(value) >= 1000 else f"{value:#.3g}".rstrip(".")
    return f"{value:,}" if isinstance(value, int) else "" if value is None else str(value)


@dataclass(frozen=True)
class Case:
    """``run`` takes the data folder, and its docstring is the method that the docs show above the tables."""

    name: str
    title: str
    run: Callable[[Path], Table | list[Table]]


class Skipped(Exception):
    """A case cannot run on this machine, for the reason given. Its section of the docs is left as it is."""


CASES: dict[str, Case] = {}


def case(name: str, title: str) -> Callable[[Callable[[Path], Any]], Callable[[Path], Any]]:
    def register(run: Callable[[Path], Any]) -> Callable[[Path], Any]:
        CASES[name] = Case(name, title, run)
        return run

    return register


def timed(function: Callable[[], Any], repeats: int = 1) -> tuple[float, Any]:
    """The shortest wall time of ``repeats`` calls in seconds, and the last result."""
    seconds = []
    for _ in range(repeats):
        gc.collect()
        start = time.perf_counter()
        result = function()
        seconds.append(time.perf_counter() - start)
    return min(seconds), result


def best_seconds(run: Callable[[], Any]) -> float:
    """The shortest time of a few calls; the slower it is, the fewer."""
    first = timed(run)[0]
    return first if first > 1.5 else min(first, timed(run, 1 if first > 0.3 else 3)[0])


def process_seconds(*arguments: object) -> float:
    """The time of a whole Python process with these arguments."""
    return timed(lambda: subprocess.run([sys.executable, *map(str, arguments)], check=True, capture_output=True))[0]


def ratio(theirs: float, ours: float) -> str:
    return f"{float(f'{theirs / ours:.2g}'):g}×"


def memory_of(function: Callable[[], Any]) -> tuple[float, Any]:
    """How many GB the resident memory peaks above its level before the call, and the result. Linux only."""
    Path("/proc/self/clear_refs").write_text("5")
    before = resident("VmRSS")
    result = function()
    return resident("VmHWM") - before, result


def resident(field: str = "VmHWM") -> float:
    """This process's peak (``VmHWM``) or current (``VmRSS``) resident memory, in GB."""
    return int(re.findall(rf"{field}:\s*(\d+)", Path("/proc/self/status").read_text())[0]) * 1024 / 1e9


def in_fresh_process(function: Callable[..., Any], *arguments: Any) -> Any:
    """Call a module-level function in a new process, where no freed memory hides what it allocates."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()
