"""kw.discover"""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache, partial
from itertools import combinations
from numbers import Integral, Real
from typing import Any

import numpy as np
from rich.console import Console
from rich.progress import track as track_on

from kernwise.causal.additive_noise import orient_by_noise
from kernwise.causal.colliders import judge_triples
from kernwise.causal.graph import Graph, Pair
from kernwise.causal.knowledge import Arrow, Knowledge, Pairs, edge
from kernwise.causal.nodes import read_nodes
from kernwise.causal.orientation import Orientation
from kernwise.causal.skeleton import Given, Skeleton, Track, find_skeleton
from kernwise.kernels import Kernel
from kernwise.solvers.optimize import one_blas_thread
from kernwise.stats.conditional import MIN_ROWS, Outcome, Source, Tester, check_bandwidth, make_term, serial_lag
from kernwise.stats.serial import SERIAL_NOTE
from kernwise.tables.table import Names

MAX_SUBSAMPLES = 1000


def discover(
    table: Any,
    alpha: float = 0.05,
    rng: Any = 0,
    *,
    tiers: Iterable[Any] = (),
    required_arrows: Pairs = (),
    required_edges: Pairs = (),
    forbidden_arrows: Pairs = (),
    forbidden_edges: Pairs = (),
    max_depth: int | None = None,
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
    """Find a causal graph by the PC algorithm, with kernel tests of conditional independence.

    It assumes no hidden common causes, no cycles, and faithfulness. An absent edge means only "not detected".

    Parameters
    ----------
    table : data frame, array of shape (n, d), or path
        Each test uses the rows that have all of its variables. An array's columns are named column1, column2, …
    alpha : float
        The level of each test.
    rng : int, numpy Generator or None
        Draws the inducing points and the subsamples.
    tiers : list of lists of names
        The earliest first. Nothing causes a variable of an earlier tier.
    required_arrows, required_edges, forbidden_arrows, forbidden_edges : lists of pairs of names
        An arrow is (cause, effect), and an edge has either direction. They hold whatever the data say.
    max_depth : int, optional
        Try every set of neighbours up to this size, and none larger. By default there is no limit, but for a variable
        with more than seven neighbours only the likeliest sets of three or more are tried.
    bandwidth : "auto", "median" or float
        "auto" learns the kernels by GP evidence. The others fix one Gaussian kernel on the normal scores.
    additive_noise : bool
        Also direct the edges on which effect = f(causes) + noise fits one way and is rejected the other.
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
        Its ``directed`` and ``undirected`` edges, and the evidence on every pair.
    """
    if not (isinstance(alpha, Real) and 0 < alpha < 1):
        raise ValueError(f"alpha must lie between 0 and 1, not {alpha!r}")
    if max_depth is not None and not (isinstance(max_depth, Integral) and max_depth >= 0):
        raise ValueError(f"max_depth must be a whole number from 0 up, not {max_depth!r}")
    if not (isinstance(n_subsamples, Integral) and 0 <= n_subsamples <= MAX_SUBSAMPLES):
        raise ValueError(f"n_subsamples must be a whole number from 0 to {MAX_SUBSAMPLES:,}, not {n_subsamples!r}")
    check_bandwidth(bandwidth)
    nodes = read_nodes(table, groups or {}, kernels or {}, features, drop, categorical)
    if n_subsamples and nodes.n_rows < 2 * MIN_ROWS:
        raise ValueError(f"subsamples take half of the rows, so they need {2 * MIN_ROWS} rows, not {nodes.n_rows}")
    knowledge = Knowledge.of(nodes.find, tiers, required_arrows, required_edges, forbidden_arrows, forbidden_edges)
    lag = serial_lag([nodes.sources[name] for name in sorted(nodes.sources)], serial)
    console, rng = Console(stderr=True), np.random.default_rng(rng)
    search = _Search(float(alpha), max_depth, bandwidth, additive_noise, knowledge, lag, int(rng.integers(2**31)))
    track = partial(track_on, console=console, transient=True, disable=not (progress and console.is_terminal))

    edges: Counter[Arrow] = Counter()
    arrows: Counter[Arrow] = Counter()
    with one_blas_thread():
        skeleton, orientation, notes = search.run(nodes.sources, track)
        for _ in track(range(n_subsamples), "Repeating on subsamples"):
            # A row that came twice would look like dependence, so rows are drawn without replacement.
            rows = np.sort(rng.choice(nodes.n_rows, nodes.n_rows // 2, replace=False))
            half = {name: source.take(rows) for name, source in nodes.sources.items()}
            found = search.run(half, lambda items, _: items)[1]
            edges.update((a, b) for a, around in found.neighbours.items() for b in around)
            arrows.update(list(found.reasons))

    pairs = [_pair(a, b, skeleton, orientation, knowledge) for a, b in combinations(sorted(nodes.sources), 2)]
    if n_subsamples:
        for index, pair in enumerate(pairs):
            counts = edges[pair.a, pair.b], arrows[pair.a, pair.b], arrows[pair.b, pair.a]
            either, forward, backward = (count / n_subsamples for count in counts)
            pairs[index] = replace(pair, edge_share=either, arrow_share=forward, reverse_share=backward)
    return Graph(
        names=tuple(nodes.sources),
        pairs=tuple(pairs),
        alpha=float(alpha),
        n_rows=nodes.n_rows,
        n_subsamples=int(n_subsamples),
        conflicts=(*_overruled(skeleton, knowledge), *orientation.conflicts, *orientation.unsupported_colliders()),
        notes=(*notes, *[SERIAL_NOTE] * (lag > 0 and serial is None)),
        kinds=nodes.kinds,
        left_out=nodes.left_out,
    )


@dataclass(frozen=True)
class _Search:
    alpha: float
    max_depth: int | None
    bandwidth: str | float
    additive_noise: bool
    knowledge: Knowledge
    lag: int
    seed: int

    def run(self, sources: dict[str, Source], track: Track) -> tuple[Skeleton, Orientation, list[str]]:
        terms = {name: make_term(source, self.bandwidth) for name, source in sources.items()}
        tester = Tester(terms, self.bandwidth, self.lag, self.seed)
        determined: dict[str, Given] = {}

        @cache
        def test(a: str, b: str, given: Given) -> Outcome | None:
            outcome = tester(a, b, given)
            # A variable is independent of everything given its own copy, which says nothing about its edges.
            for name, left in zip((a, b), tester.residuals([a, b], given), strict=True) if outcome and given else ():
                if terms[name].width and left.is_empty:
                    determined.setdefault(name, given)
                    return None
            return outcome

        skeleton = find_skeleton(list(sources), test, self.alpha, self.max_depth, self.knowledge, track)
        orientation = Orientation(
            skeleton.neighbours, judge_triples(skeleton, test, self.max_depth, track), self.knowledge
        )
        if self.additive_noise:
            orient_by_noise(orientation, tester, sources, self.alpha, track)
        notes = [
            f"{name} is determined by {', '.join(given)}, so the tests cannot tell their edges apart. Leave one out."
            for name, given in sorted(determined.items())
        ]
        if untested := len(sources) * (len(sources) - 1) // 2 - len(skeleton.evidence):
            notes.append(f"Pairs that share fewer than {MIN_ROWS} rows were not tested: {untested:,} of them.")
        if skeleton.unsettled and self.max_depth is not None:
            notes.append(f"The search stopped at depth {self.max_depth}, so some edges may be indirect.")
        elif skeleton.unsettled:
            notes.append(
                f"The graph is dense, which may point to a hidden cause. For {len(skeleton.unsettled):,} of its edges "
                "only the likeliest of the large separating sets were tried, so some may be indirect."
            )
        return skeleton, orientation, notes


def _pair(a: str, b: str, skeleton: Skeleton, orientation: Orientation, knowledge: Knowledge) -> Pair:
    given, outcome = skeleton.evidence.get((a, b), ((), None))
    if (a, b) in knowledge.forbidden:
        link, reason = "", "forbidden"
    elif b not in skeleton.neighbours[a]:
        link, reason = "", "separated" if outcome else "too few rows"
    elif arrow := next((arrow for arrow in ((a, b), (b, a)) if arrow in orientation.reasons), None):
        (a, b), link, reason = arrow, "->", orientation.reasons[arrow]
    else:
        link, reason = "--", "conflicting arrows" if edge(a, b) in orientation.disputed else "direction not identified"
    separating_set = given if edge(a, b) in skeleton.separated else None
    if outcome is None:
        return Pair(a, b, link, np.nan, np.nan, given, separating_set, 0, reason)
    return Pair(a, b, link, outcome.pvalue, outcome.effect_size, given, separating_set, outcome.n_rows, reason)


def _overruled(skeleton: Skeleton, knowledge: Knowledge) -> Sequence[str]:
    """Where the user's edges and the tests disagree."""
    lines = []
    for (a, b), (given, outcome) in sorted(skeleton.evidence.items()):
        if (a, b) in knowledge.required and (a, b) in skeleton.separated:
            condition = f" given {', '.join(given)}" * bool(given)
            lines.append(f"{a} -- {b} is required, but no dependence shows{condition} (p = {outcome.pvalue:.2g}).")
        if (a, b) in knowledge.forbidden and (a, b) not in skeleton.separated:
            lines.append(f"{a} -- {b} is forbidden, but nothing separates them (p = {outcome.pvalue:.2g}).")
    return lines
