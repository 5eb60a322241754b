"""The cheap regression: subtract a fit from the variable itself, and take the features of what is left.

For any function f, y is independent of x given z just when y − f(z) is. If y is f(z) plus noise, the features of the
difference no longer depend on z, however small the noise, and need no kernel to be learned.
"""

from dataclasses import dataclass
from functools import lru_cache
from itertools import combinations

import numpy as np

from kernwise.stats.conditional.evidence import cross, inverse_root
from kernwise.stats.conditional.regression import Residuals, cell_indicators, run_misfit, scaled_residuals, standardised
from kernwise.stats.conditional.terms import Term, normal_scores, number_features, smooth_values

# A block of the basis is used if it explains this many standard deviations more than chance would.
_SHOWS = 2.5
# A variable still counts as linear if the other blocks' χ² are no further than this beyond that, in all.
_SLIGHT = 10
# No block may have more columns than this share of the rows, or than _WIDEST.
_ROOM = 1 / 10
_WIDEST = 45
_WAVES = 24
_LINK_DEGREE = 5
# The waves are a sample of the functions that the other blocks lack. About as much again is taken to lie beyond them.
_BEYOND = 1.0
# A shift that leaves less of the standard deviation than this has left only rounding.
_EXACT = 1e-6


@dataclass(frozen=True)
class Shifted:
    """``is_linear`` if nothing shows beyond a line in z, so that learned kernels would find nothing more.

    ``explained`` is the share of the variable's variance that z accounts for.
    """

    residuals: Residuals
    is_linear: bool
    explained: float = 0.0


class ShiftDesign:
    """A small basis of z in blocks: lines and levels, each number's curves, products of pairs, and random waves.

    With LLᵀ = ΦᵀΦ the columns of ΦL⁻ᵀ are orthonormal, and each block of them holds what those before it lack.
    """

    def __init__(self, given: list[Term], rows: np.ndarray, is_series: bool, seed: int) -> None:
        n, given = int(rows.sum()), sorted(given, key=lambda term: term.signature)
        pick, self._is_series = slice(None) if n == len(rows) else rows, is_series
        scores = np.vstack([term.coordinates[pick, : term.numbers].T for term in given])
        # Lines are taken off first and in float64, since the noise may be a millionth of an outlier.
        self._lines = np.vstack([np.ones((1, n)), *(term.values[pick].T for term in given)])
        self._line_inverse = np.linalg.pinv(self._lines @ self._lines.T, 1e-12, hermitian=True)
        levels = [basis[pick] for term in given for basis in term.bases]
        room, width = int(min(_ROOM * n, _WIDEST)), len(scores) + len(levels)
        rank = int(np.clip(2 * room / width, 3, 1.2 * min(n, 2500) ** (1 / 3)))
        blocks = [np.concatenate([self._lines, scores, *(basis.T for basis in levels)], dtype=np.float32)]
        blocks += [smooth_values(column, rank).T for column in scores]
        if len(categories := [basis for basis in levels if basis.dtype == bool]) > 1:
            blocks.append(cell_indicators(categories, room).T)
        if width > 1:
            blocks += [_products(given, pick, room), _waves(given, pick, width, min(room, _WAVES), seed)]
        self._has_waves = width > 1
        self._blocks = np.repeat(np.arange(len(blocks)), [len(block) for block in blocks])
        self._basis = np.concatenate(blocks, out=np.empty((len(self._blocks), n), np.float32))
        self._basis[1:] -= self._basis[1:].mean(1, keepdims=True)
        self._root, ridge = inverse_root(cross(self._basis.T, self._basis.T), np.full(len(self._basis), 1e-6))
        # A column that those before it already span has no freedom of its own.
        self._freedom = np.bincount(self._blocks, 1 - np.square(self._root) @ ridge, len(blocks)).clip(1e-3)
        self._factors = _factors(given, pick)[: 2 * room // 3] if width > 1 else scores[:0]
        self._shuffled = np.random.default_rng(seed).permutation(n)
        self._orders = [self._order(column) for column in scores]

    @property
    def nbytes(self) -> int:
        return sum(part.nbytes for part in (self._basis, self._lines, self._root, self._factors, *self._orders))

    def _order(self, values: np.ndarray) -> np.ndarray:
        return self._shuffled[np.argsort(values[self._shuffled])]

    def _weights(self, targets: np.ndarray) -> np.ndarray:
        return self._root @ (self._basis @ targets.astype(np.float32, copy=False))

    def _fitted(self, weights: np.ndarray) -> np.ndarray:
        return ((weights.T @ self._root).astype(np.float32) @ self._basis).T

    def _excess(self, weights: np.ndarray, total: np.ndarray) -> np.ndarray:
        """(blocks, k): by how much each block's χ² for each target exceeds what chance could give."""
        noise = (total - np.square(weights).sum(0)) / max(self._basis.shape[1] - self._freedom.sum(), 1)
        explained = (self._blocks == np.arange(len(self._freedom))[:, None]) @ np.square(weights)
        # Wilson and Hilferty's quantile of χ².
        spread = 2 / (9 * self._freedom.clip(1))
        chance = self._freedom.clip(1) * (1 - spread + _SHOWS * np.sqrt(spread)) ** 3
        return (explained / np.maximum(noise, 1e-5 * total / self._basis.shape[1] + 1e-30) - chance[:, None]).clip(0)

    def residuals(self, term: Term, rows: np.ndarray) -> Shifted:
        """What z leaves of the features of ``term``, shifted if that makes them depend less on z."""
        pick, n = slice(None) if rows.all() else rows, self._basis.shape[1]
        targets, sizes = standardised(term.features[pick])
        if not len(sizes):
            return Shifted(scaled_residuals(targets, rows, sizes, sizes, sizes), True)
        weights, needed = self._weights(targets), np.arange(len(self._freedom)) == 0
        explained = float(weights[:, 0] @ weights[:, 0] / n)
        curved = 0.0
        if term.scales is None:
            index = self._fitted(weights[:, :1])[:, 0]
        else:
            index, noise, fitted = self._shift(term.scales[:, pick], term.negentropies)
            if noise.std() <= _EXACT * index.std():
                return Shifted(scaled_residuals(targets[:, :0], rows, *[sizes[:0]] * 3), True)
            moved, moved_sizes = standardised(number_features(normal_scores(noise)))
            moved_weights = self._weights(moved)
            if np.square(moved_weights * moved_sizes).sum() < np.square(weights * sizes).sum():
                targets, sizes, weights, needed, curved = (
                    moved,
                    moved_sizes,
                    moved_weights,
                    fitted > 0,
                    fitted[1:].sum(),
                )

        is_linear = curved + self._excess(weights, np.full(len(sizes), n))[1:, :2].sum() < _SLIGHT
        order = self._order(index)
        if is_linear:
            left, spent = targets - self._fitted(weights * needed[self._blocks, None]), self._freedom @ needed
            misfit = np.zeros(len(sizes))
        else:
            left, spent, misfit = self._curved(targets, weights, needed, order)
        for along in [*self._orders, *[order] * (self._has_waves or not self._orders)]:
            misfit += run_misfit(left, along, np.full(len(sizes), min(spent, 10)), self._is_series, _SHOWS + 1)
        residuals = scaled_residuals(left, rows, sizes, np.full(len(sizes), spent), misfit.clip(max=1))
        return Shifted(residuals, bool(is_linear and not misfit[:2].any()), explained)

    def _curved(
        self, targets: np.ndarray, weights: np.ndarray, needed: np.ndarray, order: np.ndarray
    ) -> tuple[np.ndarray, float, np.ndarray]:
        """The residuals, degrees of freedom and misfit of a regression on the blocks that show and on curves of a fit.

        Those catch noise that grows with the fit, and a variable that is a curve of a sum. ``order`` sorts the fit.
        """
        n = len(targets)
        link = np.empty_like(_rank_curves(n))
        link[order] = _rank_curves(n)
        between, moments = self._weights(link), link.T @ targets
        excess = self._excess(weights - between @ moments, n - np.square(moments).sum(0))
        needed = needed | excess[:, :3].any(1)
        between, weights = between * needed[self._blocks, None], weights * needed[self._blocks, None]
        own = np.linalg.solve(1.001 * np.eye(len(moments)) - between.T @ between, moments - between.T @ weights)
        left = targets - self._fitted(weights - between @ own) - link @ own.astype(np.float32)
        return left, self._freedom @ needed + len(own), _BEYOND * self._has_waves * excess[-1] / n

    def _shift(self, scales: np.ndarray, negentropies: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The fit and the noise on the one of the (v, n) scales where they are likeliest, and each block's excess."""

        def cost(noise: np.ndarray, freedom: np.ndarray) -> np.ndarray:
            n = noise.shape[-1]
            return np.log(np.vecdot(noise, noise) / n + _EXACT**4) / 2 + 2 * freedom / n

        lines = scales @ self._lines.T @ self._line_inverse @ self._lines
        noises = scales - lines
        weights = self._weights(noises.T)
        excess = self._excess(weights, np.vecdot(noises, noises))
        excess[0] = np.inf
        used = excess > 0
        noises -= self._fitted(weights * used[self._blocks]).T
        costs = cost(noises, self._freedom @ used) + negentropies
        best = int(costs.argmin())
        if used[1:, 0].any() and len(self._factors):
            further = interactions(lines[0], scales[0] - noises[0], self._factors)
            between = self._weights(further.T) * used[self._blocks, :1]
            more = further_weights(further, between, noises[0])
            finer = noises[0] - more @ further + self._fitted(between @ more)
            if cost(finer, self._freedom @ used[:, 0] + len(further)) + negentropies[0] < costs[best]:
                return scales[0] - finer, finer, np.where(used[:, 0], np.inf, 0)
        return scales[best] - noises[best], noises[best], excess[:, best]


def interactions(line: np.ndarray, fit: np.ndarray, factors: np.ndarray) -> np.ndarray:
    """(m, n) functions that let a regression saturate along its best ``line``, and ``factors`` amplify its ``fit``."""
    drawn_in = np.tanh((line - line.mean()) / (2 * line.std() + 1e-30), dtype=np.float32)
    further = np.empty((_LINK_DEGREE + len(factors), len(line)), np.float32)
    further[0], further[_LINK_DEGREE:] = drawn_in, factors * fit.astype(np.float32)
    for power in range(1, _LINK_DEGREE):
        further[power] = further[power - 1] * drawn_in
    further -= further.mean(1, keepdims=True)
    return further


def further_weights(further: np.ndarray, between: np.ndarray, noise: np.ndarray) -> np.ndarray:
    """The weights of (m, n) ``further`` functions, added to the regression that left ``noise``.

    ``between`` holds their products with that regression's orthonormal basis.
    """
    own = cross(further.T, further.T)
    gram = own - between.T @ between + np.diag(3e-6 * own.diagonal() + 1e-20)
    return np.linalg.solve(gram, further @ noise.astype(np.float32)).astype(np.float32)


@lru_cache(8)
def _rank_curves(n: int) -> np.ndarray:
    """Orthonormal smooth functions of the ranks from 1 to n."""
    curves = smooth_values(normal_scores(np.arange(n)), round(min(n, 2500) ** (1 / 3))).astype(np.float64)
    return np.linalg.qr(curves - curves.mean(0))[0].astype(np.float32)


def _factors(given: list[Term], pick: slice | np.ndarray) -> np.ndarray:
    """The leading two functions of each variable, the first ones first."""
    firsts = [(term.features if term.scales is None else term.values)[pick, :1] for term in given]
    return np.hstack([*firsts, *(term.features[pick, 1:2] for term in given)], dtype=np.float32).T


def _products(given: list[Term], pick: slice | np.ndarray, room: int) -> np.ndarray:
    """Products of two variables' leading functions; where they are too many, those of each one's first."""
    factors = [(term.values if term.scales is not None else term.features)[pick].T for term in given]
    pairs = [
        (i + j, a, b)
        for (first, one), (second, other) in combinations(zip(given, factors, strict=True), 2)
        for i, a in enumerate(one[: 1 if first.scales is not None else None])
        for j, b in enumerate(other[: 1 if second.scales is not None else None])
    ]
    chosen = sorted(pairs, key=lambda pair: pair[0])[:room]
    return np.array([a * b for _, a, b in chosen], np.float32).reshape(-1, factors[0].shape[1])


def _waves(given: list[Term], pick: slice | np.ndarray, width: int, count: int, seed: int) -> np.ndarray:
    """Random Fourier features of a Gaussian kernel on all of z."""
    coordinates, rng = np.vstack([term.coordinates[pick].T for term in given]), np.random.default_rng(seed)
    frequencies = rng.standard_normal((count, len(coordinates)), np.float32) * np.float32(1.2 / width**0.5)
    return np.cos(frequencies @ coordinates + rng.uniform(0, 2 * np.pi, (count, 1)).astype(np.float32))
