"""The basis of inducing points, picked by pivoted Cholesky."""

from functools import cached_property

import numpy as np

from kernwise.arrays import Array, like, namespace, to_numpy
from kernwise.arrays.cholesky import Factor, half_solve
from kernwise.arrays.randomness import permutation, weighted_choice
from kernwise.bases.base import Basis
from kernwise.errors import FitError
from kernwise.kernels import Kernel
from kernwise.kernels.base import Against

_PIVOTS_A_ROUND = 96
_CANDIDATES_A_PIVOT = 12
_JITTER = 1e-11


class InducingBasis(Basis):
    """φ(x) = L⁻¹ k(Z, x), with LLᵀ = k(Z, Z) at the inducing ``points`` Z.

    With a ``parent`` basis, the features are the parent's, followed by these for the kernel that it misses.
    """

    def __init__(self, kernel: Kernel, points: Array, parent: Basis | None = None) -> None:
        self.kernel, self.points, self.parent = kernel, points, parent
        self.rank = len(points) + (parent.rank if parent else 0)
        self.name = parent.name if parent else "inducing"
        if namespace(points).is_tracking():
            # A likelihood first asks for features without a gradient, and must not be left with such a factor.
            _ = self._factor, self._cross

    @cached_property
    def _inherited(self) -> Array:
        return _parent_features(self.parent, self.points)

    @cached_property
    def _factor(self) -> Factor:
        xp, matrix = namespace(self.points), self._cross(_double(self.points)) - self._inherited @ self._inherited.T
        xp.diagonal(matrix)[...] += _JITTER * self.kernel.diagonal(self.points)
        lower, failed = xp.try_cholesky(matrix)
        if failed:
            raise FitError("the kernel matrix of the inducing points is not positive definite")
        return Factor(lower)

    @cached_property
    def _cross(self) -> Against:
        return self.kernel.against(_double(self.points))

    def features(self, x: Array) -> Array:
        inherited, cross = _parent_features(self.parent, x), self._cross(_double(x))
        if not self.parent:
            return self._factor.half_solve(cross.T).T
        own = self._factor.half_solve((cross - inherited @ self._inherited.T).T).T
        return namespace(x).concat([inherited, own], axis=1)


def _double(x: Array) -> Array:
    xp = namespace(x)
    return xp.astype(x, xp.float64, copy=False)


def _parent_features(parent: Basis | None, x: Array) -> Array:
    return parent.features(x) if parent else x[:, :0]


def choose_pivots(
    kernel: Kernel, x: Array, rank: int, tolerance: float = 1e-9, parent: Basis | None = None, seed: int = 0
) -> Array:
    """The positions of at most ``rank`` rows that span the kernel on ``x``, beyond what ``parent`` spans.

    Pivots are drawn in rounds, in proportion to the variance still missed: always taking the largest would spend
    the basis on outliers. It stops once no candidate misses more than ``tolerance`` of the mean prior variance.
    """
    from scipy.linalg.lapack import dpstrf

    xp = namespace(x)
    generator = xp.generator(seed)
    candidates = like(permutation(len(x), generator)[: _CANDIDATES_A_PIVOT * rank], x)
    with xp.untracked():
        x = x[candidates]
        inherited, cross = _parent_features(parent, x), kernel.against(_double(x))
        start = used = inherited.shape[1]
        factor = xp.concat([inherited.T, xp.empty((min(rank, len(x)), len(x)), dtype=x.dtype, device=x.device)])
        floor = tolerance * float(kernel.diagonal(x).mean())
        missed = kernel.diagonal(x) - xp.vecdot(inherited, inherited)
        pivots = [candidates[:0]]
        while used < len(factor) and (open_rows := int((missed > floor).sum())):
            size = min(_PIVOTS_A_ROUND, len(factor) - used, open_rows)
            drawn = like(weighted_choice(xp.where(missed > floor, missed, 0), size, generator), x)
            residual = cross(_double(x[drawn])) - factor[:used, drawn].T @ factor[:used]
            square = to_numpy(residual[:, drawn])
            # A draw that its round already explains is dropped, and may be drawn again later.
            upper, order, kept, _ = dpstrf(square, tol=max(floor, 1e-3 * square.diagonal().max()))
            if kept == 0:
                break
            keep, new = like(order[:kept] - 1, x, xp.int64), slice(used, used + kept)
            factor[new] = half_solve(like(np.triu(upper[:kept, :kept]).T, x, x.dtype), residual[keep])
            missed -= xp.vecdot(factor[new], factor[new], axis=0)
            missed[drawn[keep]] = 0
            pivots.append(candidates[drawn[keep]])
            used += kept
    return xp.concat(pivots)[: used - start]
