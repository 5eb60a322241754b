"""A kernel's learnable number."""

import math
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from kernwise.storage import storable

# Without bounds, a positive parameter stays within this factor of its starting value.
_DEFAULT_RANGE = 1e5


@storable
class Parameter(nn.Module):
    """A number or array that a kernel learns, in the data's own units.

    Parameters
    ----------
    value : float, array or None
        The starting value. With ``None`` it is set from the data at fit.
    bounds : (low, high) or None
        Learning keeps the value within these.
    fixed : bool
        Keep the value as given.
    step : float, array or None
        ``None`` for a positive parameter, which is learned as a logarithm. Otherwise the parameter may have
        either sign, and ``step`` is the size of a typical change.
    """

    start: Tensor
    step: Tensor | None

    def __init__(
        self, value: Any = None, bounds: tuple[float, float] | None = None, fixed: bool = False, step: Any = None
    ) -> None:
        super().__init__()
        if bounds is not None and not (bounds[0] < bounds[1] and (step is not None or bounds[0] >= 0)):
            raise ValueError(f"bounds must be (low, high) with 0 <= low < high, not {bounds}")
        self.bounds, self.fixed, self.is_set = bounds, fixed, value is not None
        self.register_buffer("step", None if step is None else _as_float64(step))
        start = _as_float64(1.0 if value is None else value)
        if not start.isfinite().all() or (step is None and (start <= 0).any()):
            raise ValueError(f"a kernel parameter must be finite{' and positive' * (step is None)}, not {value}")
        if value is not None and bounds is not None and not torch.equal(start, start.clamp(*bounds)):
            raise ValueError(f"the value {value} lies outside its bounds {bounds}")
        self._restart(start)

    def forward(self) -> Tensor:
        """The current value, as a differentiable tensor."""
        value = self.start * self.raw.exp() if self.step is None else self.start + self.step * self.raw
        return value if self.bounds is None else value + (value.clamp(*self.bounds) - value).detach()

    @property
    def value(self) -> np.ndarray | None:
        """The current value, or ``None`` while the data has yet to set it."""
        return self().numpy(force=True) if self.is_set else None

    def default_to(self, value: Any) -> None:
        """Take ``value`` unless one was given."""
        if not self.is_set:
            self._restart(_as_float64(value).to(self.start.device))
            self.is_set = True

    def raw_bounds(self) -> tuple[Tensor, Tensor]:
        """The bounds, on the scale that the optimiser sees."""
        if self.bounds is None:
            reach = torch.full_like(self.start, math.log(_DEFAULT_RANGE) if self.step is None else math.inf)
            return -reach, reach
        low, high = self.bounds
        if self.step is None:
            return (low / self.start).log(), (high / self.start).log()
        return (low - self.start) / self.step, (high - self.start) / self.step

    def _restart(self, start: Tensor) -> None:
        self.register_buffer("start", start if self.bounds is None else start.clamp(*self.bounds))
        self.raw = nn.Parameter(torch.zeros_like(start), requires_grad=not self.fixed)

    def __repr__(self) -> str:
        if self.value is None:
            return "None"
        text = np.array2string(self.value, separator=", ", threshold=16, formatter={"all": lambda v: f"{v:.4g}"})
        return " ".join(text.split())


def as_parameter(value: Any, step: Any = None) -> Parameter:
    """Wrap a number, an array or ``None``; a :class:`Parameter` is returned as it is."""
    return value if isinstance(value, Parameter) else Parameter(value, step=step)


def _as_float64(value: Any) -> Tensor:
    if isinstance(value, Tensor):
        return value.detach().to(torch.float64, copy=True)
    return torch.tensor(np.array(value, dtype=np.float64))
