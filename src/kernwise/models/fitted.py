"""One target's fitted model."""

import copy
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

import torch
from torch import Tensor, nn

from kernwise.bases import blocks
from kernwise.kernels import Kernel
from kernwise.kernels.modulated import Beyond
from kernwise.models.calibration import Calibration
from kernwise.models.embeddings import Embedding, embed
from kernwise.models.prior import Prior
from kernwise.models.solver_choice import updated
from kernwise.models.task import Rows
from kernwise.networks import run_in_blocks
from kernwise.solvers import Posterior
from kernwise.storage import storable


@storable
@dataclass(frozen=True, eq=False)
class Fitted:
    """An embedding, the GP on it, and its calibration. It takes flat rows, and predicts the centred target.

    ``kernel`` and ``network`` are what the estimator shows, and ``choice`` names the model in words.
    """

    embedding: Embedding | None
    prior: Prior
    posterior: Posterior
    calibration: Calibration
    kernel: Kernel
    network: nn.Module | None
    choice: str

    def embed(self, x: Tensor) -> Tensor:
        return embed(self.embedding, x)

    def features(self, x: Tensor) -> Tensor:
        return x.double() if self.embedding is None else run_in_blocks(self.embedding.features, x)

    def mean(self, x: Tensor) -> Tensor:
        return self._in_blocks(x, lambda z: self.prior.mean(z) + self.posterior.mean(z))

    def moments(self, x: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """Each row's mean, function variance and noise variance."""

        def stacked(z: Tensor) -> Tensor:
            mean, variance = self.posterior.predict(z)
            return torch.stack([self.prior.mean(z) + mean, variance, self.prior.noise_variance(z)], 1)

        mean, variance, noise = self._in_blocks(x, stacked).unbind(1)
        return mean, self.calibration.scale * variance, self.calibration.variances(noise)

    def joint(self, x: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """For batches (..., q, d): the means, the function's (..., q, q) covariance, and the noise variances."""
        flat = self.embed(x.flatten(0, -2))
        z = flat.unflatten(0, x.shape[:-1])
        mean = self.prior.mean(z) + self.posterior.mean(flat).view(x.shape[:-1])
        covariance = self.posterior.covariance(z)
        noise = self.calibration.variances(self.prior.noise_variance(z))
        return mean, 0.5 * self.calibration.scale * (covariance + covariance.mT), noise

    def sample(self, x: Tensor, count: int, generator: torch.Generator) -> Tensor:
        z = self.embed(x)
        return self._calibrated(z, self.posterior.sample(z, count, generator))

    def functions(self, count: int, generator: torch.Generator) -> Callable[[Tensor], Tensor]:
        draw = self.posterior.functions(count, generator)
        return lambda x: self._in_blocks(x, lambda z: self._calibrated(z, draw(z)))

    def update(self, rows: Rows, may_switch: bool) -> "Fitted":
        """The model that has also seen ``rows``. With ``may_switch``, an exact solver gives way once it is too slow."""
        model = self._reaching(*map(float, rows.x[:, 0].aminmax()))
        data = model.prior.data(rows.with_inputs(self.embed(rows.x)))
        return replace(model, posterior=updated(model.posterior, *data, may_switch=may_switch))

    def _reaching(self, low: float, high: float) -> "Fitted":
        """The model whose trend may turn only outside these times too. That changes nothing at the rows it has seen."""
        if not any(isinstance(part, Beyond) for part in self.prior.modules()):
            return self
        model = copy.deepcopy(self)
        for part in model.prior.modules():
            if isinstance(part, Beyond):
                part.low, part.high = min(part.low, low), max(part.high, high)
        return model

    @cached_property
    def log_likelihood(self) -> float:
        return self.posterior.log_likelihood()

    def _calibrated(self, z: Tensor, draws: Tensor) -> Tensor:
        mean = self.posterior.mean(z)[:, None]
        return self.prior.mean(z)[:, None] + mean + self.calibration.scale**0.5 * (draws - mean)

    def _in_blocks(self, x: Tensor, function: Callable[[Tensor], Tensor]) -> Tensor:
        return torch.cat([function(self.embed(x[rows])) for rows in blocks(len(x), max(x.shape[1], 32), least=2048)])


@dataclass(frozen=True)
class Checked:
    """A fitted model, with its residuals and their calibrated variances at the last rows, which it had not seen."""

    model: Fitted
    residuals: Tensor
    variances: Tensor
    is_leave_one_out: bool = False
