"""Regress a variable's features on the conditioning variables, with kernels that the evidence weighs."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from kernwise.kernels import RBF
from kernwise.stats.conditional.evidence import cross, raise_evidence, solve_ridge
from kernwise.stats.conditional.index import learn_index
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
                bases.append(_cells(categories))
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
            misfit += self._truncation.misfit(index, targets)
        freedom = np.array([np.bincount(parts, fit.determined) for fit in fits]).T
        for part, order in orders.items():
            # Along time, neighbouring residuals of a series are alike anyway, and its null allows for that.
            if not (self._is_series and np.mean(np.abs(np.diff(order)) <= _RUN) > 0.25):
                misfit += _misfit(left.take(order, axis=0), freedom[part])
        if self._orders:
            misfit += _RANK_ERROR / (np.sum(self.parts == 1) * np.einsum("ij,ij->j", left, left).min() + 1e-9)
        return left, spent + freedom.sum(0), misfit.clip(max=1)


def _cells(categories: list[np.ndarray]) -> np.ndarray:
    """Indicators of the commonest combinations of levels, from each category's own."""
    levels = np.column_stack([indicators.argmax(1) for indicators in categories])
    cell = by_count(np.unique(levels, axis=0, return_inverse=True)[1].ravel())
    return cell[:, None] == np.arange(min(cell.max() + 1, MAX_LEVELS))


def _misfit(ordered: np.ndarray, freedom: np.ndarray) -> np.ndarray:
    """The correlation within runs of neighbouring residuals, where it is beyond chance.

    It shows a step or a ripple that is too fine for the basis. The fit itself lowers it by ``freedom`` / n.
    """
    n = len(ordered) // _RUN * _RUN
    runs = ordered[:n].reshape(-1, _RUN, ordered.shape[1])
    within = np.square(np.ones(_RUN, np.float32) @ runs).sum(0) / (np.einsum("ijk,ijk->k", runs, runs) + 1e-20) - 1
    correlation = (within + np.minimum(freedom * _RUN / n, 0.5)) / (_RUN - 1)
    return np.where(correlation > 2 * np.sqrt(2 / (n * (_RUN - 1))), correlation, 0)


def regress(features: np.ndarray, rows: np.ndarray, design: Design | None) -> Residuals:
    """The residuals of (n, k) ``features`` on ``rows``; with no design, the features themselves."""
    pick = slice(None) if rows.all() else rows
    chosen = np.array(features[pick].T, order="C")
    chosen -= chosen.mean(1, keepdims=True)
    spread = chosen.std(1)
    varies = spread > 1e-5
    left, weights = np.ascontiguousarray(chosen[varies].T / spread[varies]), spread[varies].astype(np.float64)
    spent, misfit = np.ones(len(weights)), np.zeros(len(weights))
    if design is not None and len(weights):
        left, spent, misfit = design.residuals(left)
    size = np.sqrt(np.einsum("ij,ij->j", left, left) / len(left))
    keep = (size > _DETERMINED) & (size[:2] > _DETERMINED).any()
    values = np.zeros((len(rows), keep.sum()), np.float32, order="F")
    values[pick] = left.compress(keep, axis=1) / size[keep]
    return Residuals(values, rows, weights[keep], (1 - spent[keep] / len(left)).clip(0.05), misfit[keep])
