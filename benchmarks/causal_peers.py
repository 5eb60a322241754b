"""causal-learn's tests and PC, in the form that the cases compare."""

import time
import warnings
from collections.abc import Callable

import numpy as np
from threadpoolctl import threadpool_limits

from benchmarks.causal_problems import Edges
from benchmarks.stats_peers import remembered


def peer_pvalue(test: str, x: np.ndarray, y: np.ndarray, z: np.ndarray) -> float:
    """``test`` is "kci" or "rcit"."""
    from causallearn.utils.cit import CIT

    np.random.seed(0)  # RCIT draws from the global generator
    data = np.column_stack([x, y, z])
    return float(CIT(data, test)(0, 1, range(2, data.shape[1])))


def peer_graph(test: str, data: np.ndarray, max_p: bool = False) -> Edges:
    """Stable PC at level 0.05. ``max_p`` finds colliders by the largest p-value, which takes further tests."""
    from causallearn.search.ConstraintBased.PC import pc

    np.random.seed(0)
    with warnings.catch_warnings(action="ignore"):
        marks = pc(data, 0.05, test, uc_rule=int(max_p), show_progress=False).G.graph
    # marks[a, b] is the mark at a's end: −1 a tail, 1 a head. An edge with two heads counts as undirected.
    return {(a, b) for a, b in np.argwhere((marks != 0) & (marks <= marks.T)).tolist()}


def on_one_thread(search: Callable[[], Edges]) -> tuple[Edges, float]:
    """The graph, and the CPU seconds that it took."""
    with threadpool_limits(1):
        start = time.process_time()
        return search(), time.process_time() - start


@remembered
def timed_peer_graph(test: str, data: np.ndarray, max_p: bool = False) -> tuple[Edges, float]:
    return on_one_thread(lambda: peer_graph(test, data, max_p))
