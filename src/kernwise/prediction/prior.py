"""The GP before it sees data: its kernel, its mean and its noise."""

from dataclasses import dataclass

from kernwise.arrays import Array, namespace
from kernwise.kernels import Kernel, Parameter
from kernwise.kernels.parameter import Learnable
from kernwise.prediction.rows import Rows
from kernwise.solvers import Posterior, Solver

# The leading columns of an embedded row: the network's prediction, the shape of the noise, and the novelty.
MEAN, NOISE, NOVELTY = range(3)
FIRST_FEATURE = 3


@dataclass(frozen=True, eq=False)
class Prior(Learnable):
    """y = w · z[MEAN] + f(z) + ε on embedded rows z, with f ~ GP(0, kernel).

    w is ``mean_weight`` on familiar rows and 1 on novel ones, where neighbours say less than the network does.
    ε has the variance ``noise + local_noise · z[NOISE]^(2 noise_power)``, plus what is known for the row.
    The terms whose parameter is ``None`` are absent, and their columns are then not read.
    """

    kernel: Kernel
    noise: Parameter | None
    mean_weight: Parameter | None = None
    local_noise: Parameter | None = None
    noise_power: Parameter | None = None

    def mean(self, z: Array) -> Array:
        if self.mean_weight is None:
            return namespace(z).zeros_like(z[..., 0])
        weight = self.mean_weight.at(z)
        return (weight + (1 - weight) * z[..., NOVELTY]) * z[..., MEAN]

    def noise_variance(self, z: Array) -> Array:
        variance = namespace(z).zeros_like(z[..., 0]) + (0 if self.noise is None else self.noise.at(z))
        if self.local_noise is not None:
            power = 1 if self.noise_power is None else self.noise_power.at(z)
            variance = variance + self.local_noise.at(z) * z[..., NOISE] ** (2 * power)
        return variance

    def data(self, rows: Rows) -> tuple[Array, Array, Array]:
        """The (x, y, noise) that a solver takes."""
        return rows.x, rows.y - self.mean(rows.x), self.noise_variance(rows.x) + rows.known

    def log_likelihood(self, solver: Solver, rows: Rows) -> Array:
        return solver.log_likelihood(self.kernel, *self.data(rows))

    def condition(self, solver: Solver, rows: Rows) -> Posterior:
        with namespace(rows.x).untracked():
            return solver.condition(self.kernel, *self.data(rows))

    def errors(self, posterior: Posterior, rows: Rows) -> tuple[Array, Array]:
        """The residuals at rows that ``posterior`` has not seen, and their predicted variances."""
        with namespace(rows.x).untracked():
            x, y, noise = self.data(rows)
            mean, variance = posterior.predict(x)
            return y - mean, variance + noise
