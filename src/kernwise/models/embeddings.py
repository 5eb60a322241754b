"""From flat input rows to the rows that a GP sees."""

import math

import torch
from torch import Tensor, nn

from kernwise.kernels.deep import apply_network
from kernwise.models.novelty import Novelty
from kernwise.networks import Predictor, Scaler, run_in_blocks
from kernwise.solvers import Posterior
from kernwise.storage import storable


@storable
class Affine(nn.Module):
    """(x − center) @ matrix, where a vector stands for a diagonal matrix."""

    center: Tensor
    matrix: Tensor

    def __init__(self, center: Tensor, matrix: Tensor) -> None:
        super().__init__()
        self.register_buffer("center", center)
        self.register_buffer("matrix", matrix)

    def forward(self, x: Tensor) -> Tensor:
        return (x - self.center) * self.matrix if self.matrix.ndim == 1 else (x - self.center) @ self.matrix


class Embedding(nn.Module):
    """Takes rows of any dtype and gives float64."""

    def features(self, x: Tensor) -> Tensor:
        """The learned features alone."""
        return self(x)


def embed(embedding: Embedding | None, x: Tensor) -> Tensor:
    """The rows as the GP sees them."""
    if embedding is None:
        return x.double()
    return embedding(x) if x.requires_grad else run_in_blocks(embedding, x)


@storable
class Bottleneck(Embedding):
    """The standardised outputs of one network."""

    def __init__(self, scaler: Scaler, network: nn.Module, output_map: Affine) -> None:
        super().__init__()
        self.scaler, self.network, self.output_map = scaler, network, output_map

    def forward(self, x: Tensor) -> Tensor:
        return self.output_map(apply_network(self.network, self.scaler(x)))


def noise_shape(roughness: Tensor) -> Tensor:
    """The noise's relative std, from |residual|^⅔ relative to its mean, less 1."""
    return (1 + roughness).clamp(min=0.2) ** 1.5


@storable
class PlainEmbedding(Embedding):
    """[0, noise shape, novelty, inputs]. ``roughness`` predicts what :func:`noise_shape` takes."""

    def __init__(self, novelty: Novelty, roughness: Posterior | None = None) -> None:
        super().__init__()
        self.novelty, self.roughness = novelty, roughness

    def features(self, x: Tensor) -> Tensor:
        return x.double()

    def forward(self, x: Tensor) -> Tensor:
        x = x.double()
        shape = x.new_ones(len(x)) if self.roughness is None else noise_shape(self.roughness.mean(x))
        return torch.column_stack([x.new_zeros(len(x)), shape, self.novelty(x), x])


@storable
class WideEmbedding(Embedding):
    """[prediction, noise shape, novelty, main components of the hidden layer, inputs under the learned metric]."""

    def __init__(
        self,
        scaler: Scaler,
        members: list[Predictor],
        feature_map: Affine,
        input_map: Affine,
        novelty: Novelty,
        feature_novelty: Novelty | None,
        target_scale: float,
        typical_noise: float,
        max_shape: float = math.inf,
    ) -> None:
        super().__init__()
        self.scaler, self.members, self._registered = scaler, members, nn.ModuleList(members)
        self.feature_map, self.input_map, self.novelty = feature_map, input_map, novelty
        self.feature_novelty = feature_novelty
        self.target_scale, self.typical_noise, self.max_shape = target_scale, typical_noise, max_shape

    def features(self, x: Tensor) -> Tensor:
        return self.feature_map(pooled(self.members, self.scaler(x))[0])

    def forward(self, x: Tensor) -> Tensor:
        scaled = self.scaler(x)
        hidden, mean, noise = pooled(self.members, scaled)
        # The network's noise estimate comes from rows that it has fitted, so its smallest values are not believed.
        shape = (noise / self.typical_noise + _FLOOR).sqrt().clamp(max=self.max_shape)
        features, novelty = self.feature_map(hidden), self.novelty(x)
        if self.feature_novelty is not None:
            novelty = torch.maximum(novelty, self.feature_novelty(features))
        blocks = [novelty, features, self.input_map(scaled.flatten(1))]
        return torch.column_stack([self.target_scale * mean, shape, *blocks])


_FLOOR = 0.01


def pooled(members: list[Predictor], scaled: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """The members' hidden layers side by side, their mean prediction, and their noise variance plus disagreement."""
    hidden, means, log_stds = zip(*(member(scaled) for member in members), strict=True)
    mean = torch.stack(means).mean(0)
    return torch.cat(hidden, 1), mean, ((2 * torch.stack(log_stds)).exp() + (torch.stack(means) - mean) ** 2).mean(0)
