"""A graph of named variables."""

import textwrap
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass

import networkx as nx
import numpy as np
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.patches import ArrowStyle
from matplotlib.path import Path
from matplotlib.text import Text

from kernwise.plots.canvas import BLUE, GREY, ORANGE, labelled_axes, plain

Link = tuple[str, str]
_BENDS = (0.0, 0.15, -0.15, 0.3, -0.3)
_COLOURS = {"->": BLUE, "o->": BLUE, "<->": ORANGE}
# An arrow with less confidence than this is drawn paler.
SURE = 0.9


@dataclass(frozen=True)
class Stroke:
    """An edge to draw from ``a``, which is ``lag`` rows earlier, to ``b``.

    ``marks`` are those of :class:`kernwise.causal.Pair`. With a ``share`` of subsamples under one half it is dashed.
    """

    a: str
    b: str
    marks: str = "->"
    confidence: float | None = None
    share: float | None = None
    lag: int = 0


class _Ends:
    """A matplotlib arrow style with a head, a ring or nothing at each end, of which its own styles lack the ring."""

    def __init__(self, marks: str) -> None:
        self._rings = marks[0] == "o", marks[-1] == "o"
        self._line = ArrowStyle("<|" * (marks[0] == "<") + "-" + "|>" * (marks[-1] == ">"))

    def __call__(self, path: Path, size: float, width: float, aspect: float = 1.0) -> tuple[list[Path], list[bool]]:
        points, radius, rings = np.array(path.vertices), size / 5, []
        for end in np.flatnonzero(self._rings) * -1:
            step = points[1] - points[end]
            step *= radius / (np.linalg.norm(step) + 1e-9)
            rings.append(Path.circle(points[end] + step, radius))
            points[end] += 2 * step
        paths, fills = self._line(Path(points, path.codes), size, width, aspect)  # type: ignore[operator]
        return [*paths, *rings], [*fills, *[False] * len(rings)]


def graph_layout(names: Sequence[str], links: Collection[Link]) -> dict[str, np.ndarray]:
    """A place in the unit square for each name, with distances that follow those along the links."""
    graph = nx.empty_graph(names)
    graph.add_edges_from(links)
    steps = nx.floyd_warshall_numpy(graph)
    # Parts that no link joins keep a little more than a link's length apart.
    apart = np.isinf(steps)
    wanted = np.where(apart, max(1.5, np.sqrt(len(names)) * 0.7), steps**0.85)
    distances = {a: dict(zip(names, row, strict=True)) for a, row in zip(names, wanted, strict=True)}
    starts = np.random.default_rng(0).normal(size=(max(1, min(12, 300 // len(names))), len(names), 2))
    layouts = [nx.kamada_kawai_layout(graph, distances, dict(zip(names, start, strict=True))) for start in starts]
    ends = np.array([[names.index(a), names.index(b)] for a, b in links], int).reshape(-1, 2)
    points = min((_spaced(_upright(np.array([*found.values()]))) for found in layouts), key=lambda p: _clutter(p, ends))
    return dict(zip(names, points, strict=True))


def _upright(points: np.ndarray) -> np.ndarray:
    """The points with their longest extent across the page, spread over the unit square."""
    points = points - points.mean(0)
    points = points @ np.linalg.svd(points, full_matrices=False)[2].T
    return 0.5 + (points - (points.max(0) + points.min(0)) / 2) / np.maximum(np.ptp(points, axis=0), np.ptp(points) / 3)


def _spaced(points: np.ndarray) -> np.ndarray:
    """The points pushed apart where they crowd, and further across than down, since names are wide."""
    room = np.array([1.0, 0.85]) / np.sqrt(len(points))
    for _ in range(60):
        apart = (points[:, None] - points) / room
        distance = np.linalg.norm(apart, axis=2, keepdims=True) + 1e-9
        points = (points + 0.25 * room * (apart / distance * (1 - distance).clip(0)).sum(1)).clip(0, 1)
    return points


def _clutter(points: np.ndarray, ends: np.ndarray) -> float:
    """The number of links that cross, plus a penalty for names that crowd each other."""
    start, along = points[ends[:, 0]], points[ends[:, 1]] - points[ends[:, 0]]
    left = ((points - start[:, None]) * (along[:, ::-1] * [-1, 1])[:, None]).sum(2)
    straddles = left[:, ends[:, 0]] * left[:, ends[:, 1]] < -1e-12
    gaps = np.linalg.norm(points - points[:, None], axis=2) * np.sqrt(len(points))
    return float((straddles & straddles.T).sum() + 4 * (1 - gaps / 0.7).clip(0).sum())


def _bend(start: np.ndarray, end: np.ndarray, others: np.ndarray) -> float:
    """The slightest curve that stays clear of the other names."""
    t = np.linspace(0, 1, 25)[:, None]
    across, enough = (end - start)[::-1] * [1, -1], 0.35 / np.sqrt(len(others) + 2)

    def clearance(bend: float) -> float:
        path = start + t * (end - start) + 2 * t * (1 - t) * bend * across
        return np.linalg.norm(path[:, None] - others, axis=2).min(initial=enough)

    return max(_BENDS, key=clearance)


def causal_graph(
    places: Mapping[str, np.ndarray], strokes: Iterable[Stroke], legend: Mapping[str, str], ax: Axes | None = None
) -> Axes:
    """Draw arrows in blue, edges that only a hidden cause explains in orange, and the others in grey.

    Parameters
    ----------
    places : dict of (2,) arrays
        Each name's place in the unit square, as :func:`graph_layout` gives it.
    strokes : iterable of Stroke
    legend : dict
        What to say below the graph of each kind of edge.
    ax : Axes, optional
        By default those of a new figure.

    Returns
    -------
    Axes
    """
    side = float(np.clip(1.3 * np.sqrt(len(places)), 4, 20))
    ax = _blank(ax, 1.5 * side, side + 0.2 * len(legend))
    size = float(np.clip(6.5 * ax.bbox.width / ax.figure.dpi / np.sqrt(len(places)), 4, 10))
    labels = {name: _label(ax, name, place, size) for name, place in places.items()}
    for stroke in strokes:
        others = np.array([place for name, place in places.items() if name not in (stroke.a, stroke.b)]).reshape(-1, 2)
        _draw(ax, stroke, labels[stroke.a], labels[stroke.b], _bend(places[stroke.a], places[stroke.b], others), size)
    if legend:
        lines = [Line2D([], [], color=_COLOURS.get(marks, GREY)) for marks in legend]
        texts = [f"a {marks} b: {text}" for marks, text in legend.items()]
        ax.legend(lines, texts, loc="upper center", bbox_to_anchor=(0.5, 0), frameon=False, fontsize=8)
    return ax


def series_graph(names: Sequence[str], lags: int, strokes: Iterable[Stroke], ax: Axes | None = None) -> Axes:
    """Draw a row for each series and a column for each lag, with the edges that end in the present."""
    ax = _blank(ax, float(np.clip(2.2 * (lags + 1.5), 5, 24)), float(np.clip(0.7 * len(names) + 1, 3, 24)))
    ax.set_xlim(-0.5 / (lags + 1), 1.25)
    inches = np.array([ax.bbox.width / (lags + 1.5), ax.bbox.height / len(names)]) / ax.figure.dpi
    size = float(np.clip(min(inches * [7, 22]), 4, 10))
    heights = np.linspace(1, 0, len(names)) if len(names) > 1 else [0.5]
    places = {
        (name, lag): np.array([1 - lag / lags, y])
        for name, y in zip(names, heights, strict=True)
        for lag in range(lags + 1)
    }
    # Edges must pass between the middle columns' boxes, so those hold no names.
    labels = {key: _label(ax, key[0] if key[1] in (0, lags) else "·", place, size) for key, place in places.items()}
    ax.set_ylim(-0.12, 1.25)
    for lag in range(lags + 1):
        ax.text(1 - lag / lags, 1.18, f"t − {lag}" if lag else "t", size=size, color=GREY, ha="center", va="center")
    for stroke in strokes:
        start, end = (stroke.a, stroke.lag), (stroke.b, 0)
        gap = names.index(stroke.a) - names.index(stroke.b)
        if stroke.lag:
            # An edge that would run through a box on its way swerves by a third of a row.
            bend = 0.7 * inches[1] / (inches[0] * stroke.lag) * (np.gcd(gap, stroke.lag) > 1)
        else:
            # Those between distant rows bulge to the right, where nothing else runs.
            bend = 0.6 * np.sign(gap) * (abs(gap) > 1)
        _draw(ax, stroke, labels[start], labels[end], bend, size)
    return ax


def _blank(ax: Axes | None, width: float, height: float) -> Axes:
    """Axes around the unit square, without a frame. Those of a new figure get this size in inches."""
    is_new, ax = ax is None, labelled_axes(ax, "", "")
    if is_new:
        ax.figure.set_size_inches(width, height)  # type: ignore[union-attr]
    ax.set(xlim=(-0.1, 1.1), ylim=(-0.08, 1.08))
    ax.set_axis_off()
    return ax


def _label(ax: Axes, name: str, place: np.ndarray, size: float) -> Text:
    box = {"boxstyle": "round,pad=0.35", "facecolor": "#f3f6fa", "edgecolor": GREY, "linewidth": 0.7}
    text = "\n".join(map(plain, textwrap.wrap(name if len(name) <= 42 else name[:41] + "…", 14)))
    return ax.text(place[0], place[1], text, size=size, ha="center", va="center", bbox=box, zorder=2)


def _draw(ax: Axes, stroke: Stroke, start: Text, end: Text, bend: float, size: float) -> None:
    share = 1.0 if stroke.share is None else stroke.share
    style = {
        "arrowstyle": _Ends(stroke.marks),
        "color": _COLOURS.get(stroke.marks, GREY),
        "alpha": 1.0 if stroke.confidence is None or stroke.confidence >= SURE else 0.45,
        "linestyle": "-" if share >= 0.5 else (0, (3, 2)),
        "linewidth": 0.7 + 0.8 * share,
        "connectionstyle": f"arc3,rad={bend}",
        "patchA": start.get_bbox_patch(),
        "patchB": end.get_bbox_patch(),
        "mutation_scale": 1.5 * size,
    }
    ax.annotate("", end.get_position(), start.get_position(), arrowprops=style, zorder=3)
