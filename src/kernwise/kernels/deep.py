"""A kernel on a network's outputs."""

from torch import Tensor, nn

from kernwise.kernels.base import Kernel, Warped
from kernwise.storage import storable


@storable
class Deep(Warped):
    """k(g(x), g(x′)): ``base`` on the outputs of ``network``, which maps (n, d) rows to (n, features)."""

    def __init__(self, network: nn.Module, base: Kernel) -> None:
        super().__init__(base)
        self.network = network

    def warp(self, x: Tensor) -> Tensor:
        return apply_network(self.network, x.flatten(0, -2)).unflatten(0, x.shape[:-1])

    def __repr__(self) -> str:
        return f"Deep({type(self.network).__name__}(...), {self.base!r})"


def apply_network(network: nn.Module, x: Tensor) -> Tensor:
    """``network(x)`` as (n, features) in the dtype of ``x``, whatever the dtype of the weights."""
    dtype = next((weight.dtype for weight in network.parameters()), x.dtype)
    return network(x.to(dtype)).reshape(len(x), -1).to(x.dtype)
