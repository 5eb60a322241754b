"""Causal graphs beside other searches: on a real machine, with hidden causes, in series and on discrete networks."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

import networkx as nx
import numpy as np

import kernwise as kw
from benchmarks.causal_peers import (
    discovered,
    on_one_thread,
    peer_graph,
    peer_links,
    timed_first_release,
    timed_peer_links,
    timed_peer_marks,
    timed_scored_graph,
    true_marks,
)
from benchmarks.causal_problems import (
    Edges,
    Links,
    additive_noise_dag,
    cause_and_effect,
    equivalence_class,
    hamming_distance,
    hidden_cause_dag,
    lagged_series,
    light_tunnel,
    linear_dag,
    machine_dag,
    mixed_dag,
    network_rows,
    sensors_dag,
)
from benchmarks.harness import Table, case, ratio

NETWORKS = ("asia", "child", "insurance", "alarm")
# KCI and GPDC take half a minute a graph.
SLOW_RUNS = 8


def _warm_up() -> None:
    kw.discover(additive_noise_dag(np.random.default_rng(0), 50, 3)[0])


def _arrows(edges: Edges) -> Edges:
    return {(a, b) for a, b in edges if (b, a) not in edges}


@case("light-tunnel", "Causal discovery: the light tunnel")
def tunnel(data: Path) -> Table:
    """10,000 observational rows of a physical device with 20 variables and 39 known arrows (Gamella, Peters and
    Bühlmann, CC BY 4.0). For F1 an undirected edge counts as found and wrong. GES and BOSS have the linear BIC, and PC
    has Fisher's z at level 0.01; they and DirectLiNGAM are causal-learn's, on standardised columns. Release 0.1 ran PC
    with the kernel test. Times are CPU seconds on one thread; all but kernwise's and PC's are remembered from an
    earlier run on the same machine.

    The search's score was revised after seeing this data, so kernwise's F1 is no clean held-out figure.
    """
    rows, dag = light_tunnel(data)
    standard = (rows - rows.mean(0)) / rows.std(0)
    _warm_up()
    runs = {
        "kernwise": on_one_thread(partial(discovered, rows)),
        "kernwise, additive noise": on_one_thread(partial(discovered, rows, additive_noise=True)),
        "kernwise 0.1": timed_first_release(rows),
        "PC": on_one_thread(partial(peer_graph, "fisherz", standard, alpha=0.01)),
    }
    runs |= {method: timed_scored_graph(method, standard) for method in ("GES", "BOSS", "DirectLiNGAM")}
    table = []
    for name, (edges, seconds) in runs.items():
        found, right = len(set(map(frozenset, edges))), len(_arrows(edges) & dag.edges)
        counts = [found, len(_arrows(edges)), right, len(_arrows(edges) & dag.reverse().edges)]
        table.append(
            [name, *counts, 2 * right / (found + len(dag.edges)), seconds, ratio(seconds, runs["kernwise"][1])]
        )
    return Table(["Method", "Edges", "Arrows", "Right", "Reversed", "F1", "Seconds", "Time ÷ kernwise's"], table)


def _decisions(pairs: list[tuple[np.ndarray, np.ndarray]], weights: np.ndarray) -> list:
    flips = np.random.default_rng(1).random(len(pairs)) < 0.5
    asked = [pair[::-1] if flip else pair for pair, flip in zip(pairs, flips, strict=True)]
    found, seconds = on_one_thread(lambda: [kw.causal_direction(*pair) for pair in asked])
    is_right = np.array([result.score < 0 for result in found]) == flips
    is_sure = np.array([result.direction is not None for result in found])
    shares = [(is_right, weights), (is_sure, weights), (is_right, weights * is_sure)]
    return [len(pairs), *(float(np.average(a, weights=w)) for a, w in shares), int(is_sure.sum()), seconds / len(pairs)]


@case("direction", "The direction between two numbers")
def direction(data: Path) -> Table:
    """`causal_direction` on pairs that are flipped at random. Tübingen's are real (Mooij et al. 2016), with their
    published weights and without the three that have a yes/no variable. The simulated ones have skewed causes, noise
    that varies, confounders, measurement error and rounding. Forced to choose, it goes by the sign of its score.
    """
    import pandas as pd

    table = pd.read_parquet(data / "causal" / "tuebingen.parquet").query("pair not in (47, 70, 107)")
    groups = [rows for _, rows in table.groupby("pair")]
    real = [(g.x.to_numpy(), g.y.to_numpy())[:: 1 if g.x_causes_y.iloc[0] else -1] for g in groups]
    simulated = [cause_and_effect(np.random.default_rng([1, run])) for run in range(400)]
    rows = [
        ["Tübingen", *_decisions(real, np.array([g.weight.iloc[0] for g in groups]))],
        ["Simulated", *_decisions(simulated, np.ones(len(simulated)))],
    ]
    return Table(["Pairs", "Count", "Right if forced", "Decided", "Right if decided", "Count decided", "Seconds"], rows)


def _marks(data: np.ndarray) -> dict[tuple[int, int], str]:
    graph, marks = kw.discover(data, hidden=True, progress=False), {}
    for pair in graph.edges:
        a, b = graph.names.index(pair.a), graph.names.index(pair.b)
        marks |= {(a, b): pair.edge[-1], (b, a): pair.edge[0].replace("<", ">")}
    return marks


@case("hidden", "Causal discovery: hidden causes")
def hidden(_: Path) -> Table:
    """Nonlinear graphs of eight variables and two hidden common causes, with 600 rows. A wrong mark is an end of an
    edge that is missing, extra, or marked otherwise than in the true partial ancestral graph. An arrowhead is right if
    the edge exists and its other end is no effect of this one. The peer is causal-learn's FCI with KCI. Times are CPU
    seconds on one thread, and the peer's are remembered from an earlier run on the same machine.
    """
    _warm_up()
    methods: dict[str, Callable] = {"kernwise": lambda data: on_one_thread(partial(_marks, data))}
    methods |= {f"FCI with KCI at {alpha}": partial(timed_peer_marks, alpha=alpha) for alpha in (0.05, 0.01)}
    rows: list[list] = []
    for name, method in methods.items():
        scores = []
        for data, dag in (hidden_cause_dag(np.random.default_rng([1, run]), 600, 8) for run in range(SLOW_RUNS)):
            (marks, seconds), truth = method(data), true_marks(dag, 8)
            heads = [(a, b) in truth and not nx.has_path(dag, b, a) for (a, b), mark in marks.items() if mark == ">"]
            scores.append(
                [sum(marks.get(end) != truth.get(end) for end in marks | truth), seconds, sum(heads), len(heads)]
            )
        wrong, seconds, right, drawn = np.sum(scores, axis=0)
        rows.append([name, SLOW_RUNS, wrong / SLOW_RUNS, f"{right:.0f} of {drawn:.0f}", seconds / SLOW_RUNS])
    header = ["Method", "Graphs", "Wrong marks", "Arrowheads right", "Seconds", "Time ÷ kernwise's"]
    return Table(header, [[*row, ratio(row[-1], rows[0][-1])] for row in rows])


def _links(data: np.ndarray) -> Links:
    graph = kw.discover(data, lags=2, progress=False)
    return {(graph.names.index(a), lag, graph.names.index(b)) for a, b, lag in graph.to_networkx().edges}


@case("lags", "Causal discovery: series")
def lags(_: Path) -> Table:
    """Four series of 500 rows, with autocorrelations from 0.3 to 0.9 and five links at lags of 0 to 2. F1 is over the
    links between different series, and an undirected same-time link counts as both of its arrows. The peer is
    tigramite's PCMCI+. Times are CPU seconds on one thread, and GPDC's are remembered from an earlier run on the same
    machine.
    """
    _warm_up()
    methods: dict[str, Callable] = {"kernwise": lambda data: on_one_thread(partial(_links, data))}
    for alpha in (0.01, 0.05):
        methods[f"ParCorr at {alpha}"] = lambda data, a=alpha: on_one_thread(partial(peer_links, "ParCorr", data, a))
    slow = {"kernwise": methods["kernwise"], "GPDC at 0.01": partial(timed_peer_links, "GPDC", alpha=0.01)}
    rows: list[list] = []
    for is_linear, count, compared in ((True, 40, methods), (False, 40, methods), (False, SLOW_RUNS, slow)):
        problems, first = (
            [lagged_series(np.random.default_rng([1, r]), 500, 4, is_linear) for r in range(count)],
            len(rows),
        )
        for name, method in compared.items():
            scores = []
            for data, truth in problems:
                links, seconds = method(data)
                found, true = ({link for link in some if link[0] != link[2]} for some in (links, truth))
                arrows = {(a, lag, b) for a, lag, b in found if lag or (b, 0, a) not in found}
                scores.append(
                    [2 * len(found & true) / (len(found) + len(true)), seconds, len(arrows & true), len(arrows)]
                )
            (f1, seconds, _, _), (_, _, right, drawn) = np.mean(scores, axis=0), np.sum(scores, axis=0)
            rows.append(
                ["linear" if is_linear else "nonlinear", count, name, f1, f"{right:.0f} of {drawn:.0f}", seconds]
            )
            rows[-1].append(ratio(seconds, rows[first][5]))
    return Table(["Links", "Runs", "Method", "F1", "Arrows right", "Seconds", "Time ÷ kernwise's"], rows)


@case("networks", "Causal discovery: discrete networks")
def networks(data: Path) -> Table:
    """Three samples of 5,000 rows from each of four networks in Scutari's repository. The figures are mean Hamming
    distances to the true equivalence class, and CPU seconds on one thread. The peer is causal-learn's stable PC with
    the χ² test.
    """
    _warm_up()
    methods = [discovered, *(partial(peer_graph, "chisq", alpha=alpha) for alpha in (0.05, 0.01))]
    rows = []
    for name in NETWORKS:
        scores, right, drawn = [], 0, 0
        for run in range(3):
            sample, dag = network_rows(
                np.random.default_rng([1, run]), 5000, data / "causal" / "networks" / f"{name}.bif"
            )
            found, seconds = zip(*(on_one_thread(partial(method, sample)) for method in methods), strict=True)
            scores.append(
                [*(hamming_distance(edges, equivalence_class(dag)) for edges in found), seconds[0], min(seconds[1:])]
            )
            right, drawn = right + len(_arrows(found[0]) & dag.edges), drawn + len(_arrows(found[0]))
        *distances, ours, theirs = np.mean(scores, axis=0)
        rows.append([name, len(dag.edges), *distances, f"{right} of {drawn}", ours, theirs, ratio(theirs, ours)])
    header = ["Network", "Edges", "kernwise", "PC at 0.05", "PC at 0.01", "kernwise's arrows right", "kernwise, s"]
    return Table([*header, "Faster PC, s", "PC ÷ kernwise"], rows)


@case("arrows", "Causal discovery: how often an arrow is right")
def arrows(_: Path) -> Table:
    """Five random graphs of each kind, with 12 variables. An arrow is right if the true graph has it, so an arrow on a
    false edge is wrong. Precise readings have up to six causes and 1% to 10% of noise, and the sensors have noise
    that grows with the reading. Mixed tables have numbers,
    skewed amounts, counts and categories.
    """
    kinds = {
        "Nonlinear": additive_noise_dag,
        "Linear, Gaussian and dense": linear_dag,
        "Precise readings": machine_dag,
        "Sensors of the same settings": sensors_dag,
        "Mixed": mixed_dag,
    }
    rows, everything = [], []
    for name, problem in kinds.items():
        for n in (300, 2000):
            drawn, true = [], 0
            for data, dag in (problem(np.random.default_rng([1, run]), n, 12) for run in range(5)):
                graph, true = kw.discover(data, progress=False), true + len(dag.edges)
                drawn += [
                    (graph[a, b].confidence, dag.has_edge(*map(graph.names.index, (a, b)))) for a, b in graph.directed
                ]
            rows.append([name, n, true, *_shares(np.array(drawn))])
            everything += drawn
    rows.append(["All", None, sum(row[2] for row in rows), *_shares(np.array(everything))])
    header = ["Graphs", "Rows", "True arrows", "Right", "At a confidence under 95%", "At 95% or more"]
    return Table(header, rows)


def _shares(drawn: np.ndarray) -> list[str]:
    parts = drawn, drawn[drawn[:, 0] < 0.95], drawn[drawn[:, 0] >= 0.95]
    return [f"{part[:, 1].mean():.0%} of {len(part):,}" if len(part) else "" for part in parts]
