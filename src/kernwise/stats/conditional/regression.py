"""Regress a variable's features on the conditioning variables, with kernels that the evidence weighs."""

from dataclasses import dataclass
from functools import reduce
from typing import Any

import numpy as np

from kernwise.kernels import RBF
from kernwise.stats.conditional.evidence import cross, raise_evidence, solve_ridge
from kernwise.stats.conditional.index import learn_index, learn_sum
from kernwise.stats.conditional.terms import (
    GRID,
    LEARNED,
    MAX_LEVELS,
    Term,
    by_count,
    fixed_kernel,
    kernel_basis,
    on_grid,
    smooth_basis,
)
from kernwise.stats.conditional.truncation import Truncation

# Bases grow as the cube root of the rows, up to this many rows.
_GROWTH_ROWS = 8000
_FIXED_RANK = 100
# The best prediction leaves a bias that x and y share. Smoothing less trades it for noise that they do not share.
_UNDERSMOOTHING = 10
# The features that the index is learned from.
_LEADING = 4
_RUN = 16
# Above this kurtosis, which is an exponential's, a sum of the given numbers is also tried as the index.
_HEAVY = 9
# Normal scores are a slightly rough function of the values, which hides about this / (n × rank) from a basis.
_RANK_ERROR = 4.0
# A residual with less of its feature's standard deviation than this is only the basis's error.
_DETERMINED = 0.005


@dataclass(frozen=True)
class Residuals:
    """(n, k) ``values`` with mean square 1 on the ``rows`` that were used, and 0 elsewhere.

    Attributes
    ----------
    weights : (k,) array
        How much each feature counts.
    kept : (k,) array
        The share of the rows' degrees of freedom that its regression left.
    misfit : (k,) array
        The share of its variance that is still a function of the conditioning variables.
    """

    values: np.ndarray
    rows: np.ndarray
    weights: np.ndarray
    kept: np.ndarray
    misfit: np.ndarray

    @property
    def is_empty(self) -> bool:
        """Whether the variable is constant, or a function of those that it was regressed on."""
        return not len(self.weights)


class Design:
    """The basis of a constant, plus Σⱼ kⱼ(zⱼ, zⱼ′), plus k(z, z′), at some rows. ``parts`` tells them apart.

    One number's basis is a table on the grid of scores, so it is kept as that, with the ``_points`` of the rows.
    """

    def __init__(self, given: list[Term], rows: np.ndarray, bandwidth: Any, is_series: bool, seed: int) -> None:
        n, width = int(rows.sum()), sum(term.width for term in given)
        pick = slice(None) if n == len(rows) else rows
        coordinates = np.hstack([term.coordinates[pick] for term in given])
        self._is_deep, self._is_series = width > 1 and bandwidth in LEARNED, is_series
        # Rows that tie are shuffled, since the table's own order may follow x or y.
        self._shuffled = np.random.default_rng(seed).permutation(n)
        self._orders: dict[int, np.ndarray] = {}
        is_table = bandwidth in LEARNED and width == given[0].numbers == 1 and n > len(GRID)
        self._points = on_grid(coordinates[:, 0]) if is_table else None
        bases = [np.ones((len(GRID) if is_table else n, 1), np.float32)]
        if bandwidth in LEARNED:
            size = min(n, _GROWTH_ROWS) ** (1 / 3)
            table = smooth_basis(round(min(2.2 * size * (1 + (width == 1)), max(10 * size / width, 3))))
            for scores in np.hstack([term.coordinates[pick, : term.numbers] for term in given]).T:
                self._orders[len(bases)] = self._order(scores)
                bases.append(table if is_table else table.take(on_grid(scores), axis=0))
            bases += [basis[pick] for term in given for basis in term.bases]
            if len(categories := [basis for basis in bases if basis.dtype == bool]) > 1:
                bases.append(cell_indicators(categories))
            if width > 1:
                rank = round(6 * size * min(width - 1, 5) ** 0.5)
                bases.append(kernel_basis(RBF(1.15 * width**0.5, 1.0), coordinates, rank, seed))
        else:
            bases.append(kernel_basis(fixed_kernel(coordinates, bandwidth), coordinates, _FIXED_RANK, seed))
        self.parts = np.repeat(np.arange(len(bases)), [basis.shape[1] for basis in bases])
        self.basis = np.concatenate(bases, axis=1, dtype=np.float32)
        counts = self._gathered(np.ones((n, 1), np.float32))
        self.basis[:, 1:] -= cross(counts, self.basis)[0, 1:].astype(np.float32) / n
        self.gram = cross(self.basis, self.basis * counts if is_table else self.basis)
        if self._is_deep:
            self._truncation = Truncation(bases[-1], self.gram, width)
            values = np.hstack([term.values[pick] for term in given])
            has_tails = (
                sum(term.numbers for term in given) > 1 and np.mean(np.square(values) ** 2, axis=0).max() > _HEAVY
            )
            self._heavy = values if has_tails else None

    @property
    def nbytes(self) -> int:
        return self.basis.nbytes + self.gram.nbytes + (2 + len(self._orders)) * self._shuffled.nbytes

    def _gathered(self, values: np.ndarray) -> np.ndarray:
        """The (n, k) values, added up for each row of ``basis``."""
        if self._points is None:
            return values
        return np.column_stack([np.bincount(self._points, column, len(GRID)) for column in values.T])

    def _order(self, values: np.ndarray) -> np.ndarray:
        return self._shuffled[np.argsort(values[self._shuffled])]

    def residuals(self, targets: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """What z leaves of (n, k) standardised ``targets``, the degrees of freedom spent on each, and its misfit."""
        n, gram, parts, moments = len(targets), self.gram, self.parts, cross(self.basis, self._gathered(targets))
        penalties, spent, orders = np.ones(parts.max() + 1), 0.0, self._orders
        if self._is_deep:
            index = learn_index(self.basis, parts, targets[:, :_LEADING])
            if self._heavy is not None:
                index = min(index, learn_sum(self._heavy, index, targets[:, :_LEADING]), key=lambda found: found.cost)
            deep = index.link.basis[:, 1:] - index.link.basis[:, 1:].mean(0)
            between = cross(self.basis, deep)
            gram = np.block([[gram, between], [between.T, cross(deep, deep)]])
            moments = np.vstack([moments, cross(deep, targets)])
            parts = np.append(parts, np.full(deep.shape[1], len(penalties)))
            orders = orders | {len(penalties): self._order(index.link.index)}
            # The features share the index, and with it the degrees of freedom that it took.
            penalties, spent = np.append(30 * penalties, 0.1), index.freedom / _LEADING
        fits = []
        for moment in moments.T:
            chosen = raise_evidence(gram, moment, n, n, parts, penalties, steps=4)
            fits.append(solve_ridge(gram, moment, chosen[parts] / _UNDERSMOOTHING))
        weights = np.column_stack([fit.weights for fit in fits]).astype(np.float32)
        fitted = self.basis @ weights[: len(self.parts)]
        left = targets - (fitted if self._points is None else fitted.take(self._points, axis=0))
        misfit = np.zeros(len(fits))
        if self._is_deep:
            left -= deep @ weights[len(self.parts) :]
            misfit += 0 if index.link.is_heavy else self._truncation.misfit(index, targets)
        freedom = np.array([np.bincount(parts, fit.determined) for fit in fits]).T
        for part, order in orders.items():
            misfit += run_misfit(left, order, freedom[part], self._is_series)
        if self._orders:
            misfit += _RANK_ERROR / (np.sum(self.parts == 1) * np.einsum("ij,ij->j", left, left).min() + 1e-9)
        return left, spent + freedom.sum(0), misfit.clip(max=1)


def joint_cells(cells: np.ndarray, more: np.ndarray) -> np.ndarray:
    """The combinations of two variables' levels that occur, numbered from 0."""
    both = cells * (more.max() + 1) + more
    return (np.cumsum(np.bincount(both) > 0) - 1)[both]


def cell_indicators(categories: list[np.ndarray], most: int = MAX_LEVELS) -> np.ndarray:
    """Indicators of the ``most`` commonest combinations of levels, from each category's own."""
    cell = by_count(reduce(joint_cells, (indicators.argmax(1) for indicators in categories)))
    return (cell == np.arange(min(cell.max() + 1, most))[:, None]).T


def run_misfit(
    left: np.ndarray, order: np.ndarray, freedom: np.ndarray, is_series: bool, errors: float = 2
) -> np.ndarray:
    """The correlation within runs of the residuals that are neighbours in ``order``, where it is beyond chance.

    It shows a step or a ripple that is too fine for the basis. The fit itself lowers it by ``freedom`` / n.
    Chance reaches to so many standard ``errors``.
    """
    # Along time, neighbouring residuals of a series are alike anyway, and its null allows for that.
    if is_series and np.mean(np.abs(np.diff(order)) <= _RUN) > 0.25:
        return np.zeros(left.shape[1])
    n = len(left) // _RUN * _RUN
    runs = left.take(order[:n], axis=0).reshape(-1, _RUN, left.shape[1])
    within = np.square(np.ones(_RUN, np.float32) @ runs).sum(0) / (np.einsum("ijk,ijk->k", runs, runs) + 1e-20) - 1
    correlation = (within + np.minimum(freedom * _RUN / n, 0.5)) / (_RUN - 1)
    return np.where(correlation > errors * np.sqrt(2 / (n * (_RUN - 1))), correlation, 0)


def standardised(features: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Those of the (n, k) features that vary, with mean 0 and variance 1, and their standard deviations."""
    chosen = np.array(features.T, order="C")
    chosen -= chosen.mean(1, keepdims=True)
    spread = np.sqrt(np.vecdot(chosen, chosen) / len(features))
    varies = spread > 1e-5
    return np.ascontiguousarray(chosen[varies].T / spread[varies]), spread[varies].astype(np.float64)


def scaled_residuals(
    left: np.ndarray, rows: np.ndarray, weights: np.ndarray, spent: np.ndarray, misfit: np.ndarray
) -> Residuals:
    """From what a regression ``left`` of standardised features on ``rows``, and the degrees of freedom it ``spent``."""
    size = np.sqrt(np.einsum("ij,ij->j", left, left) / len(left))
    keep = (size > _DETERMINED) & (size[:2] > _DETERMINED).any()
    values = np.zeros((len(rows), keep.sum()), np.float32, order="F")
    values[slice(None) if len(left) == len(rows) else rows] = left.compress(keep, axis=1) / size[keep]
    return Residuals(values, rows, weights[keep], (1 - spent[keep] / len(left)).clip(0.05), misfit[keep])


def regress(features: np.ndarray, rows: np.ndarray, design: Design | None) -> Residuals:
    """The residuals of (n, k) ``features`` on ``rows``; with no design, the features themselves."""
    left, weights = standardised(features[slice(None) if rows.all() else rows])
    spent, misfit = np.ones(len(weights)), np.zeros(len(weights))
    if design is not None and len(weights):
        left, spent, misfit = design.residuals(left)
    return scaled_residuals(left, rows, weights, spent, misfit)
