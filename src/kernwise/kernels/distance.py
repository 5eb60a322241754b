"""Squared distances between rows, by matrix products."""

import math
from collections.abc import Callable

from kernwise.arrays import Array, namespace, to_numpy
from kernwise.kernels.neighborhoods import Neighborhoods

# A column that spans more length-scales than this would lose near pairs to cancellation in a matrix product.
_LONG_COLUMN = 200.0
_LEAST = 1e-30


def squared_distance(x: Array, z: Array, limit: float = math.inf) -> Array:
    """‖xᵢ − zⱼ‖² for all pairs, capped at ``limit`` and kept just above 0, so that its root has a gradient."""
    xp = namespace(z)
    if z is x and x.ndim > 2 and x.shape[-1] > 1 and 0 not in x.shape:
        centred = x - xp.detach(x).mean(-2, keepdims=True)
        values = xp.detach(centred)
        if max(values.max(), -values.min()) <= _LONG_COLUMN:
            return xp.with_slope(lambda rows: _within(rows, limit), centred)
    return _prepared(z, limit)(x)


def distances_to(z: Array, limit: float = math.inf) -> Callable[[Array], Array]:
    """:func:`squared_distance` as a function of x. For one matrix z, what depends on z alone is done once."""
    return _prepared(z, limit) if z.ndim == 2 else lambda x: squared_distance(x, z, limit)


def distances_among(z: Array, limit: float) -> Callable[[Array, Neighborhoods], Array] | None:
    """The squared distances in neighbourhoods of the rows z, or ``None`` where a product would be too coarse."""
    xp, centre = namespace(z), z.mean(0)
    if _long_columns(z := z - centre):
        return None
    left, right = _as_left(z), _as_right(z)

    def within(x: Array, around: Neighborhoods) -> Array:
        products = around.rows(left, _as_left(x - centre)) @ xp.take_rows(right, around.near).mT
        return xp.clamp_(around.pairs(products), _LEAST, limit)

    return within


def _prepared(z: Array, limit: float) -> Callable[[Array], Array]:
    xp = namespace(z)
    if z.shape[-1] == 1:
        return lambda x: xp.clamp_((x - z.mT) ** 2, _LEAST, limit)
    # Centring on z alone keeps a row's result the same in any batch of x.
    centre = xp.detach(z).mean(-2, keepdims=True)
    long = _long_columns(z := z - centre)
    short = sorted(set(range(z.shape[-1])) - set(long)) if long else slice(None)
    right = _as_right(z[..., short]).mT

    def from_rows(x: Array) -> Array:
        x = x - centre
        total = _as_left(x[..., short] if long else x) @ right
        for column in long:
            total = total + (x[..., :, None, column] - z[..., None, :, column]) ** 2
        return xp.clamp_(total, _LEAST, limit)

    return from_rows


def _long_columns(centred: Array) -> list[int]:
    xp = namespace(centred)
    spans = xp.max(abs(xp.detach(centred)).reshape(-1, centred.shape[-1]), axis=0)
    return to_numpy(spans > _LONG_COLUMN).nonzero()[0].tolist() if centred.dtype == xp.float64 else []


def _as_left(x: Array) -> Array:
    """[x, ‖x‖², 1], whose product with [−2z, 1, ‖z‖²] is ‖x − z‖²."""
    xp = namespace(x)
    norms = _shrunk(xp.vecdot(x, x))[..., None]
    return xp.concat([x, norms, xp.ones_like(norms)], axis=-1)


def _as_right(z: Array) -> Array:
    xp = namespace(z)
    norms = _shrunk(xp.vecdot(z, z))[..., None]
    return xp.concat([-2 * z, xp.ones_like(norms), norms], axis=-1)


def _within(x: Array, limit: float) -> tuple[Array, Callable[[Array], Array]]:
    """The distances within each batch of centred rows, with one product forward and one back."""
    xp = namespace(x)
    squares = x @ (-2 * x).mT
    norms = _shrunk(-0.5 * xp.diagonal(squares))
    squares += norms[..., None]
    squares += norms[..., None, :]
    squares = xp.clamp_(squares, _LEAST, limit)

    def back(upstream: Array) -> Array:
        weights = xp.unclamped(upstream + upstream.mT, squares, _LEAST, limit)
        xp.diagonal(weights).sub_(weights.sum(-1))
        return weights.mul_(-2) @ x

    return squares, back


def _shrunk(norms: Array) -> Array:
    """Shrinking squared norms by eight times their rounding error puts equal rows at distance 0."""
    return (1 - 2.0 ** (-49 if norms.dtype.itemsize == 8 else -20)) * norms
