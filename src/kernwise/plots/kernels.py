"""Plots of what a kernel has learned."""

import numpy as np
from matplotlib.axes import Axes
from numpy.typing import ArrayLike

from kernwise.plots.canvas import dots, labelled_axes, plain, some_rows, vectors


def learned_features(features: ArrayLike, y: ArrayLike, *, name: str = "y", ax: Axes | None = None) -> Axes:
    """Draw (n, d) features coloured by the target. More than two are reduced to their two principal axes."""
    points = np.asarray(features, float).reshape(len(np.asarray(features)), -1)
    _, y = vectors(features=points[:, 0], y=y)
    rows = some_rows(len(y))
    points, y = points[rows], y[rows]
    labels = ("feature 1", "feature 2")
    if points.shape[1] == 1:
        points, labels = np.column_stack([points, y]), ("feature", name)
    elif points.shape[1] > 2:
        points = points - points.mean(axis=0)
        points = points @ np.linalg.svd(points, full_matrices=False)[2][:2].T
        labels = ("principal axis 1 of the features", "principal axis 2")
    ax = labelled_axes(ax, *labels)
    ax.figure.colorbar(ax.scatter(points[:, 0], points[:, 1], c=y, **dots(len(y))), ax=ax, label=plain(name))
    return ax


def spectral_density(
    frequencies: ArrayLike, density: ArrayLike, *, label: str | None = None, ax: Axes | None = None
) -> Axes:
    """Draw a density along one frequency axis, on a log scale. Call it again with ``ax`` to compare kernels."""
    frequencies, density = vectors(frequencies=frequencies, density=density)
    ax = labelled_axes(ax, "frequency", "spectral density")
    ax.plot(frequencies, density, label=None if label is None else plain(label))
    # A Gaussian's tails fall for ever, and would squeeze the peaks into a line.
    peaks = [np.max(line.get_ydata()) for line in ax.lines]
    if min(peaks) > 0:
        lowest = min(np.min(line.get_ydata()) for line in ax.lines)
        ax.set(yscale="log", ylim=(max(lowest / 2, min(peaks) * 1e-8), 2 * max(peaks)))
    if label is not None:
        ax.legend(frameon=False)
    return ax


def kernel_matrix(
    matrix: ArrayLike, *, sort_by: ArrayLike | None = None, name: str = "y", ax: Axes | None = None
) -> Axes:
    """Draw an (n, n) kernel matrix, with its rows and columns in the order of ``sort_by``, which is called ``name``."""
    matrix = np.asarray(matrix)
    if matrix.ndim != 2 or matrix.shape[0] != matrix.shape[1]:
        raise ValueError(f"expected a square matrix, and got the shape {matrix.shape}")
    label = "row" if sort_by is None else name
    ax = labelled_axes(ax, label, label)
    if sort_by is not None:
        _, keys = vectors(matrix=matrix[0], sort_by=sort_by)
        order = np.argsort(keys, kind="stable")
        matrix = matrix[np.ix_(order, order)]
        ticks = np.linspace(0, len(order) - 1, 5).round().astype(int)
        for axis in (ax.xaxis, ax.yaxis):
            axis.set_ticks(ticks, [f"{key:.3g}" for key in keys[order[ticks]]])
    ax.figure.colorbar(ax.imshow(matrix), ax=ax, label="kernel", shrink=0.8)
    return ax
