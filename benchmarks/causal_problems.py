"""Simulated problems for the conditional test and for causal discovery, and the scores of a graph."""

import re
from itertools import combinations
from pathlib import Path

import networkx as nx
import numpy as np

Triple = tuple[np.ndarray, np.ndarray, np.ndarray]
Edges = set[tuple[int, int]]
# (cause, lag, effect)
Links = set[tuple[int, int, int]]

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


def cauchy_sum(rng: np.random.Generator, n: int, d: int, shared: float = 0.0) -> Triple:
    """As :func:`confounded`, with Cauchy's tails on z."""
    z = rng.standard_cauchy(size=(n, d))
    return *_effects(rng, z.sum(1) / np.sqrt(d), shared), z


def sign_flip(rng: np.random.Generator, n: int, d: int) -> Triple:
    """y = x · sign(z₁) + noise, in which x and y are uncorrelated."""
    x, z = rng.normal(size=n), rng.normal(size=(n, d))
    return x, x * np.sign(z[:, 0]) + rng.normal(size=n), z


def _random_function(rng: np.random.Generator, x: np.ndarray) -> np.ndarray:
    """A standardised draw from a GP whose RBF kernel has the length-scale √d."""
    angles = x @ rng.normal(size=(x.shape[1], 100)) / np.sqrt(x.shape[1]) + rng.uniform(0, 2 * np.pi, 100)
    values = np.cos(angles) @ rng.normal(size=100)
    return (values - values.mean()) / values.std()


def _standard(values: np.ndarray) -> np.ndarray:
    return (values - values.mean()) / values.std()


def _random_dag(rng: np.random.Generator, d: int, edges: int) -> tuple[list[int], nx.DiGraph]:
    order, dag = rng.permutation(d).tolist(), nx.empty_graph(d, nx.DiGraph)
    pairs = list(combinations(order, 2))
    dag.add_edges_from(pairs[index] for index in rng.choice(len(pairs), edges, replace=False))
    return order, dag


def additive_noise_dag(rng: np.random.Generator, n: int, d: int) -> tuple[np.ndarray, nx.DiGraph]:
    """Rows from a random DAG with d edges.

    Each variable is a random function of each parent, plus half of one of all its parents, plus Gaussian noise with
    a standard deviation from 0.4 to 0.8. It is then standardised, so that its variance does not reveal the order.
    """
    order, dag = _random_dag(rng, d, d)
    return _additive_noise_rows(rng, n, order, dag), dag


def _additive_noise_rows(rng: np.random.Generator, n: int, order: list[int], dag: nx.DiGraph) -> np.ndarray:
    data = np.empty((n, len(order)))
    for child in order:
        values = rng.uniform(0.4, 0.8) * rng.normal(size=n)
        if parents := sorted(dag.predecessors(child)):
            values += sum(_random_function(rng, data[:, [parent]]) for parent in parents)
            values += _random_function(rng, data[:, parents]) / 2
        data[:, child] = _standard(values)
    return data


def hidden_cause_dag(rng: np.random.Generator, n: int, d: int) -> tuple[np.ndarray, nx.DiGraph]:
    """As :func:`additive_noise_dag`, with two further variables, d and d + 1, that each cause two and are not shown."""
    order, dag = _random_dag(rng, d, d - 1)
    apart = sorted(nx.non_edges(dag.to_undirected()))
    for hidden, index in enumerate(rng.choice(len(apart), 2, replace=False), d):
        dag.add_edges_from((hidden, child) for child in apart[index])
    return _additive_noise_rows(rng, n, [d, d + 1, *order], dag)[:, :d], dag


def linear_dag(rng: np.random.Generator, n: int, d: int) -> tuple[np.ndarray, nx.DiGraph]:
    """2d linear edges with Gaussian noise, whose shape says nothing of the directions."""
    order, dag = _random_dag(rng, d, 2 * d)
    data = np.empty((n, d))
    for child in order:
        parents = sorted(dag.predecessors(child))
        weights = rng.uniform(0.4, 1, len(parents)) * rng.choice([-1, 1], len(parents))
        data[:, child] = _standard(data[:, parents] @ weights + rng.normal(size=n))
    return data, dag


def machine_dag(rng: np.random.Generator, n: int, d: int) -> tuple[np.ndarray, nx.DiGraph]:
    """Half of the variables are settings, and each of the others is a precise reading of two to six earlier ones.

    Weights span a factor of 30, and the noise is 1% to 10% of the signal. A third of the readings saturate, a third
    have a gain that one parent sets, and half have noise that grows with the signal.
    """
    order, dag, data = rng.permutation(d).tolist(), nx.empty_graph(d, nx.DiGraph), np.empty((n, d))
    for place, child in enumerate(order):
        if place < d // 2:
            data[:, child] = _standard(rng.integers(rng.choice([30, 1000]), size=n) * 1.0)
            continue
        odds = np.where(np.arange(place) < d // 2, 1 / (1 + np.arange(place)), 0.05)
        parents = rng.choice(order[:place], min(rng.integers(2, 7), place), replace=False, p=odds / odds.sum())
        dag.add_edges_from((int(parent), child) for parent in parents)
        signal, shape = _standard(data[:, parents] @ 30 ** -rng.random(len(parents))), rng.integers(3)
        signal = (signal, np.tanh(signal / 2), (signal + 3) * (1.5 + np.cos(data[:, parents[0]])))[shape]
        signal = _standard(signal)
        spread = 10 ** rng.uniform(-2, -1) * np.exp(rng.choice([0, 0.3]) * signal)
        data[:, child] = _standard(signal + spread * (rng.normal, rng.laplace)[rng.integers(2)](size=n))
    return data, dag


def sensors_dag(rng: np.random.Generator, n: int, d: int) -> tuple[np.ndarray, nx.DiGraph]:
    """Half of the variables are sensors that all read the same two to four settings, and so are much alike.

    Their noise is 5% to 20% of the reading, and the settings are recorded with an error of 5% of their spread. Each
    other variable is a weak disturbance or a gain of one sensor.
    """
    order, dag, data = rng.permutation(d).tolist(), nx.empty_graph(d, nx.DiGraph), rng.random((n, d))
    sensors, shared = order[: d // 2], rng.integers(2, 5)
    settings, others = order[d // 2 :][:shared], order[d // 2 + shared :]
    owners, weights = rng.choice(sensors, len(others)), rng.uniform(0.3, 1, shared)
    for sensor in sensors:
        reading = 0.1 + data[:, settings] @ (weights * rng.uniform(0.5, 1.5, shared))
        for other in (own := [other for other, owner in zip(others, owners, strict=True) if owner == sensor]):
            reading = (reading + 0.15 * data[:, other], reading * (1 + data[:, other] / 3))[rng.integers(2)]
        data[:, sensor] = reading * (1 + rng.uniform(0.05, 0.2) * rng.normal(size=n))
        dag.add_edges_from((cause, sensor) for cause in settings + own)
    data[:, settings] += 0.05 * data[:, settings].std(0) * rng.normal(size=(n, shared))
    return data, dag


def mixed_dag(rng: np.random.Generator, n: int, d: int) -> tuple[np.ndarray, nx.DiGraph]:
    """1.3 d edges among numbers, skewed amounts, counts and categories of two to five levels, coded from 0."""
    order, dag = _random_dag(rng, d, round(1.3 * d))
    data, inner, kinds = np.empty((n, d)), np.empty((n, d)), rng.choice(4, d, p=[0.3, 0.2, 0.1, 0.4])

    def effect(parent: int) -> np.ndarray:
        if kinds[parent] == 3:
            return _standard(rng.permutation(5)[data[:, parent].astype(int)] * 1.0)
        return _standard(rng.choice([-1, 1]) * inner[:, parent] + _random_function(rng, inner[:, [parent]]) / 2)

    for child in order:
        count = rng.integers(2, 6) if kinds[child] == 3 else 1
        pulls = np.array([sum(map(effect, dag.predecessors(child)), np.zeros(n)) for _ in range(count)])
        if kinds[child] == 3:
            data[:, child] = (pulls + rng.gumbel(size=pulls.shape)).argmax(0)
            continue
        values = _standard(0.7 * pulls[0] + rng.normal(size=n))
        data[:, child] = (values, np.exp(values), rng.poisson(8 * np.exp(values / 2)))[kinds[child]]
        inner[:, child] = _standard(np.sqrt(data[:, child])) if kinds[child] == 2 else values
    return data, dag


def network_rows(rng: np.random.Generator, n: int, path: Path) -> tuple[np.ndarray, nx.DiGraph]:
    """Rows of level numbers from a Bayesian network in the BIF format."""
    text = path.read_text()
    found = re.findall(r"variable (\S+) \{\s*type discrete \[ \d+ \] \{ (.*?) \}", text)
    levels, place = [listed.split(", ") for _, listed in found], {name: i for i, (name, _) in enumerate(found)}
    dag, tables = nx.empty_graph(len(found), nx.DiGraph), {}
    for family, body in re.findall(r"probability \( (.*?) \) \{(.*?)\}", text, re.DOTALL):
        child, *parents = (place[name] for name in re.split(r" \| |, ", family))
        dag.add_edges_from((parent, child) for parent in parents)
        table = np.empty([len(levels[variable]) for variable in (*parents, child)])
        for cell, shares in re.findall(r"(?:table|\((.*?)\)) ([-\d.e, ]+);", body):
            at = tuple(levels[parent].index(level) for parent, level in zip(parents, cell.split(", "), strict=False))
            table[at] = np.array(shares.split(", "), float)
        tables[child] = parents, table.cumsum(-1)[..., :-1]
    data = np.empty((n, len(found)), int)
    for child in nx.topological_sort(dag):
        parents, bounds = tables[child]
        data[:, child] = (rng.random((n, 1)) > bounds[tuple(data[:, parents].T)]).sum(1)
    return data, dag


def lagged_series(rng: np.random.Generator, n: int, d: int, is_linear: bool) -> tuple[np.ndarray, Links]:
    """d series with autocorrelations from 0.3 to 0.9, and d + 1 links between them at lags of 0, 1 and 2.

    The weights are from 0.2 to 0.5. In nonlinear series a link is a line, a hump beside a line, a wave or a V.
    """
    shapes = (lambda t: t, lambda t: t + 5 * t**2 * np.exp(-(t**2) / 20), lambda t: 2 * np.sin(t), np.abs)
    while True:
        order, pairs = rng.permutation(d).tolist(), list(combinations(range(d), 2))
        links = []
        for index in rng.choice(len(pairs), d + 1, replace=False):
            lag = int(rng.integers(3))
            cause, effect = (order[place] for place in pairs[index][:: rng.choice([-1, 1]) if lag else 1])
            weight = rng.uniform(0.2, 0.5) * rng.choice([-1, 1])
            links.append((cause, lag, effect, weight, shapes[0 if is_linear else rng.integers(4)]))
        memory, data = rng.permutation(np.linspace(0.3, 0.9, d)), rng.normal(size=(n + 200, d))
        for t in range(2, len(data)):
            for child in order:
                pulls = (weight * shape(data[t - lag, c]) for c, lag, e, weight, shape in links if e == child)
                data[t, child] += memory[child] * data[t - 1, child] + sum(pulls)
        if np.abs(data).max() < 50:
            return data[200:], {link[:3] for link in links} | {(child, 1, child) for child in order}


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


def light_tunnel(folder: Path) -> tuple[np.ndarray, nx.DiGraph]:
    """The observational rows, and the true graph."""
    import pandas as pd

    table = pd.read_parquet(folder / "causal" / "light_tunnel.parquet")
    table = table[table.pop("experiment") == "uniform_reference"]
    arrows = pd.read_csv(folder / "causal" / "light_tunnel_dag.csv").map(table.columns.get_loc)
    return np.ascontiguousarray(table.to_numpy(float)), nx.DiGraph(arrows.to_numpy().tolist())


def cause_and_effect(rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """A cause and its effect with the flaws of real pairs: skew, varying noise, a confounder, error and rounding."""
    n = int(10 ** rng.uniform(2, 3.5))
    source, hidden = rng.normal(size=(2, n))
    source = _standard(source + rng.choice([0, 0, 0.7]) * hidden)
    shapes = (source, np.tanh(source), np.exp(rng.uniform(0.3, 1) * source), source + 3 * (rng.random(n) < 0.4))
    x = _standard(shapes[rng.integers(4)])
    curves = (
        x,
        _random_function(rng, x[:, None] / 2),
        np.tanh(x + rng.normal()),
        np.exp(x.clip(max=4) / 2),
        np.log(x - x.min() + 0.3),
    )
    signal = _standard(curves[rng.integers(5)])
    noise = _standard(
        (rng.normal, rng.gumbel, rng.laplace, rng.normal)[rng.integers(4)](size=n) + rng.choice([0, 0.5]) * hidden
    )
    noise *= rng.uniform(0.15, 1.2)
    effects = (
        signal + noise,
        signal + noise * np.exp(rng.uniform(-0.3, 0.6) * signal.clip(-3, 3)),
        np.exp(rng.uniform(0.2, 0.7) * (signal + noise).clip(-5, 5)),
        signal + noise * (1 + np.tanh(_random_function(rng, x[:, None] / 2)) / 2),
    )
    measured = (_standard(v) + rng.choice([0, 0.03, 0.1]) * rng.normal(size=n) for v in (x, effects[rng.integers(4)]))
    x, y = (np.round(values * rng.choice([4, 20, 1000])) for values in measured)
    return x, y
