"""How each column differs between two samples: a test statistic, and an effect size in shares of rows."""

import numpy as np
import torch

from kernwise.bases import blocks
from kernwise.stats.bins import Bins
from kernwise.stats.result import ColumnEffect
from kernwise.stats.variables import Variable

_LEVELS = 24
_QUANTILE_ROWS = 20_000
_EFFECT_GRID = 1000


def _common(values: np.ndarray, size: int) -> np.ndarray:
    """For each level its rank by count, with all but the commonest pooled in the last."""
    counts = np.bincount(values[~np.isnan(values)].astype(int), minlength=size)
    return np.argsort(np.argsort(-counts, kind="stable")).clip(max=_LEVELS - 1)


def _features(variable: Variable, index: np.ndarray, count: int) -> np.ndarray:
    """(bins, features) sums of standardised indicators: Anderson–Darling's for numbers, and χ²'s for categories."""
    values = np.ascontiguousarray(variable.values)
    absent = np.isnan(values)
    if variable.levels is not None:
        level = _common(values, len(variable.levels))[np.nan_to_num(values).astype(int)]
    else:
        known = np.sort(values[~absent][:: 1 + len(values) // _QUANTILE_ROWS])
        level = np.zeros(len(values), np.uint8)
        # A cut also falls just below the largest value, or a rare 1 among zeros would have none.
        cuts = [*known[len(known) * np.arange(1, _LEVELS - 1) // (_LEVELS - 1)], known[0]] if len(known) else []
        for cut in np.unique(cuts):
            level += values > cut if cut < known[-1] else values >= cut
    level = np.where(absent, _LEVELS, level)
    counts = np.bincount(index * (_LEVELS + 1) + level, minlength=count * (_LEVELS + 1)).reshape(count, -1) * 1.0
    if variable.levels is None:
        occupied = counts[:, :-1].any(axis=0)
        counts[:, :-1] = counts[:, :-1].cumsum(axis=1) * occupied
    share = counts.sum(axis=0) / len(values)
    weights = np.append(np.full(_LEVELS, 1 / max(int(np.count_nonzero(share[:-1])), 1)), 0.5)
    centred = counts - np.outer(np.bincount(index, minlength=count), share)
    return centred * np.sqrt(weights / np.maximum(share * (1 - share), 1e-12)) * (share < 1)


def resampled_marginals(variables: list[Variable], bins: Bins) -> np.ndarray:
    """(columns, 1 + resamples) values of each column's own MMD², with a kernel on its ranks or levels."""
    index, count = np.empty(len(bins.order), int), len(bins.sizes)
    index[bins.order.numpy()] = bins.index.numpy()
    values = []
    for part in blocks(len(variables), count**2):
        features = torch.tensor(np.array([_features(variable, index, count) for variable in variables[part]]))
        values.append(bins.mmd_squared(features @ features.mT, within=False))
    return np.concatenate(values)


def column_effect(variable: Variable, m: int, pvalue: float, is_date: bool) -> ColumnEffect:
    """How the first ``m`` rows, the reference, differ from the rest."""
    sides = variable.values[:m], variable.values[m:]
    x, y = (side[~np.isnan(side)] for side in sides)
    missing = 1 - len(x) / m, 1 - len(y) / len(sides[1])
    distance, change = 0.0, ""
    if len(x) and len(y):
        levels = variable.levels
        distance, change = _numbers_change(x, y, is_date) if levels is None else _levels_change(x, y, levels)
    if abs(missing[1] - missing[0]) > distance:
        distance, change = abs(missing[1] - missing[0]), f"missing: {missing[0]:.1%} → {missing[1]:.1%}"
    return ColumnEffect(variable.name, distance, pvalue, missing, change)


def _numbers_change(x: np.ndarray, y: np.ndarray, is_date: bool) -> tuple[float, str]:
    """The Kolmogorov–Smirnov distance, and where it is reached."""
    x, y = np.sort(x), np.sort(y)
    grid = np.concatenate([side[:: 1 + len(side) // _EFFECT_GRID] for side in (x, y)])
    before, after = (np.searchsorted(side, grid, side="right") / len(side) for side in (x, y))
    at = np.abs(after - before).argmax()
    place = f"after {np.datetime64(int(grid[at] // 1), 'D')}" if is_date else f"above {grid[at]:.6g}"
    return float(abs(after[at] - before[at])), f"{place}: {1 - before[at]:.1%} → {1 - after[at]:.1%}"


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
