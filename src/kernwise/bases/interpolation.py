"""Cubic interpolation on a regular grid: the W of K ≈ W K_UU Wᵀ."""

import numpy as np

from kernwise.arrays import Array, like, namespace

# Keys' cubic convolution. Row p holds the coefficient of tᵖ in the weights of the four nodes around a point that
# lies a fraction t of a step past the second node.
_KEYS = ((0.0, 1.0, 0.0, 0.0), (-0.5, 0.0, 0.5, 0.0), (1.0, -2.5, 2.0, -0.5), (-0.5, 1.5, -1.5, 0.5))


def axis_nodes(low: float, high: float, size: int, x: Array) -> Array:
    """``size`` evenly spaced nodes that cover [low, high] with one to spare at each end."""
    step = (high - low) / (size - 3)
    return low + step * like(np.arange(-1.0, size - 1), x)


def cubic_weights(values: Array, nodes: Array) -> tuple[Array, Array]:
    """For each value, the positions of its four nodes and their weights, both (n, 4)."""
    xp = namespace(values)
    position = (values - nodes[0]) * ((len(nodes) - 1) / (nodes[-1] - nodes[0]))
    cell = xp.floor(xp.detach(position)).clip(1, len(nodes) - 3)
    t = position - cell
    powers = xp.stack([xp.ones_like(t), t, t * t, t * t * t], axis=1)
    return xp.astype(cell, xp.int64)[:, None] + xp.arange(-1, 3, device=values.device), powers @ like(_KEYS, values)
