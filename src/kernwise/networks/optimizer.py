"""SOAP (Vyas et al. 2024): Adam in the eigenbasis of each weight matrix's gradient covariances.

The networks are small, so a step costs mostly calls and not arithmetic. Parameters are therefore updated in a few
batches. It also spares a second of start-up, which ``torch.optim`` spends on importing the compiler.
"""

import math
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor

# A side longer than this is not rotated, since its eigenvectors would cost more than they gain.
_MAX_SIDE = 768
_MOMENTUM, _SQUARE_MOMENTUM = 0.95, 0.98
_REFRESH_EVERY = 16


class Adam:
    """One batch of parameters, with their peak learning ``rate`` and decoupled weight ``decay``."""

    def __init__(self, weights: Sequence[Tensor], rate: float, decay: float = 0.0) -> None:
        self.weights, self.rate, self.decay = list(weights), rate, decay
        self._mean = self.gradient()
        self._square = torch.zeros_like(self._mean.zero_())

    def gradient(self) -> Tensor:
        return torch.cat([(torch.zeros_like(w) if w.grad is None else w.grad).flatten() for w in self.weights])

    def direction(self, gradient: Tensor, step: int) -> Tensor:
        self._mean.lerp_(gradient, 1 - _MOMENTUM)
        self._square.mul_(_SQUARE_MOMENTUM).addcmul_(gradient, gradient, value=1 - _SQUARE_MOMENTUM)
        return self._square.add(1e-24).rsqrt_().mul_(self._mean)

    def state(self) -> list[Any]:
        return [self._mean, self._square]

    def restore(self, state: list[Any]) -> None:
        self._mean, self._square = state


class Soap(Adam):
    """Weight matrices of one shape, or convolution filters as matrices. Products are taken in ``dtype``."""

    def __init__(self, weights: Sequence[Tensor], rate: float, decay: float, dtype: torch.dtype) -> None:
        super().__init__(weights, rate, decay)
        self._dtype, self._shape = dtype, (len(weights), len(weights[0]), weights[0][0].numel())
        # Keyed by side: 1 for a layer's outputs and 2 for its inputs.
        sizes = {side: size for side in (1, 2) if (size := self._shape[side]) <= _MAX_SIDE}
        self._covariances = {side: self._mean.new_zeros(len(weights), size, size) for side, size in sizes.items()}
        self._bases: dict[int, Tensor] = {}

    def direction(self, gradient: Tensor, step: int) -> Tensor:
        gradient = gradient.view(self._shape).to(self._dtype)
        if step < _REFRESH_EVERY or step % 4 == 0:
            for side, covariance in self._covariances.items():
                evened = self._evened(gradient, side) if step > 10 else gradient
                covariance.lerp_((evened @ evened.mT if side == 1 else evened.mT @ evened).float(), 0.08)
        # The eigenvectors settle as training goes on, and are then refreshed less often.
        if step in (1, 2, 5, 10) or step % (_REFRESH_EVERY * (1 + (step > 400))) == 0:
            self._refresh()
        return self._rotate(super().direction(self._rotate(gradient), step), back=True)

    def state(self) -> list[Any]:
        return [super().state(), self._covariances, {side: basis.float() for side, basis in self._bases.items()}]

    def restore(self, state: list[Any]) -> None:
        moments, self._covariances, bases = state
        super().restore(moments)
        self._bases = {side: basis.to(self._dtype) for side, basis in bases.items()}

    def _evened(self, gradient: Tensor, side: int) -> Tensor:
        """The gradient, whitened along the other side, whose few large directions would else set this side's basis.

        This is the covariance estimate of KL-Shampoo (Lin et al. 2025).
        """
        if (basis := self._bases.get(3 - side)) is None:
            return gradient
        squares = self._square.view(self._shape).mean(side, keepdim=True)
        scale = (squares / (squares.mean(3 - side, keepdim=True) + 1e-30) + 1e-3).rsqrt().to(self._dtype)
        return scale * (gradient @ basis if side == 1 else basis.mT @ gradient)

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
        self._mean = self._rotate(mean)

    def _rotate(self, values: Tensor, back: bool = False) -> Tensor:
        matrices = values.view(self._shape).to(self._dtype)
        if (left := self._bases.get(1)) is not None:
            matrices = torch.bmm(left if back else left.mT, matrices)
        if (right := self._bases.get(2)) is not None:
            matrices = torch.bmm(matrices, right.mT if back else right)
        return matrices.float().flatten()


class Optimizer:
    """Steps several batches, with the gradient's overall length capped at 1."""

    def __init__(self, batches: Sequence[Adam]) -> None:
        self._batches, self._steps = batches, 0

    def state(self) -> tuple[int, list[Any]]:
        return self._steps, [batch.state() for batch in self._batches]

    def restore(self, state: tuple[int, list[Any]]) -> None:
        self._steps, states = state
        for batch, own in zip(self._batches, states, strict=True):
            batch.restore(own)

    @torch.no_grad()
    def step(self, share: float, total: Callable[..., Sequence[Tensor]] = lambda *own: own) -> bool:
        """Use up the gradients, at a share of the peak rates. If they are not finite, return False instead.

        ``total`` adds the other processes' gradients to this one's.
        """
        gradients = total(*(batch.gradient() for batch in self._batches))
        length = math.sqrt(sum(float(gradient @ gradient) for gradient in gradients))
        if not math.isfinite(length):
            return False
        self._steps += 1
        unbiased = math.sqrt(1 - _SQUARE_MOMENTUM**self._steps) / (1 - _MOMENTUM**self._steps)
        for batch, gradient in zip(self._batches, gradients, strict=True):
            direction = batch.direction(gradient.div_(max(length, 1.0)), self._steps)
            updates = direction.split([weight.numel() for weight in batch.weights])
            for weight, update in zip(batch.weights, updates, strict=True):
                if batch.decay:
                    weight.mul_(1 - share * batch.rate * batch.decay)
                weight.add_(update.view(weight.shape), alpha=-share * batch.rate * unbiased)
                weight.grad = None
        return True
