"""Squared distances between rows, by matrix products."""

import math
from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import hardtanh

# A column that spans more length-scales than this would lose near pairs to cancellation in a matrix product.
_LONG_COLUMN = 200.0
_LEAST = 1e-30


def squared_distance(x: Tensor, z: Tensor, limit: float = math.inf) -> Tensor:
    """‖xᵢ − zⱼ‖² for all pairs, capped at ``limit`` and kept just above 0, so that its root has a gradient."""
    if x.shape[-1] == 1:
        return hardtanh((x - z.mT).square(), _LEAST, limit)
    # Centring on z alone keeps a row's result the same in any batch of x.
    centre = z.detach().mean(-2, keepdim=True)
    if z is x and x.ndim > 2:
        x = z = x - centre
        if x.numel() and max(map(abs, x.detach().aminmax())) <= _LONG_COLUMN:
            return _Within.apply(x, limit)
    else:
        x, z = x - centre, z - centre
    long = z.detach().abs().flatten(0, -2).amax(0) > _LONG_COLUMN
    if x.dtype != torch.float64 or not long.any():
        return hardtanh(_by_product(x, z), _LEAST, limit)
    total = _by_product(x[..., ~long], z[..., ~long])
    for column in long.nonzero()[:, 0].tolist():
        total = total + (x[..., :, None, column] - z[..., None, :, column]).square()
    return hardtanh(total, _LEAST, limit)


def _by_product(x: Tensor, z: Tensor) -> Tensor:
    """‖x‖² + ‖z‖² − 2xᵀz as one matrix product."""
    x_norm, z_norm = (_shrunk(rows.square().sum(-1, keepdim=True)) for rows in (x, z))
    left = torch.cat([-2 * x, x_norm, torch.ones_like(x_norm)], -1)
    return left @ torch.cat([z, torch.ones_like(z_norm), z_norm], -1).mT


class _Within(torch.autograd.Function):
    """The distances within each batch of centred rows, with one product forward and one back."""

    @staticmethod
    def forward(ctx: Any, x: Tensor, limit: float) -> Tensor:
        products = x @ x.mT
        norms = _shrunk(products.diagonal(0, -2, -1))
        squares = products.mul_(-2).add_(norms[..., None]).add_(norms[..., None, :]).clamp_(_LEAST, limit)
        ctx.save_for_backward(x, squares)
        ctx.limit = limit
        return squares

    @staticmethod
    @torch.autograd.function.once_differentiable
    def backward(ctx: Any, upstream: Tensor) -> tuple[Tensor, None]:
        x, squares = ctx.saved_tensors
        weights = torch.ops.aten.hardtanh_backward(upstream + upstream.mT, squares, _LEAST, ctx.limit)
        weights.diagonal(0, -2, -1).sub_(weights.sum(-1))
        return weights.mul_(-2) @ x, None


def _shrunk(norms: Tensor) -> Tensor:
    """Shrinking squared norms by their rounding error puts equal rows at distance 0."""
    return (1 - 8 * torch.finfo(norms.dtype).eps) * norms
