"""The namespace of tensors. ``on_numpy`` says what the operations do that both have."""

import copy as copying
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from typing import Any

import numpy as np
import torch
from array_api_compat.torch import (  # noqa: F401
    arange,
    astype,
    broadcast_to,
    empty,
    eye,
    linalg,
    linspace,
    max,
    min,
    ones,
    roll,
    sort,
    std,
    take_along_axis,
    zeros,
)
from torch import (  # noqa: F401
    Tensor,
    concat,
    cos,
    einsum,
    exp,
    expm1,
    float32,
    float64,
    floor,
    int32,
    int64,
    isfinite,
    log,
    log1p,
    maximum,
    minimum,
    nn,
    ones_like,
    sign,
    sin,
    sqrt,
    stack,
    subtract,
    tile,
    tril,
    where,
    zeros_like,
)
from torch import get_num_threads as thread_count  # noqa: F401
from torch import is_grad_enabled as is_tracking  # noqa: F401
from torch import no_grad as untracked  # noqa: F401
from torch.nn.functional import hardtanh as clamp_  # noqa: F401
from torch.nn.functional import linear  # noqa: F401
from torch.nn.functional import relu as relu_  # noqa: F401
from torch.nn.functional import silu as silu_  # noqa: F401


def placed(values: Any, device: Any, dtype: torch.dtype | None = None) -> Tensor:
    """A tensor on ``device``, which shares the memory of ``values`` where it can."""
    if not isinstance(values, Tensor):
        array = np.asarray(values)
        is_shareable = array.flags.writeable and all(stride >= 0 for stride in array.strides)
        values = torch.from_numpy(array if is_shareable else array.copy())
    return values.to(device, dtype)


def vecdot(a: Tensor, b: Tensor, axis: int = -1) -> Tensor:
    return (a * b).sum(axis)


def copy(x: Tensor) -> Tensor:
    return x.clone()


def contiguous(x: Tensor) -> Tensor:
    return x.contiguous()


def take_rows(x: Tensor, rows: Tensor) -> Tensor:
    return x.index_select(0, rows.flatten()).view(*rows.shape, *x.shape[1:])


def take_columns(x: Tensor, columns: Tensor) -> Tensor:
    return x.gather(1, columns.expand(len(x), -1))


def diagonal(matrices: Tensor) -> Tensor:
    return matrices.diagonal(0, -2, -1)


# Gradients


def detach(x: Tensor) -> Tensor:
    return x.detach()


def tracks(*tensors: Tensor) -> bool:
    """Whether a gradient is wanted in any of them."""
    return any(tensor.requires_grad for tensor in tensors)


@contextmanager
def serving() -> Iterator[None]:
    """A context without gradients, whose tensors may be kept for later calls that do take them."""
    with torch.inference_mode(False), torch.no_grad():
        yield


def learnable(start: np.ndarray, step: np.ndarray | None, device: Any) -> tuple[Tensor, Tensor | None, nn.Parameter]:
    """Both arrays as tensors, and zeros of the shape of ``start`` for an optimiser to move."""
    with torch.inference_mode(False):
        origin = torch.tensor(start, device=device)
        return origin, None if step is None else torch.tensor(step, device=device), nn.Parameter(0 * origin)


def frozen_module(module: nn.Module, device: Any) -> nn.Module:
    """A copy on ``device`` whose weights take no gradient."""
    return copying.deepcopy(module).to(device).requires_grad_(False)


def with_slope(compute: Callable[[Tensor], tuple[Tensor, Callable[[Tensor], Tensor]]], x: Tensor) -> Tensor:
    """The value of ``compute(x)``, which also returns the function from the value's gradient to that of ``x``."""
    return _KnownSlope.apply(x, compute) if x.requires_grad else compute(x)[0]


class _KnownSlope(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, compute: Callable[[Tensor], tuple[Tensor, Any]]) -> Tensor:
        value, ctx.back = compute(x.detach())
        # `back` may hold the value, which must not in turn hold this node.
        return value.detach()

    @staticmethod
    @torch.autograd.function.once_differentiable
    def backward(ctx: Any, upstream: Tensor) -> tuple[Tensor, None]:
        return ctx.back(upstream), None


def with_gradient(value: Tensor, inputs: Sequence[Tensor], gradients: Sequence[Tensor | None]) -> Tensor:
    """The number ``value`` as a differentiable function of ``inputs``, whose gradients are known in closed form."""
    return _KnownGradient.apply(value.detach(), list(gradients), *inputs)


class _KnownGradient(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, value: Tensor, gradients: list[Tensor | None], *inputs: Tensor) -> Tensor:
        ctx.gradients = gradients
        return value.clone()

    @staticmethod
    @torch.autograd.function.once_differentiable
    def backward(ctx: Any, upstream: Tensor) -> tuple[Tensor | None, ...]:
        return None, None, *(g if g is None or upstream == 1 else upstream * g for g in ctx.gradients)


def gradients(value: Tensor, inputs: Sequence[Tensor]) -> Sequence[Tensor | None]:
    return torch.autograd.grad(value, inputs, retain_graph=True, allow_unused=True)


def unclamped(upstream: Tensor, values: Tensor, low: float, high: float) -> Tensor:
    """``upstream`` where the values lie strictly between the bounds, and 0 elsewhere."""
    return torch.ops.aten.hardtanh_backward(upstream, values, low, high)


# Element by element


def exp_(x: Tensor) -> Tensor:
    return x.exp_()


def multiply_add(a: Tensor, b: Tensor, c: Tensor) -> Tensor:
    return torch.addcmul(c, a, b)


def add_product_(total: Tensor, a: Tensor, b: Tensor, factor: float = 1.0) -> Tensor:
    return total.addcmul_(a, b, value=factor)


def rough_waves(angles: Tensor) -> tuple[Tensor, Tensor]:
    return angles.cos(), angles.sin()


# Matrices


def add_matmul_(total: Tensor, a: Tensor, b: Tensor, factor: float = 1.0) -> Tensor:
    return total.addmm_(a, b, alpha=factor)


def try_cholesky(matrices: Tensor) -> tuple[Tensor, Tensor]:
    factors, faults = torch.linalg.cholesky_ex(matrices)
    return factors, faults > 0


def substitution(lower: Tensor) -> Callable[..., Tensor]:
    return lambda rhs, transposed=False: torch.linalg.solve_triangular(
        lower.mT if transposed else lower, rhs, upper=transposed
    )


def largest(values: Tensor, count: int) -> Tensor:
    return values.topk(count, sorted=False).indices


def weighted_rows(table: Tensor, positions: Tensor, weights: Tensor) -> Tensor:
    parts = positions.contiguous(), table.contiguous()
    return nn.functional.embedding_bag(*parts, per_sample_weights=weights.contiguous(), mode="sum")


# Random numbers are drawn on the CPU, so that they are the same for every device.


def keeping_random_state() -> AbstractContextManager[Any]:
    return torch.random.fork_rng(devices=[])


def generator(seed: int) -> torch.Generator:
    return torch.Generator().manual_seed(seed)


def normal(source: torch.Generator, shape: Sequence[int]) -> np.ndarray:
    return torch.randn(tuple(shape), generator=source, dtype=torch.float64).numpy()


def uniform(source: torch.Generator, shape: Sequence[int]) -> np.ndarray:
    return torch.rand(tuple(shape), generator=source, dtype=torch.float64).numpy()


def integers(source: torch.Generator, high: int, shape: Sequence[int]) -> np.ndarray:
    return torch.randint(high, tuple(shape), generator=source).numpy()


def permutation(source: torch.Generator, count: int) -> np.ndarray:
    return torch.randperm(count, generator=source).numpy()


def weighted_choice(source: torch.Generator, weights: np.ndarray, count: int) -> np.ndarray:
    return torch.multinomial(torch.from_numpy(weights), count, generator=source).numpy()
