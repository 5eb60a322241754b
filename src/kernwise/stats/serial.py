"""Whether rows depend on the rows before them, beyond what sorting the table explains."""

import numpy as np
from scipy import fft
from scipy.special import ndtri

from kernwise.stats.variables import Variable

_ROWS = 10_000
_MIN_ROWS = 20
# The chance that independent rows are taken for a series, which costs some power and no validity.
_FALSE_ALARMS = 0.004
_FADED = 0.1


def memory(variables: list[Variable]) -> int:
    """After how many rows the autocorrelation has faded, or 0 if the rows look independent."""
    n = len(variables[0].values)
    stride = -(-n // _ROWS)
    slow = stride * _memory([variable[::stride] for variable in variables])
    return slow or (stride > 1 and _memory([variable[:_ROWS] for variable in variables]))


def _memory(variables: list[Variable]) -> int:
    n = len(variables[0].values)
    if n < _MIN_ROWS:
        return 0
    threshold = -ndtri(_FALSE_ALARMS / (4 * len(variables))) / np.sqrt(n)
    starts = np.arange(n) == 0
    suspects = [variable for variable in variables if _lag(variable, starts, threshold) and not _tells_time(variable)]
    # Each column that the table is sorted by cuts it into groups, within which the other columns are judged.
    while key := next((variable for variable in suspects if _is_sorted(variable, starts)), None):
        starts = starts | _changes(key.values)
        suspects = [variable for variable in suspects if variable is not key]
        if starts.sum() > n / 4:
            return 0
    return max((_lag(variable, starts, threshold) for variable in suspects), default=0)


def _changes(values: np.ndarray) -> np.ndarray:
    return np.append(True, np.diff(np.nan_to_num(values, nan=np.finfo(float).min / 4)) != 0)


def _is_monotone(steps: np.ndarray) -> bool:
    return not ((steps > 0).any() and (steps < 0).any())


def _tells_time(variable: Variable) -> bool:
    """Whether the column is a date or a counter in order. Rows sorted by one are a series like any other."""
    steps = np.diff(variable.values)
    counts = np.allclose(steps, steps[0], rtol=1e-6, atol=0)
    return variable.levels is None and _is_monotone(steps) and (variable.is_clock or counts)


def _is_sorted(variable: Variable, starts: np.ndarray) -> bool:
    """Whether, within each group, numbers are in order or equal levels stand together."""
    if variable.levels is None:
        return _is_monotone(np.diff(variable.values)[~starts[1:]])
    runs = starts | _changes(variable.values)
    pairs = np.cumsum(starts) * (len(variable.levels) + 1) + np.nan_to_num(variable.values, nan=-1)
    return len(np.unique(pairs[runs])) == runs.sum()


def _lag(variable: Variable, starts: np.ndarray, threshold: float) -> int:
    """The lag by which the autocorrelations of the ranks and of their spread fade; 0 if they are within chance."""
    values = np.nan_to_num(variable.values, nan=-1 if variable.levels else np.finfo(float).min)
    _, level, counts = np.unique(values, return_inverse=True, return_counts=True)
    ranks = ((np.cumsum(counts) - counts / 2) / len(values) - 0.5)[level]
    group, lag = np.cumsum(starts) - 1, 0
    for series in (ranks, np.abs(ranks)):
        series = series - (np.bincount(group, series) / np.bincount(group))[group]
        total = series @ series
        # Taking off g group means gives independent rows a correlation of about −g/n.
        if total > 1e-12 and abs(series[1:] @ series[:-1] / total + (group[-1] + 1) / len(series)) > threshold:
            correlation = fft.irfft(np.abs(fft.rfft(series, 2 * len(series))) ** 2) / total
            lag = max(lag, int(np.argmax(np.abs(correlation) < _FADED)))
    return lag
