"""A regular grid that wraps around, on which a stationary kernel is a convolution."""

import math
from dataclasses import dataclass

import numpy as np
import scipy
import torch
from torch import Tensor

from kernwise.bases import blocks
from kernwise.bases.interpolation import cubic_weights
from kernwise.kernels import Kernel
from kernwise.storage import storable

MAX_NODES = 8_000_000
# The correlation that may be lost over one grid step, for each number of axes. For the RBF, these are steps of
# 1/11, 1/6 and 1/4 of its length-scale.
_STEP_LOSS = {1: 0.004, 2: 0.014, 3: 0.03}
_NEGLIGIBLE = 1e-8
# The grid is refined, up to this size, until a wave of six steps has at most this ratio of signal to noise.
_REFINED_NODES, _HIDDEN_SIGNAL = 2_000_000, 0.1
_USE_ANOTHER = "Use solver='auto'."


@storable
@dataclass(frozen=True)
class Lattice:
    """``sizes`` nodes from ``low``, ``steps`` apart. It extends past the data as far as the kernel reaches."""

    low: list[float]
    steps: list[float]
    sizes: list[int]

    @classmethod
    def around(cls, kernel: Kernel, x: Tensor, noise: Tensor, size: int | None) -> "Lattice":
        """With ``size`` nodes across the data on each axis, or as many as the kernel needs."""
        low, high = x.amin(0).numpy(force=True), x.amax(0).numpy(force=True)
        spans = high - low
        steps, reach = np.array([_resolution(kernel, x, axis, span or 1.0) for axis, span in enumerate(spans)]).T

        def with_steps(steps: np.ndarray) -> Lattice:
            sizes = np.ceil((spans + 2 * reach) / steps) + 5
            if sizes.prod() > MAX_NODES:
                raise ValueError(f"solver='kiss' needs over {MAX_NODES:,} nodes for {kernel!r}. {_USE_ANOTHER}")
            fast = [scipy.fft.next_fast_len(int(count), real=True) for count in sizes]
            return cls((low - reach - 2 * steps).tolist(), steps.tolist(), fast)

        lattice = with_steps(np.where(spans > 0, spans / (size - 1), steps) if size else steps)
        # Precise data reveals detail far finer than a rough kernel's length-scale.
        while size is None and math.prod(lattice.sizes) * 1.5 ** len(steps) <= _REFINED_NODES:
            density = float(noise.reciprocal().sum()) / (1 + spans / steps).prod()
            if density * lattice.spectrum(kernel, x)[..., lattice.sizes[-1] // 6].max() < _HIDDEN_SIGNAL:
                break
            lattice = with_steps(steps := steps / 1.5)
        return lattice

    def spectrum(self, kernel: Kernel, like: Tensor) -> np.ndarray:
        """The eigenvalues of K_UU, laid out as ``rfftn`` lays out frequencies."""
        axes = [
            torch.fft.fftfreq(size).to(like).mul(size).round() * step
            for size, step in zip(self.sizes, self.steps, strict=True)
        ]
        lags = torch.cartesian_prod(*axes).reshape(-1, len(axes))
        row = torch.cat([kernel(like[:1] + lags[rows], like[:1]) for rows in blocks(len(lags), 4)])
        return scipy.fft.rfftn(row.numpy(force=True).reshape(self.sizes)).real.clip(min=0)

    def stencil(self, x: Tensor) -> tuple[Tensor, Tensor]:
        """Each row's 4ᵈ nodes and cubic weights. A row off the grid, where the kernel has died out, gets zeros."""
        index, weights = x.new_zeros(len(x), 1, dtype=torch.int32), x.new_ones(len(x), 1)
        for values, low, step, size in zip(x.unbind(1), self.low, self.steps, self.sizes, strict=True):
            position = (values - low) / step
            inside = position.clamp(1, size - 2)
            nodes, along = cubic_weights(inside, torch.arange(size).to(x))
            index = (index[:, :, None] * size + nodes.int()[:, None]).flatten(1)
            weights = (weights[:, :, None] * (along * (inside == position)[:, None])[:, None]).flatten(1)
        return index, weights

    def weights(self, x: Tensor) -> "scipy.sparse.csr_array":
        """W: the stencil as a matrix."""
        index, weights = self.stencil(x.cpu())
        starts = np.arange(0, index.numel() + 1, index.shape[1], dtype=np.int32 if index.numel() < 2**31 else np.int64)
        arrays = weights.numpy().ravel(), index.numpy().ravel(), starts
        return scipy.sparse.csr_array(arrays, shape=(len(x), math.prod(self.sizes)))

    def cells(self, x: Tensor, steps: float) -> Tensor:
        """Which box of ``steps`` grid steps a side each row is in, as numbers from 0 with none left out."""
        boxes = ((x - x.new_tensor(self.low)) / (steps * x.new_tensor(self.steps))).long()
        strides = boxes.new_tensor([math.prod(self.sizes[axis + 1 :]) for axis in range(x.shape[1])])
        return (boxes * strides).sum(1).unique(return_inverse=True)[1]


def _resolution(kernel: Kernel, x: Tensor, axis: int, span: float) -> tuple[float, float]:
    """The step that resolves the kernel along an axis, and the distance beyond which it is negligible."""
    distances = span * torch.logspace(-9, 5, 1400).to(x)
    lags = distances[:, None] * (torch.arange(x.shape[1], device=x.device) == axis)
    low, high = x.amin(0, keepdim=True), x.amax(0, keepdim=True)
    here, there = (kernel(corner + lags, corner)[:, 0] / kernel.diagonal(low) for corner in (low, high))
    if not torch.allclose(here, there, atol=1e-4) or here[-100:].abs().max() > _NEGLIGIBLE:
        raise ValueError(
            f"solver='kiss' needs a stationary kernel that decays with distance, not {kernel!r}. {_USE_ANOTHER}"
        )
    first_loss = int((here < 1 - _STEP_LOSS[x.shape[1]]).nonzero()[0])
    return float(distances[first_loss]), float(distances[(here.abs() > _NEGLIGIBLE).nonzero()[-1] + 1])
