"""GPs in a finite basis, from sums over rows.

With Ψ = [Φ, y] / σ and G = ΨᵀΨ split as [[A, u], [uᵀ, s]], let M = I + A and w = M⁻¹u. Then
−2 log p(y) = s − uᵀw + log|M| + Σ log σᵢ² + n log 2π, the mean is φᵀw, and the variance is φᵀM⁻¹φ plus the prior
variance that the basis misses.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property

from kernwise.arrays import Array, Plain, like, namespace
from kernwise.arrays.cholesky import Factor, cholesky, invert_factor_
from kernwise.arrays.randomness import Generator, normal
from kernwise.bases import Basis, FourierBasis, InducingBasis, blocks, choose_pivots, gram, prior_functions
from kernwise.kernels import Kernel
from kernwise.solvers.algebra import LOG_2PI
from kernwise.solvers.base import Posterior, Solver

# `update` adds basis functions where new rows are missed this many times more than the old ones were.
_NOVELTY = 30.0
_MAX_NEW_PIVOTS = 1024


@dataclass(frozen=True)
class Sums(Plain):
    """All that the posterior keeps of the rows: G, their count, Σ log σᵢ², and the variance that the basis missed."""

    gram: Array
    count: int
    log_noise: float
    missed: float

    def __add__(self, other: "Sums") -> "Sums":
        totals = self.count + other.count, self.log_noise + other.log_noise, self.missed + other.missed
        return Sums(self.gram + other.gram, *totals)

    def widened(self, rank: int) -> "Sums":
        """The sums in a basis that has gained functions which are 0 at these rows."""
        old = like([*range(len(self.gram) - 1), rank], self.gram)
        wide = namespace(old).zeros((rank + 1, rank + 1), dtype=self.gram.dtype, device=old.device)
        wide[old[:, None], old] = self.gram
        return replace(self, gram=wide)

    def solved(self) -> tuple[Factor, Array, Array]:
        """The factor of M, the weights w, and log p(y)."""
        xp = namespace(self.gram)
        precision, u = xp.copy(self.gram[:-1, :-1]), self.gram[:-1, -1]
        xp.diagonal(precision)[...] += 1
        factor = Factor(cholesky(precision))
        weights = factor.solve(u[:, None])[:, 0]
        misfit = self.gram[-1, -1] - u @ weights
        return factor, weights, -0.5 * (misfit + factor.log_determinant() + self.log_noise + self.count * LOG_2PI)


def _chunks(basis: Basis, *arrays: Array) -> Iterator[list[Array]]:
    return ([array[rows] for array in arrays] for rows in blocks(len(arrays[0]), basis.rank, least=1024))


def gather(basis: Basis, x: Array, y: Array, noise: Array, features: Callable[[Array], Array]) -> Sums:
    """One pass over the rows."""
    xp, missed = namespace(x), []

    def scaled_rows() -> Iterator[Array]:
        for x_part, y_part, noise_part in _chunks(basis, x, y, noise):
            phi = features(x_part)
            missed.append(basis.missed(x_part, phi).sum())
            columns = xp.concat([phi.T, y_part[None]])
            columns *= noise_part**-0.5
            yield columns.T

    with xp.untracked():
        return Sums(gram(scaled_rows()), len(x), float(xp.log(noise).sum()), float(sum(missed)))


class BasisSolver(Solver):
    """Time grows as n · rank², and memory beyond the data not at all. A subclass says which basis."""

    # Whether to subtract tr(K − ΦΦᵀ) / 2σ². Without it, a basis that can miss much of the kernel overfits.
    penalised = False

    def basis(self, kernel: Kernel, x: Array) -> Basis:
        raise NotImplementedError

    def log_likelihood(self, kernel: Kernel, x: Array, y: Array, noise: Array) -> Array:
        xp, basis = namespace(x), self.basis(kernel, x)
        factor, weights, value = gather(basis, x, y, noise, basis.training_features).solved()
        if not (self.penalised or xp.is_tracking()):
            return value
        # The second pass pushes ∂ log p / ∂Φ = (y − Φw) wᵀ / σ² − ΦM⁻¹ / σ² back through one chunk at a time.
        inverse = invert_factor_(factor.lower)
        spread = inverse.T @ inverse + weights[:, None] * weights
        parameters = [p for p in kernel.parameters() if p.requires_grad] if xp.is_tracking() else []
        inputs: list[Array] = []
        gradients: list[Array | None] = []
        for x_part, y_part, noise_part in _chunks(basis, x, y, noise):
            phi = basis.training_features(x_part)
            penalty = (basis.missed(x_part, phi) / noise_part).sum() / -2 if self.penalised else xp.zeros_like(value)
            value = value + xp.detach(penalty)
            if not xp.is_tracking():
                continue
            with xp.untracked():
                residual = y_part - phi @ weights
                slope = xp.add_matmul_(weights[:, None] * y_part, spread, phi.T, -1).div_(noise_part)
                in_noise = 0.5 * (y_part * residual / noise_part - (slope * phi.T).sum(0) - 1) / noise_part
            local = xp.with_gradient(penalty, [phi, y_part, noise_part], [slope.T, -residual / noise_part, in_noise])
            wanted = parameters + [part for part in (x_part, y_part, noise_part) if part.requires_grad]
            if wanted:
                inputs += wanted
                gradients += xp.gradients(local + penalty, wanted)
        return xp.with_gradient(value, inputs, gradients) if inputs else value

    def condition(self, kernel: Kernel, x: Array, y: Array, noise: Array) -> Posterior:
        with namespace(x).untracked():
            basis = self.basis(kernel, x)
            return BasisPosterior(basis, gather(basis, x, y, noise, basis.training_features))


@dataclass(frozen=True)
class Inducing(BasisSolver):
    """At most ``rank`` training rows as inducing points. The likelihood is the variational lower bound.

    They are chosen by randomly pivoted Cholesky, and fewer are taken if they already hold the kernel.
    """

    rank: int = 1024
    name = "inducing"
    penalised = True

    def basis(self, kernel: Kernel, x: Array) -> Basis:
        return InducingBasis(kernel, namespace(x).detach(x[choose_pivots(kernel, x, self.rank)]))


@dataclass(frozen=True)
class Fourier(BasisSolver):
    """``rank`` random Fourier features. The error in the kernel shrinks as 1/√rank."""

    rank: int = 1024
    name = "fourier"

    def basis(self, kernel: Kernel, x: Array) -> Basis:
        return FourierBasis.drawn(kernel, self.rank, x)


class BasisPosterior(Posterior):
    """The posterior of the basis weights. It keeps sums, not the training rows.

    Given the solved ``weights`` w, it factorises M only once a variance is asked for.
    """

    def __init__(self, basis: Basis, sums: Sums, weights: Array | None = None) -> None:
        self.basis, self.sums, self.n_rows = basis, sums, sums.count
        self.kernel, self.width, self.name = basis.kernel, basis.rank, basis.name
        if basis.rank + 1 != len(sums.gram):
            raise ValueError(f"the basis has {basis.rank:,} functions, and the sums are of {len(sums.gram) - 1:,}")
        if weights is None:
            self._factor, weights, _ = sums.solved()
        elif len(weights) != basis.rank:
            raise ValueError(f"the basis has {basis.rank:,} functions, and there are {len(weights):,} weights")
        self.weights = weights

    @cached_property
    def _factor(self) -> Factor:
        return self.sums.solved()[0]

    def moments(self, x: Array, with_variance: bool) -> tuple[Array, Array | None]:
        phi = self.basis.features(x)
        if not with_variance:
            return phi @ self.weights, None
        return phi @ self.weights, self._factor.squared_norms(phi) + self.basis.missed(x, phi)

    def covariance(self, x: Array) -> Array:
        phi = self.basis.features(x.reshape(-1, x.shape[-1]))
        phi, root = (part.reshape(*x.shape[:-1], -1) for part in (phi, self._factor.half_solve(phi.T).T))
        return root @ root.mT + (self.kernel.forward(x, x) - phi @ phi.mT if self.basis.is_projection else 0)

    def functions(self, count: int, generator: Generator) -> Callable[[Array], Array]:
        draws = normal([self.basis.rank, count], generator, self.weights)
        weights = self.weights[:, None] + self._factor.back_solve(draws)
        prior = prior_functions(self.kernel, count, generator)

        def values(x: Array) -> Array:
            # A prior draw, scaled to the variance that the basis misses, takes over where the basis fades.
            phi = self.basis.features(x)
            share = self.basis.missed(x, phi) / self.kernel.diagonal(x).clip(min=1e-300)
            return phi @ weights + share[:, None] ** 0.5 * prior(x)

        return lambda x: namespace(x).concat([values(x[rows]) for rows in self._blocks(x)])

    def update(self, x: Array, y: Array, noise: Array) -> "BasisPosterior":
        basis, sums = self.basis, self.sums
        with namespace(x).untracked():
            if basis.is_projection:
                tolerance = max(1e-7, _NOVELTY * sums.missed / sums.count / float(self.kernel.diagonal(x).mean()))
                pivots = choose_pivots(self.kernel, x, _MAX_NEW_PIVOTS, min(tolerance, 0.5), parent=basis)
                if len(pivots):
                    basis = InducingBasis(self.kernel, x[pivots], parent=basis)
                    sums = sums.widened(basis.rank)
            return BasisPosterior(basis, sums + gather(basis, x, y, noise, basis.features))

    def log_likelihood(self) -> float:
        return float(self.sums.solved()[2])
