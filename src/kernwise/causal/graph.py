"""A causal graph, with the evidence for each pair of variables."""

import json
from dataclasses import asdict, dataclass
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    import networkx as nx
    from matplotlib.axes import Axes

_SHARES = ("edge_share", "arrow_share", "reverse_share")


@dataclass(frozen=True)
class Pair:
    """The evidence on two variables.

    Attributes
    ----------
    a, b : str
    edge : "->", "--" or ""
        An arrow from ``a`` to ``b``, an edge without a direction, or no edge.
    pvalue, effect_size, given, n_rows
        Of the pair's test with the largest p-value. The p-value is NaN if they share too few rows for any.
    separating_set : tuple of str or None
        ``given``, if that test found no dependence.
    reason : str
        Why the edge has its direction, has none, or is absent.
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
    edge_share: float | None = None
    arrow_share: float | None = None
    reverse_share: float | None = None


@dataclass(frozen=True, repr=False)
class Graph:
    """What :func:`kernwise.discover` found. ``graph["a", "b"]`` is the :class:`Pair` of two variables.

    Attributes
    ----------
    names : tuple of str
        The variables, in the table's order.
    pairs : tuple of Pair
        Every pair of them, joined or not.
    alpha, n_rows, n_subsamples
        The level of each test, the table's rows, and the searches repeated on halves of them.
    conflicts : tuple of str
        Where tests disagree with each other or with the given knowledge.
    notes : tuple of str
        What to know about this run.
    kinds, left_out : dict
        How each used column was read, and why each other column is not used.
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

    @property
    def directed(self) -> set[tuple[str, str]]:
        """The arrows, as (cause, effect)."""
        return {(pair.a, pair.b) for pair in self.pairs if pair.edge == "->"}

    @property
    def undirected(self) -> set[tuple[str, str]]:
        """The edges without a direction, each once and with its names sorted."""
        return {(pair.a, pair.b) for pair in self.pairs if pair.edge == "--"}

    @property
    def edges(self) -> list[Pair]:
        """The pairs that are joined, arrows first."""
        return sorted((pair for pair in self.pairs if pair.edge), key=lambda p: (p.edge == "--", p.a, p.b))

    @property
    def unconnected(self) -> list[str]:
        """The variables without an edge."""
        joined = {name for pair in self.edges for name in (pair.a, pair.b)}
        return sorted(set(self.names) - joined)

    def __getitem__(self, names: tuple[str, str]) -> Pair:
        for pair in self.pairs:
            if (pair.a, pair.b) in (names, names[::-1]):
                return pair
        raise KeyError(f"{names!r} is not a pair of the graph's variables")

    def summary(self) -> str:
        """The counts of edges, variables and rows, in one line."""
        counts = [(len(self.directed), "arrow"), (len(self.undirected), "undirected edge")]
        found = " and ".join(f"{count:,} {word}{'s' * (count != 1)}" for count, word in counts)
        return f"{found} among {len(self.names)} variables, from {self.n_rows:,} rows at level {self.alpha:g}"

    def edge_table(self) -> list[list[str]]:
        """A header, and each edge in words."""
        rows = [["edge", "p-value", "effect", *["edge recurs", "arrow recurs"] * bool(self.n_subsamples), "direction"]]
        for pair in self.edges:
            arrow = f"{pair.arrow_share or 0:.0%}" * (pair.edge == "->")
            shares = [f"{pair.edge_share:.0%}", arrow] if self.n_subsamples else []
            numbers = f"{pair.pvalue:.2g}", f"{pair.effect_size:.2f}"
            rows.append([f"{pair.a} {pair.edge} {pair.b}", *numbers, *shares, pair.reason])
        return rows

    def __repr__(self) -> str:
        rows = self.edge_table()
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        lines = [self.summary(), *("  ".join(map(str.ljust, row, widths)).rstrip() for row in rows if len(rows) > 1)]
        lines += [f"no edge detected: {', '.join(self.unconnected)}"] * bool(self.unconnected)
        lines += [f"left out: {name} ({why})" for name, why in self.left_out.items() if why != "as asked"]
        lines += [f"conflict: {text}" for text in self.conflicts] + [f"note: {text}" for text in self.notes]
        return "\n".join(lines)

    def _record(self, pair: Pair) -> dict[str, Any]:
        return {key: value for key, value in asdict(pair).items() if self.n_subsamples or key not in _SHARES}

    def to_frame(self, backend: Any = "pandas") -> Any:
        """A row for every pair, with the fields of :class:`Pair`, as a "pandas", "polars" or "pyarrow" table."""
        import narwhals

        records = [self._record(pair) for pair in self.pairs]
        columns = {key: [record[key] for record in records] for key in records[0]}
        return narwhals.from_dict(columns, backend=backend).to_native()

    def to_networkx(self) -> "nx.DiGraph":
        """An undirected edge becomes two arcs. Each arc has the fields of its :class:`Pair`, and ``directed``."""
        import networkx as nx

        graph = nx.empty_graph(self.names, nx.DiGraph)
        for pair in self.edges:
            arcs = [(pair.a, pair.b), (pair.b, pair.a)][: 1 + (pair.edge == "--")]
            graph.add_edges_from(arcs, directed=pair.edge == "->", **self._record(pair))
        return graph

    def to_json(self) -> str:
        """Strict JSON, in which the numbers of a pair that was not tested are null."""
        untested = {"pvalue": None, "effect_size": None}
        pairs = [self._record(pair) | ({} if pair.n_rows else untested) for pair in self.pairs]
        edges = {"directed": sorted(self.directed), "undirected": sorted(self.undirected)}
        return json.dumps({"names": self.names} | edges | vars(self) | {"pairs": pairs}, indent=2, allow_nan=False)

    def to_dot(self) -> str:
        """The graph in Graphviz's language. Names are labels only, so any text is safe in them."""
        node = {name: f"n{position}" for position, name in enumerate(self.names)}
        lines = [f'{node[name]} [label="{_dot_text(name)}"];' for name in self.names]
        lines += [f"{node[p.a]} -> {node[p.b]}{' [dir=none]' * (p.edge == '--')};" for p in self.edges]
        return "digraph {\n" + "".join(f"  {line}\n" for line in lines) + "}\n"

    def plot(self, ax: "Axes | None" = None, beside: "Graph | None" = None) -> "Axes":
        """Draw the graph. Two graphs that are each drawn ``beside`` the other place their variables alike."""
        from kernwise.plots.graphs import causal_graph, graph_layout

        graphs = [self] if beside is None else [self, beside]
        links = sorted({(min(p.a, p.b), max(p.a, p.b)) for graph in graphs for p in graph.edges})
        places = graph_layout(sorted({name for graph in graphs for name in graph.names}), links)
        shares = {(p.a, p.b): p.edge_share for p in self.edges if p.edge_share is not None}
        return causal_graph({name: places[name] for name in self.names}, self.directed, self.undirected, shares, ax)


def _dot_text(text: str) -> str:
    printable = "".join(letter if letter.isprintable() else " " for letter in text)
    return printable.replace("\\", "\\\\").replace('"', '\\"').replace("&", "&amp;")
