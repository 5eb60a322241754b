"""The pairs of rows within neighbourhoods, each of which is some known rows and then one new row."""

from dataclasses import dataclass
from functools import cache

import numpy as np

from kernwise.arrays import Array, like, namespace


@cache
def _lower_triangle(count: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    later, earlier = np.tril_indices(count + 1, -1)
    return later, earlier, later * count + earlier


@dataclass(frozen=True)
class Neighborhoods:
    """``near`` (m, k) holds the positions of each new row's neighbours among the known rows.

    A value for each pair is laid out as (m, k(k + 1) / 2): the triangle below the diagonal, row by row.
    """

    near: Array

    @property
    def shape(self) -> tuple[int, int]:
        m, k = self.near.shape
        return m, k * (k + 1) // 2

    def rows(self, known: Array, new: Array) -> Array:
        """(m, k + 1, ...) values of each neighbourhood's rows."""
        xp = namespace(new)
        values = xp.take_rows(known, xp.concat([self.near, self.near[:, :1]], axis=1))
        values[:, -1] = new
        return values

    def pairs(self, matrices: Array) -> Array:
        """Each pair's entry of (m, k + 1, k) matrices."""
        positions = like(_lower_triangle(self.near.shape[1])[2], matrices)
        return namespace(matrices).take_columns(matrices.reshape(len(matrices), -1), positions)

    def products(self, values: Array) -> Array:
        """Each pair's product of (m, k + 1) values."""
        xp, (later, earlier, _) = namespace(values), _lower_triangle(self.near.shape[1])
        return xp.take_columns(values, like(later, values)) * xp.take_columns(values, like(earlier, values))
