"""Rows as a GP takes them."""

from dataclasses import dataclass, replace

import numpy as np

from kernwise.arrays import Array, like, torch_namespace
from kernwise.prediction.embeddings import as_double
from kernwise.prediction.target import Target


def as_rows(x: np.ndarray, device: object) -> Array:
    """Encoded inputs as flat rows: tensors on ``device``, or for ``None`` a NumPy array. Images keep a small dtype."""
    dtype = x.dtype if x.dtype in (np.uint8, np.float32) else np.float64
    flat = np.asarray(x, dtype).reshape(len(x), -1)
    return flat if device is None else torch_namespace().placed(np.ascontiguousarray(flat), device)


@dataclass(frozen=True)
class Rows:
    """Flat inputs x (n, d), the centred target y (n,), and each row's known noise variance (n,)."""

    x: Array
    y: Array
    known: Array

    @classmethod
    def encode(cls, x: Array, target: Target, y: np.ndarray, noise_std: np.ndarray) -> "Rows":
        """From y and its noise in their own units."""
        return cls(x, *(like(part, x) for part in target.encode(y, noise_std)))

    def __len__(self) -> int:
        return len(self.y)

    def __getitem__(self, index: Array | slice) -> "Rows":
        return Rows(self.x[index], self.y[index], self.known[index])

    def as_double(self) -> "Rows":
        return self.with_inputs(as_double(self.x))

    def with_inputs(self, x: Array) -> "Rows":
        return replace(self, x=x)
