"""Simulated problems for the conditional test and for causal discovery, and the scores of a graph."""

from itertools import combinations

import networkx as nx
import numpy as np

Triple = tuple[np.ndarray, np.ndarray, np.ndarray]
Edges = set[tuple[int, int]]

_SHAPES = (lambda t: t, np.square, lambda t: t**3, np.tanh, lambda t: np.exp(-np.abs(t)))


def _effects(rng: np.random.Generator, s: np.ndarray, shared: float) -> list[np.ndarray]:
    common = shared * rng.normal(size=len(s))
    return [_SHAPES[shape](s + common + rng.normal(size=len(s)) / 2) for shape in rng.integers(5, size=2)]


def confounded(rng: np.random.Generator, n: int, d: int, shared: float = 0.0) -> Triple:
    """x = f(s + e₁/2) and y = g(s + e₂/2) with s = Σz/√d. They are independent given z unless they share noise."""
    z = rng.normal(size=(n, d))
    return *_effects(rng, z.sum(1) / np.sqrt(d), shared), z


def additive(rng: np.random.Generator, n: int, d: int, shared: float = 0.0) -> Triple:
    """As :func:`confounded`, with s = Σfⱼ(zⱼ)/√d."""
    z = rng.normal(size=(n, d))
    s = sum(_SHAPES[shape](column) for shape, column in zip(rng.integers(5, size=d), z.T, strict=True))
    return *_effects(rng, s / np.sqrt(d), shared), z


def interacting(rng: np.random.Generator, n: int, d: int, shared: float = 0.0) -> Triple:
    """As :func:`confounded`, with s a random smooth function of all of z together."""
    z = rng.normal(size=(n, d))
    return *_effects(rng, _random_function(rng, z), shared), z


def sign_flip(rng: np.random.Generator, n: int, d: int) -> Triple:
    """y = x · sign(z₁) + noise, in which x and y are uncorrelated."""
    x, z = rng.normal(size=n), rng.normal(size=(n, d))
    return x, x * np.sign(z[:, 0]) + rng.normal(size=n), z


def _random_function(rng: np.random.Generator, x: np.ndarray) -> np.ndarray:
    """A standardised draw from a GP whose RBF kernel has the length-scale √d."""
    angles = x @ rng.normal(size=(x.shape[1], 100)) / np.sqrt(x.shape[1]) + rng.uniform(0, 2 * np.pi, 100)
    values = np.cos(angles) @ rng.normal(size=100)
    return (values - values.mean()) / values.std()


def additive_noise_dag(rng: np.random.Generator, n: int, d: int) -> tuple[np.ndarray, nx.DiGraph]:
    """Rows from a random DAG with d edges.

    Each variable is a random function of each parent, plus half of one of all its parents, plus Gaussian noise with
    a standard deviation from 0.4 to 0.8. It is then standardised, so that its variance does not reveal the order.
    """
    order, dag = rng.permutation(d).tolist(), nx.empty_graph(d, nx.DiGraph)
    pairs = list(combinations(order, 2))
    dag.add_edges_from(pairs[index] for index in rng.choice(len(pairs), d, replace=False))
    data = np.empty((n, d))
    for child in order:
        values = rng.uniform(0.4, 0.8) * rng.normal(size=n)
        if parents := sorted(dag.predecessors(child)):
            values += sum(_random_function(rng, data[:, [parent]]) for parent in parents)
            values += _random_function(rng, data[:, parents]) / 2
        data[:, child] = (values - values.mean()) / values.std()
    return data, dag


def equivalence_class(dag: nx.DiGraph) -> Edges:
    """The DAG's arrows, and both directions of each edge that an equivalent DAG reverses (Chickering 1995)."""
    rank = {node: position for position, node in enumerate(nx.topological_sort(dag))}
    compelled: Edges = set()
    for child in rank:
        if parents := set(dag.predecessors(child)):
            last = max(parents, key=rank.get)
            inherited = {cause for cause, effect in compelled if effect == last}
            forced = inherited - parents or parents - {last} - set(dag.predecessors(last))
            compelled |= {(parent, child) for parent in (parents if forced else inherited)}
    return set(dag.edges) | {(b, a) for a, b in set(dag.edges) - compelled}


def hamming_distance(found: Edges, truth: Edges) -> int:
    """The pairs whose edge is missing, extra or oriented otherwise. An undirected edge is both of its arrows."""
    return len({frozenset(arrow) for arrow in found ^ truth})
