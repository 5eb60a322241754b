"""What every kernel offers, and the ways to combine kernels."""

import copy
import inspect
import math
import operator
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import reduce
from typing import Any, Self

import numpy as np

from kernwise.arrays import Array, Plain, like, namespace, needs_torch, to_numpy, torch_namespace
from kernwise.arrays.libraries import is_tensor
from kernwise.arrays.randomness import Generator, integers, normal, permutation
from kernwise.kernels.neighborhoods import Neighborhoods
from kernwise.kernels.parameter import Learnable, Parameter, as_parameter

_QUANTILE_ROWS = 1000
_WILD = 20.0

# From rows x to the matrix k(x, z), for rows z that are already known.
Against = Callable[[Array], Array]
# From new rows and their neighbourhoods among such rows z, to k at each pair within those.
Among = Callable[[Array, Neighborhoods], Array]


def center_and_spread(x: Array) -> tuple[Array, Array]:
    """Each column's mean and standard deviation, with 1 for a constant column.

    Values far outside the range of the middle 98% are pulled in first, or one typo would flatten its whole column.
    """
    xp = namespace(x)
    sample = xp.sort(x[:: 1 + len(x) // _QUANTILE_ROWS], axis=0)
    tail = math.ceil(len(sample) / 100) * (len(sample) >= 10)
    low, high = sample[tail], sample[-1 - tail]
    reach = xp.where(high > low, _WILD * (high - low), math.inf)
    x = x.clip(low - reach, high + reach)
    return x.mean(0), xp.where(xp.max(x, axis=0) > xp.min(x, axis=0), xp.std(x, axis=0), 1.0)


@dataclass(frozen=True)
class Start:
    """What a kernel may look at to set the parameters that the user left open.

    ``variance`` is the share of the centred target ``y``'s variance that the kernel should explain, or ``None``
    for a factor that only shapes another. ``reach`` multiplies length-scales.
    """

    x: Array
    y: Array
    variance: float | None
    generator: Generator
    reach: float = 1.0

    @property
    def spread(self) -> Array:
        return center_and_spread(self.x)[1]

    def set_variance(self, parameter: Parameter) -> None:
        if self.variance is None and not parameter.is_set:
            parameter.fix()
        parameter.default_to(1.0 if self.variance is None else self.variance)


@dataclass(frozen=True)
class GaussianTerm(Plain):
    """variance · exp(−½‖τ / lengthscale‖²) · cos(2π frequencyᵀτ): the form that the KISS grid factorises."""

    variance: Array
    lengthscale: Array
    frequency: Array | None = None


class Kernel(Learnable):
    """A covariance function, closed under ``+`` and ``*``.

    ``kernel(x, z)`` takes arrays of shapes (n, d) and (m, d) and gives the (n, m) matrix. Tensors give a
    differentiable tensor, and may have leading batch dimensions.
    """

    def forward(self, x: Array, z: Array) -> Array:
        return self._against(z)(x)

    def against(self, z: Array) -> Against:
        """k(·, z), for rows z that many others will be compared with."""
        return self._against(z) if type(self).forward is Kernel.forward else lambda x: self.forward(x, z)

    def _against(self, z: Array) -> Against:
        """What a built-in kernel gives in place of ``forward``, so that the work on z is done once."""
        raise NotImplementedError

    def among(self, z: Array) -> Among:
        """k within neighbourhoods of the rows z, for a local GP. It need not have gradients."""

        def by_matrices(x: Array, around: Neighborhoods) -> Array:
            rows = around.rows(z, x)
            return around.pairs(self.forward(rows, rows)[:, :, :-1])

        return (type(self).forward is Kernel.forward and self._among(z)) or by_matrices

    def _among(self, z: Array) -> Among | None:
        """A quicker way to the same values, which computes each pair once and prepares z once."""
        return None

    def diagonal(self, x: Array) -> Array:
        """k(xᵢ, xᵢ) for each row, without the matrix."""
        rows = x[..., None, :]
        return self.forward(rows, rows)[..., 0, 0]

    def initialize(self, start: Start) -> None:
        """Set, from the data, the parameters that were not given."""

    def waves(self, x: Array, count: int, generator: Generator) -> Array:
        """``count`` random functions w at the rows x, each with E[w(x) w(x′)] = k(x, x′)."""
        raise ValueError(f"{type(self).__name__} has no random features")

    def draws(self, x: Array, rank: int, count: int, seed: int) -> Array:
        """(n, count) values of functions from the prior, each made of ``rank`` waves. A seed fixes the functions."""
        generator = namespace(x).generator(seed)
        return self.waves(x, rank, generator) @ (normal([rank, count], generator, x) / math.sqrt(rank))

    def coordinates(self, x: Array) -> Array:
        """The rows in a space where those that are near each other are the most correlated."""
        return x[..., :0]

    def typical_variance(self, x: Array) -> Array | float:
        """A typical k(x, x), which sets how much a term of a sum counts in :meth:`coordinates`."""
        variance = getattr(self, "variance", None)
        return variance.at(x).sum() if isinstance(variance, Parameter) else 1.0

    def gaussian_terms(self, x: Array) -> list[GaussianTerm] | None:
        """The kernel as a sum of Gaussian terms in the library of ``x``, or ``None`` if it is not one."""
        return None

    def spectral_density(self, frequencies: Any) -> np.ndarray:
        """S(s), with k(τ) = ∫ S(s) exp(2πi sᵀτ) ds, at frequencies (m,) or (m, d) in cycles per unit of x."""
        rows = self.as_rows(frequencies)
        with namespace(rows).untracked():
            return to_numpy(self.density(rows))

    def density(self, frequencies: Array) -> Array:
        """:meth:`spectral_density` at rows of either library."""
        xp, terms = namespace(frequencies), self.gaussian_terms(frequencies)
        if terms is None:
            raise ValueError(f"{type(self).__name__} has no spectral density in closed form")
        total = xp.zeros_like(frequencies[:, 0])
        for term in terms:
            scale = xp.broadcast_to(term.lengthscale, frequencies.shape[1:])
            peak = 0.0 if term.frequency is None else term.frequency
            for offset in (frequencies - peak, frequencies + peak):
                bump = xp.exp(-2 * ((math.pi * offset * scale) ** 2).sum(1))
                total += 0.5 * term.variance * (math.sqrt(2 * math.pi) * scale).prod() * bump
        return total

    def on(self, *columns: int | str) -> "Columns":
        """This kernel, looking only at the given columns: by name, or by position among the encoded ones."""
        return Columns(self, columns)

    def fixed(self) -> Self:
        """A copy whose parameters are not learned."""
        kernel = copy.deepcopy(self).requires_grad_(False)
        for part in kernel.modules():
            if isinstance(part, Parameter):
                part.fix()
        return kernel

    def __call__(self, x: Any, z: Any = None) -> Any:
        if is_tensor(x):
            return self.forward(x.double(), (x if z is None else z).double())
        rows = self.as_rows(x)
        with namespace(rows).untracked():
            return to_numpy(self.forward(rows, rows if z is None else self.as_rows(z)))

    def as_rows(self, array: Any) -> Array:
        """A user's array as float64 rows, in a library that this kernel can compute with."""
        rows = np.array(array, dtype=np.float64).reshape(len(array), -1)
        if not needs_torch(self):
            return rows
        device = next((part.device for part in self.modules() if isinstance(part, Parameter)), "cpu")
        return torch_namespace().placed(rows, device)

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


class Constant(Kernel):
    """k(x, x′) = variance: an unknown offset, or a scale when it multiplies another kernel."""

    def __init__(self, variance: Any = None) -> None:
        self.variance = as_parameter(variance)

    def _against(self, z: Array) -> Against:
        variance = self.variance.at(z)
        return lambda x: filled(variance, (*x.shape[:-1], z.shape[-2]), x)

    def initialize(self, start: Start) -> None:
        start.set_variance(self.variance)

    def waves(self, x: Array, count: int, generator: Generator) -> Array:
        return filled(self.variance.at(x) ** 0.5, (len(x), count), x)


def filled(value: Array | float, shape: Sequence[int], x: Array) -> Array:
    """An array of one value, with the library, device and dtype of ``x``."""
    return namespace(x).zeros(tuple(shape), dtype=x.dtype, device=x.device) + value


class _Combination(Kernel):
    _join: Callable[[Array, Array], Array]

    def __init__(self, parts: Sequence[Kernel]) -> None:
        self.parts = list(parts)

    def _against(self, z: Array) -> Against:
        parts = [part.against(z) for part in self.parts]
        return lambda x: reduce(self._join, (part(x) for part in parts))

    def _among(self, z: Array) -> Among:
        parts = [part.among(z) for part in self.parts]
        return lambda x, around: reduce(self._join, (part(x, around) for part in parts))

    def diagonal(self, x: Array) -> Array:
        return reduce(self._join, (part.diagonal(x) for part in self.parts))

    def typical_variance(self, x: Array) -> Array | float:
        return reduce(self._join, (part.typical_variance(x) for part in self.parts))


class Sum(_Combination):
    """The sum of kernels: independent functions added up. Written ``a + b``."""

    _join = staticmethod(operator.add)

    def coordinates(self, x: Array) -> Array:
        weights = [part.typical_variance(x) for part in self.parts]
        total, shares = sum(weights), zip(self.parts, weights, strict=True)
        return namespace(x).concat([part.coordinates(x) * (weight / total) ** 0.5 for part, weight in shares], axis=-1)

    def initialize(self, start: Start) -> None:
        share = (1.0 if start.variance is None else start.variance) / len(self.parts)
        for index, part in enumerate(self.parts):
            # Parts of one kind that started alike would stay alike.
            twins = sum(type(other) is type(part) for other in self.parts[:index])
            part.initialize(replace(start, variance=share, reach=start.reach / 4**twins))

    def waves(self, x: Array, count: int, generator: Generator) -> Array:
        each = math.ceil(count / len(self.parts))
        waves = namespace(x).concat([part.waves(x, each, generator) for part in self.parts], axis=1)
        # Shuffled, so that a product of sums pairs every part with every other.
        return math.sqrt(len(self.parts)) * waves[:, like(permutation(waves.shape[1], generator)[:count], x)]

    def draws(self, x: Array, rank: int, count: int, seed: int) -> Array:
        seeds = integers(2**31, [len(self.parts)], namespace(x).generator(seed)).tolist()
        each = math.ceil(rank / len(self.parts))
        return reduce(operator.add, (p.draws(x, each, count, own) for p, own in zip(self.parts, seeds, strict=True)))

    def gaussian_terms(self, x: Array) -> list[GaussianTerm] | None:
        terms = [part.gaussian_terms(x) for part in self.parts]
        return [term for some in terms for term in some or []] if all(terms) else None

    def density(self, frequencies: Array) -> Array:
        # A trend has no length-scale, and all its power lies at frequency 0.
        waving = [part for part in self.parts if part.coordinates(frequencies).shape[1]]
        return sum((part.density(frequencies) for part in waving), filled(0.0, frequencies.shape[:1], frequencies))

    def __repr__(self) -> str:
        return " + ".join(map(repr, self.parts))


class Product(_Combination):
    """The product of kernels. Written ``a * b``."""

    _join = staticmethod(operator.mul)

    def coordinates(self, x: Array) -> Array:
        return namespace(x).concat([part.coordinates(x) for part in self.parts], axis=-1)

    def initialize(self, start: Start) -> None:
        for index, part in enumerate(self.parts):
            part.initialize(replace(start, variance=None) if index else start)

    def waves(self, x: Array, count: int, generator: Generator) -> Array:
        return reduce(operator.mul, (part.waves(x, count, generator) for part in self.parts))

    def gaussian_terms(self, x: Array) -> list[GaussianTerm] | None:
        others = [part for part in self.parts if not isinstance(part, Constant)]
        terms = others[0].gaussian_terms(x) if len(others) == 1 else None
        scale = math.prod(part.variance.at(x) for part in self.parts if isinstance(part, Constant))
        return terms and [replace(term, variance=scale * term.variance) for term in terms]

    def __repr__(self) -> str:
        return " * ".join(f"({part!r})" if isinstance(part, Sum) else repr(part) for part in self.parts)


class Warped(Kernel):
    """``base`` on transformed inputs: k(g(x), g(x′)), where a subclass gives g as :meth:`warp`."""

    def __init__(self, base: Kernel) -> None:
        self.base = base

    def warp(self, x: Array) -> Array:
        raise NotImplementedError

    def _against(self, z: Array) -> Against:
        warped = self.warp(z)
        base = self.base.against(warped)
        return lambda x: base(warped if x is z else self.warp(x))

    def _among(self, z: Array) -> Among:
        base = self.base.among(self.warp(z))
        return lambda x, around: base(self.warp(x), around)

    def diagonal(self, x: Array) -> Array:
        return self.base.diagonal(self.warp(x))

    def initialize(self, start: Start) -> None:
        with namespace(start.x).untracked():
            self.base.initialize(replace(start, x=self.warp(start.x)))

    def waves(self, x: Array, count: int, generator: Generator) -> Array:
        return self.base.waves(self.warp(x), count, generator)

    def draws(self, x: Array, rank: int, count: int, seed: int) -> Array:
        return self.base.draws(self.warp(x), rank, count, seed)

    def coordinates(self, x: Array) -> Array:
        return self.base.coordinates(self.warp(x))

    def typical_variance(self, x: Array) -> Array | float:
        return self.base.typical_variance(x)


class Columns(Warped):
    """``base`` on some of the columns. Written ``base.on(0, 2)`` or ``base.on("age", "town")``.

    A regressor's ``fit`` finds the ``positions`` of named columns. A number, a date or a time of day stands for its
    value, in days for a date and in hours for a time. A category or a text stands for all its encoded columns.
    """

    def __init__(self, base: Kernel, columns: Sequence[int | str], positions: Sequence[int] | None = None) -> None:
        super().__init__(base)
        self.columns = [column if isinstance(column, str) else operator.index(column) for column in columns]
        numbers = [column for column in self.columns if isinstance(column, int)]
        if not self.columns or min([0, *numbers, *(positions or [])]) < 0:
            raise ValueError(f"columns must be one or more names, or positions from 0 up, not {self.columns}")
        self.positions = numbers if len(numbers) == len(self.columns) else list(positions or [])
        first, self._last = min(self.positions, default=0), max(self.positions, default=0)
        is_run = self.positions == list(range(first, first + len(self.positions)))
        self._index = slice(first, self._last + 1) if is_run else self.positions

    def warp(self, x: Array) -> Array:
        if not self.positions:
            raise ValueError(
                f"the kernel names the columns {self.columns}, and these rows have no names. Names serve the inputs "
                "of a GPRegressor or KernelRidge; elsewhere, give positions"
            )
        if self._last >= x.shape[-1]:
            raise ValueError(f"the kernel uses column {self._last}, but the data has {x.shape[-1]} columns")
        return x[..., self._index]

    def density(self, frequencies: Array) -> Array:
        """The density over the kernel's own columns."""
        if frequencies.shape[1] != len(self.positions or self.columns):
            raise ValueError(f"the kernel reads the columns {self.columns}, so give frequencies for those alone")
        return self.base.density(frequencies)

    def __repr__(self) -> str:
        base = f"({self.base!r})" if isinstance(self.base, _Combination) else repr(self.base)
        if isinstance(self._index, slice) and len(self.columns) > 4 and self.columns == self.positions:
            return f"{base}.on(*range({self._index.start}, {self._index.stop}))"
        return f"{base}.on({', '.join(map(repr, self.columns))})"
