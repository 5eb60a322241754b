"""Which library an array belongs to, and moving values between the two."""

import sys
from functools import cache
from typing import Any, TypeAlias

import numpy as np

from kernwise.arrays import on_numpy

# A NumPy array or a torch tensor. The arguments of one call belong to one library and device.
Array: TypeAlias = Any

_NUMPY = np.ndarray, np.generic


@cache
def torch_namespace() -> Any:
    """The namespace of tensors. This is the only way from the maths to torch."""
    from kernwise.arrays import on_torch

    return on_torch


def namespace(x: Array) -> Any:
    return on_numpy if isinstance(x, _NUMPY) else torch_namespace()


def is_tensor(value: Any) -> bool:
    return "torch" in sys.modules and isinstance(value, sys.modules["torch"].Tensor)


def is_module(value: Any) -> bool:
    """Whether it is a ``torch.nn.Module``."""
    return "torch" in sys.modules and isinstance(value, sys.modules["torch"].nn.Module)


def to_numpy(values: Any) -> np.ndarray:
    """The values without their gradient. Memory is shared where it can be."""
    return values.numpy(force=True) if is_tensor(values) else np.asarray(values)


def like(values: Any, x: Array, dtype: Any = None) -> Array:
    """``values`` in the library of ``x`` and on its device. They keep their dtype unless one is given."""
    if isinstance(x, _NUMPY):
        return np.asarray(to_numpy(values), dtype)
    return torch_namespace().placed(values, x.device, dtype)
