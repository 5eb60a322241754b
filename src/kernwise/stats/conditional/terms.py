"""A variable in the two forms that a conditional test needs: features to regress, and a basis to regress on."""

from dataclasses import dataclass
from functools import cache
from numbers import Real
from typing import Any

import numpy as np
import scipy
import torch

from kernwise.bases import InducingBasis, blocks, choose_pivots
from kernwise.kernels import RBF, Kernel, Linear, Matern
from kernwise.stats.conditional.sources import Source
from kernwise.stats.families import Given, median_distance
from kernwise.stats.space import as_tensor
from kernwise.stats.variables import rank_shares

LEARNED = ("auto", "bayes")
MAX_LEVELS = 200
_FEATURES = 6
_MAX_FEATURES = 16
_OWN_RANK = 64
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
    """

    features: np.ndarray
    coordinates: np.ndarray
    numbers: int
    bases: list[np.ndarray]
    present: np.ndarray
    usable: np.ndarray

    @property
    def width(self) -> int:
        return self.numbers + len(self.bases)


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
        return Term(nothing, nothing, 0, [], present, present)
    scores = [_normal_scores(c.values[present]) for c in varying if c.levels is None]
    levels = [by_count(c.values[present]) for c in varying if c.levels is not None]
    coordinates = np.column_stack(scores + [_level_points(codes) for codes in levels])
    if bandwidth in LEARNED:
        parts = [_tables()[0][on_grid(column)] for column in scores]
        parts += [_level_points(codes) / 2 for codes in levels]
        if len(varying) > 1:
            parts.append(kernel_basis(RBF(len(varying) ** 0.5, 1.0), coordinates, 32))
    else:
        parts = [kernel_basis(fixed_kernel(coordinates, bandwidth), coordinates, 32)]
    features = principal(np.hstack(parts), _FEATURES if len(scores) == 1 == len(varying) else _MAX_FEATURES)
    usable = present.copy()
    usable[present] = np.all([codes < MAX_LEVELS for codes in levels], axis=0)
    bases = [_spread(codes[:, None] == np.arange(min(codes.max() + 1, MAX_LEVELS)), present, bool) for codes in levels]
    return Term(_spread(features, present), _spread(coordinates, present), len(scores), bases, present, usable)


@torch.no_grad()
def _own_term(kernel: Kernel, encoded: np.ndarray, present: np.ndarray) -> Term:
    given = Given(kernel, rows := as_tensor(encoded))
    basis = principal(kernel_basis(given.kernel, given.prepare(rows).numpy(), _OWN_RANK), _OWN_RANK)
    basis = _spread(basis / np.sqrt(basis.var(0).sum()), present)
    features = basis[:, :_MAX_FEATURES]
    return Term(features, features * np.float32(2**0.5), 0, [basis] if basis.size else [], present, present)


def _spread(values: np.ndarray, present: np.ndarray, dtype: type = np.float32) -> np.ndarray:
    full: np.ndarray = np.zeros((len(present), values.shape[1]), dtype)
    full[present] = values
    return full


def _normal_scores(values: np.ndarray) -> np.ndarray:
    scores = scipy.special.ndtri(rank_shares(values[None])[0])
    return scores - scores.mean()


def by_count(values: np.ndarray) -> np.ndarray:
    """Levels numbered from the commonest. Ties go by first appearance, so renaming them changes nothing."""
    _, first, codes, counts = np.unique(values, return_index=True, return_inverse=True, return_counts=True)
    return np.argsort(np.lexsort([first, -counts]))[codes]


def _level_points(codes: np.ndarray) -> np.ndarray:
    """Levels as points about 2 apart: on an axis each if they are few, and otherwise in random directions."""
    count = codes.max() + 1
    if count <= _MAX_FEATURES:
        return np.sqrt(2) * np.eye(count)[codes]
    return np.random.default_rng(0).normal(0, np.sqrt(2 / _MAX_FEATURES), (count, _MAX_FEATURES))[codes]
