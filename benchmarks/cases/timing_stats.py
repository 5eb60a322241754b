"""The time of every statistics and causal function and command, beside a peer or a plain baseline."""

import tempfile
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cache, partial
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.metrics import roc_auc_score

import kernwise as kw
from benchmarks import stats_baselines as baselines
from benchmarks.cases.stats_speed import shuffled_fifth, translations
from benchmarks.causal_peers import peer_pvalue
from benchmarks.harness import Table, best_seconds, case, process_seconds, ratio

NARROW, WIDE = 6, 1000
SMALL, MEDIUM, LARGE = (100, NARROW), (10_000, NARROW), (1_000_000, NARROW)
SMALL_WIDE, MEDIUM_WIDE = (100, WIDE), (10_000, WIDE)
SHAPES = SMALL, MEDIUM, SMALL_WIDE, MEDIUM_WIDE
_LOSSES = """
Where kernwise is not twice as fast:

- At 100 rows a call is hundreds of small array operations, which check the input, scale the columns and learn
  bandwidths. With 1,000 columns, most of a bare statistic's time goes to learning each column's encoding.
- The two-sample test also gives every column an effect size and a p-value from its own resamples, which MMDAgg does
  not. At 10,000 × 1,000, sorting and matrix products take nearly half of its time.
- With three given variables, two thirds of the time are matrix products and Cholesky factorisations that learn the
  kernels. RCIT learns none, and [raises too many alarms](#the-conditional-test-false-alarms-and-power).
- The wide bare statistics spend 60% of their time in one matrix product, near the machine's full rate, and an
  embedding of a million rows spends 80% of its time on kernel values and their sums.
""".strip()
_PAIRS = """
`PointwiseHSIC` on the odd against the even columns, or on Tatoeba's sentences, with a fifth of the pairs shuffled. The
AUC is that for finding them. It learns its bandwidths, and whitens all columns of a wide table, where `Nystroem` keeps
200 features; matrix products are then two thirds of its time.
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
        job = Job("two_sample_test", shape, partial(kw.two_sample_test, *sides), peer, partial(other, *sides))
        yield job
        if peer == "MMDAgg":
            both = partial(baselines.two_sample_and_columns, *sides)
            yield replace(job, peer="MMDAgg, and `ks_2samp` on each column", other=both)
    for shape in SHAPES:
        other = None if shape == MEDIUM_WIDE else partial(baselines.independence, *_sides(shape))
        yield Job("independence_test", shape, partial(kw.independence_test, *_sides(shape)), "HSICAggInc", other)
    for shape, given in ((SMALL, 1), (MEDIUM, 1), (LARGE, 1), (SMALL, 3), (MEDIUM, 3)):
        table = _table(*shape)
        columns = table[:, 0], table[:, given + 1], table[:, 1 : given + 1]
        ours, other = partial(kw.independence_test, *columns), partial(peer_pvalue, "rcit", *columns)
        yield Job("independence_test(given=…)", (shape[0], f"2 + {given}"), ours, "RCIT", other)
    for shape in (SMALL, MEDIUM, LARGE):
        other = None if shape == LARGE else partial(baselines.graph, _table(*shape))
        yield Job("discover", shape, partial(kw.discover, _table(*shape), progress=False), "PC with RCIT", other)


def _embedding(x: np.ndarray, points: np.ndarray) -> Any:
    return kw.MeanEmbedding().fit(x).predict(points, return_std=True)


def _witness(x: np.ndarray, y: np.ndarray, points: np.ndarray) -> Any:
    return kw.witness(x, y).predict(points, return_std=True)


def _statistics() -> Iterator[Job]:
    density, every = "`KernelDensity` search", (*SHAPES, LARGE)
    for name, ours, peer, other, arguments, shapes in (
        ("mmd_squared", kw.mmd_squared, "`rbf_kernel`", baselines.mmd_squared, _samples, SHAPES),
        ("hsic", kw.hsic, "`rbf_kernel`", baselines.hsic, _sides, SHAPES),
        ("MeanEmbedding", _embedding, density, baselines.embedding, lambda s: [_table(*s), _points(s)], every),
        ("witness", _witness, density, baselines.witness, lambda s: [*_samples(s), _points(s)], every),
    ):
        for shape in shapes:
            yield Job(name, shape, partial(ours, *arguments(shape)), peer, partial(other, *arguments(shape)))


def _points(shape: tuple[int, int]) -> np.ndarray:
    return _table(100, shape[1])


def _row(job: Job) -> list[Any]:
    # Each job comes at 100 rows first, where its imports are paid.
    if job.shape[0] == SMALL[0] and job.other:
        job.ours(), job.other()
    ours, other = best_seconds(job.ours), job.other and best_seconds(job.other)
    return [f"`{job.name}`", *job.shape, ours, job.peer, other or "too slow", other and ratio(other, ours)]


def _pairs(data: Path) -> Iterator[list[Any]]:
    for shape in (*SHAPES, (100, "text"), (10_000, "text")):
        if shape[1] == "text":
            x, y, intact = translations(data, shape[0])
            x, y, peer, other = x.tolist(), y.tolist(), "TF-IDF, `TruncatedSVD`", baselines.text_pairs
        else:
            table, partners = _table(*shape), shuffled_fifth(np.random.default_rng(1), np.arange(shape[0]))
            x, y, intact = table[:, ::2].copy(), table[partners, 1::2], partners == np.arange(shape[0])
            peer, other = "`Nystroem`", baselines.numeric_pairs
        job = Job("PointwiseHSIC", shape, partial(kw.PointwiseHSIC().fit_score, x, y), peer, partial(other, x, y))
        yield [*_row(job)[1:], *(f"{roc_auc_score(intact, run()):.3f}" for run in (job.ours, job.other))]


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
    Embeddings are fitted and then predict 100 points with their bands.

    MMDAgg and its linear-time forms are those of kerneltests, with 999 resamples, and RCIT and PC are causal-learn's.
    The other baselines are a few lines of scikit-learn or SciPy, and do less: they scale no columns, and `ks_2samp`
    tests no joint change. A peer that is "too slow" would take over 30 s or 8 GB, and was not run. Conditional tests
    and graphs refuse 1,000 columns, and the bare statistics are quadratic, so they have no million rows. The tests'
    times at that size have [their own section](#a-million-rows).
    """
    functions = [_row(job) for jobs in (_tests(), _statistics()) for job in jobs]
    pairs = list(_pairs(data))
    with tempfile.TemporaryDirectory() as folder:
        commands = sorted(_commands(Path(folder)), key=lambda row: row[0])
    floor = process_seconds("-c", "import torch")
    return [
        Table(["Function", "Rows", "Columns", "kernwise, s", "Peer", "Its time, s", "Ratio"], functions, _LOSSES),
        Table(["Pairs", "Columns", "`fit_score`, s", "Peer", "Its time, s", "Ratio", "AUC", "Its AUC"], pairs, _PAIRS),
        Table(
            ["Command", "Rows", "Columns", "kernwise, s", "With `--report`, s", "Script, s", "Ratio"],
            commands,
            "Whole processes on CSV files. The script reads them with pandas and calls the same peer as above. "
            f"A process that only imports torch takes {floor:.2f} s.",
        ),
    ]
