"""The priors that learning starts from."""

import copy
from dataclasses import dataclass

from kernwise.kernels import RBF, Kernel, Matern, Parameter, SpectralMixture
from kernwise.prediction.prior import Prior
from kernwise.prediction.rows import Rows
from kernwise.training.problem import Problem

# How many rows a kernel's parameters are first learned from.
FIRST_ROWS = 384


@dataclass(frozen=True)
class PriorSettings:
    """A ``kernel`` setting, and the noise variance unless it is to be learned from a default start."""

    kernel: str | Kernel
    noise: Parameter | None = None

    def prior(self, problem: Problem, kernel: Kernel | None = None) -> Prior:
        """A new prior, with ``kernel`` in place of the setting if it is given."""
        kernel, noise = copy.deepcopy(
            (kernel or named_kernel(self.kernel, problem), self.noise or learned_noise(problem.scale))
        )
        noise.default_to(0.1 * problem.scale**2)
        return Prior(kernel, noise).to(problem.rows.x.device)


def named_kernel(kernel: str | Kernel, problem: Problem) -> Kernel:
    if isinstance(kernel, Kernel):
        return kernel
    if kernel == "spectral_mixture":
        return SpectralMixture()
    shared = None
    if problem.is_image:
        # An image has too many pixels for a length-scale each.
        shared = float(problem.rows.x[:FIRST_ROWS].double().var(0, correction=0).sum()) ** 0.5 or 1.0
    return RBF(shared) if kernel == "rbf" else Matern(shared)


def learned_noise(scale: float, share: float = 0.1) -> Parameter:
    """A noise variance that starts at a share of y's. Its floor keeps noiseless data solvable."""
    return Parameter(max(share, 1e-8) * scale**2, bounds=(1e-8 * scale**2, 10 * max(share, 1) * scale**2))


def started(prior: Prior, problem: Problem, rows: Rows, reach: float = 1.0, restart: int = 0) -> Prior:
    """A copy in which the parameters that were left open have starting values from the rows."""
    prior = copy.deepcopy(prior).to(rows.x.device)
    prior.kernel.initialize(problem.start(rows, reach, restart))
    return prior


def learned_count(prior: Prior) -> int:
    """How many numbers learning may change."""
    return sum(tensor.numel() for tensor in prior.parameters() if tensor.requires_grad)


def optimism(prior: Prior, rows: int) -> float:
    """How much larger squared errors will be than on the ``rows`` that tuned the parameters, by Akaike's rule."""
    return 1 + 2 * min(learned_count(prior), 20, rows / 2) / max(rows, 1)
