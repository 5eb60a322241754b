"""A regular grid that wraps around, on which a stationary kernel is a convolution."""

import math
from dataclasses import dataclass

import numpy as np
import scipy

from kernwise.arrays import Array, like, namespace, to_numpy
from kernwise.bases import blocks
from kernwise.bases.interpolation import cubic_weights
from kernwise.kernels import Kernel

MAX_NODES = 8_000_000
# The correlation that may be lost over one grid step, for each number of axes. For the RBF, these are steps of
# 1/11, 1/6 and 1/4 of its length-scale.
_STEP_LOSS = {1: 0.004, 2: 0.014, 3: 0.03}
_NEGLIGIBLE = 1e-8
# The grid is refined, up to this size, until a wave of six steps has at most this ratio of signal to noise.
_REFINED_NODES, _HIDDEN_SIGNAL = 2_000_000, 0.1
_USE_ANOTHER = "Use solver='auto'."


@dataclass(frozen=True)
class Lattice:
    """``sizes`` nodes from ``low``, ``steps`` apart. It extends past the data as far as the kernel reaches."""

    low: list[float]
    steps: list[float]
    sizes: list[int]

    @classmethod
    def around(cls, kernel: Kernel, x: Array, noise: Array, size: int | None) -> "Lattice":
        """With ``size`` nodes across the data on each axis, or as many as the kernel needs."""
        low, high = to_numpy(x).min(0), to_numpy(x).max(0)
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
            density = float((1 / noise).sum()) / (1 + spans / steps).prod()
            if density * lattice.spectrum(kernel, x)[..., lattice.sizes[-1] // 6].max() < _HIDDEN_SIGNAL:
                break
            lattice = with_steps(steps := steps / 1.5)
        return lattice

    def spectrum(self, kernel: Kernel, x: Array) -> np.ndarray:
        """The eigenvalues of K_UU, laid out as ``rfftn`` lays out frequencies."""
        axes = [(np.fft.fftfreq(size) * size).round() * step for size, step in zip(self.sizes, self.steps, strict=True)]
        lags = like(np.stack(np.meshgrid(*axes, indexing="ij"), -1).reshape(-1, len(axes)), x)
        row = np.concatenate([to_numpy(kernel.forward(x[:1] + lags[rows], x[:1])) for rows in blocks(len(lags), 4)])
        return scipy.fft.rfftn(row.reshape(self.sizes)).real.clip(min=0)

    def stencil(self, x: Array) -> tuple[Array, Array]:
        """Each row's 4ᵈ nodes and cubic weights. A row off the grid, where the kernel has died out, gets zeros."""
        xp = namespace(x)
        index, weights = xp.zeros((len(x), 1), dtype=xp.int32, device=x.device), xp.ones_like(x[:, :1])
        for values, low, step, size in zip(x.T, self.low, self.steps, self.sizes, strict=True):
            position = (values - low) / step
            inside = position.clip(1, size - 2)
            nodes, along = cubic_weights(inside, xp.arange(size, dtype=x.dtype, device=x.device))
            index = (index[:, :, None] * size + xp.astype(nodes, xp.int32)[:, None]).reshape(len(x), -1)
            weights = (weights[:, :, None] * (along * (inside == position)[:, None])[:, None]).reshape(len(x), -1)
        return index, weights

    def weights(self, x: Array) -> "scipy.sparse.csr_array":
        """W: the stencil as a matrix."""
        index, weights = map(to_numpy, self.stencil(x))
        starts = np.arange(0, index.size + 1, index.shape[1], dtype=np.int32 if index.size < 2**31 else np.int64)
        return scipy.sparse.csr_array((weights.ravel(), index.ravel(), starts), shape=(len(x), math.prod(self.sizes)))

    def cells(self, x: Array, steps: float) -> np.ndarray:
        """Which box of ``steps`` grid steps a side each row is in, as numbers from 0 with none left out."""
        boxes = ((to_numpy(x) - self.low) / (steps * np.array(self.steps))).astype(np.int64)
        strides = [math.prod(self.sizes[axis + 1 :]) for axis in range(x.shape[1])]
        return np.unique((boxes * strides).sum(1), return_inverse=True)[1]


def _resolution(kernel: Kernel, x: Array, axis: int, span: float) -> tuple[float, float]:
    """The step that resolves the kernel along an axis, and the distance beyond which it is negligible."""
    xp, distances = namespace(x), span * np.logspace(-9, 5, 1400)
    lags = like(distances[:, None] * (np.arange(x.shape[1]) == axis), x)
    corners = xp.min(x, axis=0)[None], xp.max(x, axis=0)[None]
    here, there = (to_numpy(kernel.forward(at + lags, at)[:, 0] / kernel.diagonal(corners[0])) for at in corners)
    if not np.allclose(here, there, atol=1e-4) or abs(here[-100:]).max() > _NEGLIGIBLE:
        raise ValueError(
            f"solver='kiss' needs a stationary kernel that decays with distance, not {kernel!r}. {_USE_ANOTHER}"
        )
    first_loss = np.flatnonzero(here < 1 - _STEP_LOSS[x.shape[1]])[0]
    return float(distances[first_loss]), float(distances[np.flatnonzero(abs(here) > _NEGLIGIBLE)[-1] + 1])
