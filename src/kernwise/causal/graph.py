"""A causal graph, with the evidence for each pair of variables."""

import json
import math
from dataclasses import asdict, dataclass, field
from typing import TYPE_CHECKING, Any

from kernwise.causal.lags import lagged_name

if TYPE_CHECKING:
    import networkx as nx
    from matplotlib.axes import Axes

_SHARES = ("edge_share", "arrow_share", "reverse_share")
# What each kind of edge says, without and with hidden causes.
_MEANINGS = {"->": "a acts on b directly", "--": "one acts on the other, and the data do not say which"}
_HIDDEN_MEANINGS = {
    "->": "a is a cause of b, perhaps through hidden variables",
    "<->": "neither causes the other: something hidden causes both",
    "o->": "b does not cause a: a causes b, or something hidden causes both",
    "o-o": "either may cause the other, or something hidden may cause both",
    "--": "both bear on which rows are in the table",
    "-o": "a causes b, or bears on which rows are in the table",
}
_DOT_ENDS = {
    "->": "",
    "--": " [dir=none]",
    "<->": " [dir=both]",
    "o->": " [dir=both, arrowtail=odot]",
    "o-o": " [dir=both, arrowtail=odot, arrowhead=odot]",
    "-o": " [arrowhead=odot]",
}


@dataclass(frozen=True)
class Pair:
    """The evidence on two variables.

    Attributes
    ----------
    a, b : str
    edge : str
        "->" is an arrow from ``a`` to ``b``, "--" an edge without a direction, and "" no edge. With hidden causes it
        may also be "<->", "o->", "o-o" or "-o", which :meth:`Graph.legend` explains.
    pvalue, effect_size, given, n_rows
        Of the test that decided whether there is an edge; for an edge, its weakest. They say nothing of its direction.
        The p-value is NaN if the two share too few rows for any test.
    separating_set : tuple of str or None
        ``given``, if that test found no dependence.
    reason : str
        Why the edge has its direction, has none, or is absent.
    confidence : float or None
        How sure the direction is, if the edge has one: up to 0.99 from the data, and 1 from knowledge or from time.
    lag : int
        By how many rows ``a`` comes before ``b``.
    edge_share, arrow_share, reverse_share : float or None
        The share of subsamples with any edge between the two, with a → b, and with b → a.
    """

    a: str
    b: str
    edge: str
    pvalue: float
    effect_size: float
    given: tuple[str, ...]
    separating_set: tuple[str, ...] | None
    n_rows: int
    reason: str
    confidence: float | None = None
    lag: int = 0
    edge_share: float | None = None
    arrow_share: float | None = None
    reverse_share: float | None = None


@dataclass(frozen=True, repr=False)
class Graph:
    """What :func:`kernwise.discover` found. ``graph["a", "b"]`` is the :class:`Pair` of two variables.

    In a series, ``graph["a", 2, "b"]`` is that of b and of a two rows earlier.

    Attributes
    ----------
    names : tuple of str
        The variables, in the table's order.
    pairs : tuple of Pair
        Every pair of them, joined or not.
    alpha, n_rows, n_subsamples
        The level of each test, the rows that were used, and the searches repeated on halves of them.
    conflicts : tuple of str
        Where tests disagree with each other or with the given knowledge.
    notes : tuple of str
        What to know about this run.
    kinds, left_out : dict
        How each used column was read, and why each other column is not used.
    hidden, lags
        Whether hidden causes were allowed for, and how many rows back causes were sought.
    derived : dict
        For each variable that is a function of others, those others.
    """

    names: tuple[str, ...]
    pairs: tuple[Pair, ...]
    alpha: float
    n_rows: int
    n_subsamples: int
    conflicts: tuple[str, ...]
    notes: tuple[str, ...]
    kinds: dict[str, str]
    left_out: dict[str, str]
    hidden: bool = False
    lags: int = 0
    derived: dict[str, tuple[str, ...]] = field(default_factory=dict)

    def _with(self, *marks: str) -> set[tuple[str, str]]:
        return {(pair.a, pair.b) for pair in self.pairs if pair.edge in marks and not pair.lag}

    @property
    def directed(self) -> set[tuple[str, str]]:
        """The arrows within a row, as (cause, effect)."""
        return self._with("->")

    @property
    def undirected(self) -> set[tuple[str, str]]:
        """The edges without an arrowhead, each once and with its names sorted."""
        return {(min(pair), max(pair)) for pair in self._with("--", "o-o", "-o")}

    @property
    def bidirected(self) -> set[tuple[str, str]]:
        """With hidden causes, the pairs that only such a cause joins, with their names sorted."""
        return self._with("<->")

    @property
    def partly_directed(self) -> set[tuple[str, str]]:
        """With hidden causes, the pairs a o-> b: a causes b, or something hidden causes both."""
        return self._with("o->")

    @property
    def lagged(self) -> set[tuple[str, int, str]]:
        """In a series, the arrows from an earlier row, as (cause, lag, effect)."""
        return {(pair.a, pair.lag, pair.b) for pair in self.pairs if pair.edge and pair.lag}

    @property
    def edges(self) -> list[Pair]:
        """The pairs that are joined, arrows first."""
        kinds = list(_HIDDEN_MEANINGS)
        return sorted((pair for pair in self.pairs if pair.edge), key=lambda p: (kinds.index(p.edge), p.a, p.b, p.lag))

    @property
    def unconnected(self) -> list[str]:
        """The variables without an edge."""
        joined = {name for pair in self.edges for name in (pair.a, pair.b)}
        return sorted(set(self.names) - joined)

    def __getitem__(self, names: tuple[str, str] | tuple[str, int, str]) -> Pair:
        for pair in self.pairs:
            same_row = [(pair.a, pair.b), (pair.b, pair.a), (pair.b, 0, pair.a)] * (not pair.lag)
            if names in [(pair.a, pair.lag, pair.b), *same_row]:
                return pair
        raise KeyError(f"{names!r} is not a pair of the graph's variables")

    def summary(self) -> str:
        """The counts of edges, variables and rows, in one line."""
        counts = [(len(self.lagged), "lagged arrow")] * bool(self.lags)
        counts += [(len(self.directed), "same-time arrow" if self.lags else "arrow")]
        counts += [
            (len(self.bidirected), "hidden cause"),
            (len(self.partly_directed), "partly directed edge"),
        ] * self.hidden
        *first, last = (
            f"{n:,} {word}{'s' * (n != 1)}" for n, word in [*counts, (len(self.undirected), "undirected edge")]
        )
        size = f"{len(self.names)} variable{'s' * (len(self.names) != 1)}, from {self.n_rows:,} rows"
        return f"{', '.join(first)} and {last} among {size} at level {self.alpha:g}"

    def legend(self) -> dict[str, str]:
        """What each kind of edge in this graph says of a and b, in words."""
        used = {pair.edge for pair in self.pairs}
        return {
            marks: text for marks, text in (_HIDDEN_MEANINGS if self.hidden else _MEANINGS).items() if marks in used
        }

    def edge_table(self) -> list[list[str]]:
        """A header, and each edge in words."""
        recurs = ["edge recurs", "arrow recurs"] * bool(self.n_subsamples)
        rows = [["edge", "arrow confidence", "dependence p-value", "effect", *recurs, "direction"]]
        for pair in self.edges:
            arrow = f"{pair.arrow_share or 0:.0%}" * (pair.edge in ("->", "o->"))
            shares = [f"{pair.edge_share:.0%}", arrow] if self.n_subsamples else []
            sure = "" if pair.confidence is None else "given" if pair.confidence == 1 else f"{pair.confidence:.0%}"
            numbers = sure, f"{pair.pvalue:.2g}", f"{pair.effect_size:.2f}"
            rows.append([f"{lagged_name(pair.a, pair.lag)} {pair.edge} {pair.b}", *numbers, *shares, pair.reason])
        return rows

    def __repr__(self) -> str:
        rows = self.edge_table()
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        lines = [self.summary(), *("  ".join(map(str.ljust, row, widths)).rstrip() for row in rows if len(rows) > 1)]
        lines += [f"a {marks} b: {text}" for marks, text in self.legend().items() if self.hidden]
        lines += [f"no edge detected: {', '.join(self.unconnected)}"] * bool(self.unconnected)
        lines += [f"left out: {name} ({why})" for name, why in self.left_out.items() if why != "as asked"]
        lines += [f"conflict: {text}" for text in self.conflicts] + [f"note: {text}" for text in self.notes]
        return "\n".join(lines)

    def _record(self, pair: Pair) -> dict[str, Any]:
        unused = [*_SHARES * (not self.n_subsamples), *["lag"] * (not self.lags)]
        return {key: value for key, value in asdict(pair).items() if key not in unused}

    def to_frame(self, backend: Any = "pandas") -> Any:
        """A row for every pair, with the fields of :class:`Pair`, as a "pandas", "polars" or "pyarrow" table."""
        import narwhals

        records = [self._record(pair) for pair in self.pairs]
        columns = {key: [record[key] for record in records] for key in records[0]}
        columns["confidence"] = [math.nan if value is None else value for value in columns["confidence"]]
        return narwhals.from_dict(columns, backend=backend).to_native()

    def to_networkx(self) -> "nx.DiGraph":
        """An edge with no one direction becomes two arcs. Each arc has its :class:`Pair`'s fields, and ``directed``.

        A series gives a ``MultiDiGraph``, whose keys are the lags.
        """
        import networkx as nx

        graph = nx.empty_graph(self.names, nx.MultiDiGraph if self.lags else nx.DiGraph)
        for pair in self.edges:
            arcs = [(pair.a, pair.b), (pair.b, pair.a)][: 1 if pair.edge in ("->", "o->") else 2]
            keyed = [(*arc, pair.lag) for arc in arcs] if self.lags else arcs
            graph.add_edges_from(keyed, directed=pair.edge == "->", **self._record(pair))
        return graph

    def to_json(self) -> str:
        """Strict JSON, in which the numbers of a pair that was not tested are null."""
        untested = {"pvalue": None, "effect_size": None}
        pairs = [self._record(pair) | ({} if pair.n_rows else untested) for pair in self.pairs]
        kinds = [
            "directed",
            "undirected",
            *["bidirected", "partly_directed"] * self.hidden,
            *["lagged"] * bool(self.lags),
        ]
        edges = {kind: sorted(getattr(self, kind)) for kind in kinds} | {"legend": self.legend()}
        return json.dumps({"names": self.names} | edges | vars(self) | {"pairs": pairs}, indent=2, allow_nan=False)

    def to_dot(self) -> str:
        """The graph in Graphviz's language. Names are labels only, so any text is safe in them."""
        node = {name: f"n{position}" for position, name in enumerate(self.names)}
        lines = [f'{node[name]} [label="{_dot_text(name)}"];' for name in self.names]
        for pair in self.edges:
            style = f' [label="lag {pair.lag}"]' if pair.lag else _DOT_ENDS[pair.edge]
            lines.append(f"{node[pair.a]} -> {node[pair.b]}{style};")
        if self.hidden:
            lines.append('label="' + "".join(f"a {marks} b: {text}\\l" for marks, text in self.legend().items()) + '";')
        return "digraph {\n" + "".join(f"  {line}\n" for line in lines) + "}\n"

    def plot(self, ax: "Axes | None" = None, beside: "Graph | None" = None) -> "Axes":
        """Draw the graph. Two graphs that are each drawn ``beside`` the other place their variables alike.

        A series gets a row for each variable and a column for each lag.
        """
        from kernwise.plots.graphs import Stroke, causal_graph, graph_layout, series_graph

        strokes = [Stroke(p.a, p.b, p.edge, p.confidence, p.edge_share, p.lag) for p in self.edges]
        if self.lags:
            return series_graph(self.names, self.lags, strokes, ax)
        graphs = [self] if beside is None else [self, beside]
        links = sorted({(min(p.a, p.b), max(p.a, p.b)) for graph in graphs for p in graph.edges if p.a != p.b})
        places = graph_layout(sorted({name for graph in graphs for name in graph.names}), links)
        return causal_graph(
            {name: places[name] for name in self.names}, strokes, self.legend() if self.hidden else {}, ax
        )


def _dot_text(text: str) -> str:
    printable = "".join(letter if letter.isprintable() else " " for letter in text)
    return printable.replace("\\", "\\\\").replace('"', '\\"').replace("&", "&amp;")
