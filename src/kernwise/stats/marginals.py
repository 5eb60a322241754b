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


def _category_levels(variable: Variable) -> np.ndarray:
    return _common(variable.values, len(variable.levels or ()))[np.nan_to_num(variable.values).astype(int)]


def _quantile_levels(values: np.ndarray) -> np.ndarray:
    """Which of its column's quantile ranges each of the (columns, n) values is in."""
    known = np.sort(values[:, :: 1 + values.shape[1] // _QUANTILE_ROWS])
    last = (np.count_nonzero(~np.isnan(known), axis=1, keepdims=True) - 1).clip(0)
    cuts = np.take_along_axis(known, (last + 1) * np.arange(_LEVELS - 1) // (_LEVELS - 1), axis=1)
    # A cut falls just below the largest value, or a rare 1 among zeros would have none.
    cuts = np.minimum(cuts, np.nextafter(np.take_along_axis(known, last, axis=1), -np.inf))
    levels = np.zeros(values.shape, np.uint8)
    for cut in cuts.T:
        levels += values > cut[:, None]
    return levels


def _features(variables: list[Variable], index: np.ndarray, count: int) -> np.ndarray:
    """(columns, bins, features) sums of standardised indicators: Anderson–Darling's for numbers, else χ²'s."""
    values = np.array([variable.values for variable in variables])
    is_number, levels = np.array([variable.levels is None for variable in variables]), _quantile_levels(values)
    for at in np.flatnonzero(~is_number):
        levels[at] = _category_levels(variables[at])
    levels[np.isnan(values)] = _LEVELS
    cells = index * (_LEVELS + 1)
    counts = np.array([np.bincount(cells + own, minlength=count * (_LEVELS + 1)) for own in levels], float)
    counts = counts.reshape(len(variables), count, _LEVELS + 1)
    ordered = counts[is_number, :, :-1]
    counts[is_number, :, :-1] = ordered.cumsum(axis=2) * ordered.any(axis=1, keepdims=True)
    share = counts.sum(axis=1, keepdims=True) / len(index)
    used = np.count_nonzero(share[..., :-1], axis=2, keepdims=True).clip(1)
    weights = np.where(np.arange(_LEVELS + 1) < _LEVELS, 1 / used, 0.5) * (share < 1)
    counts -= np.bincount(index, minlength=count)[:, None] * share
    return counts * np.sqrt(weights / np.maximum(share * (1 - share), 1e-12))


def resampled_marginals(variables: list[Variable], bins: Bins) -> np.ndarray:
    """(columns, 1 + resamples) values of each column's own MMD², with a kernel on its ranks or levels."""
    index, count = np.empty(len(bins.order), int), len(bins.sizes)
    index[bins.order.numpy()] = bins.index.numpy()
    parts = blocks(len(variables), max(len(index), 4 * count * _LEVELS))
    return np.concatenate([bins.mmd_of_features(torch.tensor(_features(variables[p], index, count))) for p in parts])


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
