"""The deep kernel of the conditional test: k(h(z), h(z′)), on a learned index h(z) = Φ(z)w.

The features of x are nonlinear in x, so even where x is additive in z they are not. They are, though, all functions
of one index. Given the index they are a 1-D regression; given that regression, a Gauss–Newton step for w is a
weighted GP regression on Φ.
"""

from dataclasses import dataclass
from functools import cache

import numpy as np
import scipy

from kernwise.bases import blocks
from kernwise.stats.conditional.evidence import cross, inverse_root, raise_evidence, solve_ridge
from kernwise.stats.conditional.terms import GRID, on_grid, smooth_basis

_SEARCH_ROWS = 1500
_STEPS = 3
_GAIN = 3.0
_UNFOLDING_STARTS = 12
_UNFOLDING_STEPS = 12
# Noise-to-prior ratios of the kernel on all of z while unfolding. Those of the additive parts are ten times as large.
_PENALTIES = 3.0, 0.5
# A row's log odds of a positive sign are twice this, times its size and the standardised h.
_SURENESS = 4.0


@cache
def _link_tables(rank: int) -> tuple[np.ndarray, np.ndarray]:
    table = np.column_stack([np.ones(len(GRID)), smooth_basis(rank)])
    return table.astype(np.float32), np.gradient(table, GRID, axis=0).astype(np.float32)


class Link:
    """The regression of (n, k) ``targets`` on an index, whose mean says nothing if its tail ``is_heavy``."""

    def __init__(self, index: np.ndarray, targets: np.ndarray, is_heavy: bool = False) -> None:
        n, average, self.is_heavy = len(index), np.median if is_heavy else np.mean, is_heavy
        table, slopes = _link_tables(min(round(1.6 * n ** (1 / 3)), 32))
        centred = index - average(index)
        # Heavy tails are drawn in, so that the bulk of the rows keeps its share of the basis.
        self.unit = max(float(average(np.abs(centred))), 1e-20)
        self.index = centred / self.unit
        at = on_grid(1.3 * np.arcsinh(self.index))
        self.basis = table.take(at, axis=0)
        gram = cross(self.basis, self.basis)
        gram[np.diag_indices_from(gram)] += 0.003 + 3e-6 * gram.diagonal()
        weights = np.linalg.solve(gram, cross(self.basis, targets)).astype(np.float32)
        self.residuals = targets - self.basis @ weights
        self.noise = np.einsum("ij,ij->j", self.residuals, self.residuals) / n + np.float32(1e-6)
        self.slopes = (slopes.take(at, axis=0) @ weights) * (1.3 / np.sqrt(1 + self.index**2))[:, None]
        self.misfit = n * float(np.log(self.noise).sum())


@dataclass(frozen=True)
class Index:
    """h = Φ · ``weights``, with the ``penalties`` of Φ's parts and the degrees of ``freedom`` that it takes."""

    weights: np.ndarray
    penalties: np.ndarray
    freedom: float
    link: Link

    @property
    def cost(self) -> float:
        """−2 log likelihood of the targets, with a charge for flexibility."""
        return self.link.misfit + 4 * self.freedom


def _step(link: Link, basis: np.ndarray, targets: np.ndarray, parts: np.ndarray, penalties: np.ndarray) -> Index:
    """One Gauss–Newton step for the index, with a few steps of the evidence."""
    scaled = link.slopes / link.noise
    root = np.sqrt(np.einsum("ij,ij->i", scaled, link.slopes) + np.float32(1e-12))
    wanted = (root * link.index + np.einsum("ij,ij->i", scaled, link.residuals) / root)[:, None]
    gram, moment = np.zeros((len(parts), len(parts))), np.zeros(len(parts))
    for rows in blocks(len(basis), len(parts), 1024):
        weighted = basis[rows] * root[rows, None]
        gram += weighted.T @ weighted
        moment += (weighted.T @ wanted[rows])[:, 0]
    penalties = raise_evidence(gram, moment, cross(wanted, wanted).item(), len(basis), parts, penalties, steps=3)
    fit = solve_ridge(gram, moment, penalties[parts])
    weights = fit.weights.astype(np.float32)
    return Index(weights, penalties, fit.determined.sum(), Link(basis @ weights, targets, link.is_heavy))


def _refined(index: Index, basis: np.ndarray, targets: np.ndarray, parts: np.ndarray, steps: int = _STEPS) -> Index:
    for _ in range(steps):
        moved = _step(index.link, basis, targets, parts, index.penalties)
        if moved.cost > index.cost - _GAIN:
            return min(index, moved, key=lambda found: found.cost)
        index = moved
    return index


def _starts(basis: np.ndarray, parts: np.ndarray, targets: np.ndarray) -> list[Link]:
    """The function of z that is most correlated with the targets, and one whose absolute value is."""
    gram, is_joint = cross(basis, basis), parts == parts.max()
    # With F = ΦL⁻ᵀ, FFᵀ is the GP's smoother.
    frames = [basis @ inverse_root(gram, np.where(is_joint, 1, 10) * p)[0].T.astype(np.float32) for p in _PENALTIES]
    weights = frames[-1].T @ targets
    best = np.linalg.eigh(weights.T @ weights)[1][:, -1]
    plain = frames[-1] @ (weights @ best)
    # One that merely repeats the plain start would only add the noise that its choice of signs has fitted.
    others = [start for start in _unfolded(frames, targets @ best) if not _is_like(start, plain)]
    return [Link(plain, targets), *sorted((Link(start, targets) for start in others), key=lambda link: link.misfit)[:1]]


def _is_like(a: np.ndarray, b: np.ndarray) -> bool:
    a, b = a - a.mean(), b - b.mean()
    return abs(a @ b) >= 0.9 * np.linalg.norm(a) * np.linalg.norm(b)


def _unfolded(frames: list[np.ndarray], target: np.ndarray) -> np.ndarray:
    """The smooth h for which |h| best rises with ``target``, and the one for which it best falls.

    For x = (z₁ + z₂)², correlation leads to |z₁ + z₂|, whose crease no smooth kernel fits. Each row's expected sign
    and h are found in turn, as in phase retrieval, from several starts at once and with ever less smoothing.
    """
    ranks = (np.argsort(np.argsort(target, kind="stable")) + 0.5) / len(target)
    sizes = np.repeat(scipy.special.ndtri([0.5 + ranks / 2, 1 - ranks / 2]).astype(np.float32), _UNFOLDING_STARTS, 0)
    # Mixtures of the rows make starts that do not depend on the order of the columns.
    signed = sizes**2 * np.random.default_rng(0).standard_normal(sizes.shape, np.float32)
    for frame in frames:
        for _ in range(_UNFOLDING_STEPS):
            weights = signed @ frame
            fits = weights @ frame.T
            sureness = _SURENESS / np.sqrt(np.vecdot(fits, fits) / len(target) + 1e-20)
            signed = sizes * np.tanh(sizes * fits * sureness[:, None])
    has_crease = np.abs(np.sign(fits).mean(1)) < 0.9
    best = (np.vecdot(weights, weights) * has_crease).reshape(2, -1).argmax(1)
    return fits.reshape(2, _UNFOLDING_STARTS, -1)[[0, 1], best]


def learn_index(basis: np.ndarray, parts: np.ndarray, targets: np.ndarray) -> Index:
    """The index in ``basis`` that best explains the standardised ``targets``."""
    some = slice(None, None, 1 + len(basis) // _SEARCH_ROWS)
    few, wanted = np.ascontiguousarray(basis[some]), np.ascontiguousarray(targets[some])
    penalties = np.full(parts.max() + 1, 10.0)
    starts = _starts(few, parts, wanted)
    index = min((_step(start, few, wanted, parts, penalties) for start in starts), key=lambda i: i.cost)
    index = _refined(index, few, wanted, parts)
    if len(few) < len(basis):
        index = _step(Link(basis @ index.weights, targets), basis, targets, parts, index.penalties)
        index = _refined(index, basis, targets, parts, steps=1)
    return index


def learn_sum(values: np.ndarray, learned: Index, targets: np.ndarray) -> Index:
    """The best index that is linear in the (n, d) ``values``, starting from the direction of the ``learned`` one.

    Along a heavy tail a sum is far too steep a function of the ranks for their basis to follow.
    """
    centred = values - np.median(values, axis=0)
    centred /= np.maximum(np.median(np.abs(centred), axis=0), 1e-6)
    basis = np.column_stack([np.ones(len(values)), centred]).astype(np.float32)
    pulled_in = basis / np.linalg.norm(basis, axis=1, keepdims=True)
    start = Link(basis @ np.linalg.lstsq(pulled_in, np.tanh(learned.link.index))[0], targets, is_heavy=True)
    parts = np.zeros(basis.shape[1], np.intp)
    return _refined(_step(start, basis, targets, parts, np.ones(1)), basis, targets, parts, steps=3 * _STEPS)
