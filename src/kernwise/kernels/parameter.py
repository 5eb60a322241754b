"""A kernel's learnable number, and the objects that hold such numbers."""

import math
from collections.abc import Iterator
from typing import Any, Self

import numpy as np

from kernwise.arrays import Array, Plain, to_numpy, torch_namespace, walk
from kernwise.arrays.libraries import is_module, is_tensor

# Without bounds, a positive parameter stays within this factor of its starting value.
_DEFAULT_RANGE = 1e5


class Learnable(Plain):
    """Holds :class:`Parameter` objects and perhaps torch modules, which it offers to optimisers as a module would."""

    def modules(self) -> Iterator[Any]:
        """This object and all within it."""
        return walk(self)

    def parameters(self) -> Iterator[Array]:
        """The tensors that an optimiser moves."""
        found: dict[int, Array] = {}
        for part in self.modules():
            tensors = [part.raw] if isinstance(part, Parameter) else _weights(part)
            found |= {id(tensor): tensor for tensor in tensors}
        return iter(found.values())

    def register_buffer(self, name: str, tensor: Array | None, persistent: bool = True) -> None:
        """Keep a tensor that is not learned. It is a plain attribute, and a model file ignores ``persistent``."""
        setattr(self, name, tensor)

    def requires_grad_(self, learns: bool = True) -> Self:
        for part in self.modules():
            if isinstance(part, Parameter):
                part.learns = learns
            for weight in _weights(part):
                weight.requires_grad_(learns)
        return self

    def to(self, device: Any) -> Self:
        """Put the tensors on ``device``, in place."""
        for part in self.modules():
            if isinstance(part, Parameter):
                part.place(device)
            elif is_module(part):
                part.to(device)
            elif isinstance(part, Learnable):
                for tensor in filter(is_tensor, vars(part).values()):
                    tensor.data = tensor.data.to(device)
        return self

    def double(self) -> Self:
        """Make the networks within compute in float64, as everything else does."""
        for part in filter(is_module, self.modules()):
            part.double()
        return self

    def eval(self) -> Self:
        """Switch off dropout and the like in the networks within."""
        for part in filter(is_module, self.modules()):
            part.eval()
        return self


def _weights(part: Any) -> list[Array]:
    """A module's weights, or those that a user's kernel holds as ``torch.nn.Parameter`` objects of its own."""
    if is_module(part):
        return list(part.parameters())
    return [it for it in vars(part).values() if is_tensor(it) and isinstance(it, torch_namespace().nn.Parameter)]


class Parameter(Learnable):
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

    def __init__(
        self, value: Any = None, bounds: tuple[float, float] | None = None, fixed: bool = False, step: Any = None
    ) -> None:
        if bounds is not None and not (bounds[0] < bounds[1] and (step is not None or bounds[0] >= 0)):
            raise ValueError(f"bounds must be (low, high) with 0 <= low < high, not {bounds}")
        self.bounds, self.fixed, self.is_set = bounds, fixed, value is not None
        start = _as_float64(1.0 if value is None else value)
        if not np.isfinite(start).all() or (step is None and (start <= 0).any()):
            raise ValueError(f"a kernel parameter must be finite{' and positive' * (step is None)}, not {value}")
        if value is not None and bounds is not None and (start != start.clip(*bounds)).any():
            raise ValueError(f"the value {value} lies outside its bounds {bounds}")
        self.device: Any = "cpu"
        self._learns = True
        self.restart(start, step)

    def __call__(self) -> Array:
        """The current value, as a differentiable tensor."""
        start, step, raw = self._as_tensors()
        value = start * raw.exp() if step is None else start + step * raw
        return value if self.bounds is None else value + (value.clamp(*self.bounds) - value).detach()

    def at(self, x: Array) -> Array:
        """The current value in the library of ``x``: as a tensor, it is differentiable."""
        if isinstance(x, np.ndarray):
            return self.start if self._tensors is None else self._current()
        return self().to(x.device)

    @property
    def value(self) -> np.ndarray | None:
        """The current value, or ``None`` while the data has yet to set it."""
        # A kernel with no `initialize` learns its open parameters from 1.
        return self._current().copy() if self.is_set or self.has_moved else None

    @property
    def raw(self) -> Array:
        """How far learning has moved the value from its start, in logarithms or in steps."""
        return self._as_tensors()[2]

    @property
    def has_moved(self) -> bool:
        return self._tensors is not None and bool(self.raw.any())

    @property
    def learns(self) -> bool:
        return self._learns and not self.fixed

    @learns.setter
    def learns(self, learns: bool) -> None:
        self._learns = learns
        if self._tensors is not None:
            self.raw.requires_grad_(self.learns)

    def fix(self) -> None:
        self.fixed, self.learns = True, False

    def default_to(self, value: Any) -> None:
        """Take ``value`` unless one was given."""
        if not self.is_set:
            self.restart(_as_float64(value), self.step)
            self.is_set = True

    def restart(self, start: np.ndarray, step: Any) -> None:
        self.start = start if self.bounds is None else np.asarray(start.clip(*self.bounds))
        self.step = None if step is None else _as_float64(step)
        # Tensors are made when they are first asked for, so a parameter that is only read needs no torch.
        self._tensors: tuple[Array, Array, Array] | None = None

    def raw_bounds(self) -> tuple[np.ndarray, np.ndarray]:
        """The bounds, on the scale that the optimiser sees."""
        if self.bounds is None:
            reach = np.full_like(self.start, math.log(_DEFAULT_RANGE) if self.step is None else math.inf)
            return -reach, reach
        low, high = self.bounds
        if self.step is not None:
            return (low - self.start) / self.step, (high - self.start) / self.step
        with np.errstate(divide="ignore"):
            return np.log(low / self.start), np.log(high / self.start)

    def place(self, device: Any) -> None:
        self.device, earlier = device, self._tensors
        if earlier is not None and earlier[0].device != earlier[0].to(device).device:
            self._tensors = None
            self.raw.detach().copy_(earlier[2].detach())

    def settled(self, device: Any) -> "Parameter":
        parameter = Parameter(self.value, self.bounds, self.fixed, self.step)
        if device is not None:
            parameter.device, parameter.learns = device, False
        return parameter

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | ({} if self.has_moved else {"_tensors": None})

    def _current(self) -> np.ndarray:
        if not self.has_moved:
            return self.start
        value = to_numpy(self())
        return value if self.bounds is None else np.asarray(value.clip(*self.bounds))

    def _as_tensors(self) -> tuple[Array, Array, Array]:
        if self._tensors is None:
            start, step, raw = torch_namespace().learnable(self.start, self.step, self.device)
            self._tensors = start, step, raw.requires_grad_(self.learns)
        return self._tensors

    def __repr__(self) -> str:
        if self.value is None:
            return "None"
        text = np.array2string(self.value, separator=", ", threshold=16, formatter={"all": lambda v: f"{v:.4g}"})
        return " ".join(text.split())


def as_parameter(value: Any, step: Any = None) -> Parameter:
    """Wrap a number, an array or ``None``; a :class:`Parameter` is returned as it is."""
    return value if isinstance(value, Parameter) else Parameter(value, step=step)


def _as_float64(value: Any) -> np.ndarray:
    return np.array(to_numpy(value), dtype=np.float64)
