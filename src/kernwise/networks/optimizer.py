"""SOAP (Vyas et al. 2024): Adam in the eigenbasis of each weight matrix's gradient covariances."""

import math

import torch
from torch import Tensor

# A side longer than this is not rotated, since its eigenvectors would cost more than they gain.
_MAX_SIDE = 768
_MOMENTUM, _SQUARE_MOMENTUM = 0.9, 0.98
_REFRESH_EVERY = 20


class Soap:
    """Updates weight matrices, and convolution filters as matrices. Those of one shape are updated as a batch."""

    def __init__(self, weights: list[Tensor], dtype: torch.dtype) -> None:
        by_shape: dict[torch.Size, list[Tensor]] = {}
        for weight in weights:
            by_shape.setdefault(weight.shape, []).append(weight)
        self._groups = [_Group(group, dtype) for group in by_shape.values()]
        self._steps = 0

    @torch.no_grad()
    def step(self, rate: float, decay: float) -> None:
        self._steps += 1
        rate_of_update = rate * math.sqrt(1 - _SQUARE_MOMENTUM**self._steps) / (1 - _MOMENTUM**self._steps)
        for group in self._groups:
            for weight, update in zip(group.weights, group.direction(self._steps), strict=True):
                weight.mul_(1 - rate * decay).add_(update.view(weight.shape), alpha=-rate_of_update)


class _Group:
    def __init__(self, weights: list[Tensor], dtype: torch.dtype) -> None:
        self.weights, self._dtype = weights, dtype
        self._mean = torch.zeros_like(torch.stack(weights).flatten(2), dtype=torch.float32)
        self._square = torch.zeros_like(self._mean)
        # Keyed by side: 1 for a layer's outputs and 2 for its inputs.
        sizes = {side: size for side in (1, 2) if (size := self._mean.shape[side]) <= _MAX_SIDE}
        self._covariances = {side: self._mean.new_zeros(len(weights), size, size) for side, size in sizes.items()}
        self._bases: dict[int, Tensor] = {}

    def direction(self, step: int) -> Tensor:
        gradients = [torch.zeros_like(w) if w.grad is None else w.grad for w in self.weights]
        gradient = torch.stack(gradients).flatten(2).to(self._dtype)
        if step < _REFRESH_EVERY or step % 2 == 0:
            for side, covariance in self._covariances.items():
                covariance.lerp_((gradient @ gradient.mT if side == 1 else gradient.mT @ gradient).float(), 0.05)
        if step in (1, 2, 5, 10) or step % _REFRESH_EVERY == 0:
            self._refresh()
        rotated = self._rotate(gradient).float()
        self._mean.lerp_(rotated, 1 - _MOMENTUM)
        self._square.mul_(_SQUARE_MOMENTUM).addcmul_(rotated, rotated, value=1 - _SQUARE_MOMENTUM)
        return self._rotate(self._square.add(1e-24).rsqrt_().mul_(self._mean), back=True).float()

    def _refresh(self) -> None:
        mean = self._rotate(self._mean, back=True)
        for side, covariance in self._covariances.items():
            scaled = covariance / (covariance.diagonal(0, 1, 2).sum(1)[:, None, None] + 1e-30)
            scaled.diagonal(0, 1, 2).add_(1e-7)
            try:
                self._bases[side] = torch.linalg.eigh(scaled).eigenvectors.to(self._dtype).contiguous()
            except torch.linalg.LinAlgError:
                # In float32, eigh now and then fails to converge on repeated eigenvalues. The last basis still serves.
                continue
        self._mean = self._rotate(mean).float()

    def _rotate(self, matrices: Tensor, back: bool = False) -> Tensor:
        matrices = matrices.to(self._dtype)
        if (left := self._bases.get(1)) is not None:
            matrices = (left if back else left.mT) @ matrices
        if (right := self._bases.get(2)) is not None:
            matrices = matrices @ (right.mT if back else right)
        return matrices
