"""A kernel on a network's outputs."""

from typing import Any

from kernwise.arrays import Array, Plain, moved, namespace, needs_torch
from kernwise.arrays.libraries import is_tensor
from kernwise.kernels.base import Kernel, Warped


class Deep(Warped):
    """k(g(x), g(x′)): ``base`` on the outputs of ``network``, which maps (n, d) rows to (n, features)."""

    def __init__(self, network: Any, base: Kernel) -> None:
        super().__init__(base)
        self.network = network

    def warp(self, x: Array) -> Array:
        network = self.network
        if isinstance(network, Plain) and not (is_tensor(x) and needs_torch(network)):
            # A fitted model's kernel takes rows of either library, wherever that model keeps its arrays.
            network = moved(network, x.device if is_tensor(x) else None)
        return apply_network(network, x.reshape(-1, x.shape[-1])).reshape(*x.shape[:-1], -1)

    def __repr__(self) -> str:
        return f"Deep({type(self.network).__name__}(...), {self.base!r})"


def apply_network(network: Any, x: Array) -> Array:
    """``network(x)`` as (n, features) in the dtype of ``x``, whatever the dtype of a torch module's weights."""
    if isinstance(network, Plain):
        return network(x)  # type: ignore[operator]
    xp = namespace(x)
    dtype = next((weight.dtype for weight in network.parameters()), x.dtype)
    return xp.astype(network(xp.astype(x, dtype, copy=False)).reshape(len(x), -1), x.dtype, copy=False)
