"""How a network's weights go into the model file."""

import inspect

from torch import Tensor, nn


class StoredModule(nn.Module):
    """A module that is saved as its constructor's arguments, plus the weights that those do not hold."""

    def stored_state(self) -> dict[str, Tensor]:
        arguments = inspect.signature(type(self)).parameters
        return {name: value for name, value in self.state_dict().items() if name.split(".")[0] not in arguments}

    def restore_state(self, state: dict[str, Tensor]) -> None:
        self.load_state_dict(self.state_dict() | state, assign=True)
        self.eval().requires_grad_(False)
