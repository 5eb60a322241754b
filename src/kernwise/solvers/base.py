"""The interface of solvers and of their posteriors."""

from collections.abc import Callable

import torch
from torch import Tensor

from kernwise.bases import blocks, prior_functions
from kernwise.kernels import Kernel
from kernwise.solvers.algebra import gaussian_draws


def sample_prior(kernel: Kernel, x: Tensor, count: int, generator: torch.Generator) -> Tensor:
    """(n, count) values of functions from GP(0, kernel)."""
    if len(x) > Posterior.dense_sample_limit:
        return prior_functions(kernel, count, generator)(x)
    return gaussian_draws(kernel(x), count, generator)


class Posterior:
    """A zero-mean GP conditioned on ``n_rows`` rows. Predicting changes nothing in it.

    Rows are float64 (n, d) tensors, and the mean and the covariance have first derivatives in them.
    """

    kernel: Kernel
    name: str
    n_rows: int
    # The widest array that predicting one row makes, and the fewest rows that make a block efficient.
    width: int
    least_rows = 256
    # Up to this many points, samples come from the dense covariance; beyond it, from `functions`.
    dense_sample_limit = 2048

    def moments(self, x: Tensor, with_variance: bool) -> tuple[Tensor, Tensor | None]:
        """The mean, and if asked the variance, of one block of rows."""
        raise NotImplementedError

    def covariance(self, x: Tensor) -> Tensor:
        """The function's (..., n, n) covariance within each batch of (..., n, d) rows."""
        raise NotImplementedError

    def functions(self, count: int, generator: torch.Generator) -> Callable[[Tensor], Tensor]:
        """``count`` posterior functions, as one callable from any (n, d) rows to (n, count) values."""
        raise NotImplementedError

    def update(self, x: Tensor, y: Tensor, noise: Tensor) -> "Posterior":
        """A new posterior that has also seen these rows."""
        raise NotImplementedError

    def log_likelihood(self) -> float:
        """log p(y) of the rows seen."""
        raise NotImplementedError

    def mean(self, x: Tensor) -> Tensor:
        return torch.cat([self.moments(x[rows], False)[0] for rows in self._blocks(x)])

    def predict(self, x: Tensor) -> tuple[Tensor, Tensor]:
        """The function's mean and variance at each row, in memory bounded by a block."""
        means, variances = zip(*(self.moments(x[rows], True) for rows in self._blocks(x)), strict=True)
        return torch.cat(means), torch.cat(variances).clamp(min=0)

    def sample(self, x: Tensor, count: int, generator: torch.Generator) -> Tensor:
        """(n, count) values; a column is one function."""
        if len(x) > self.dense_sample_limit:
            return self.functions(count, generator)(x)
        return self.mean(x)[:, None] + gaussian_draws(self.covariance(x), count, generator)

    def _blocks(self, x: Tensor) -> list[slice]:
        return blocks(len(x), self.width, self.least_rows)


class Solver:
    """One way to do a GP's algebra, for y ~ N(0, K + diag(noise)) with x (n, d), y (n,) and noise variances (n,)."""

    name: str

    def log_likelihood(self, kernel: Kernel, x: Tensor, y: Tensor, noise: Tensor) -> Tensor:
        """log p(y), with first derivatives in the kernel's parameters, x, y and noise."""
        raise NotImplementedError

    def condition(self, kernel: Kernel, x: Tensor, y: Tensor, noise: Tensor) -> Posterior:
        raise NotImplementedError
