"""Whether rows depend on the rows before them, beyond what sorting the table explains."""

from collections.abc import Sequence
from itertools import compress
from statistics import NormalDist

import numpy as np
import scipy

from kernwise.bases import blocks
from kernwise.stats.variables import Variable, rank_shares

_ROWS = 10_000
_MIN_ROWS = 20
# The chance that independent rows are taken for a series, which costs some power and no validity.
_FALSE_ALARMS = 0.004
_FADED = 0.1
_NEARBY = 8
# In fewer rows, a few steps would explain any series.
_STEP_ROWS = 100
_RUN_MEMORIES = 4
SERIAL_NOTE = "The rows depend on their neighbours, so the null keeps their order; serial=False overrules this."


def memory(variables: list[Variable]) -> int:
    """After how many rows the autocorrelation has faded, or 0 if the rows look independent."""
    for rows in _views(len(variables[0].values)):
        starts, suspects = _groups([variable[rows] for variable in variables])
        if _is_fine(starts):
            # A running total is in order too. Over a few rows a true sort key explains nothing, but a series persists.
            nearby, starts = np.arange(len(starts)) % _NEARBY == 0, np.arange(len(starts)) == 0
            suspects = list(compress(suspects, _lags(suspects, nearby, len(variables))))
        if lag := _longest_lag(suspects, starts, len(variables)):
            return lag * rows.step
    return 0


def least_memory(rows: int) -> int:
    """The memory that rows are given when the user declares them a series."""
    return round(rows ** (1 / 3))


def is_stepwise(variable: Variable, columns: int) -> bool:
    """Whether the rows are independent but for one stretch with another level or spread, such as an outage."""
    ranks, starts = centred_ranks([variable])[0], np.arange(len(variable.values)) == 0
    for series in (ranks, np.abs(ranks), np.isnan(variable.values) * 1.0):
        drift = np.cumsum(series - series.mean())[:-1]
        starts[[1 + drift.argmin(), 1 + drift.argmax()]] = True
    return len(starts) >= _STEP_ROWS and not _longest_lag([variable], starts, columns)


def paired_run(x: list[Variable], y: list[Variable], others: Sequence[Variable] = ()) -> int:
    """How many neighbouring rows a null of independence must keep together: from 1, up to all for two series.

    Permuting is valid if either side's rows are independent. If the table is sorted, by one of these columns or of
    the ``others``, only what remains within its groups counts.
    """
    n, run, is_sorted = len(x[0].values), 1, False
    if not (memory(x) and memory(y)):
        return 1
    for rows in _views(n):
        starts, _ = _groups([variable[rows] for variable in (*x, *y, *others)])
        is_sorted |= bool(starts.sum() > 1)
        nearby = np.arange(len(starts)) % _NEARBY == 0 if _is_fine(starts) else starts
        lag = min(_longest_lag([variable[rows] for variable in side], nearby, len(side)) for side in (x, y))
        # Short groups hide a long memory.
        run = max(run, _RUN_MEMORIES * lag * rows.step if _NEARBY * lag * starts.sum() <= len(starts) else n)
    return run if is_sorted else n


def _views(n: int) -> list[slice]:
    """Rows across the whole table, and if those are not all, a stretch of neighbours."""
    stride = -(-n // _ROWS)
    return [slice(None, None, stride), slice(None, _ROWS, 1)][: 0 if n < _MIN_ROWS else 1 + (stride > 1)]


def _groups(variables: list[Variable]) -> tuple[np.ndarray, list[Variable]]:
    """Where the columns that the table is sorted by start a new group, and the other autocorrelated columns."""
    starts = np.arange(len(variables[0].values)) == 0
    suspects = list(compress(variables, _lags(variables, starts, len(variables))))
    while not _is_fine(starts):
        # In a panel, the time starts again in each group.
        suspects = [variable for variable in suspects if not _tells_time(variable, starts)]
        if not (keys := [variable for variable in suspects if _is_sorted(variable, starts)]):
            break
        starts = np.any([starts, *(_changes(key.values) for key in keys)], axis=0)
        suspects = [variable for variable in suspects if all(variable is not key for key in keys)]
    return starts, suspects


def _is_fine(starts: np.ndarray) -> bool:
    """Whether the groups are too small to judge any column within them."""
    return starts.sum() > len(starts) / 4


def _longest_lag(variables: list[Variable], starts: np.ndarray, columns: int) -> int:
    return int(_lags(variables, starts, columns).max(initial=0))


def _changes(values: np.ndarray) -> np.ndarray:
    return np.append(True, np.diff(np.nan_to_num(values, nan=np.finfo(float).min / 4)) != 0)


def is_monotone(steps: np.ndarray) -> bool:
    return not ((steps > 0).any() and (steps < 0).any())


def _tells_time(variable: Variable, starts: np.ndarray) -> bool:
    """Whether the column is a date or a counter, in order within each group. Rows sorted by one are a series."""
    steps = np.diff(variable.values)[~starts[1:]]
    counts = np.allclose(steps, steps[0], rtol=1e-6, atol=0)
    return variable.levels is None and is_monotone(steps) and (variable.is_clock or counts)


def _is_sorted(variable: Variable, starts: np.ndarray) -> bool:
    """Whether, within each group, numbers are in order or equal levels stand together."""
    if variable.levels is None:
        return is_monotone(np.diff(variable.values)[~starts[1:]])
    runs = starts | _changes(variable.values)
    pairs = np.cumsum(starts) * (len(variable.levels) + 1) + np.nan_to_num(variable.values, nan=-1)
    return len(np.unique(pairs[runs])) == runs.sum()


def _numbers(variable: Variable) -> np.ndarray:
    if variable.levels is None:
        return variable.values
    # Levels are numbered as they first appear, which would look like a trend.
    found, level = np.unique(np.nan_to_num(variable.values, nan=-1), return_inverse=True)
    return np.argsort(np.random.default_rng(0).permutation(len(found)))[level]


def centred_ranks(variables: list[Variable]) -> np.ndarray:
    """(variables, n) ranks from −½ to ½, with missing numbers the lowest."""
    return rank_shares(np.fmax([*map(_numbers, variables)], -np.inf)) - 0.5


def _lags(variables: list[Variable], starts: np.ndarray, columns: int) -> np.ndarray:
    """For each variable, the lag by which the autocorrelations of its ranks and of their spread fade within groups.

    It is 0 where they are within chance, for a table of so many ``columns``.
    """
    n, firsts, lags = len(starts), np.flatnonzero(starts), np.zeros(len(variables), int)
    sizes, threshold = np.diff(firsts, append=n), -NormalDist().inv_cdf(_FALSE_ALARMS / (4 * columns)) / np.sqrt(n)
    for part in blocks(len(variables), 8 * n):
        ranks = centred_ranks(variables[part])
        for series in (ranks, np.abs(ranks)):
            series = series - np.repeat(np.add.reduceat(series, firsts, axis=1) / sizes, sizes, axis=1)
            total, adjacent = np.vecdot(series, series), np.vecdot(series[:, 1:], series[:, :-1])
            # Taking off g group means gives independent rows a correlation of about −g/n.
            beyond = (total > 1e-12) & (np.abs(adjacent + total * len(firsts) / n) > threshold * total)
            if beyond.any():
                faded = np.argmax(autocorrelation(series[beyond], n) < _FADED, axis=1)
                lags[part][beyond] = np.maximum(lags[part][beyond], 1 + faded)
    return lags


def autocorrelation(series: np.ndarray, reach: int) -> np.ndarray:
    """(k, reach) values, from lag 1, of (k, n) series with mean 0."""
    size = scipy.fft.next_fast_len(series.shape[1] + reach, real=True)
    sums = scipy.fft.irfft(np.abs(scipy.fft.rfft(series, size)) ** 2, size)
    return sums[:, 1 : reach + 1] / (sums[:, :1] + 1e-12)
