"""One GP of one target: an embedding of the inputs, and the posterior on it."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

from kernwise.arrays import Array, Plain, namespace, replaced, walk
from kernwise.arrays.randomness import Generator
from kernwise.bases import InducingBasis
from kernwise.bases.sums import map_rows
from kernwise.kernels import Kernel
from kernwise.kernels.modulated import Beyond
from kernwise.prediction.embeddings import Embedding, as_double, embed
from kernwise.prediction.networks import run_in_blocks
from kernwise.prediction.prior import Prior
from kernwise.prediction.rows import Rows
from kernwise.solvers import Inducing, Neighbors, Posterior
from kernwise.solvers.exact import MAX_ROWS, ExactPosterior


@dataclass(frozen=True, eq=False)
class Member(Plain):
    """It takes flat rows, and predicts the centred target with the GP's own variances, which are not yet calibrated.

    ``kernel`` is what the estimator shows as ``kernel_``, and ``choice`` names the model in words.
    """

    embedding: Embedding | None
    prior: Prior
    posterior: Posterior
    kernel: Kernel
    choice: str

    def check(self, x: Array) -> None:
        """Raise an error if the parts cannot take these rows from one another. It factorises and indexes nothing."""
        z = embed(self.embedding, x)
        self.prior.mean(z), self.prior.noise_variance(z), self.posterior.kernel.forward(z, z)
        for part in walk(self.posterior):
            rows: Array = part.points if isinstance(part, InducingBasis) else getattr(part, "x", z)
            if rows.shape[1] != z.shape[1]:
                raise ValueError(f"the GP holds rows of {rows.shape[1]:,} columns, and is given {z.shape[1]:,}")

    def features(self, x: Array) -> Array:
        return as_double(x) if self.embedding is None else run_in_blocks(self.embedding.features, x)

    def mean(self, x: Array) -> Array:
        return self._in_blocks(x, self._mean)

    def moments(self, x: Array) -> tuple[Array, Array, Array]:
        """Each row's mean, function variance and noise variance."""

        def stacked(z: Array) -> Array:
            mean, variance = self.posterior.predict(z)
            parts = self.prior.mean(z) + mean, variance, self.prior.noise_variance(z)
            return namespace(z).concat([part[:, None] for part in parts], axis=1)

        mean, variance, noise = self._in_blocks(x, stacked).T
        return mean, variance, noise

    def joint(self, x: Array) -> tuple[Array, Array, Array]:
        """For batches (..., q, d): the means, the function's (..., q, q) covariance, and the noise variances."""
        flat = embed(self.embedding, x.reshape(-1, x.shape[-1]))
        z = flat.reshape(*x.shape[:-1], -1)
        covariance = self.posterior.covariance(z)
        return self._mean(flat).reshape(x.shape[:-1]), 0.5 * (covariance + covariance.mT), self.prior.noise_variance(z)

    def sample(self, x: Array, count: int, generator: Generator, spread: float) -> Array:
        """(n, count) draws of the function, which stray ``spread`` times as far from its mean as the GP's own."""
        z = embed(self.embedding, x)
        return self._spread(z, self.posterior.sample(z, count, generator), spread)

    def functions(self, count: int, generator: Generator, spread: float) -> Callable[[Array], Array]:
        """Such draws as one callable."""
        draw = self.posterior.functions(count, generator)
        return lambda x: self._in_blocks(x, lambda z: self._spread(z, draw(z), spread))

    def updated(self, rows: Rows, may_switch: bool) -> "Member":
        """The member that has also seen ``rows``. With ``may_switch``, an exact solver gives way when too slow."""
        member = self._reaching(float(rows.x[:, 0].min()), float(rows.x[:, 0].max()))
        x, y, noise = member.prior.data(rows.with_inputs(embed(self.embedding, rows.x)))
        posterior = member.posterior
        if may_switch and isinstance(posterior, ExactPosterior) and posterior.n_rows + len(x) > MAX_ROWS // 2:
            solver = Neighbors(256) if posterior.kernel.coordinates(x[:1]).shape[1] else Inducing()
            posterior = solver.condition(posterior.kernel, posterior.x, posterior.y, posterior.noise)
        return replace(member, posterior=posterior.update(x, y, noise))

    def _reaching(self, low: float, high: float) -> "Member":
        """The member whose trend may turn only outside these times too, which changes nothing at rows it has seen."""
        turns = [part for part in self.prior.modules() if isinstance(part, Beyond)]
        wider = [(turn, Beyond(turn.base, min(turn.low, low), max(turn.high, high))) for turn in turns]
        return replaced(self, wider) if turns else self

    @cached_property
    def log_likelihood(self) -> float:
        return self.posterior.log_likelihood()

    def _mean(self, z: Array) -> Array:
        return self.prior.mean(z) + self.posterior.mean(z)

    def _spread(self, z: Array, draws: Array, spread: float) -> Array:
        mean = self.posterior.mean(z)[:, None]
        return self.prior.mean(z)[:, None] + mean + spread * (draws - mean)

    def _in_blocks(self, x: Array, function: Callable[[Array], Array]) -> Array:
        return map_rows(lambda rows: function(embed(self.embedding, rows)), x)
