"""A feature network with a head that predicts the target."""

import torch
from torch import Tensor, nn

from kernwise.kernels.deep import apply_network
from kernwise.networks.conversion import frozen
from kernwise.networks.seeding import drawn
from kernwise.prediction.networks import HeadedNetwork, Layer, read_head


class HeadedModule(nn.Module):
    """A :class:`HeadedNetwork` in training. ``body`` gives ``width`` features."""

    def __init__(self, body: nn.Module, width: int, generator: torch.Generator) -> None:
        super().__init__()
        self.body, self.width = body, width
        self.head = drawn(nn.Linear, generator, width, 2)
        # A head of zeros starts from the constant prediction. A narrow one needs a direction to learn along.
        if width > 8:
            nn.init.zeros_(self.head.weight)
        nn.init.zeros_(self.head.bias)

    def forward(self, x: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        features = apply_network(self.body, x)
        with torch.autocast(x.device.type, enabled=False):
            return features, *read_head(Layer(self.head.weight, self.head.bias), features)

    def frozen(self) -> HeadedNetwork:
        """The trained network, for prediction."""
        head = Layer(self.head.weight.detach().double(), self.head.bias.detach().double())
        return HeadedNetwork(frozen(self.body), head)
