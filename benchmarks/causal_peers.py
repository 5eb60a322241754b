"""causal-learn's tests and searches, and tigramite's PCMCI+, in the form that the cases compare."""

import os
import pickle
import random
import subprocess
import sys
import tempfile
import time
import warnings
from collections.abc import Callable
from contextlib import redirect_stdout
from io import StringIO
from pathlib import Path
from typing import Any

import networkx as nx
import numpy as np
from threadpoolctl import threadpool_limits

import kernwise as kw
from benchmarks.causal_problems import Edges, Links
from benchmarks.stats_peers import remembered

FIRST_RELEASE = "22019c0"


def peer_pvalue(test: str, x: np.ndarray, y: np.ndarray, z: np.ndarray) -> float:
    """``test`` is "kci" or "rcit"."""
    from causallearn.utils.cit import CIT

    np.random.seed(0)  # RCIT draws from the global generator
    data = np.column_stack([x, y, z])
    return float(CIT(data, test)(0, 1, range(2, data.shape[1])))


def peer_graph(test: str, data: np.ndarray, max_p: bool = False, alpha: float = 0.05) -> Edges:
    """Stable PC. ``max_p`` finds colliders by the largest p-value, which takes further tests."""
    from causallearn.search.ConstraintBased.PC import pc

    np.random.seed(0)
    with warnings.catch_warnings(action="ignore"):
        marks = pc(data, alpha, test, uc_rule=int(max_p), show_progress=False).G.graph
    return _edges(marks)


def _edges(marks: np.ndarray) -> Edges:
    # marks[a, b] is the mark at a's end: −1 a tail, 1 a head. An edge with two heads counts as undirected.
    return {(a, b) for a, b in np.argwhere((marks != 0) & (marks <= marks.T)).tolist()}


def scored_graph(method: str, data: np.ndarray) -> Edges:
    """``method`` is "GES" or "BOSS", with the linear BIC, or "DirectLiNGAM"."""
    from causallearn.search.FCMBased.lingam import DirectLiNGAM
    from causallearn.search.PermutationBased.BOSS import boss
    from causallearn.search.ScoreBased.GES import ges

    random.seed(0)  # BOSS shuffles with the global generator
    with warnings.catch_warnings(action="ignore"), redirect_stdout(StringIO()):
        if method == "DirectLiNGAM":
            return {(a, b) for b, a in np.argwhere(DirectLiNGAM().fit(data).adjacency_matrix_).tolist()}
        return _edges(ges(data)["G"].graph if method == "GES" else boss(data, verbose=False).graph)


def peer_marks(data: np.ndarray, alpha: float) -> dict[tuple[int, int], str]:
    """FCI with KCI. The value for (a, b) is the mark at b's end."""
    from causallearn.search.ConstraintBased.FCI import fci

    np.random.seed(0)
    with warnings.catch_warnings(action="ignore"), redirect_stdout(StringIO()):
        return _marks(fci(data, "kci", alpha, show_progress=False)[0].graph)


def _marks(marks: np.ndarray) -> dict[tuple[int, int], str]:
    return {(a, b): {-1: "-", 1: ">", 2: "o"}[marks[b, a]] for a, b in np.argwhere(marks).tolist()}


def peer_links(test: str, data: np.ndarray, alpha: float) -> Links:
    """PCMCI+ up to lag 2, with "ParCorr" or "GPDC". A same-time link without a direction is both of its arrows."""
    from tigramite.data_processing import DataFrame
    from tigramite.independence_tests.gpdc import GPDC
    from tigramite.independence_tests.parcorr import ParCorr
    from tigramite.pcmci import PCMCI

    with warnings.catch_warnings(action="ignore"):
        search = PCMCI(DataFrame(data), GPDC(seed=0) if test == "GPDC" else ParCorr())
        marks = search.run_pcmciplus(tau_max=2, pc_alpha=alpha)["graph"]
    return {(a, lag, b) for a, b, lag in np.argwhere(np.isin(marks, ["-->", "o-o", "x-x"])).tolist()}


def on_one_thread(search: Callable[[], Any]) -> tuple[Any, float]:
    """The graph, and the CPU seconds that it took."""
    with threadpool_limits(1):
        start = time.process_time()
        return search(), time.process_time() - start


@remembered
def timed_peer_graph(test: str, data: np.ndarray, max_p: bool = False) -> tuple[Edges, float]:
    return on_one_thread(lambda: peer_graph(test, data, max_p))


@remembered
def timed_peer_marks(data: np.ndarray, alpha: float) -> tuple[dict[tuple[int, int], str], float]:
    return on_one_thread(lambda: peer_marks(data, alpha))


@remembered
def timed_peer_links(test: str, data: np.ndarray, alpha: float) -> tuple[Links, float]:
    peer_links(test, data[:30, :2], alpha)  # compiles the distance correlation
    return on_one_thread(lambda: peer_links(test, data, alpha))


@remembered
def timed_scored_graph(method: str, data: np.ndarray) -> tuple[Edges, float]:
    return on_one_thread(lambda: scored_graph(method, data))


def true_marks(dag: nx.DiGraph, shown: int) -> dict[tuple[int, int], str]:
    """The partial ancestral graph of the first ``shown`` variables: causal-learn's FCI, answered by d-separation."""
    from causallearn.search.ConstraintBased.FCI import fci

    with warnings.catch_warnings(action="ignore"), redirect_stdout(StringIO()):
        return _marks(fci(np.zeros((shown, shown)), "d_separation", true_dag=dag, show_progress=False)[0].graph)


@remembered
def timed_first_release(data: np.ndarray) -> tuple[Edges, float]:
    """kernwise 0.1, which ran PC with the kernel test. It is taken from git's history, and run in its own process."""
    script = (
        "import pickle, sys, time, numpy as np, kernwise as kw; data = pickle.load(sys.stdin.buffer);"
        "kw.discover(np.random.default_rng(0).normal(size=(50, 2))); start = time.process_time();"
        "graph = kw.discover(data); seconds = time.process_time() - start;"
        "edges = {tuple(map(graph.names.index, arc)) for arc in graph.to_networkx().edges};"
        "pickle.dump((edges, seconds), sys.stdout.buffer)"
    )
    with tempfile.TemporaryDirectory() as folder:
        source = subprocess.check_output(["git", "archive", FIRST_RELEASE, "src"], cwd=Path(__file__).parent.parent)
        subprocess.run(["tar", "-x", "-C", folder], input=source, check=True)
        settings = os.environ | {"PYTHONPATH": f"{folder}/src", "OMP_NUM_THREADS": "1"}
        return pickle.loads(
            subprocess.check_output([sys.executable, "-c", script], input=pickle.dumps(data), env=settings)
        )


def discovered(data: np.ndarray, **options: Any) -> Edges:
    """kernwise's graph, in the same form."""
    graph = kw.discover(data, progress=False, **options)
    return {(graph.names.index(a), graph.names.index(b)) for a, b in graph.to_networkx().edges}
