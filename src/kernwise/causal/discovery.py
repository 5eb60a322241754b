"""kw.discover"""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from itertools import combinations, product
from numbers import Integral, Real
from typing import Any

import numpy as np
from rich.console import Console
from rich.progress import track as track_on

from kernwise.causal.arrows.orientation import Link
from kernwise.causal.graph import Graph, Pair
from kernwise.causal.knowledge import Arrow, Knowledge, Pairs, edge
from kernwise.causal.lags import Window
from kernwise.causal.nodes import MAX_VARIABLES, Nodes, read_nodes
from kernwise.causal.search import Finding, Search
from kernwise.kernels import Kernel
from kernwise.solvers.optimize import one_blas_thread
from kernwise.stats.conditional import MIN_ROWS, check_bandwidth, serial_lag
from kernwise.stats.serial import SERIAL_NOTE
from kernwise.tables.table import Names

MAX_SUBSAMPLES = 1000


def discover(
    table: Any,
    alpha: float = 0.05,
    rng: Any = 0,
    *,
    hidden: bool = False,
    lags: int = 0,
    tiers: Iterable[Any] = (),
    required_arrows: Pairs = (),
    required_edges: Pairs = (),
    forbidden_arrows: Pairs = (),
    forbidden_edges: Pairs = (),
    max_depth: int | None = None,
    max_rows: int | None = 20_000,
    bandwidth: str | float = "auto",
    additive_noise: bool = False,
    n_subsamples: int = 0,
    groups: Mapping[str, Names] | None = None,
    kernels: Mapping[Any, Kernel] | None = None,
    features: Names = None,
    drop: Names = None,
    categorical: Names = None,
    serial: bool | None = None,
    progress: bool = True,
) -> Graph:
    """Find a causal graph: a search over orderings proposes it, and kernel tests prune it, check it and direct it.

    It assumes no cycles, faithfulness, and by default no hidden common causes. An absent edge means "not detected".

    Parameters
    ----------
    table : data frame, array of shape (n, d), or path
        Each test uses the rows that have all of its variables. An array's columns are named column1, column2, …
    alpha : float
        The level of each test.
    rng : int, numpy Generator or None
        Draws the search's starts, the tests' bases and the rows.
    hidden : bool
        Allow for hidden common causes, by FCI. Edges may then be ``<->``, ``o->`` or ``o-o``.
    lags : int
        Take the rows as evenly spaced times, the earliest first, and also seek causes up to this many rows back.
    tiers : list of lists of names
        The earliest first. Nothing causes a variable of an earlier tier.
    required_arrows, required_edges, forbidden_arrows, forbidden_edges : lists of pairs of names
        An arrow is (cause, effect), and an edge has either direction. They hold whatever the data say.
    max_depth : int, optional
        No set of more variables than this separates a pair. Those that only a larger one would separate stay joined.
    max_rows : int or None
        Of a longer table, use this many rows, drawn at random. ``None`` uses all.
    bandwidth : "auto", "median" or float
        "auto" learns the kernels by GP evidence. The others fix one Gaussian kernel on the normal scores.
    additive_noise : bool
        Also direct the edges between numbers on which :func:`causal_direction` is sure.
    n_subsamples : int
        Repeat the search on this many random halves of the rows, and record how often each edge and arrow recurs.
    groups : dict, optional
        Variables of several columns, as {name: columns}.
    kernels : dict, optional
        A variable's own kernel, as {name: kernel}. It takes the values in their own units.
    features, drop, categorical : names, optional
        Use only these columns; leave these out; read these as categories.
    serial : bool, optional
        Whether rows depend on their neighbours, as in a time series. By default their autocorrelation decides.
    progress : bool
        Show a progress bar, if stderr is a terminal.

    Returns
    -------
    Graph
        Its ``directed`` and ``undirected`` edges, each arrow's confidence, and the evidence on every pair.
    """
    if not (isinstance(alpha, Real) and 0 < alpha < 1):
        raise ValueError(f"alpha must lie between 0 and 1, not {alpha!r}")
    if max_depth is not None and not (isinstance(max_depth, Integral) and max_depth >= 0):
        raise ValueError(f"max_depth must be a whole number from 0 up, not {max_depth!r}")
    if not (isinstance(n_subsamples, Integral) and 0 <= n_subsamples <= MAX_SUBSAMPLES):
        raise ValueError(f"n_subsamples must be a whole number from 0 to {MAX_SUBSAMPLES:,}, not {n_subsamples!r}")
    check_bandwidth(bandwidth)
    if not (isinstance(lags, Integral) and lags >= 0):
        raise ValueError(f"lags must be a whole number from 0 up, not {lags!r}")
    if max_rows is not None and not (isinstance(max_rows, Integral) and max_rows >= 2 * MIN_ROWS):
        raise ValueError(f"max_rows must be a whole number from {2 * MIN_ROWS} up, not {max_rows!r}")
    if hidden and (lags or additive_noise):
        other = "lags" if lags else "additive noise"
        raise ValueError(f"hidden causes cannot be combined with {other}, whose method assumes that there are none")
    nodes = read_nodes(table, groups or {}, kernels or {}, features, drop, categorical, 1 if lags else 2)
    _check_size(nodes, lags, n_subsamples)
    knowledge = Knowledge.of(nodes.find, tiers, required_arrows, required_edges, forbidden_arrows, forbidden_edges)
    window, rng = Window.of(list(nodes.sources), int(lags)), np.random.default_rng(rng)
    seed, rows, notes = int(rng.integers(2**31)), np.arange(2 * lags, nodes.n_rows), []
    if max_rows is not None and len(rows) > max_rows:
        rows = np.sort(rng.choice(rows, max_rows, replace=False))
        notes.append(f"It used {max_rows:,} of the {nodes.n_rows:,} rows, drawn at random; max_rows sets how many.")
    sources = window.spread(nodes.sources, rows)
    # Given each variable's past, what is left of a series is independent from row to row.
    memory = serial_lag([sources[name] for name in sorted(nodes.sources)], bool(serial) if lags else serial)
    search = Search(float(alpha), max_depth, bandwidth, additive_noise, hidden, knowledge, window, memory, seed)
    console = Console(stderr=True)
    track = partial(track_on, console=console, transient=True) if progress and console.is_terminal else _quietly

    asked = [*combinations(sorted(nodes.sources), 2), *product(window.causes, sorted(nodes.sources))]
    edges: Counter[Arrow] = Counter()
    arrows: Counter[Arrow] = Counter()
    with one_blas_thread():
        finding = search.run(sources, track)
        for _ in track(range(n_subsamples), "Repeating on subsamples"):
            # A row that came twice would look like dependence, so rows are drawn without replacement.
            half = np.sort(rng.choice(rows, len(rows) // 2, replace=False))
            found = search.run(window.spread(nodes.sources, half), _quietly)
            links = [found.directions.link(a, b) for a, b in found.skeleton.edges()]
            edges.update(edge(link.a, link.b) for link in links)
            arrows.update((link.a, link.b) for link in links if link.marks in ("->", "o->"))

    pairs = []
    for pair in (_pair(a, b, finding, knowledge) for a, b in asked):
        if n_subsamples:
            counts = edges[edge(pair.a, pair.b)], arrows[pair.a, pair.b], arrows[pair.b, pair.a]
            either, forward, backward = (count / n_subsamples for count in counts)
            pair = replace(pair, edge_share=either, arrow_share=forward, reverse_share=backward)
        series, lag = window.origin(pair.a)
        pairs.append(replace(pair, a=series, lag=lag) if lag else pair)
    notes += [*_notes(finding, len(asked), max_depth), *[SERIAL_NOTE] * (memory > 0 and serial is None)]
    return Graph(
        names=tuple(nodes.sources),
        pairs=tuple(pairs),
        alpha=float(alpha),
        n_rows=len(rows),
        n_subsamples=int(n_subsamples),
        conflicts=(*_overruled(finding, knowledge), *finding.directions.all_conflicts()),
        notes=tuple(notes),
        kinds=nodes.kinds,
        left_out=nodes.left_out,
        hidden=bool(hidden),
        lags=int(lags),
        derived=dict(sorted(finding.derived.items())),
    )


def _quietly(items: Sequence[Any], _: str) -> Iterable[Any]:
    return items


def _check_size(nodes: Nodes, lags: int, n_subsamples: int) -> None:
    if (count := len(nodes.sources) * (1 + lags)) > MAX_VARIABLES:
        raise ValueError(f"a graph takes {MAX_VARIABLES} variables at most, and with {lags:,} lags there are {count:,}")
    if nodes.n_rows - 2 * lags < MIN_ROWS:
        raise ValueError(f"{lags:,} lags need at least {MIN_ROWS + 2 * lags:,} rows, not {nodes.n_rows}")
    if n_subsamples and nodes.n_rows < (needed := 2 * (MIN_ROWS + lags)):
        raise ValueError(f"subsamples take half of the rows, so they need {needed} rows, not {nodes.n_rows}")


def _pair(a: str, b: str, finding: Finding, knowledge: Knowledge) -> Pair:
    skeleton = finding.skeleton
    given, outcome = skeleton.evidence.get(edge(a, b), ((), None))
    is_apart = outcome is not None and outcome.pvalue > skeleton.alpha
    if (a, b) in knowledge.forbidden:
        link = Link(a, b, "", "forbidden")
    elif b in skeleton.neighbours[a]:
        link = finding.directions.link(a, b)
    else:
        link = Link(
            a, b, "", "separated" if is_apart else "within chance among so many pairs" if outcome else "too few rows"
        )
    pvalue, effect, n_rows = (outcome.pvalue, outcome.effect_size, outcome.n_rows) if outcome else (np.nan, np.nan, 0)
    separating_set = given if is_apart else None
    return Pair(link.a, link.b, link.marks, pvalue, effect, given, separating_set, n_rows, link.reason, link.confidence)


def _notes(finding: Finding, n_pairs: int, max_depth: int | None) -> Iterator[str]:
    skeleton, told = finding.skeleton, set()
    for name, inputs in sorted(finding.derived.items()):
        if (together := frozenset([name, *inputs])) not in told:
            told.add(together)
            yield (
                f"{name} is determined by {', '.join(inputs)}, or very nearly, so the data cannot always tell which of "
                "them an edge belongs to. Consider leaving one out."
            )
    if untested := n_pairs - len(skeleton.evidence):
        yield f"Pairs that share fewer than {MIN_ROWS} rows were not tested: {untested:,} of them."
    if (unsettled := skeleton.unsettled - skeleton.separated) and max_depth is not None:
        yield f"The tests stopped at depth {max_depth}, so some edges may be indirect."
    elif unsettled:
        yield f"For {len(unsettled):,} of the edges only the likeliest sets were tried, so some may be indirect."


def _overruled(finding: Finding, knowledge: Knowledge) -> Iterator[str]:
    """Where the user's edges and the tests disagree."""
    separated = finding.skeleton.separated
    for (a, b), (given, outcome) in sorted(finding.skeleton.evidence.items()):
        if (a, b) in knowledge.required and (a, b) in separated:
            condition = f" given {', '.join(given)}" * bool(given)
            yield f"{a} -- {b} is required, but no dependence shows{condition} (p = {outcome.pvalue:.2g})."
        if (a, b) in knowledge.forbidden and (a, b) not in separated:
            yield f"{a} -- {b} is forbidden, but nothing separates them (p = {outcome.pvalue:.2g})."
