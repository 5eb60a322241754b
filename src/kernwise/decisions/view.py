"""A fitted model's posterior as a differentiable function of tensors."""

import math
from typing import Any

import numpy as np
import torch
from torch import Tensor

from kernwise.arrays import moved
from kernwise.prediction.output import Query
from kernwise.prediction.predictor import Predictor


class TorchView:
    """``view(x)`` gives what ``predict(X, return_cov=True, noise=False)`` does, for batches, with gradients in x.

    Attributes
    ----------
    width : int
        The number of encoded inputs, d. For a complete table of numbers these are its columns, in their own units.
    scales : list of float
        Each target's typical spread in its own units.
    """

    def __init__(self, predictor: Predictor) -> None:
        self._device = predictor.device or torch.device("cpu")
        with torch.inference_mode(False):
            self._outputs = outputs = moved(predictor.outputs, self._device)
        self._encoding = encoding = predictor.encoding
        self._is_flat = predictor.is_flat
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
        # What is computed once and kept must serve later calls too, which may want gradients.
        is_tracking = torch.is_grad_enabled() and x.requires_grad
        with torch.inference_mode(False), torch.set_grad_enabled(is_tracking):
            parts = zip(*[output.joint(query, noise) for output in self._outputs], strict=True)
        mean, covariance = (each[0] if self._is_flat else torch.stack(each, -1) for each in parts)
        return mean.to(x.device), covariance.to(x.device)

    def encode(self, X: Any) -> Tensor:
        """A table, an array or images, as (n, d) rows."""
        return torch.tensor(self._encoding.transform(X), dtype=torch.float64, device=self._device).flatten(1)
