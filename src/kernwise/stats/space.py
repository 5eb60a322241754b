"""A sample as points, in a space where every column counts alike."""

import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import torch
from torch import Tensor

from kernwise.bases import block_rows
from kernwise.kernels import RBF, Parameter
from kernwise.stats.samples import Sample, as_sample
from kernwise.tables import Encoding, Table

# Beyond this many columns, the product in a squared distance costs more than the kernel's profile.
WIDE = 128
_SCALE_ROWS = 1000, 5000
_SCALE_CELLS = 500_000
_REACH = 1e8
_LARGEST = 1e100


def as_tensor(array: np.ndarray) -> Tensor:
    """Flat float64 rows. They share memory with ``array`` where they can, and are never written to."""
    return torch.from_numpy(np.require(array.reshape(len(array), -1), np.float64, ["C", "W"]))


def tiles(rows: Tensor) -> list[slice]:
    """Slices that cut the rows' kernel matrix into squares: small enough for the cache, or larger for wide rows."""
    side = math.isqrt(block_rows(2)) * (1 + (rows.shape[1] > WIDE))
    return [slice(start, start + side) for start in range(0, len(rows), side)]


def some_rows(rows: Tensor, count: int, rng: np.random.Generator) -> Tensor:
    """At most ``count`` rows in random order, so that nothing learned from them depends on the rows' labels."""
    return rows[rng.choice(len(rows), min(count, len(rows)), replace=False)]


@dataclass(frozen=True, eq=False)
class Space:
    """How a sample becomes (n, d) rows, and what to divide each of their columns by before taking distances.

    ``scale`` has geometric mean 1 over the ``continuous`` columns. A bandwidth is therefore in the data's own units
    when the columns have like spreads, and yet no column's unit changes any result. Values are held
    within (2, d) ``limits``, 10⁸ spreads out, or a code such as 1e36 would wipe out the other rows' digits.
    """

    encoding: Encoding
    scale: np.ndarray
    continuous: np.ndarray
    limits: np.ndarray

    @classmethod
    def learn(cls, sample: Sample, rng: np.random.Generator) -> tuple["Space", Tensor]:
        """The space, and the sample's rows in it, not yet divided by ``scale``."""
        # Every column is used. A code such as -999 needs no declaring, since a gap is a value of its own anyway.
        whole: dict[str, Any] = {"features": sample.names, "missing": "none"} if isinstance(sample, Table) else {}
        encoding, encoded = Encoding.learn(sample, **whole)
        rows = as_tensor(encoded)
        space = cls.of(encoding, rows, rng)
        return space, space._limited(rows)

    @classmethod
    def of(cls, encoding: Encoding, rows: Tensor, rng: np.random.Generator) -> "Space":
        """The space that these encoded rows give."""
        some = some_rows(rows, int(np.clip(_SCALE_CELLS // rows.shape[1], *_SCALE_ROWS)), rng)
        values = np.clip(some.numpy().T, -_LARGEST, _LARGEST, order="C")
        values.sort()
        steps = np.count_nonzero(values[:, 1:] != values[:, :-1], axis=1)
        if encoding.image_shape is not None:
            return cls(encoding, np.ones(len(values)), steps > 1, np.outer([-1, 1], np.full(len(values), _LARGEST)))
        kinds = np.array(list(encoding.kinds.values()))[encoding.sources]
        measured = ~np.isin(kinds, ("category", "boolean", "text"))
        # The outer 1% is pulled in, or one wild value would flatten its column.
        tail = round(0.01 * values.shape[1])
        spread = values.clip(values[:, [tail]], values[:, [-1 - tail]]).std(axis=1)
        continuous = measured & (steps > 1) & (values[:, tail] < values[:, -1 - tail])
        scale = np.where(continuous, spread, np.where(measured & (steps > 0), values[:, -1] - values[:, 0], 1.0))
        middle = values[:, values.shape[1] // 2]
        if (extreme := (scale < 1 / _LARGEST) | (np.abs(middle) == _LARGEST)).any():
            name = encoding.names[encoding.sources[extreme.argmax()]]
            raise ValueError(f"the values of {name!r} are above 1e100 or differ by less than 1e-100; rescale them")
        limits = middle + np.outer([-_REACH, _REACH], np.where(steps > 0, scale, np.maximum(np.abs(middle), 1)))
        typical = scale[continuous if continuous.any() else slice(None)]
        return cls(encoding, scale / np.exp(np.log(typical).mean()), continuous, limits)

    def unscaled(self) -> "Space":
        """This space with distances in the columns' own units."""
        return replace(self, scale=np.ones_like(self.scale))

    def _limited(self, rows: Tensor) -> Tensor:
        low, high = torch.tensor(self.limits)
        return rows if (rows.amin(0) >= low).all() and (rows.amax(0) <= high).all() else rows.clamp(low, high)

    def rows(self, data: Any, name: str = "points") -> Tensor:
        """Further data, encoded like the sample."""
        return self._limited(as_tensor(self.encoding.transform(as_sample(data, name, least=1))))

    def scaled(self, rows: Tensor, unit: float = 1.0) -> Tensor:
        return rows / torch.tensor(unit * self.scale, device=rows.device)

    def gaussian(self, bandwidth: float) -> RBF:
        """The Gaussian kernel of this bandwidth, on rows that are not yet scaled."""
        return RBF(Parameter(bandwidth * self.scale, fixed=True), Parameter(1.0, fixed=True)).requires_grad_(False)
