"""The interface of solvers and of their posteriors."""

from collections.abc import Callable
from typing import Any

from kernwise.arrays import Array, Plain, namespace
from kernwise.arrays.randomness import Generator
from kernwise.bases import blocks, joined, prior_functions
from kernwise.kernels import Kernel
from kernwise.solvers.algebra import gaussian_draws


def sample_prior(kernel: Kernel, x: Array, count: int, generator: Generator) -> Array:
    """(n, count) values of functions from GP(0, kernel)."""
    if len(x) > Posterior.dense_sample_limit:
        return prior_functions(kernel, count, generator)(x)
    return gaussian_draws(kernel.forward(x, x), count, generator)


def own_rows(x: Array, y: Array, noise: Array) -> tuple[Array, Array, Array]:
    """The rows for a posterior to keep: without gradients, and with inputs that the caller can no longer change."""
    xp = namespace(x)
    return xp.copy(xp.detach(x)), xp.detach(y), xp.detach(noise)


def joined_rows(posterior: Any, x: Array, y: Array, noise: Array) -> tuple[Array, Array, Array]:
    """The rows that a posterior keeps, followed by these."""
    xp, pairs = namespace(x), ([posterior.x, x], [posterior.y, y], [posterior.noise, noise])
    x, y, noise = (xp.detach(xp.concat(pair)) for pair in pairs)
    return x, y, noise


class Posterior(Plain):
    """A zero-mean GP conditioned on ``n_rows`` rows. Predicting changes nothing in it.

    Rows are float64 (n, d), in the library of the posterior's own arrays. For tensors, the mean and the covariance have
    first derivatives in them.
    """

    kernel: Kernel
    name: str
    n_rows: int
    # The widest array that predicting one row makes, and the fewest rows that make a block efficient.
    width: int
    least_rows = 256
    # Up to this many points, samples come from the dense covariance; beyond it, from `functions`.
    dense_sample_limit = 2048

    def moments(self, x: Array, with_variance: bool) -> tuple[Array, Array | None]:
        """The mean, and if asked the variance, of one block of rows."""
        raise NotImplementedError

    def covariance(self, x: Array) -> Array:
        """The function's (..., n, n) covariance within each batch of (..., n, d) rows."""
        raise NotImplementedError

    def functions(self, count: int, generator: Generator) -> Callable[[Array], Array]:
        """``count`` posterior functions, as one callable from any (n, d) rows to (n, count) values."""
        raise NotImplementedError

    def update(self, x: Array, y: Array, noise: Array) -> "Posterior":
        """A new posterior that has also seen these rows."""
        raise NotImplementedError

    def log_likelihood(self) -> float:
        """log p(y) of the rows seen."""
        raise NotImplementedError

    def mean(self, x: Array) -> Array:
        return joined([self.moments(x[rows], False)[0] for rows in self._blocks(x)])

    def predict(self, x: Array) -> tuple[Array, Array]:
        """The function's mean and variance at each row, in memory bounded by a block."""
        means, variances = zip(*(self.moments(x[rows], True) for rows in self._blocks(x)), strict=True)
        return joined(means), joined(variances).clip(min=0)

    def sample(self, x: Array, count: int, generator: Generator) -> Array:
        """(n, count) values; a column is one function."""
        if len(x) > self.dense_sample_limit:
            return self.functions(count, generator)(x)
        return self.mean(x)[:, None] + gaussian_draws(self.covariance(x), count, generator)

    def _blocks(self, x: Array) -> list[slice]:
        return blocks(len(x), self.width, self.least_rows)


class Solver:
    """One way to do a GP's algebra, for y ~ N(0, K + diag(noise)) with x (n, d), y (n,) and noise variances (n,)."""

    name: str

    def log_likelihood(self, kernel: Kernel, x: Array, y: Array, noise: Array) -> Array:
        """log p(y), which for tensors has first derivatives in the kernel's parameters, x, y and noise."""
        raise NotImplementedError

    def condition(self, kernel: Kernel, x: Array, y: Array, noise: Array) -> Posterior:
        raise NotImplementedError
