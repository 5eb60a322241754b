"""Plots of how samples differ, and of how pairs fit."""

from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import LinearSegmentedColormap
from matplotlib.patches import Patch
from numpy.typing import ArrayLike

from kernwise.plots.canvas import BLUE, GREY, ORANGE, dots, labelled_axes, plain, some_rows, vectors

_BAND = 1.96


def likelihood_curve(
    bandwidths: ArrayLike, values: ArrayLike, best: float, median: float, *, ax: Axes | None = None
) -> Axes:
    """Draw a log likelihood against the bandwidth, and mark its maximum and the median heuristic.

    Parameters
    ----------
    bandwidths, values : (k,) arrays
        Rising bandwidths in the data's units, and the log likelihood per row at each.
    best, median : float
        The two bandwidths to mark.
    ax : Axes, optional
        By default those of a new figure.

    Returns
    -------
    Axes
    """
    bandwidths, values = vectors(bandwidths=bandwidths, values=values)
    ax = labelled_axes(ax, "bandwidth", "log pseudolikelihood per row")
    ax.plot(bandwidths, values, color=GREY)
    ax.axvline(best, color=BLUE, label=f"learned: {best:.3g}")
    ax.axvline(median, color=ORANGE, linestyle="--", label=f"median heuristic: {median:.3g}")
    # To the left the curve falls like −1/θ², which would flatten all the rest.
    depth = 1.1 * max(np.ptp(values[values.argmax() :]), 1)
    ax.set(xscale="log", ylim=(values.max() - depth, values.max() + depth / 10))
    ax.legend(frameon=False)
    return ax


def witness_curve(
    points: ArrayLike,
    mean: ArrayLike,
    std: ArrayLike,
    *,
    name: str = "x",
    labels: Sequence[str] = ("x", "y"),
    ax: Axes | None = None,
) -> Axes:
    """Draw a witness along one column with its 95% band, coloured where the band excludes 0.

    Parameters
    ----------
    points, mean, std : (p,) arrays
        Rising values of the column, and the witness's posterior there.
    name : str
        The column's.
    labels : (str, str)
        The two samples' names.
    ax : Axes, optional
        By default those of a new figure.

    Returns
    -------
    Axes
    """
    points, mean, std = vectors(points=points, mean=mean, std=std)
    ax = labelled_axes(ax, name, "witness")
    ax.fill_between(points, mean - _BAND * std, mean + _BAND * std, color=GREY, alpha=0.2, lw=0, label="95% band")
    for sign, colour, label in zip((1, -1), (BLUE, ORANGE), labels, strict=True):
        clear = sign * mean > _BAND * std
        ax.fill_between(points, 0, mean, where=clear, color=colour, alpha=0.6, lw=0, label=plain(f"more in {label}"))
    ax.axhline(0, color=GREY, linewidth=0.8)
    ax.plot(points, mean, color="black", linewidth=1.2)
    ax.legend(frameon=False)
    return ax


def witness_map(
    across: ArrayLike,
    up: ArrayLike,
    mean: ArrayLike,
    std: ArrayLike,
    *,
    names: Sequence[str] = ("column1", "column2"),
    labels: Sequence[str] = ("x", "y"),
    ax: Axes | None = None,
) -> Axes:
    """Draw a witness over two columns, outlined where its 95% band excludes 0.

    Parameters
    ----------
    across, up : (p,) and (q,) arrays
        Rising values of the two columns.
    mean, std : (q, p) arrays
    names, labels : (str, str)
        The names of the two columns, and of the two samples.
    ax : Axes, optional
        By default those of a new figure.

    Returns
    -------
    Axes
    """
    mean, std = np.asarray(mean), np.asarray(std)
    ax = labelled_axes(ax, *names)
    top = max(np.abs(mean).max(), _BAND * std.max())
    colours = LinearSegmentedColormap.from_list("witness", [ORANGE, "white", BLUE])
    image = ax.pcolormesh(across, up, mean, cmap=colours, vmin=-top, vmax=top, rasterized=True)
    margin = np.abs(mean) - _BAND * std
    if margin.min() < 0 < margin.max():
        ax.contour(across, up, margin, [0], colors="black", linewidths=0.7)
    ax.figure.colorbar(image, ax=ax, label="witness")
    keys = [
        Patch(color=colour, label=plain(f"more in {label}", 36))
        for colour, label in zip((BLUE, ORANGE), labels, strict=True)
    ]
    ax.legend(handles=keys, loc="upper center", bbox_to_anchor=(0.5, -0.15), ncols=2, frameon=False, fontsize="small")
    return ax


def two_histograms(
    first: ArrayLike, second: ArrayLike, *, name: str, labels: Sequence[str], ax: Axes | None = None
) -> Axes:
    """Draw the shares of two samples of numbers in common bins. The outer 0.5% falls in the outer bins.

    Parameters
    ----------
    first, second : (m,) and (n,) arrays
        Values that are not finite are left out.
    name : str
        The quantity's.
    labels : (str, str)
        The two samples' names.
    ax : Axes, optional
        By default those of a new figure.

    Returns
    -------
    Axes
    """
    sides = [np.asarray(side, float) for side in (first, second)]
    sides = [side[np.isfinite(side)] for side in sides]
    pooled = np.concatenate(sides)
    edges = np.histogram_bin_edges(np.quantile(pooled, [0.005, 0.995]), int(np.clip(len(pooled) ** 0.5, 8, 50)))
    ax = labelled_axes(ax, name, "share of rows")
    for side, colour, label in zip(sides, (BLUE, ORANGE), labels, strict=True):
        shares = np.histogram(side.clip(edges[0], edges[-1]), edges)[0] / max(len(side), 1)
        ax.stairs(shares, edges, fill=True, color=colour, alpha=0.5)
        # A legend skips a label that starts with an underscore.
        ax.patches[-1].set_label(" " + plain(label))
    ax.legend(frameon=False)
    return ax


def dependence(
    x: ArrayLike, y: ArrayLike, scores: ArrayLike, *, names: Sequence[str] = ("x", "y"), ax: Axes | None = None
) -> Axes:
    """Draw y against x, each pair coloured by its pointwise HSIC.

    Parameters
    ----------
    x, y, scores : (n,) arrays
    names : (str, str)
        Those of x and y.
    ax : Axes, optional
        By default those of a new figure.

    Returns
    -------
    Axes
    """
    x, y, scores = vectors(x=x, y=y, scores=scores)
    rows, ax = some_rows(len(x)), labelled_axes(ax, *names)
    top = np.quantile(np.abs(scores), 0.95) or 1.0
    colours = LinearSegmentedColormap.from_list("pairs", [ORANGE, "#c8c8c8", BLUE])
    points = ax.scatter(x[rows], y[rows], c=scores[rows], cmap=colours, vmin=-top, vmax=top, **dots(len(rows)))
    ax.figure.colorbar(points, ax=ax, label="pointwise HSIC")
    return ax
