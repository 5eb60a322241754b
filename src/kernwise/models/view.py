"""A fitted model's posterior as a differentiable function of tensors."""

import copy
import math
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from kernwise.models.output import Output, Query
from kernwise.tables import Encoding


class TorchView:
    """``view(x)`` gives what ``predict(X, return_cov=True, noise=False)`` does, for batches, with gradients in x.

    Attributes
    ----------
    width : int
        The number of encoded inputs, d. For a complete table of numbers these are its columns, in their own units.
    scales : list of float
        Each target's typical spread in its own units.
    """

    def __init__(self, outputs: list[Output], encoding: Encoding, device: torch.device, is_flat: bool) -> None:
        self._outputs = [_frozen(output) for output in outputs]
        self._encoding, self._device, self._is_flat = encoding, device, is_flat
        self.width = len(encoding.sources) if encoding.image_shape is None else math.prod(encoding.image_shape)
        targets = [output.target for output in outputs]
        self.scales = [target.scale * (math.exp(target.center) if target.is_log else 1) for target in targets]

    def __call__(self, x: Tensor, noise: bool = False) -> tuple[Tensor, Tensor]:
        """The float64 mean (..., q) and covariance (..., q, q) at ``x`` (..., q, d), on its device.

        With several targets, which are independent, both gain a last axis. ``noise=True`` describes new observations.
        """
        if not isinstance(x, Tensor):
            raise ValueError(f"the view takes a tensor, not a {type(x).__name__}; view.encode(X) makes one")
        if x.ndim < 2 or x.shape[-1] != self.width or 0 in x.shape:
            raise ValueError(
                f"the view takes one or more rows of shape (..., q, {self.width}), not {tuple(x.shape)}; "
                "view.encode(X) turns a table or images into such rows"
            )
        if not x.isfinite().all():
            raise ValueError("x holds NaN or infinite values")
        query = Query(x.to(self._device, torch.float64), np.zeros(()))
        parts = zip(*(output.joint(query, noise) for output in self._outputs), strict=True)
        mean, covariance = (each[0] if self._is_flat else torch.stack(each, -1) for each in parts)
        return mean.to(x.device), covariance.to(x.device)

    def encode(self, X: Any) -> Tensor:
        """A table, an array or images, as (n, d) rows."""
        return torch.tensor(self._encoding.transform(X), dtype=torch.float64, device=self._device).flatten(1)


def _frozen(output: Output) -> Output:
    """A copy whose parameters take no gradient, so that a backward pass leaves the model alone.

    It shares the posterior's own arrays, which are large and never change.
    """
    shared = vars(output.model.posterior).values()
    copies: dict[int, Any] = {id(array): array for array in shared if isinstance(array, Tensor)}
    frozen = copy.deepcopy(output, copies)
    for part in copies.values():
        if isinstance(part, nn.Parameter):
            part.requires_grad_(False)
    return frozen
