"""The KISS basis: Φ = W R, where RRᵀ ≈ K_UU comes from each grid axis's eigenvectors."""

import math
import operator
from collections.abc import Callable
from functools import reduce

import numpy as np

from kernwise.arrays import Array, Plain, like, namespace, to_numpy
from kernwise.bases.base import Basis
from kernwise.bases.interpolation import axis_nodes, cubic_weights
from kernwise.kernels import RBF, Kernel
from kernwise.kernels.base import GaussianTerm, filled
from kernwise.kernels.spectral import carrier

MAX_COLUMNS = 3
MAX_RANK = 3000
_NODES_A_LENGTHSCALE = 16
_MAX_NODES, _MAX_PRODUCTS = 1200, 10_000_000
# Eigenvalues below this share of the largest are dropped.
_CUTOFF = 1e-8


class RankTooHighError(ValueError):
    """The kernel varies too fast over the grid for a dense basis."""


def check_columns(width: int) -> None:
    if width > MAX_COLUMNS:
        raise ValueError(
            f"solver='kiss' needs a grid, which works for at most {MAX_COLUMNS} dimensions, but the kernel sees "
            f"{width}. Use solver='auto', or 'exact', 'inducing' or 'neighbors'."
        )


class GridBasis(Basis):
    """A basis on the box [low, high] for an RBF, a spectral mixture, or a sum of them.

    ``size`` is the number of nodes on each axis; by default it follows the length-scale. A mixture component's
    basis is its envelope's times the cosine and sine of its frequency, so the grid need not resolve the cycle.

    An eigenvector's sign differs between LAPACK builds, and a posterior's weights depend on it. So a basis that is
    built again is given the first one's ``eigenvectors`` for each term and axis, and may be given its
    ``eigenvalues``.
    """

    name = "kiss"

    def __init__(
        self,
        kernel: Kernel,
        low: Array,
        high: Array,
        size: int | None = None,
        eigenvectors: list[list[Array]] | None = None,
        eigenvalues: list[list[Array]] | None = None,
    ) -> None:
        self.kernel, self.low, self.high, self.size = kernel, low, high, size
        check_columns(len(low))
        terms = kernel.gaussian_terms(low)
        if terms is None:
            raise RankTooHighError(f"a dense grid basis needs RBF or spectral mixture terms, not {kernel!r}")
        # A basis has about two functions for each length-scale along each axis. Counting them saves building it.
        if any(((high - low) / namespace(low).detach(term.lengthscale)).prod() > MAX_RANK for term in terms):
            raise RankTooHighError(f"the grid basis would have a rank above the limit of {MAX_RANK}")
        given = ([[None] * len(low)] * len(terms) if part is None else part for part in (eigenvectors, eigenvalues))
        self._terms = [_Term(term, low, high, size, *pairs) for term, *pairs in zip(terms, *given, strict=True)]
        self.rank = sum(term.rank for term in self._terms)
        if self.rank > MAX_RANK:
            raise RankTooHighError(f"the grid basis would have rank {self.rank}, above the limit of {MAX_RANK}")

    def features(self, x: Array) -> Array:
        return self._assemble(x, _Axis.extend)

    def training_features(self, x: Array) -> Array:
        return self._assemble(x, _Axis.interpolate)

    def _assemble(self, x: Array, along: "Callable[[_Axis, Array], Array]") -> Array:
        # Built as (rank, n), where picking and multiplying basis functions moves whole rows of memory.
        parts = [term.features(x, along) for term in self._terms]
        return (namespace(x).concat(parts) if len(parts) > 1 else parts[0]).T

    @property
    def eigenvectors(self) -> list[list[Array]]:
        return [[axis.vectors for axis in term.axes] for term in self._terms]

    @property
    def eigenvalues(self) -> list[list[Array]]:
        return [[axis.values for axis in term.axes] for term in self._terms]


class _Axis(Plain):
    """One axis of one term: the nodes, and a root R of the unit RBF on them."""

    def __init__(
        self, lengthscale: Array, low: float, high: float, size: int | None, vectors: Array, values: Array
    ) -> None:
        xp, self.lengthscale, scale = namespace(lengthscale), lengthscale, lengthscale.item()
        high = max(high, low + 0.1 * scale)
        if vectors is not None:
            size = len(vectors)
        size = size or 8 + math.ceil(_NODES_A_LENGTHSCALE * (high - low) / scale)
        if size > _MAX_NODES:
            raise RankTooHighError(f"a grid axis would have {size} nodes, above the dense limit of {_MAX_NODES}")
        self.nodes = axis_nodes(low, high, size, lengthscale)
        covariance = self._cross(self.nodes)
        constant = xp.detach(covariance)
        if vectors is None:
            values, vectors = xp.linalg.eigh(constant)
            kept = values > _CUTOFF * values[-1]
            values, vectors = values[kept], vectors[:, kept]
        elif values is None:
            values = xp.vecdot(vectors, constant @ vectors, axis=0)
        self.vectors, self.values = xp.contiguous(vectors), values
        self.shares, self._whitening = values / values[-1], self.vectors / values**0.5
        # With P = VVᵀ, dR = (I − P/2) dK V Λ^(−½) gives d(RRᵀ) = dK on all that is kept. Going through eigh instead
        # would blow up on close eigenvalues.
        change = (covariance - constant) @ self._whitening
        self._root = vectors * xp.sqrt(values) + change - 0.5 * vectors @ (vectors.T @ change)

    def _cross(self, values: Array) -> Array:
        squares = ((self.nodes[:, None] - values) / self.lengthscale) ** 2
        return namespace(values).exp(-0.5 * squares.clip(max=RBF.limit))

    def interpolate(self, values: Array) -> Array:
        """(WR)ᵀ, for values on the grid."""
        xp, (nodes, weights) = namespace(values), cubic_weights(values, self.nodes)
        around = xp.take_rows(self._root, nodes)
        return xp.contiguous((around * weights[:, :, None]).sum(1).T)

    def extend(self, values: Array) -> Array:
        """The same functions anywhere. They fade off the grid, so the posterior returns smoothly to the prior."""
        return self._whitening.T @ self._cross(values)


class _Term(Plain):
    """The largest Kronecker products of the axes' functions, for one Gaussian term."""

    def __init__(self, term: GaussianTerm, low: Array, high: Array, size: int | None, *eigenpairs: list[Array]) -> None:
        self.term = term
        axes = zip(filled(term.lengthscale, low.shape, low), low.tolist(), high.tolist(), *eigenpairs, strict=True)
        self.axes = [_Axis(scale, start, stop, size, *pair) for scale, start, stop, *pair in axes]
        if math.prod(len(axis.shares) for axis in self.axes) > _MAX_PRODUCTS:
            raise RankTooHighError(f"the grid basis would have a rank above the limit of {MAX_RANK}")
        shares = reduce(np.multiply.outer, (to_numpy(axis.shares) for axis in self.axes))
        self.kept = like(np.stack((shares > _CUTOFF).nonzero()), low)
        self.rank = self.kept.shape[1] * (1 if term.frequency is None else 2)

    def features(self, x: Array, along: Callable[[_Axis, Array], Array]) -> Array:
        xp, factors = namespace(x), [along(axis, values) for axis, values in zip(self.axes, x.T, strict=True)]
        factors[0] = factors[0] * self.term.variance**0.5
        envelope = reduce(operator.mul, (xp.take_rows(f, kept) for f, kept in zip(factors, self.kept, strict=True)))
        if self.term.frequency is None:
            return envelope
        return (xp.contiguous(carrier(self.term, x).T)[:, None] * envelope).reshape(-1, len(x))
