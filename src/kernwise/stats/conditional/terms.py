"""A variable in the two forms that a conditional test needs: features to regress, and a basis to regress on."""

from dataclasses import dataclass
from functools import cache, cached_property
from numbers import Real
from typing import Any

import numpy as np
import scipy
import torch

from kernwise.bases import InducingBasis, blocks, choose_pivots
from kernwise.kernels import RBF, Kernel, Linear, Matern
from kernwise.stats.conditional.sources import Source
from kernwise.stats.entropy import negentropy, untied
from kernwise.stats.families import Given, median_distance
from kernwise.stats.space import as_tensor
from kernwise.stats.variables import Variable, rank_shares

LEARNED = ("auto", "bayes")
MAX_LEVELS = 200
_FEATURES = 6
_MAX_FEATURES = 16
_OWN_RANK = 64
# A number with no more values than this is counted, as a category is.
_FEW_VALUES = 10
# Over a narrower ratio of the largest value to the smallest, the logarithm is all but a line.
_LOG_RANGE = 2
GRID = np.linspace(-5, 5, 4001)


def on_grid(scores: np.ndarray) -> np.ndarray:
    """The position of the nearest point of ``GRID``."""
    return ((scores.clip(GRID[0], GRID[-1]) - GRID[0]) / (GRID[1] - GRID[0]) + 0.5).astype(np.intp)


@torch.no_grad()
def kernel_basis(kernel: Kernel, rows: np.ndarray, rank: int, seed: int = 0) -> np.ndarray:
    """(n, at most ``rank``) features of the inducing basis that spans ``kernel`` on these rows."""
    x = as_tensor(rows)
    basis = InducingBasis(kernel, x[choose_pivots(kernel, x, rank, tolerance=1e-8, seed=seed)])
    return np.concatenate([basis.features(x[part]).float().numpy() for part in blocks(len(x), 4 * rank)])


def principal(basis: np.ndarray, count: int) -> np.ndarray:
    """The centred basis on its ``count`` principal axes, without those that do not vary."""
    centred = basis - basis.mean(0, dtype=np.float64)
    sums, axes = np.linalg.eigh(centred.T @ centred)
    keep = np.flatnonzero(sums > 1e-11 * np.square(basis).sum())[::-1][:count]
    return (centred @ axes[:, keep]).astype(np.float32)


@torch.no_grad()
def _eigenfunctions(kernel: Kernel, points: int) -> np.ndarray:
    """A 1-D kernel's eigenfunctions under the standard normal, each times its eigenvalue's root, on ``GRID``.

    Normal scores are alike in every column, so one table serves them all.
    """
    inducing = torch.tensor(2 * np.sinh(np.linspace(-1.65, 1.65, points))[:, None])
    basis = InducingBasis(kernel, inducing).features(torch.tensor(GRID[:, None])).numpy()
    axes = np.linalg.eigh(np.cov(basis.T, aweights=np.exp(-(GRID**2) / 2)))[1]
    return (basis @ axes[:, ::-1]).astype(np.float32)


@cache
def _tables() -> tuple[np.ndarray, np.ndarray]:
    return _eigenfunctions(RBF(1.0, 1.0), 33)[:, :_FEATURES], _eigenfunctions(Matern(2.5, 1.0) + Linear(0.3), 129)


@cache
def smooth_basis(rank: int) -> np.ndarray:
    """The basis, on ``GRID``, of the kernel that regressions on one number use: a Matérn plus a line."""
    return np.ascontiguousarray(_tables()[1][:, :rank])


def smooth_values(scores: np.ndarray, rank: int) -> np.ndarray:
    """That basis at (n,) normal scores."""
    return smooth_basis(rank).take(on_grid(scores), axis=0)


@dataclass(frozen=True)
class Term:
    """One variable, which may have several columns. Rows that are missing hold zeros.

    Attributes
    ----------
    features : (n, k) array
        Uncorrelated functions of the variable, whose variances are their kernel's eigenvalues.
    coordinates : (n, c) array
        Where a kernel on several variables finds each row. The first ``numbers`` columns are normal scores.
    bases : list of (n, m) arrays
        The basis of each column that is not a number.
    present, usable : (n,) bool arrays
        The rows that can be tested, and those that can be conditioned on.
    values : (n, v) array
        Each number in its own units, standardised, and its logarithm if it has one. The less skewed comes first.
    cells : (n,) int array or None
        Each row's level, if the variable is discrete.
    """

    features: np.ndarray
    coordinates: np.ndarray
    numbers: int
    bases: list[np.ndarray]
    present: np.ndarray
    usable: np.ndarray
    values: np.ndarray
    cells: np.ndarray | None = None

    @property
    def width(self) -> int:
        return self.numbers + len(self.bases)

    @cached_property
    def scales(self) -> np.ndarray | None:
        """For one number with many values, (v, n) scales on which noise may be additive: ``values``, normal scores."""
        is_measured = self.width == self.numbers == 1 and self.cells is None
        return np.hstack([self.values, self.coordinates]).T.copy() if is_measured else None

    @cached_property
    def negentropies(self) -> np.ndarray:
        """How far from Gaussian it is on each of the ``scales``, which makes likelihoods on them comparable."""
        return np.array([*(negentropy(untied(column)) for column in self.values[self.present].T), 0.0])

    @cached_property
    def level_features(self) -> np.ndarray:
        """For a discrete variable, the features of each of its ``cells``."""
        cells = np.asarray(self.cells)[self.present]
        row = np.empty(cells.max() + 1, np.intp)
        row[cells] = np.flatnonzero(self.present)
        return self.features[row].astype(np.float64)

    @cached_property
    def signature(self) -> float:
        """A number that follows from the ranks alone. Sorted by it, variables take no order from their names."""
        some = np.abs(self.coordinates[:1000]).max(1, initial=0)
        return float(some @ np.random.default_rng(0).random(len(some)))


def check_bandwidth(bandwidth: Any) -> None:
    if not (bandwidth in (*LEARNED, "median") or (isinstance(bandwidth, Real) and 0 < float(bandwidth) < np.inf)):
        raise ValueError(f"bandwidth must be 'auto', 'bayes', 'median' or a positive number, not {bandwidth!r}")


def fixed_kernel(points: np.ndarray, bandwidth: Any) -> RBF:
    """The Gaussian kernel of this bandwidth, or of the median distance between unequal points."""
    if bandwidth == "median":
        bandwidth = median_distance(as_tensor(points[:: 1 + len(points) // 300]))
    return RBF(float(bandwidth), 1.0)


def make_term(source: Source, bandwidth: Any) -> Term:
    columns, present = source.axes, source.present
    if source.kernel is not None and source.encoded is not None and present.any():
        return _own_term(source.kernel, source.encoded[present], present)
    varying = [c for c in columns if present.any() and np.ptp(c.values[present]) > 0]
    if not varying:
        nothing = np.zeros((len(present), 0), np.float32)
        return Term(nothing, nothing, 0, [], present, present, nothing)
    scores = [normal_scores(c.values[present]) for c in varying if c.levels is None]
    levels = [by_count(c.values[present]) for c in varying if c.levels is not None]
    coordinates = np.column_stack(scores + [_level_points(codes) for codes in levels])
    if bandwidth in LEARNED:
        parts = list(map(number_features, scores))
        parts += [_level_points(codes) / 2 for codes in levels]
        if len(varying) > 1:
            parts.append(kernel_basis(RBF(len(varying) ** 0.5, 1.0), coordinates, 32))
    else:
        parts = [kernel_basis(fixed_kernel(coordinates, bandwidth), coordinates, 32)]
    features = principal(np.hstack(parts), _FEATURES if len(scores) == 1 == len(varying) else _MAX_FEATURES)
    usable = present.copy()
    usable[present] = np.all([codes < MAX_LEVELS for codes in levels], axis=0)
    bases = [_spread(codes[:, None] == np.arange(min(codes.max() + 1, MAX_LEVELS)), present, bool) for codes in levels]
    values = np.hstack([coordinates[:, :0], *(_own_units(c.values[present]) for c in varying if c.levels is None)])
    features, coordinates = _spread(features, present), _spread(coordinates, present)
    cells = _cells(varying, present) if bandwidth in LEARNED else None
    return Term(features, coordinates, len(scores), bases, present, usable, _spread(values, present, float), cells)


def number_features(scores: np.ndarray) -> np.ndarray:
    """The leading eigenfunctions of a Gaussian kernel, at these normal scores."""
    return _tables()[0].take(on_grid(scores), axis=0)


def _own_units(values: np.ndarray) -> np.ndarray:
    has_log = 0 < values.min() < values.max() / _LOG_RANGE
    columns = np.array([values / np.abs(values).max(), *([np.log(values)] if has_log else [])])
    columns -= columns.mean(1, keepdims=True)
    columns /= columns.std(1, keepdims=True) + 1e-300
    return columns[np.argsort(np.abs((columns * columns * columns).mean(1)))].T


def _cells(columns: list[Variable], present: np.ndarray) -> np.ndarray | None:
    cells = np.zeros(len(present), np.intp)
    for column in columns:
        distinct = np.unique(values := column.values[present])
        if len(distinct) > (_FEW_VALUES if column.levels is None else MAX_LEVELS) or cells.max() >= MAX_LEVELS:
            return None
        codes = np.searchsorted(distinct, values)
        cells[present] = by_count(cells[present] * len(distinct) + codes)
    return cells if cells.max() < MAX_LEVELS else None


@torch.no_grad()
def _own_term(kernel: Kernel, encoded: np.ndarray, present: np.ndarray) -> Term:
    given = Given(kernel, rows := as_tensor(encoded))
    basis = principal(kernel_basis(given.kernel, given.prepare(rows).numpy(), _OWN_RANK), _OWN_RANK)
    basis = _spread(basis / np.sqrt(basis.var(0).sum()), present)
    features = basis[:, :_MAX_FEATURES]
    bases = [basis] if basis.size else []
    return Term(features, features * np.float32(2**0.5), 0, bases, present, present, features[:, :0])


def _spread(values: np.ndarray, present: np.ndarray, dtype: type = np.float32) -> np.ndarray:
    full: np.ndarray = np.zeros((len(present), values.shape[1]), dtype)
    full[present] = values
    return full


def normal_scores(values: np.ndarray) -> np.ndarray:
    scores = scipy.special.ndtri(rank_shares(values[None])[0])
    return scores - scores.mean()


def by_count(values: np.ndarray) -> np.ndarray:
    """Levels numbered from the commonest. Ties go by first appearance, so renaming them changes nothing."""
    codes = values.astype(np.intp)
    counts = np.bincount(codes)
    first = np.full(len(counts), len(codes))
    np.minimum.at(first, codes, np.arange(len(codes)))
    return np.argsort(np.lexsort([first, -counts]))[codes]


def _level_points(codes: np.ndarray) -> np.ndarray:
    """Levels as points about 2 apart: on an axis each if they are few, and otherwise in random directions."""
    count = codes.max() + 1
    if count <= _MAX_FEATURES:
        return np.sqrt(2) * np.eye(count)[codes]
    return np.random.default_rng(0).normal(0, np.sqrt(2 / _MAX_FEATURES), (count, _MAX_FEATURES))[codes]
