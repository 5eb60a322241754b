"""How a built-in torch module goes into the model file: as its constructor's arguments and its weights."""

from typing import Any, Self

import torch
from torch import Tensor, nn


class StoredModule(nn.Module):
    @property
    def weights(self) -> dict[str, Tensor]:
        return dict(self.state_dict())

    @classmethod
    def restored(cls, weights: dict[str, Tensor], **arguments: Any) -> Self:
        """The module with these weights. It takes no memory of its own, so sizes that do not match cost nothing."""
        if arguments.get("depth", 0) > len(weights):
            raise ValueError(f"{len(weights)} tensors cannot hold {arguments['depth']:,} layers")
        with torch.device("meta"):
            module = cls(**arguments)
        module.load_state_dict(weights, assign=True)
        return module.eval().requires_grad_(False)
