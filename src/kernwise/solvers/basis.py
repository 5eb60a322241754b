"""GPs in a finite basis, from sums over rows.

With Ψ = [Φ, y] / σ and G = ΨᵀΨ split as [[A, u], [uᵀ, s]], let M = I + A and w = M⁻¹u. Then
−2 log p(y) = s − uᵀw + log|M| + Σ log σᵢ² + n log 2π, the mean is φᵀw, and the variance is φᵀM⁻¹φ plus the prior
variance that the basis misses.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

import torch
from torch import Tensor

from kernwise.bases import Basis, FourierBasis, InducingBasis, block_rows, choose_pivots, gram, prior_functions
from kernwise.errors import FitError
from kernwise.kernels import Kernel
from kernwise.kernels.base import normal
from kernwise.solvers.algebra import LOG_2PI, cholesky, half_solve, log_determinant, solve, with_gradient
from kernwise.solvers.base import Posterior, Solver
from kernwise.storage import storable

# `update` adds basis functions where new rows are missed this many times more than the old ones were.
_NOVELTY = 30.0
_MAX_NEW_PIVOTS = 1024


@storable
@dataclass(frozen=True)
class Sums:
    """All that the posterior keeps of the rows: G, their count, Σ log σᵢ², and the variance that the basis missed."""

    gram: Tensor
    count: int
    log_noise: float
    missed: float

    def __add__(self, other: "Sums") -> "Sums":
        totals = self.count + other.count, self.log_noise + other.log_noise, self.missed + other.missed
        return Sums(self.gram + other.gram, *totals)

    def widened(self, rank: int) -> "Sums":
        """The sums in a basis that has gained functions which are 0 at these rows."""
        old = torch.tensor([*range(len(self.gram) - 1), rank], device=self.gram.device)
        wide = self.gram.new_zeros(rank + 1, rank + 1)
        wide[old[:, None], old] = self.gram
        return replace(self, gram=wide)

    def solved(self) -> tuple[Tensor, Tensor, Tensor]:
        """The factor of M, the weights w, and log p(y)."""
        precision, u = self.gram[:-1, :-1].clone(), self.gram[:-1, -1]
        precision.diagonal().add_(1)
        factor = cholesky(precision)
        weights = solve(factor, u[:, None])[:, 0]
        misfit = self.gram[-1, -1] - u @ weights
        return factor, weights, -0.5 * (misfit + log_determinant(factor) + self.log_noise + self.count * LOG_2PI)


def _chunks(basis: Basis, *arrays: Tensor) -> Iterator[tuple[Tensor, ...]]:
    size = block_rows(basis.rank, least=1024)
    return zip(*(array.split(size) for array in arrays), strict=True)


@torch.no_grad()
def gather(basis: Basis, x: Tensor, y: Tensor, noise: Tensor, features: Callable[[Tensor], Tensor]) -> Sums:
    """One pass over the rows."""
    missed = []

    def scaled_rows() -> Iterator[Tensor]:
        for x_part, y_part, noise_part in _chunks(basis, x, y, noise):
            phi = features(x_part)
            missed.append(basis.missed(x_part, phi).sum())
            yield torch.cat([phi.T, y_part[None]]).mul_(noise_part.rsqrt()).T

    return Sums(gram(scaled_rows()), len(x), float(noise.log().sum()), float(sum(missed)))


class BasisSolver(Solver):
    """Time grows as n · rank², and memory beyond the data not at all. A subclass says which basis."""

    # Whether to subtract tr(K − ΦΦᵀ) / 2σ². Without it, a basis that can miss much of the kernel overfits.
    penalised = False

    def basis(self, kernel: Kernel, x: Tensor) -> Basis:
        raise NotImplementedError

    def log_likelihood(self, kernel: Kernel, x: Tensor, y: Tensor, noise: Tensor) -> Tensor:
        basis = self.basis(kernel, x)
        factor, weights, value = gather(basis, x, y, noise, basis.training_features).solved()
        if not (self.penalised or torch.is_grad_enabled()):
            return value
        # The second pass pushes ∂ log p / ∂Φ = (y − Φw) wᵀ / σ² − ΦM⁻¹ / σ² back through one chunk at a time.
        spread = torch.cholesky_inverse(factor) + torch.outer(weights, weights)
        parameters = [p for p in kernel.parameters() if p.requires_grad]
        inputs: list[Tensor] = []
        gradients: list[Tensor | None] = []
        for x_part, y_part, noise_part in _chunks(basis, x, y, noise):
            phi = basis.training_features(x_part)
            penalty = (basis.missed(x_part, phi) / noise_part).sum() / -2 if self.penalised else phi.new_zeros(())
            value = value + penalty.detach()
            if not torch.is_grad_enabled():
                continue
            with torch.no_grad():
                residual = y_part - phi @ weights
                slope = torch.addmm(torch.outer(weights, y_part), spread, phi.T, alpha=-1).div_(noise_part)
                in_noise = 0.5 * (y_part * residual / noise_part - (slope * phi.T).sum(0) - 1) / noise_part
            local = with_gradient(penalty, [phi, y_part, noise_part], [slope.T, -residual / noise_part, in_noise])
            wanted = parameters + [part for part in (x_part, y_part, noise_part) if part.requires_grad]
            if wanted:
                inputs += wanted
                gradients += torch.autograd.grad(local + penalty, wanted, retain_graph=True, allow_unused=True)
        return with_gradient(value, inputs, gradients)

    @torch.no_grad()
    def condition(self, kernel: Kernel, x: Tensor, y: Tensor, noise: Tensor) -> Posterior:
        basis = self.basis(kernel, x)
        return BasisPosterior(basis, gather(basis, x, y, noise, basis.training_features))


@storable
@dataclass(frozen=True)
class Inducing(BasisSolver):
    """At most ``rank`` training rows as inducing points. The likelihood is the variational lower bound.

    They are chosen by randomly pivoted Cholesky, and fewer are taken if they already hold the kernel.
    """

    rank: int = 1024
    name = "inducing"
    penalised = True

    def basis(self, kernel: Kernel, x: Tensor) -> Basis:
        try:
            return InducingBasis(kernel, x[choose_pivots(kernel, x, self.rank)].detach())
        except torch.linalg.LinAlgError as error:
            raise FitError("the kernel matrix of the inducing points is not positive definite") from error


@storable
@dataclass(frozen=True)
class Fourier(BasisSolver):
    """``rank`` random Fourier features. The error in the kernel shrinks as 1/√rank."""

    rank: int = 1024
    name = "fourier"

    def basis(self, kernel: Kernel, x: Tensor) -> Basis:
        return FourierBasis(kernel, self.rank)


@storable
class BasisPosterior(Posterior):
    """The posterior of the basis weights. It keeps sums, not the training rows."""

    def __init__(self, basis: Basis, sums: Sums) -> None:
        self.basis, self.sums, self.n_rows = basis, sums, sums.count
        self.kernel, self.width, self.name = basis.kernel, basis.rank, basis.name
        self._factor, self._weights, self._log_likelihood = sums.solved()

    def moments(self, x: Tensor, with_variance: bool) -> tuple[Tensor, Tensor | None]:
        phi = self.basis.features(x)
        if not with_variance:
            return phi @ self._weights, None
        return phi @ self._weights, half_solve(self._factor, phi.T).square().sum(0) + self.basis.missed(x, phi)

    def covariance(self, x: Tensor) -> Tensor:
        phi = self.basis.features(x.flatten(0, -2))
        phi, root = (part.unflatten(0, x.shape[:-1]) for part in (phi, half_solve(self._factor, phi.T).T))
        return root @ root.mT + (self.kernel(x) - phi @ phi.mT if self.basis.is_projection else 0)

    def functions(self, count: int, generator: torch.Generator) -> Callable[[Tensor], Tensor]:
        draws = normal([self.basis.rank, count], generator, self._weights)
        weights = self._weights[:, None] + torch.linalg.solve_triangular(self._factor.T, draws, upper=True)
        prior = prior_functions(self.kernel, count, generator)

        def values(x: Tensor) -> Tensor:
            # A prior draw, scaled to the variance that the basis misses, takes over where the basis fades.
            phi = self.basis.features(x)
            share = self.basis.missed(x, phi) / self.kernel.diagonal(x).clamp(min=1e-300)
            return phi @ weights + share.sqrt()[:, None] * prior(x)

        return lambda x: torch.cat([values(x[rows]) for rows in self._blocks(x)])

    @torch.no_grad()
    def update(self, x: Tensor, y: Tensor, noise: Tensor) -> "BasisPosterior":
        basis, sums = self.basis, self.sums
        if basis.is_projection:
            tolerance = max(1e-7, _NOVELTY * sums.missed / sums.count / float(self.kernel.diagonal(x).mean()))
            pivots = choose_pivots(self.kernel, x, _MAX_NEW_PIVOTS, min(tolerance, 0.5), parent=basis)
            if len(pivots):
                basis = InducingBasis(self.kernel, x[pivots], parent=basis)
                sums = sums.widened(basis.rank)
        return BasisPosterior(basis, sums + gather(basis, x, y, noise, basis.features))

    def log_likelihood(self) -> float:
        return float(self._log_likelihood)
