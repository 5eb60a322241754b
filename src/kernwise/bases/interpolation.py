"""Cubic interpolation on a regular grid: the W of K ≈ W K_UU Wᵀ."""

import torch
from torch import Tensor

# Keys' cubic convolution. Row p holds the coefficient of tᵖ in the weights of the four nodes around a point that
# lies a fraction t of a step past the second node.
_KEYS = ((0.0, 1.0, 0.0, 0.0), (-0.5, 0.0, 0.5, 0.0), (1.0, -2.5, 2.0, -0.5), (-0.5, 1.5, -1.5, 0.5))


def axis_nodes(low: float, high: float, size: int, like: Tensor) -> Tensor:
    """``size`` evenly spaced nodes that cover [low, high] with one to spare at each end."""
    step = (high - low) / (size - 3)
    return low + step * torch.arange(-1, size - 1).to(like)


def cubic_weights(values: Tensor, nodes: Tensor) -> tuple[Tensor, Tensor]:
    """For each value, the positions of its four nodes and their weights, both (n, 4)."""
    position = (values - nodes[0]) * ((len(nodes) - 1) / (nodes[-1] - nodes[0]))
    cell = position.detach().floor().clamp(1, len(nodes) - 3)
    t = position - cell
    powers = torch.stack([torch.ones_like(t), t, t * t, t * t * t], 1)
    return cell.long()[:, None] + torch.arange(-1, 3, device=values.device), powers @ values.new_tensor(_KEYS)
