"""The GP before it sees data: its kernel, its mean and its noise."""

import torch
from torch import Tensor, nn

from kernwise.kernels import Kernel, Parameter
from kernwise.models.task import Rows
from kernwise.solvers import Posterior, Solver
from kernwise.storage import storable

# The leading columns of an embedded row: the network's prediction, the shape of the noise, and the novelty.
MEAN, NOISE, NOVELTY = range(3)
FIRST_FEATURE = 3


@storable
class Prior(nn.Module):
    """y = w · z[MEAN] + f(z) + ε on embedded rows z, with f ~ GP(0, kernel).

    w is ``mean_weight`` on familiar rows and 1 on novel ones, where neighbours say less than the network does.
    ε has the variance ``noise + local_noise · z[NOISE]^(2 noise_power)``, plus what is known for the row.
    The terms whose parameter is ``None`` are absent, and their columns are then not read.
    """

    def __init__(
        self,
        kernel: Kernel,
        noise: Parameter | None,
        mean_weight: Parameter | None = None,
        local_noise: Parameter | None = None,
        noise_power: Parameter | None = None,
    ) -> None:
        super().__init__()
        self.kernel, self.noise, self.mean_weight = kernel, noise, mean_weight
        self.local_noise, self.noise_power = local_noise, noise_power

    @property
    def is_learnable(self) -> bool:
        return any(p.requires_grad for p in self.parameters())

    def mean(self, z: Tensor) -> Tensor:
        if self.mean_weight is None:
            return z.new_zeros(z.shape[:-1])
        weight = self.mean_weight()
        return (weight + (1 - weight) * z[..., NOVELTY]) * z[..., MEAN]

    def noise_variance(self, z: Tensor) -> Tensor:
        variance = z.new_zeros(z.shape[:-1]) + (0 if self.noise is None else self.noise())
        if self.local_noise is not None:
            power = 1 if self.noise_power is None else self.noise_power()
            variance = variance + self.local_noise() * z[..., NOISE] ** (2 * power)
        return variance

    def optimism(self, rows: int) -> float:
        """How much larger squared errors will be than on the ``rows`` that tuned the parameters, by Akaike's rule."""
        tuned = sum(p.numel() for p in self.parameters() if p.requires_grad)
        return 1 + 2 * min(tuned, 20, rows / 2) / max(rows, 1)

    def data(self, rows: Rows) -> tuple[Tensor, Tensor, Tensor]:
        """The (x, y, noise) that a solver takes."""
        return rows.x, rows.y - self.mean(rows.x), self.noise_variance(rows.x) + rows.known

    def log_likelihood(self, solver: Solver, rows: Rows) -> Tensor:
        return solver.log_likelihood(self.kernel, *self.data(rows))

    @torch.no_grad()
    def condition(self, solver: Solver, rows: Rows) -> Posterior:
        return solver.condition(self.kernel, *self.data(rows))

    @torch.no_grad()
    def errors(self, posterior: Posterior, rows: Rows) -> tuple[Tensor, Tensor]:
        """The residuals at rows that ``posterior`` has not seen, and their predicted variances."""
        x, y, noise = self.data(rows)
        mean, variance = posterior.predict(x)
        return y - mean, variance + noise


def learned_noise(scale: float, share: float = 0.1) -> Parameter:
    """A noise variance that starts at a share of y's. Its floor keeps noiseless data solvable."""
    return Parameter(max(share, 1e-8) * scale**2, bounds=(1e-8 * scale**2, 10 * max(share, 1) * scale**2))
