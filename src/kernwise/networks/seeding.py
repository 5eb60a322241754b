"""Random numbers for networks. The built-in ones draw from a generator of their own, so fits in threads repeat."""

import math
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, TypeVar

import torch
from torch import nn

Weighted = TypeVar("Weighted", nn.Linear, nn.Conv2d)

_GLOBAL_GENERATOR = threading.RLock()


def drawn(kind: Callable[..., Weighted], generator: torch.Generator | None, *sizes: int, **options: Any) -> Weighted:
    """A layer with torch's usual starting weights, drawn from ``generator``."""
    layer = kind(*sizes, **options, device="meta")
    bound = 1 / math.sqrt(math.prod(layer.weight.shape[1:]))
    for name, weight in list(layer.named_parameters()):
        setattr(layer, name, nn.Parameter(torch.empty(weight.shape).uniform_(-bound, bound, generator=generator)))
    return layer


def is_foreign(module: nn.Module) -> bool:
    """Whether a network is the user's, and so may draw from torch's global generator, as dropout does."""
    return not type(module).__module__.startswith("kernwise.") or any(map(is_foreign, getattr(module, "networks", [])))


@contextmanager
def global_generator_for(module: nn.Module, seed: int, device: torch.device) -> Iterator[None]:
    """For a user's network: seed the global generator, keep other fits from it, and put its state back afterwards."""
    if not is_foreign(module):
        yield
        return
    with _GLOBAL_GENERATOR, torch.random.fork_rng([device] if device.type == "cuda" else []):
        torch.default_generator.manual_seed(seed)
        if device.type == "cuda":
            with torch.cuda.device(device):
                torch.cuda.manual_seed(seed)
        yield
