"""A graph of named variables."""

import textwrap
from collections.abc import Collection, Mapping, Sequence

import networkx as nx
import numpy as np
from matplotlib.axes import Axes

from kernwise.plots.canvas import BLUE, GREY, labelled_axes, plain

Link = tuple[str, str]
_BENDS = (0.0, 0.15, -0.15, 0.3, -0.3)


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
    places: Mapping[str, np.ndarray],
    directed: Collection[Link],
    undirected: Collection[Link],
    shares: Mapping[Link, float] | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Draw arrows in blue and undirected edges in grey. An edge with a share under one half is dashed.

    Parameters
    ----------
    places : dict of (2,) arrays
        Each name's place in the unit square, as :func:`graph_layout` gives it.
    directed, undirected : collections of (name, name)
    shares : dict, optional
        From 0 to 1 for each edge, such as the share of subsamples that have it.
    ax : Axes, optional
        By default those of a new figure.

    Returns
    -------
    Axes
    """
    is_new, ax = ax is None, labelled_axes(ax, "", "")
    if is_new:
        side = float(np.clip(1.3 * np.sqrt(len(places)), 4, 20))
        ax.figure.set_size_inches(1.5 * side, side)  # type: ignore[union-attr]
    ax.set(xlim=(-0.1, 1.1), ylim=(-0.08, 1.08))
    ax.set_axis_off()
    size = float(np.clip(6.5 * ax.bbox.width / ax.figure.dpi / np.sqrt(len(places)), 4, 10))
    box = {"boxstyle": "round,pad=0.35", "facecolor": "#f3f6fa", "edgecolor": GREY, "linewidth": 0.7}
    labels = {}
    for name, place in places.items():
        text = "\n".join(map(plain, textwrap.wrap(name if len(name) <= 42 else name[:41] + "…", 14)))
        labels[name] = ax.text(place[0], place[1], text, size=size, ha="center", va="center", bbox=box, zorder=2)
    for a, b in sorted([*directed, *undirected]):
        others = np.array([place for name, place in places.items() if name not in (a, b)]).reshape(-1, 2)
        share = (shares or {}).get((a, b), 1.0)
        style = {
            "arrowstyle": "-|>" if (a, b) in directed else "-",
            "color": BLUE if (a, b) in directed else GREY,
            "linestyle": "-" if share >= 0.5 else (0, (3, 2)),
            "linewidth": 0.7 + 0.8 * share,
            "connectionstyle": f"arc3,rad={_bend(places[a], places[b], others)}",
            "patchA": labels[a].get_bbox_patch(),
            "patchB": labels[b].get_bbox_patch(),
            "mutation_scale": 1.5 * size,
        }
        ax.annotate("", tuple(places[b]), tuple(places[a]), arrowprops=style, zorder=3)
    return ax
