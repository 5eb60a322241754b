"""The conditional test and causal discovery, beside causal-learn."""

import csv
from collections.abc import Callable
from functools import cache, partial
from pathlib import Path

import numpy as np

import kernwise as kw
from benchmarks.causal_peers import (
    discovered,
    on_one_thread,
    peer_graph,
    peer_pvalue,
    timed_first_release,
    timed_peer_graph,
)
from benchmarks.causal_problems import (
    additive,
    additive_noise_dag,
    cauchy_sum,
    confounded,
    equivalence_class,
    hamming_distance,
    interacting,
    sign_flip,
)
from benchmarks.harness import Table, case, in_fresh_process, resident, timed

PEERS = ("kci", "rcit")
GRAPHS = {10: 12, 20: 4}
# For each null, given variables and rows: the runs of the default, of median bandwidths, of KCI and of RCIT.
NULL_RUNS = {
    (confounded, 1, 400): (500, 200, 200, 200),
    (confounded, 2, 400): (500, 0, 0, 0),
    (confounded, 5, 400): (500, 100, 200, 200),
    (additive, 5, 400): (500, 100, 200, 200),
    (interacting, 5, 400): (500, 40, 200, 200),
    (cauchy_sum, 2, 400): (500, 0, 0, 0),
    (cauchy_sum, 5, 400): (500, 0, 0, 0),
    (confounded, 1, 4000): (500, 0, 0, 0),
    (confounded, 2, 4000): (500, 0, 0, 0),
    (confounded, 5, 4000): (500, 0, 0, 40),
    (additive, 5, 4000): (500, 0, 0, 40),
    (interacting, 5, 4000): (100, 0, 0, 20),
}


def _pvalue(method: str, x: np.ndarray, y: np.ndarray, z: np.ndarray) -> float:
    return peer_pvalue(method, x, y, z) if method in PEERS else kw.independence_test(x, y, z, bandwidth=method).pvalue


@cache
def _pvalues(method: str, problem: Callable, n: int, d: int, runs: int, *more: float) -> np.ndarray:
    return np.array([_pvalue(method, *problem(np.random.default_rng([1, run]), n, d, *more)) for run in range(runs)])


def _rate(pvalues: np.ndarray, level: float = 0.05) -> str:
    return f"{np.mean(pvalues <= level):.1%} of {len(pvalues)}"


@case("conditional", "The conditional test: false alarms and power")
def conditional(_: Path) -> list[Table]:
    """z is standard normal, x = f(s + e₁/2) and y = g(s + e₂/2), with f and g drawn in each run from t, t², t³, tanh t
    and exp(−|t|). In the confounded null s = Σz/√d, in the additive one s = Σfⱼ(zⱼ)/√d, and in the interacting one s is
    a draw from a GP on all of z. The Cauchy sum is the confounded null with Cauchy's tails on z. The level is
    0.05. KCI and RCIT are causal-learn's, with their defaults; KCI is too slow to repeat at 4,000 rows. An empty cell
    was not run.

    For power, noise with a standard deviation of 0.25 is added to s for x and y alike, and each test is held to a true
    5% level: its threshold is the 5% quantile of its own p-values on the matching null.
    """
    level = []
    for (problem, d, n), counts in NULL_RUNS.items():
        runs = zip(("auto", "median", *PEERS), counts, strict=True)
        rates = [_rate(_pvalues(method, problem, n, d, count)) if count else None for method, count in runs]
        level.append([problem.__name__, d, n, *rates])

    power = []
    for problem, d in ((confounded, 1), (confounded, 5), (additive, 5), (interacting, 5)):
        row: list = [f"{problem.__name__}, shared noise", d]
        for method in ("auto", *PEERS):
            threshold = np.quantile(_pvalues(method, problem, 400, d, 500 if method == "auto" else 200), 0.05)
            row.append(_rate(_pvalues(method, problem, 400, d, 100, 0.25), threshold))
        power.append(row)
    power.append(
        [
            "y = x·sign(z₁) + noise, at a nominal 5%",
            2,
            *(_rate(_pvalues(m, sign_flip, 400, 2, 20)) for m in ("auto", *PEERS)),
        ]
    )
    return [
        Table(["Null", "Given", "Rows", "kernwise", 'kernwise, `"median"`', "KCI", "RCIT"], level),
        Table(["Power at 400 rows", "Given", "kernwise", "KCI", "RCIT"], power),
    ]


@case("conditional-speed", "The conditional test: speed")
def conditional_speed(_: Path) -> list[Table]:
    """One test on the confounded null, with the learning of its kernels included. KCI is timed once, and the others
    show the best of three calls.
    """
    beside, growth = [], []
    for d in (1, 5):
        draw = {n: confounded(np.random.default_rng([1, d]), n, d) for n in (2000, 10_000, 100_000)}
        ours, kci, rcit = (timed(partial(_pvalue, m, *draw[2000]), 1 if m == "kci" else 3)[0] for m in ("auto", *PEERS))
        beside.append([d, ours, kci, rcit, f"{kci / ours:.0f}×", f"{rcit / ours:.2g}×"])
        small, large = (timed(partial(_pvalue, "auto", *draw[n]), 3)[0] for n in (10_000, 100_000))
        growth.append([d, small, large, f"{large / small:.1f}×"])
    return [
        Table(
            ["Given, at 2,000 rows", "kernwise, s", "KCI, s", "RCIT, s", "KCI / kernwise", "RCIT / kernwise"], beside
        ),
        Table(["Given", "10,000 rows, s", "100,000 rows, s", "Growth"], growth),
    ]


def _dag(d: int, run: int, n: int = 1000) -> tuple:
    return additive_noise_dag(np.random.default_rng([1, d, run]), n, d)


@case("discover", "Causal discovery: random graphs")
def discover(_: Path) -> list[Table]:
    """Random DAGs with as many edges as variables, and 1,000 rows. Each variable is a sum of random smooth functions
    of its parents, with Gaussian noise. The figures are mean structural Hamming distances: the pairs whose edge is
    missing, extra or directed otherwise. The peers are release 0.1, which ran PC with the kernel test, and
    causal-learn's stable PC with RCIT at level 0.05 and its better rule for colliders, "max-p". Times are CPU seconds
    on one thread; the peers' graphs and times are remembered from an earlier run on the same machine.
    """
    classes, times, dags = [], [], []
    discovered(_dag(10, 0, 50)[0][:, :3])
    for d, count in GRAPHS.items():
        scores, seconds, against_dag = [], [], []
        for data, dag in (_dag(d, run) for run in range(count)):
            runs = [
                on_one_thread(partial(discovered, data)),
                timed_first_release(data),
                timed_peer_graph("rcit", data, True),
            ]
            found, taken = zip(*runs, strict=True)
            seconds.append(taken)
            scores.append([hamming_distance(edges, equivalence_class(dag)) for edges in found])
            truth, noise = set(dag.edges), discovered(data, additive_noise=True)
            added = {(b, a) for a, b in found[0] - noise}
            against_dag.append(
                [*(hamming_distance(e, truth) for e in (found[0], noise)), len(added), len(added & truth)]
            )
        classes.append([d, count, *np.mean(scores, axis=0)])
        ours, first, rcit = np.mean(seconds, axis=0)
        times.append([d, count, ours, first, rcit, f"{first / ours:.1f}×", f"{rcit / ours:.1f}×"])
        dags.append([d, count, *np.mean(against_dag, axis=0)[:2], *np.sum(against_dag, axis=0)[2:].tolist()])
    return [
        Table(
            ["Variables", "Graphs", "kernwise", "Release 0.1", "RCIT"],
            classes,
            "Against the true equivalence class.",
        ),
        Table(
            ["Variables", "Graphs", "kernwise, s", "Release 0.1, s", "RCIT, s", "0.1 ratio", "RCIT ratio"],
            times,
            "Mean time for one graph.",
        ),
        Table(
            ["Variables", "Graphs", "Default", "With additive noise", "Arrows added", "Of them right"],
            dags,
            "Against the true DAG.",
        ),
    ]


def _large() -> list:
    data, dag = _dag(30, 0, 20_000)
    found, seconds = on_one_thread(partial(discovered, data))
    return [30, 20_000, seconds, resident(), hamming_distance(found, equivalence_class(dag))]


@case("discover-large", "Causal discovery: a large table")
def discover_large(_: Path) -> Table:
    """A random graph with 30 edges. The time is CPU time on one thread, and the memory is the whole process's peak,
    with its libraries and the data."""
    return Table(["Variables", "Rows", "Seconds", "Memory, GB", "Hamming distance"], [in_fresh_process(_large)])


@case("sachs", "Causal discovery: protein signalling")
def sachs(data: Path) -> Table:
    """The 853 observational cells of Sachs et al. (2005), against the accepted graph of 17 edges. An arrow is right if
    that graph has it, in that direction. The peers are causal-learn's stable PC at level 0.05.
    """
    with open(data / "causal" / "sachs_observational.csv", newline="") as file:
        names, *cells = csv.reader(file)
    with open(data / "causal" / "sachs_graph_17.csv", newline="") as file:
        truth = {(names.index(row["Cause"]), names.index(row["Effect"])) for row in csv.DictReader(file)}
    values = {"raw": np.array(cells, float), "log": np.log(np.array(cells, float))}
    discovered(values["raw"][:50, :2])
    peer_graph("rcit", values["raw"][:50, :2])
    methods = {"kernwise": discovered, "kernwise, additive noise": partial(discovered, additive_noise=True)}
    methods |= {f"PC with {test.upper()}": partial(peer_graph, test) for test in PEERS}
    rows, skeletons = [], {}
    for name, method in methods.items():
        for scale in values:
            seconds, found = timed(partial(method, values[scale]))
            skeletons[name, scale] = edges = set(map(frozenset, found))
            hits, arrows = len(edges & set(map(frozenset, truth))), {(a, b) for a, b in found if (b, a) not in found}
            score = 2 * hits / (len(edges) + len(truth))
            rows.append(
                [name, scale, f"{hits} of {len(edges)}", score, f"{len(arrows & truth)} of {len(arrows)}", seconds]
            )
    stable = [name for name in methods if skeletons[name, "raw"] == skeletons[name, "log"]]
    header = ["Method", "Values", "Edges right", "Skeleton F1", "Arrows right", "Seconds"]
    return Table(header, rows, f"The same skeleton on raw and log values: {'; '.join(stable)}.")
