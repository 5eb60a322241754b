"""A feature network with a head that predicts the target."""

from collections.abc import Callable

import torch
from torch import Tensor, nn

from kernwise.bases import blocks
from kernwise.kernels.deep import apply_network
from kernwise.networks.stored import StoredModule
from kernwise.storage import storable


@storable
class Predictor(StoredModule):
    """``body`` gives ``width`` features, and a linear head the mean and log noise std of the standardised target."""

    def __init__(self, body: nn.Module, width: int) -> None:
        super().__init__()
        self.body, self.width = body, width
        self.head = nn.Linear(width, 2)
        # A head of zeros starts from the constant prediction. A narrow one needs a direction to learn along.
        if width > 8:
            nn.init.zeros_(self.head.weight)
        nn.init.zeros_(self.head.bias)

    def forward(self, x: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """The features (n, width), the mean (n,) and the log noise std (n,), in the dtype of ``x``."""
        features = apply_network(self.body, x)
        with torch.autocast(x.device.type, enabled=False):
            mean, log_std = apply_network(self.head, features).unbind(1)
        return features, mean, log_std.clamp(-7, 2)


@torch.no_grad()
def run_in_blocks(function: Callable[[Tensor], Tensor], x: Tensor) -> Tensor:
    """``function(x)`` for a function of single rows, with its intermediate arrays bounded by a block."""
    result = None
    for rows in blocks(len(x), max(256, 4 * x[0].numel())):
        part = function(x[rows])
        if result is None:
            result = part.new_empty(len(x), *part.shape[1:])
        result[rows] = part
    assert result is not None
    return result
