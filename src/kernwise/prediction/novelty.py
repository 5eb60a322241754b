"""How far a row lies outside the training inputs."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

from kernwise.arrays import Array, Plain, namespace
from kernwise.bases import blocks, joined
from kernwise.kernels.distance import distances_to
from kernwise.prediction.networks import Scaler

_MAX_OUTLIERS = 768


@dataclass(frozen=True, eq=False)
class Novelty(Plain):
    """0 within ``radius`` of a landmark, rising smoothly to 1 far from all, on whitened inputs.

    A network can map an unfamiliar input onto a familiar feature, so this looks at the inputs themselves.
    """

    scaler: Scaler
    directions: Array
    spreads: Array
    landmarks: Array
    radius: float

    def __call__(self, x: Array) -> Array:
        excess = (self.nearest(self.whiten(x)) / self.radius**2 - 1).clip(0, 1e6)
        return excess / namespace(x).sqrt(1 + excess**2)

    def covering(self, x: Array) -> "Novelty":
        """A novelty with more landmarks, the farthest first, so that these rows are within the radius."""
        xp, parts = namespace(x), (self.whiten(x[rows]) for rows in blocks(len(x), x.shape[1]))
        points = xp.concat([part[self.nearest(part) > self.radius**2] for part in parts])
        if not len(points):
            return self
        squares, added = self.nearest(points), [self.landmarks]
        while len(points) and len(added) <= _MAX_OUTLIERS:
            added.append(points[squares.argmax()][None])
            squares = xp.minimum(squares, ((points - added[-1]) ** 2).sum(1))
            points, squares = points[squares > self.radius**2], squares[squares > self.radius**2]
        return replace(self, landmarks=xp.concat(added))

    def whiten(self, x: Array) -> Array:
        """The coordinates along the main directions, then the distance from their span."""
        xp, z = namespace(x), self.scaler(x).reshape(len(x), -1).clip(-1e9, 1e9)
        along = z @ self.directions
        rest = xp.zeros_like(z[:, 0])
        if z.shape[1] > along.shape[1]:
            # Kept above 0, where the root has no gradient.
            rest = xp.sqrt((xp.vecdot(z, z) - xp.vecdot(along, along)).clip(min=1e-30))
        return xp.concat([along, rest[:, None]], axis=1) / self.spreads

    def nearest(self, points: Array) -> Array:
        """Each whitened point's squared distance from its nearest landmark."""
        xp, parts = namespace(points), blocks(len(points), 4 * len(self.landmarks))
        return joined([xp.min(self._distances(points[rows]), axis=1) for rows in parts])

    @cached_property
    def _distances(self) -> Callable[[Array], Array]:
        return distances_to(self.landmarks)
