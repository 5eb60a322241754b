"""What every kernel offers, and the ways to combine kernels."""

import copy
import inspect
import math
import operator
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import reduce
from typing import Any, Self

import numpy as np
import torch
from torch import Tensor, nn

from kernwise.kernels.parameter import Parameter, as_parameter
from kernwise.storage import storable

_QUANTILE_ROWS = 1000
_WILD = 20.0


def center_and_spread(x: Tensor) -> tuple[Tensor, Tensor]:
    """Each column's mean and standard deviation, with 1 for a constant column.

    Values far outside the range of the middle 98% are pulled in first, or one typo would flatten its whole column.
    """
    sample = x[:: 1 + len(x) // _QUANTILE_ROWS].sort(0).values
    tail = math.ceil(len(sample) / 100) * (len(sample) >= 10)
    low, high = sample[tail], sample[-1 - tail]
    reach = torch.where(high > low, _WILD * (high - low), math.inf)
    x = x.clamp(low - reach, high + reach)
    return x.mean(0), torch.where(x.amax(0) > x.amin(0), x.std(0, correction=0), 1.0)


@dataclass(frozen=True)
class Start:
    """What a kernel may look at to set the parameters that the user left open.

    ``variance`` is the share of the centred target ``y``'s variance that the kernel should explain, or ``None``
    for a factor that only shapes another. ``reach`` multiplies length-scales.
    """

    x: Tensor
    y: Tensor
    variance: float | None
    generator: torch.Generator
    reach: float = 1.0

    @property
    def spread(self) -> Tensor:
        return center_and_spread(self.x)[1]

    def set_variance(self, parameter: Parameter) -> None:
        if self.variance is None and not parameter.is_set:
            parameter.fixed = True
        parameter.default_to(1.0 if self.variance is None else self.variance)


@dataclass(frozen=True)
class GaussianTerm:
    """variance · exp(−½‖τ / lengthscale‖²) · cos(2π frequencyᵀτ): the form that the KISS grid factorises."""

    variance: Tensor
    lengthscale: Tensor
    frequency: Tensor | None = None


class Kernel(nn.Module):
    """A covariance function, closed under ``+`` and ``*``.

    ``kernel(x, z)`` takes arrays of shapes (n, d) and (m, d) and gives the (n, m) matrix. Tensors give a
    differentiable tensor, and may have leading batch dimensions.
    """

    def forward(self, x: Tensor, z: Tensor) -> Tensor:
        raise NotImplementedError

    def diagonal(self, x: Tensor) -> Tensor:
        """k(xᵢ, xᵢ) for each row, without the matrix."""
        rows = x.unsqueeze(-2)
        return self.forward(rows, rows)[..., 0, 0]

    def initialize(self, start: Start) -> None:
        """Set, from the data, the parameters that were not given."""

    def waves(self, x: Tensor, count: int, generator: torch.Generator) -> Tensor:
        """``count`` random functions w at the rows x, each with E[w(x) w(x′)] = k(x, x′)."""
        raise ValueError(f"{type(self).__name__} has no random features")

    def draws(self, x: Tensor, rank: int, count: int, seed: int) -> Tensor:
        """(n, count) values of functions from the prior, each made of ``rank`` waves. A seed fixes the functions."""
        generator = torch.Generator().manual_seed(seed)
        return self.waves(x, rank, generator) @ normal([rank, count], generator, x).div_(math.sqrt(rank))

    def coordinates(self, x: Tensor) -> Tensor:
        """The rows in a space where those that are near each other are the most correlated."""
        return x[..., :0]

    def weight(self) -> Tensor | float:
        """A typical k(x, x), which sets how much a term of a sum counts in :meth:`coordinates`."""
        variance = getattr(self, "variance", None)
        return 1.0 if variance is None else variance().sum()

    def gaussian_terms(self) -> list[GaussianTerm] | None:
        """The kernel as a sum of Gaussian terms, or ``None`` if it is not one."""
        return None

    def spectral_density(self, frequencies: Any) -> np.ndarray:
        """S(s), with k(τ) = ∫ S(s) exp(2πi sᵀτ) ds, at frequencies (m,) or (m, d) in cycles per unit of x."""
        with torch.no_grad():
            return self.density(self._rows(frequencies)).numpy(force=True)

    def density(self, frequencies: Tensor) -> Tensor:
        """The tensor form of :meth:`spectral_density`."""
        terms = self.gaussian_terms()
        if terms is None:
            raise ValueError(f"{type(self).__name__} has no spectral density in closed form")
        total = frequencies.new_zeros(len(frequencies))
        for term in terms:
            scale = term.lengthscale.expand(frequencies.shape[1])
            peak = 0.0 if term.frequency is None else term.frequency
            for offset in (frequencies - peak, frequencies + peak):
                bump = torch.exp(-2 * (math.pi * offset * scale).square().sum(1))
                total += 0.5 * term.variance * (math.sqrt(2 * math.pi) * scale).prod() * bump
        return total

    def on(self, *columns: int) -> "Columns":
        """This kernel, looking only at the given columns."""
        return Columns(self, columns)

    def fixed(self) -> Self:
        """A copy whose parameters are not learned."""
        kernel = copy.deepcopy(self).requires_grad_(False)
        for module in kernel.modules():
            if isinstance(module, Parameter):
                module.fixed = True
        return kernel

    def __call__(self, x: Any, z: Any = None) -> Any:
        if isinstance(x, Tensor):
            return self.forward(x.double(), (x if z is None else z).double())
        rows = self._rows(x)
        with torch.no_grad():
            return self.forward(rows, rows if z is None else self._rows(z)).numpy(force=True)

    def _rows(self, array: Any) -> Tensor:
        device = next((buffer.device for buffer in self.buffers()), None)
        return torch.tensor(np.array(array, dtype=np.float64), device=device).reshape(len(array), -1)

    def __add__(self, other: "Kernel | float") -> "Sum":
        return Sum([*_parts(self, Sum), *_parts(other, Sum)])

    def __mul__(self, other: "Kernel | float") -> "Product":
        return Product([*_parts(self, Product), *_parts(other, Product)])

    def __radd__(self, other: float) -> "Sum":
        return Constant(other) + self

    def __rmul__(self, other: float) -> "Product":
        return Constant(other) * self

    def __repr__(self) -> str:
        arguments = {name: repr(getattr(self, name)) for name in inspect.signature(type(self)).parameters}
        return f"{type(self).__name__}({', '.join(f'{k}={v}' for k, v in arguments.items() if v != 'None')})"


def _parts(kernel: Kernel | float, kind: "type[_Combination]") -> list[Kernel]:
    if isinstance(kernel, kind):
        return kernel.parts
    return [kernel if isinstance(kernel, Kernel) else Constant(kernel)]


def normal(shape: Sequence[int], generator: torch.Generator, like: Tensor) -> Tensor:
    """Standard normal draws, the same on every device."""
    return torch.randn(*shape, generator=generator, dtype=torch.float64).to(like)


def uniform(shape: Sequence[int], generator: torch.Generator, like: Tensor) -> Tensor:
    """Uniform draws on [0, 1), the same on every device."""
    return torch.rand(*shape, generator=generator, dtype=torch.float64).to(like)


@storable
class Constant(Kernel):
    """k(x, x′) = variance: an unknown offset, or a scale when it multiplies another kernel."""

    def __init__(self, variance: Any = None) -> None:
        super().__init__()
        self.variance = as_parameter(variance)

    def forward(self, x: Tensor, z: Tensor) -> Tensor:
        return self.variance().expand(*x.shape[:-1], z.shape[-2])

    def initialize(self, start: Start) -> None:
        start.set_variance(self.variance)

    def waves(self, x: Tensor, count: int, generator: torch.Generator) -> Tensor:
        return self.variance().sqrt().expand(len(x), count)


class _Combination(Kernel):
    def __init__(self, parts: Sequence[Kernel]) -> None:
        super().__init__()
        self.parts = list(parts)
        self._registered = nn.ModuleList(parts)


@storable
class Sum(_Combination):
    """The sum of kernels: independent functions added up. Written ``a + b``."""

    def forward(self, x: Tensor, z: Tensor) -> Tensor:
        return reduce(operator.add, (part.forward(x, z) for part in self.parts))

    def diagonal(self, x: Tensor) -> Tensor:
        return reduce(operator.add, (part.diagonal(x) for part in self.parts))

    def coordinates(self, x: Tensor) -> Tensor:
        weights = [part.weight() for part in self.parts]
        shares = zip(self.parts, weights, strict=True)
        return torch.cat([part.coordinates(x) * (weight / sum(weights)) ** 0.5 for part, weight in shares], -1)

    def weight(self) -> Tensor | float:
        return sum(part.weight() for part in self.parts)

    def initialize(self, start: Start) -> None:
        share = (1.0 if start.variance is None else start.variance) / len(self.parts)
        for index, part in enumerate(self.parts):
            # Parts of one kind that started alike would stay alike.
            twins = sum(type(other) is type(part) for other in self.parts[:index])
            part.initialize(replace(start, variance=share, reach=start.reach / 4**twins))

    def waves(self, x: Tensor, count: int, generator: torch.Generator) -> Tensor:
        each = math.ceil(count / len(self.parts))
        waves = torch.cat([part.waves(x, each, generator) for part in self.parts], 1)
        # Shuffled, so that a product of sums pairs every part with every other.
        return math.sqrt(len(self.parts)) * waves[:, torch.randperm(waves.shape[1], generator=generator)[:count]]

    def draws(self, x: Tensor, rank: int, count: int, seed: int) -> Tensor:
        seeds = torch.randint(2**31, [len(self.parts)], generator=torch.Generator().manual_seed(seed)).tolist()
        each = math.ceil(rank / len(self.parts))
        return reduce(operator.add, (p.draws(x, each, count, own) for p, own in zip(self.parts, seeds, strict=True)))

    def gaussian_terms(self) -> list[GaussianTerm] | None:
        terms = [part.gaussian_terms() for part in self.parts]
        return [term for some in terms for term in some or []] if all(terms) else None

    def density(self, frequencies: Tensor) -> Tensor:
        # A trend has no length-scale, and all its power lies at frequency 0.
        waving = [part for part in self.parts if part.coordinates(frequencies).shape[1]]
        return sum((part.density(frequencies) for part in waving), frequencies.new_zeros(len(frequencies)))

    def __repr__(self) -> str:
        return " + ".join(map(repr, self.parts))


@storable
class Product(_Combination):
    """The product of kernels. Written ``a * b``."""

    def forward(self, x: Tensor, z: Tensor) -> Tensor:
        return reduce(operator.mul, (part.forward(x, z) for part in self.parts))

    def diagonal(self, x: Tensor) -> Tensor:
        return reduce(operator.mul, (part.diagonal(x) for part in self.parts))

    def coordinates(self, x: Tensor) -> Tensor:
        return torch.cat([part.coordinates(x) for part in self.parts], -1)

    def weight(self) -> Tensor | float:
        return reduce(operator.mul, (part.weight() for part in self.parts))

    def initialize(self, start: Start) -> None:
        for index, part in enumerate(self.parts):
            part.initialize(replace(start, variance=None) if index else start)

    def waves(self, x: Tensor, count: int, generator: torch.Generator) -> Tensor:
        return reduce(operator.mul, (part.waves(x, count, generator) for part in self.parts))

    def gaussian_terms(self) -> list[GaussianTerm] | None:
        others = [part for part in self.parts if not isinstance(part, Constant)]
        terms = others[0].gaussian_terms() if len(others) == 1 else None
        scale = math.prod(part.variance() for part in self.parts if isinstance(part, Constant))
        return terms and [replace(term, variance=scale * term.variance) for term in terms]

    def __repr__(self) -> str:
        return " * ".join(f"({part!r})" if isinstance(part, Sum) else repr(part) for part in self.parts)


class Warped(Kernel):
    """``base`` on transformed inputs: k(g(x), g(x′)), where a subclass gives g as :meth:`warp`."""

    def __init__(self, base: Kernel) -> None:
        super().__init__()
        self.base = base

    def warp(self, x: Tensor) -> Tensor:
        raise NotImplementedError

    def forward(self, x: Tensor, z: Tensor) -> Tensor:
        warped = self.warp(x)
        return self.base.forward(warped, warped if z is x else self.warp(z))

    def diagonal(self, x: Tensor) -> Tensor:
        return self.base.diagonal(self.warp(x))

    def initialize(self, start: Start) -> None:
        with torch.no_grad():
            self.base.initialize(replace(start, x=self.warp(start.x)))

    def waves(self, x: Tensor, count: int, generator: torch.Generator) -> Tensor:
        return self.base.waves(self.warp(x), count, generator)

    def draws(self, x: Tensor, rank: int, count: int, seed: int) -> Tensor:
        return self.base.draws(self.warp(x), rank, count, seed)

    def coordinates(self, x: Tensor) -> Tensor:
        return self.base.coordinates(self.warp(x))

    def weight(self) -> Tensor | float:
        return self.base.weight()


@storable
class Columns(Warped):
    """``base`` on some of the columns, given by position. Written ``base.on(0, 2)``."""

    def __init__(self, base: Kernel, columns: Sequence[int]) -> None:
        super().__init__(base)
        self.columns = [operator.index(column) for column in columns]
        if not self.columns or min(self.columns) < 0:
            raise ValueError(f"columns must be one or more positions from 0 up, not {self.columns}")
        run = range(self.columns[0], self.columns[-1] + 1)
        self._index = slice(run.start, run.stop) if self.columns == list(run) else self.columns

    def warp(self, x: Tensor) -> Tensor:
        if max(self.columns) >= x.shape[-1]:
            raise ValueError(f"the kernel uses column {max(self.columns)}, but the data has {x.shape[-1]} columns")
        return x[..., self._index]

    def density(self, frequencies: Tensor) -> Tensor:
        """The density over the kernel's own columns."""
        if frequencies.shape[1] != len(self.columns):
            raise ValueError(f"the kernel reads the columns {self.columns}, so give frequencies for those alone")
        return self.base.density(frequencies)

    def __repr__(self) -> str:
        base = f"({self.base!r})" if isinstance(self.base, _Combination) else repr(self.base)
        if isinstance(self._index, slice) and len(self.columns) > 4:
            return f"{base}.on(*range({self._index.start}, {self._index.stop}))"
        return f"{base}.on({', '.join(map(str, self.columns))})"
