"""Plots of predictions."""

from collections.abc import Mapping
from statistics import NormalDist

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import PercentFormatter
from numpy.typing import ArrayLike

from kernwise.plots.canvas import BLUE, GREY, ORANGE, dots, labelled_axes, plain, some_rows, vectors


def fit_with_band(
    x: ArrayLike,
    mean: ArrayLike,
    lower: ArrayLike,
    upper: ArrayLike,
    *,
    data: tuple[ArrayLike, ArrayLike] | None = None,
    xlabel: str = "x",
    ylabel: str = "y",
    ax: Axes | None = None,
) -> Axes:
    """Draw a prediction and its interval along one input, in any order, and the observed ``data`` (x, y)."""
    x, mean, lower, upper = vectors(x=x, mean=mean, lower=lower, upper=upper)
    ax = labelled_axes(ax, xlabel, ylabel)
    rows = np.argsort(x, kind="stable")[some_rows(len(x))]
    ax.fill_between(x[rows], lower[rows], upper[rows], color=BLUE, alpha=0.2, linewidth=0, label="interval")
    ax.plot(x[rows], mean[rows], color=BLUE, linewidth=1.3, label="prediction")
    if data is not None:
        inputs, observed = vectors(x=data[0], y=data[1])
        rows = some_rows(len(inputs))
        ax.scatter(inputs[rows], observed[rows], color=GREY, label="observed", **dots(len(rows)))
    ax.legend(frameon=False)
    return ax


def predicted_against_actual(
    y: ArrayLike,
    mean: ArrayLike,
    lower: ArrayLike | None = None,
    upper: ArrayLike | None = None,
    *,
    name: str = "y",
    ax: Axes | None = None,
) -> Axes:
    """Draw each prediction against the actual value. Given intervals, mark the rows that they miss."""
    y, mean = vectors(y=y, mean=mean)
    ax = labelled_axes(ax, f"actual {name}", f"predicted {name}")
    rows = some_rows(len(y))
    if lower is None or upper is None:
        ax.scatter(y[rows], mean[rows], color=BLUE, **dots(len(rows)))
    else:
        _, lower, upper = vectors(y=y, lower=lower, upper=upper)
        inside = ((lower <= y) & (y <= upper))[rows]
        for part, color, label in ((rows[inside], BLUE, "inside its interval"), (rows[~inside], ORANGE, "outside")):
            ax.scatter(y[part], mean[part], color=color, label=label, **dots(len(rows)))
        ax.legend(frameon=False, loc="upper left")
    ends = [min(y[rows].min(), mean[rows].min()), max(y[rows].max(), mean[rows].max())]
    ax.plot(ends, ends, color=GREY, linewidth=1, linestyle="--")
    ax.locator_params(nbins=6)
    return ax


def calibration(y: ArrayLike, mean: ArrayLike, std: ArrayLike, *, ax: Axes | None = None) -> Axes:
    """Draw the share of rows inside each central normal interval against its level.

    The band shows where the curve of a calibrated model lies, 95 times in 100, with this many independent rows.
    """
    y, mean, std = vectors(y=y, mean=mean, std=std)
    ax = labelled_axes(ax, "level of the interval", "share of rows inside")
    levels = np.linspace(0.01, 0.99, 99)
    inside = [np.mean(np.abs(y - mean) <= width * std) for width in map(NormalDist().inv_cdf, 0.5 + levels / 2)]
    chance = 1.96 * np.sqrt(levels * (1 - levels) / len(y))
    ax.fill_between(levels, levels - chance, levels + chance, color=GREY, alpha=0.2, linewidth=0, label="calibrated")
    ax.plot(levels, inside, color=BLUE, label="this model")
    ax.set(xlim=(0, 1), ylim=(0, 1))
    for axis in (ax.xaxis, ax.yaxis):
        axis.set_major_formatter(PercentFormatter(1))
    ax.legend(frameon=False, loc="upper left")
    return ax


def column_importances(
    importances: Mapping[str, float], *, top: int = 15, xlabel: str = "importance", ax: Axes | None = None
) -> Axes:
    """Draw the ``top`` most important columns as bars."""
    names = sorted(importances, key=importances.__getitem__, reverse=True)[:top]
    ax = labelled_axes(ax, xlabel, "")
    ax.barh(range(len(names)), [importances[name] for name in names], color=BLUE)
    ax.set_yticks(range(len(names)), [plain(name, 28) for name in names])
    ax.invert_yaxis()
    return ax
