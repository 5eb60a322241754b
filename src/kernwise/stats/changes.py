"""How each column differs between two samples, in shares of rows and in words."""

from collections.abc import Collection, Iterator

import numpy as np

from kernwise.bases import blocks
from kernwise.stats.result import ColumnEffect
from kernwise.stats.variables import Variable

_GRID = 1000


def column_effects(
    variables: list[Variable], m: int, pvalues: list[float], dates: Collection[str]
) -> Iterator[ColumnEffect]:
    """How the first ``m`` rows of each column, the reference, differ from the rest."""
    for part in blocks(len(variables), len(variables[0].values)):
        x, y = np.hsplit(np.array([variable.values for variable in variables[part]]), [m])
        missing = zip(*(np.isnan(side).mean(axis=1).tolist() for side in (x, y)), strict=True)
        found = zip(variables[part], pvalues[part], missing, _largest_gaps(x, y), strict=True)
        for variable, pvalue, (lacked, lacks), (value, before, after) in found:
            if max(lacked, lacks) == 1:
                distance, change = 0.0, ""
            elif variable.levels is None:
                place = (
                    f"after {np.datetime64(int(value // 1), 'D')}" if variable.name in dates else f"above {value:.6g}"
                )
                distance, change = abs(after - before), f"{place}: {1 - before:.1%} → {1 - after:.1%}"
            else:
                known = (side[~np.isnan(side)] for side in np.split(variable.values, [m]))
                distance, change = _levels_change(next(known), next(known), variable.levels)
            if abs(lacks - lacked) > distance:
                distance, change = abs(lacks - lacked), f"missing: {lacked:.1%} → {lacks:.1%}"
            yield ColumnEffect(variable.name, distance, pvalue, (lacked, lacks), change)


def _largest_gaps(x: np.ndarray, y: np.ndarray) -> list[list[float]]:
    """Where each column's Kolmogorov–Smirnov distance is reached, and the share of each sample up to that value.

    The (columns, rows) samples are sorted in place.
    """
    x.sort()
    y.sort()
    grid = np.hstack([side[:, :: 1 + side.shape[1] // _GRID] for side in (x, y)])
    before, after = (
        np.array([own.searchsorted(at, "right") for own, at in zip(side, grid, strict=True)])
        / np.count_nonzero(~np.isnan(side), axis=1, keepdims=True).clip(1)
        for side in (x, y)
    )
    at = np.arange(len(grid)), np.where(np.isnan(grid), -1, np.abs(after - before)).argmax(axis=1)
    return np.column_stack([grid[at], before[at], after[at]]).tolist()


def _levels_change(x: np.ndarray, y: np.ndarray, levels: list[str]) -> tuple[float, str]:
    """The total variation distance, and the level that changed most.

    Levels under 1% of both samples are pooled, or chance alone would set columns with many levels far apart.
    """
    shares = np.array([np.bincount(side.astype(int), minlength=len(levels)) / len(side) for side in (x, y)])
    common = shares.max(axis=0) >= np.maximum(0.01, 2.5 / min(len(x), len(y)))
    before, after = np.column_stack([shares[:, common], shares[:, ~common].sum(axis=1)])
    names = [f"{level[:40]!r}" if level else "one topic" for level in np.array(levels, object)[common]]
    at = np.abs(after - before).argmax()
    change = f"{[*names, 'rare levels'][at]}: {before[at]:.1%} → {after[at]:.1%}"
    return float(np.abs(after - before).sum() / 2), change
