"""The strongest cycles in unevenly spaced data."""

import math

import torch
from torch import Tensor

from kernwise.kernels.base import normal

_MAX_ROWS = 2048
_MAX_CANDIDATES = 2048


def strongest_frequencies(x: Tensor, y: Tensor, count: int, generator: torch.Generator) -> tuple[Tensor, Tensor]:
    """The (count, d) frequencies of the strongest cycles in ``y``, and the variance that each explains.

    A smooth trend is removed first, and each cycle before the next is sought, so that neither leaks into the rest.
    """
    rows = torch.randperm(len(x), generator=generator)[:_MAX_ROWS]
    candidates = _candidates(x, generator)
    x, y = x[rows] - x.mean(0), y[rows]
    scaled = x / x.abs().amax(0).clamp(min=1e-300)
    residual = y - _fitted(torch.cat([torch.ones_like(x[:, :1]), scaled, scaled.square()], 1), y)
    angles = 2 * math.pi * candidates @ x.T
    cosines, sines = angles.cos(), angles.sin()
    peaks, variances = [], []
    for _ in range(count):
        best = int(((cosines @ residual).square() + (sines @ residual).square()).argmax())
        cycle = _fitted(torch.stack([cosines[best], sines[best]], 1), residual)
        residual = residual - cycle
        peaks.append(candidates[best])
        variances.append(cycle.square().mean())
    return torch.stack(peaks), torch.stack(variances)


def _candidates(x: Tensor, generator: torch.Generator) -> Tensor:
    span = x.amax(0) - x.amin(0)
    span = torch.where(span > 0, span, 1.0)
    width = x.shape[1]
    # With m distinct values along an axis, the data resolves about m / 2 cycles over its span.
    most = max(2.0, len(x[: 4 * _MAX_ROWS].unique(dim=0)) ** (1 / width) / 2)
    if width == 1:
        cycles = torch.linspace(1.5, most, min(int(8 * most), _MAX_CANDIDATES), dtype=x.dtype, device=x.device)
        return cycles[:, None] / span
    return normal([_MAX_CANDIDATES // 4, width], generator, x) * min(most, 8.0) / 2 / span


def _fitted(design: Tensor, y: Tensor) -> Tensor:
    return design @ (torch.linalg.pinv(design, rtol=1e-8) @ y)
