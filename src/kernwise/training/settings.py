"""What an estimator asks of a fit, as plain values."""

from dataclasses import dataclass, fields, replace
from typing import Any

import numpy as np

from kernwise.arrays import replaced, to_numpy, walk
from kernwise.arrays.libraries import is_module
from kernwise.kernels import Columns, Deep, Kernel, Parameter
from kernwise.tables import Encoding


@dataclass(frozen=True)
class Settings:
    """The checked arguments of an estimator. ``recipe`` is "deep", "gp" or "ridge", and ``None`` stands for "auto"."""

    recipe: str
    kernel: Any
    solver: Any
    effort: str
    network: Any = "auto"
    noise: float | Parameter | None = None
    alpha: float | None = None
    center: float | None = None
    is_log: bool = False

    def weights(self) -> list[np.ndarray]:
        """The numbers within a kernel or a network. With ``repr``, they tell settings apart."""
        parts = list(walk([getattr(self, field.name) for field in fields(self)]))
        values = [part.value for part in parts if isinstance(part, Parameter) and part.is_set]
        tensors = [tensor.double() for part in parts if is_module(part) for tensor in part.state_dict().values()]
        return [to_numpy(array) for array in (*values, *tensors)]

    def for_columns(self, encoding: Encoding) -> "Settings":
        """The settings in which a kernel's named columns have their positions."""
        if self.recipe == "deep" or not isinstance(self.kernel, Kernel):
            return self
        return replace(self, kernel=_located(self.kernel, encoding, list(range(len(encoding.sources)))))


def _located(kernel: Kernel, encoding: Encoding, seen: list[int]) -> Kernel:
    """``kernel`` for rows that hold the encoded columns ``seen``."""
    inner = {id(part) for outer in walk(kernel) if isinstance(outer, Columns | Deep) for part in walk(outer.base)}
    pairs = []
    for part in walk(kernel):
        if isinstance(part, Columns) and id(part) not in inner and _has_names(part):
            positions = [at for column in part.columns for at in _positions(column, encoding, seen)]
            base = _located(part.base, encoding, [seen[at] for at in positions if at < len(seen)])
            pairs.append((part, Columns(base, part.columns, positions)))
    return replaced(kernel, pairs)


def _has_names(kernel: Kernel) -> bool:
    return any(isinstance(column, str) for part in walk(kernel) if isinstance(part, Columns) for column in part.columns)


def _positions(column: int | str, encoding: Encoding, seen: list[int]) -> list[int]:
    if isinstance(column, int):
        return [column]
    own = encoding.positions(column)
    if not set(own) <= set(seen):
        raise ValueError(f"the kernel names the column {column!r} inside an .on(…) that leaves it out")
    return [seen.index(at) for at in own]
