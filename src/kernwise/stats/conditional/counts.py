"""The test of discrete variables, from their table of counts. There the regression on z is each cell's mean."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import scipy

from kernwise.stats.conditional.products import Outcome, compare
from kernwise.stats.conditional.regression import Residuals, joint_cells
from kernwise.stats.conditional.tail import log_chi_square_tail
from kernwise.stats.conditional.terms import Term

# With fewer rows to a cell of z, a regression that shares strength between cells has more power.
_ROWS_A_CELL = 5
# The table may have this many entries for each row, so that counting stays cheaper than regressing.
_ENTRIES_A_ROW = 8
# From this expected count on, G's mean is that of χ². Below it the counts up to _REACH hold all of the probability.
_AMPLE = 4
_REACH = np.arange(1, 17)


def count_test(x: Term, y: Term, given: Sequence[Term], rows: np.ndarray) -> Outcome | None:
    """The outcome on ``rows``, or ``None`` unless all are discrete, with enough rows to each cell of z.

    The usual statistic finds a dependence that the cells share. G, added up over the cells, finds one that differs
    between them, and each gets half of the level.
    """
    pick, codes = slice(None) if rows.all() else rows, []
    for term in (x, y, *given):
        if term.cells is None:
            return None
        codes.append(term.cells[pick])
    n, cells = len(codes[0]), np.zeros_like(codes[0])
    for more in codes[2:]:
        cells = joint_cells(cells, more)
    shape = cells.max() + 1, codes[0].max() + 1, codes[1].max() + 1
    if shape[0] * _ROWS_A_CELL > n or np.prod(shape) > _ENTRIES_A_ROW * n:
        return None
    table = np.bincount((cells * shape[1] + codes[0]) * shape[2] + codes[1], minlength=np.prod(shape)).reshape(shape)
    cell, *levels = np.nonzero(table)
    counts, margins = table[cell, *levels], (table.sum(2), table.sum(1))
    first, second = (_residuals(*side, cell, counts) for side in zip((x, y), margins, levels, strict=True))
    outcome = compare(first, second, np.empty((len(cell), 0)), 0, counts)
    if shape[0] == 1 or outcome.is_void:
        return outcome
    return replace(outcome, log_pvalue=min(np.log(2) + min(outcome.log_pvalue, _log_pvalue_of_g(table, *margins)), 0))


def _residuals(term: Term, margin: np.ndarray, levels: np.ndarray, cell: np.ndarray, counts: np.ndarray) -> Residuals:
    """The features less their mean in the cell, for each entry of the table that occurs."""
    features, n = term.level_features[: margin.shape[1]], counts.sum()
    left = features[levels] - (margin @ features / margin.sum(1, keepdims=True))[cell]
    size, shares = np.sqrt(counts @ np.square(left) / n), margin.sum(0) / n
    spread, keep = np.sqrt(shares @ np.square(features - shares @ features)), size > 1e-6
    kept, rows = np.full(keep.sum(), 1 - len(margin) / n), np.ones(len(cell), bool)
    return Residuals(left[:, keep] / size[keep], rows, spread[keep], kept, np.zeros(keep.sum()))


def _log_pvalue_of_g(table: np.ndarray, first: np.ndarray, second: np.ndarray) -> float:
    """G = 2 Σ O log(O / E), against the χ² that has its exact mean given the margins, so that sparse tables hold."""
    cell, i, j = np.nonzero(first[:, :, None] * second[:, None, :])
    a, b, n, observed = first[cell, i], second[cell, j], first.sum(1)[cell], table[cell, i, j]
    expected = a * b / n
    statistic = 2 * scipy.special.xlogy(observed, observed / expected).sum()
    is_ample = expected >= _AMPLE
    mean = ((n - a) * (n - b) / (n * (n - 1).clip(1)) * (1 + 1 / (6 * expected)))[is_ample].sum()
    a, b, n, expected = (values[~is_ample, None] for values in (a, b, n, expected))
    log_factorial = scipy.special.gammaln
    ways = log_factorial(a + 1) + log_factorial(b + 1) + log_factorial(n - a + 1) + log_factorial(n - b + 1)
    entries = _REACH, a - _REACH, b - _REACH, n - a - b + _REACH
    hypergeometric = np.exp(ways - log_factorial(n + 1) - sum(log_factorial(entry + 1) for entry in entries))
    mean += 2 * (hypergeometric * _REACH * np.log(_REACH / expected)).sum()
    return log_chi_square_tail(mean, statistic)
