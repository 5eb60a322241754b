"""The time of every statistics and causal function and command, beside a peer or a plain baseline."""

import tempfile
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cache, partial
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np

import kernwise as kw
from benchmarks import stats_baselines as baselines
from benchmarks.cases.stats_speed import translations
from benchmarks.causal_peers import peer_pvalue
from benchmarks.harness import Table, case, process_seconds, ratio, timed

NARROW, WIDE = 6, 1000
SMALL, MEDIUM, LARGE = (100, NARROW), (10_000, NARROW), (1_000_000, NARROW)
SMALL_WIDE, MEDIUM_WIDE = (100, WIDE), (10_000, WIDE)
SHAPES = SMALL, MEDIUM, SMALL_WIDE, MEDIUM_WIDE
_LOSSES = """
Where kernwise is behind, it mostly does more. At 100 rows its time is that of checking the input and learning
bandwidths, and for two samples that of a p-value and effect size for every column. The witness runs the whole
two-sample test. RCIT does not learn its kernels, and [raises too many
alarms](#the-conditional-test-false-alarms-and-power). `Nystroem` keeps 200 features of a wide table, where
kernwise whitens all of its columns.
""".strip()
_SCRIPT = """
import sys, numpy as np, pandas as pd
from benchmarks import stats_baselines
tables = [pd.read_csv(path).to_numpy() for path in sys.argv[3:]]
getattr(stats_baselines, sys.argv[1])(*(np.hsplit(tables[0], 2) if sys.argv[2] == "depend" else tables))
"""


@dataclass(frozen=True)
class Job:
    """One row of the table. ``other`` is ``None`` where the peer would take more than half a minute."""

    name: str
    shape: tuple[int, int | str]
    ours: Callable[[], Any]
    peer: str
    other: Callable[[], Any] | None


@cache
def _table(n: int, columns: int) -> np.ndarray:
    """Each column depends on the one before it, with heavy-tailed noise, and every third is skewed."""
    values = np.random.default_rng([9, n, columns]).standard_t(6, (columns, n))
    for before, column in pairwise(values):
        column += 1.5 * np.tanh(before)
    values[::3] = np.exp(values[::3] / 4)
    return np.ascontiguousarray(values.T)


def _samples(shape: tuple[int, int]) -> list[np.ndarray]:
    x, y = np.vsplit(_table(*shape), 2)
    return [x, y + 0.2 * (np.arange(shape[1]) == 1)]


def _sides(shape: tuple[int, int]) -> list[np.ndarray]:
    return list(map(np.ascontiguousarray, np.hsplit(_table(*shape), 2)))


def _two_sample_peer(shape: tuple[int, int]) -> tuple[str, Callable[..., Any]]:
    if shape == MEDIUM_WIDE:
        return "`ks_2samp` on each column", baselines.column_tests
    return "MMDAggInc" if shape == MEDIUM else "MMDAgg", baselines.two_sample


def _tests() -> Iterator[Job]:
    for shape in SHAPES:
        (peer, other), sides = _two_sample_peer(shape), _samples(shape)
        yield Job("two_sample_test", shape, partial(kw.two_sample_test, *sides), peer, partial(other, *sides))
    for shape in SHAPES:
        other = None if shape == MEDIUM_WIDE else partial(baselines.independence, *_sides(shape))
        yield Job("independence_test", shape, partial(kw.independence_test, *_sides(shape)), "HSICAggInc", other)
    for shape, given in ((SMALL, 1), (MEDIUM, 1), (LARGE, 1), (SMALL, 3), (MEDIUM, 3)):
        table = _table(*shape)
        columns = table[:, 0], table[:, given + 1], table[:, 1 : given + 1]
        ours, other = partial(kw.independence_test, *columns), partial(peer_pvalue, "rcit", *columns)
        yield Job("independence_test(given=…)", (shape[0], f"2 + {given}"), ours, "RCIT", other)
    for shape in (SMALL, MEDIUM):
        ours = partial(kw.discover, _table(*shape), progress=False)
        yield Job("discover", shape, ours, "PC with RCIT", partial(baselines.graph, _table(*shape)))


def _embedding(x: np.ndarray, points: np.ndarray) -> Any:
    return kw.MeanEmbedding().fit(x).predict(points, return_std=True)


def _witness(x: np.ndarray, y: np.ndarray, points: np.ndarray) -> Any:
    return kw.witness(x, y).predict(points, return_std=True)


def _statistics(data: Path) -> Iterator[Job]:
    scores, density, every = kw.PointwiseHSIC().fit_score, "`KernelDensity` search", (*SHAPES, LARGE)
    for name, ours, peer, other, arguments, shapes in (
        ("mmd_squared", kw.mmd_squared, "`rbf_kernel`", baselines.mmd_squared, _samples, SHAPES),
        ("hsic", kw.hsic, "`rbf_kernel`", baselines.hsic, _sides, SHAPES),
        ("MeanEmbedding", _embedding, density, baselines.embedding, lambda s: [_table(*s), _points(s)], every),
        ("witness", _witness, density, baselines.witness, lambda s: [*_samples(s), _points(s)], every),
        ("PointwiseHSIC", scores, "`Nystroem`", baselines.numeric_pairs, _sides, SHAPES),
    ):
        for shape in shapes:
            yield Job(name, shape, partial(ours, *arguments(shape)), peer, partial(other, *arguments(shape)))
    for n in (100, 10_000):
        texts = [side.tolist() for side in translations(data, n)[:2]]
        other = partial(baselines.text_pairs, *texts)
        yield Job("PointwiseHSIC", (n, "text"), partial(scores, *texts), "TF-IDF, `TruncatedSVD`", other)


def _points(shape: tuple[int, int]) -> np.ndarray:
    return _table(100, shape[1])


def _seconds(run: Callable[[], Any], rows: int) -> float:
    """The best of several calls if they are quick. Each job comes at 100 rows first, where its imports are paid."""
    first = timed(run)[0]
    return first if first > 0.7 and rows > 100 else min(first, timed(run, 1 if first > 0.2 else 3)[0])


def _row(job: Job) -> list[Any]:
    ours, other = _seconds(job.ours, job.shape[0]), job.other and _seconds(job.other, job.shape[0])
    return [f"`{job.name}`", *job.shape, ours, job.peer, other or "too slow", other and ratio(other, ours)]


def _written(folder: Path, name: str, tables: list[np.ndarray]) -> list[Path]:
    import pyarrow as pa
    import pyarrow.csv

    paths = [folder / f"{name}{number}.csv" for number in range(len(tables))]
    for path, table in zip(paths, tables, strict=True):
        pyarrow.csv.write_csv(pa.table({f"v{j}": column for j, column in enumerate(table.round(5).T)}), path)
    return paths


def _commands(folder: Path) -> Iterator[list[Any]]:
    for shape in (SMALL, MEDIUM, MEDIUM_WIDE):
        whole = _written(folder, "whole", [_table(*shape)])
        x, y = (",".join(f"v{j}" for j in half) for half in np.split(np.arange(shape[1]), 2))
        jobs = [
            ("compare", _written(folder, "sample", _samples(shape)), [], _two_sample_peer(shape)[1].__name__),
            ("depend", whole, ["--x", x, "--y", y], None if shape == MEDIUM_WIDE else "independence"),
            ("pairs", _written(folder, "side", _sides(shape)), [], "numeric_pairs"),
            ("discover", whole, [], "graph"),
        ]
        for name, files, options, baseline in jobs[: 3 if shape == MEDIUM_WIDE else 4]:
            run = partial(process_seconds, "-c", "from kernwise.cli import main; main()", name, *files, *options)
            plain, reported = run(), run("--report", folder / "report.html")
            other = baseline and process_seconds("-c", _SCRIPT, baseline, name, *files)
            yield [f"`{name}`", *shape, plain, reported, other or "too slow", other and f"{other / plain:.2g}×"]


@case("timing-stats", "Every statistics and causal function and command")
def timing_stats(data: Path) -> list[Table]:
    """Seconds with default settings, on a chain of nonlinear, skewed and heavy-tailed columns. A ratio above 1 is in
    kernwise's favour. Functions of two samples get half of the rows each, and those of pairs half of the columns.
    Embeddings are fitted and then predict 100 points with their bands. The text is Tatoeba's.

    MMDAgg and its linear-time forms are those of kerneltests, with 999 resamples, and RCIT and PC are causal-learn's.
    The other baselines are a few lines of scikit-learn or SciPy, and do less: they scale no columns, and `ks_2samp`
    tests no joint change. A peer that is "too slow" would take over 30 s or 8 GB, and was not run. Conditional tests
    and graphs refuse 1,000 columns, and the bare statistics are quadratic, so they have no million rows. The tests'
    times at that size have [their own section](#a-million-rows).
    """
    functions = [_row(job) for jobs in (_tests(), _statistics(data)) for job in jobs]
    with tempfile.TemporaryDirectory() as folder:
        commands = sorted(_commands(Path(folder)), key=lambda row: row[0])
    floor = process_seconds("-c", "import torch")
    return [
        Table(["Function", "Rows", "Columns", "kernwise, s", "Peer", "Its time, s", "Ratio"], functions, _LOSSES),
        Table(
            ["Command", "Rows", "Columns", "kernwise, s", "With `--report`, s", "Script, s", "Ratio"],
            commands,
            "Whole processes on CSV files. The script reads them with pandas and calls the same peer as above. "
            f"A process that only imports torch takes {floor:.2f} s.",
        ),
    ]
