"""The two-sample statistic of each column alone."""

import numpy as np
import torch

from kernwise.bases import blocks
from kernwise.stats.bins import Bins
from kernwise.stats.variables import Variable

_LEVELS = 24
_QUANTILE_ROWS = 2000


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
    cuts = np.fmin(cuts, np.nextafter(np.fmax.reduce(values, axis=1, keepdims=True), -np.inf))
    levels = np.zeros(values.shape, np.uint8)
    for cut in cuts.T:
        levels += (values > cut[:, None]).view(np.uint8)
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
    return bins.mmd_of_features(torch.cat([torch.tensor(_features(variables[p], index, count)).float() for p in parts]))
