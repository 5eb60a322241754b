"""The kernels that a test tries, and the rules that choose their bandwidths."""

import copy
import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from numbers import Real
from typing import Any, Self

import numpy as np
import torch
from torch import Tensor

from kernwise.kernels import Kernel, squared_distance
from kernwise.kernels.base import Start, Warped
from kernwise.stats.pseudolikelihood import LikelihoodCurve, gaussian, likelihood_curve
from kernwise.stats.space import WIDE, Space, some_rows

DISTANCE_ROWS = 400
_LIKELIHOOD_ROWS = 600
_MAX_RUNGS = 7
# In one dimension the learned bandwidth is too narrow to help a test, and in many the ladder is short anyway.
_LEARNED_DIMENSIONS = range(2, 6)
_LEARNED_WEIGHT = 0.3
# Sharpening (see fusion.py) narrows a kernel by about this factor, so the learned one starts that much wider.
_SHARPENING = 1.25


class Family:
    """Kernels that are evaluated together. ``bandwidths`` has ``None`` for a kernel that the user gave.

    Only ``matrices`` runs on the ``device``. Bandwidths, landmarks and resamples are chosen on the CPU, so that they
    are the same for every device.
    """

    # The first of them, which picks landmarks for all.
    kernel: Kernel
    bandwidths: list[float] | list[None]
    description: str
    favourite: int | None = None
    device = torch.device("cpu")

    def to(self, device: torch.device) -> Self:
        """Evaluate the matrices on this device from now on."""
        self.device = device
        return self

    @property
    def weights(self) -> np.ndarray:
        """Each kernel's share in the fusion."""
        even = np.full(len(self.bandwidths), 1 / len(self.bandwidths))
        if self.favourite is None:
            return even
        return (1 - _LEARNED_WEIGHT) * even + _LEARNED_WEIGHT * (np.arange(len(even)) == self.favourite)

    def prepare(self, rows: Tensor) -> Tensor:
        """The rows as the kernels take them."""
        return rows

    def matrices(self, x: Tensor, z: Tensor, dtype: torch.dtype = torch.float64) -> Iterator[Tensor]:
        """Each kernel's (n, m) matrix, on the ``device``."""
        raise NotImplementedError


@dataclass
class Gaussians(Family):
    """Gaussian kernels in one space, from the narrowest up. They share their distances."""

    space: Space
    bandwidths: list[float]
    description: str = "Gaussian kernel"
    favourite: int | None = None

    @cached_property
    def kernel(self) -> Kernel:  # type: ignore[override]
        return self.space.gaussian(self.bandwidths[0])

    def matrices(self, x: Tensor, z: Tensor, dtype: torch.dtype = torch.float64) -> Iterator[Tensor]:
        x, z = (self.space.scaled(rows.to(self.device), self.bandwidths[0]) for rows in (x, z))
        if x.shape[1] > WIDE:
            # The product is most of the work. Within ten bandwidths, single precision gives r² to 10⁻⁵.
            x, z = x.sub_(centre := z.mean(0)), z.sub_(centre)
            x, z = (x.float(), z.float()) if z.norm(dim=1).max() < 10 else (x, z)
        r2 = squared_distance(x, z).to(dtype)
        return (gaussian(r2, bandwidth / self.bandwidths[0]) for bandwidth in self.bandwidths)


class Given(Family):
    """The user's kernel. Parameters that it leaves open are set from the rows' spread."""

    def __init__(self, kernel: Any, rows: Tensor) -> None:
        if not isinstance(kernel, Kernel):
            raise ValueError(f"kernel must be a kw.kernels object, such as a fitted model's kernel_, not {kernel!r}")
        self.whole = copy.deepcopy(kernel).to(rows.device).eval()
        try:
            self.whole.initialize(Start(rows, rows[:, 0] - rows[:, 0].mean(), None, torch.Generator().manual_seed(0)))
            self.whole(rows[:2])
        except RuntimeError as error:
            raise ValueError(f"the kernel cannot take rows of {rows.shape[1]} columns: {error}") from error
        # A network around the whole kernel runs once for each row, and not once for each tile.
        self._warps, base = [], self.whole.requires_grad_(False)
        while isinstance(base, Warped):
            self._warps.append(base.warp)
            base = base.base
        self.kernel, self.bandwidths, self.description = base, [None], f"{type(kernel).__name__} kernel"
        self._evaluated = base

    def to(self, device: torch.device) -> Self:
        self._evaluated = copy.deepcopy(self.kernel).to(device)
        return super().to(device)

    def matrices(self, x: Tensor, z: Tensor, dtype: torch.dtype = torch.float64) -> Iterator[Tensor]:
        yield self._evaluated(x.to(self.device), z.to(self.device)).to(dtype)

    def prepare(self, rows: Tensor) -> Tensor:
        for warp in self._warps:
            rows = torch.cat([warp(part) for part in rows.split(1024)])
        return rows


def _distances(points: Tensor) -> np.ndarray:
    """The distances between the points, without those of 0."""
    distances = torch.pdist(points).numpy(force=True)
    return distances[distances > 0] if distances.any() else np.ones(1)


def median_distance(points: Tensor) -> float:
    return float(np.median(_distances(points)))


def median_bandwidth(space: Space, rows: Tensor) -> float:
    """The median distance between unequal rows, from rows in random order."""
    return median_distance(space.scaled(rows[:DISTANCE_ROWS]))


@dataclass(frozen=True)
class Bandwidth:
    """One Gaussian kernel's bandwidth, the median heuristic's for comparison, and the curve if it was learned."""

    value: float
    median: float
    curve: LikelihoodCurve | None
    description: str


def choose_bandwidth(rule: Any, space: Space, rows: Tensor, rng: np.random.Generator) -> tuple[Space, Bandwidth]:
    """The bandwidth that "bayes", "median" or a number asks for, and the space in which it holds.

    Without continuous columns there is no density and so no likelihood, and "bayes" gives the median.
    """
    rows = some_rows(rows, _LIKELIHOOD_ROWS, rng)
    if isinstance(rule, Real) and not isinstance(rule, bool) and 0 < float(rule) < math.inf:
        space = space.unscaled()
        return space, Bandwidth(float(rule), median_bandwidth(space, rows), None, "Gaussian kernel")
    if not (isinstance(rule, str) and rule in ("bayes", "median")):
        raise ValueError(f"bandwidth must be 'bayes', 'median', a positive number or, in a test, 'auto', not {rule!r}")
    median = median_bandwidth(space, rows)
    if rule == "bayes" and (curve := likelihood_curve(space.scaled(rows)[:, space.continuous])):
        return space, Bandwidth(curve.best, median, curve, "Gaussian kernel with the learned bandwidth")
    return space, Bandwidth(median, median, None, "Gaussian kernel with the median bandwidth")


def _ladder(space: Space, rows: Tensor, rng: np.random.Generator, quantile: float) -> Gaussians:
    """Bandwidths that double, from half of a low ``quantile`` of the distances up to their median."""
    low, high = np.quantile(_distances(space.scaled(some_rows(rows, DISTANCE_ROWS, rng))), [quantile, 0.5]) / [2, 1]
    rungs = np.geomspace(low, high, min(1 + round(math.log2(high / low)), _MAX_RUNGS))
    description = f"{len(rungs)} Gaussian kernels fused"
    may_help = space.continuous.sum() in _LEARNED_DIMENSIONS
    if may_help and (curve := choose_bandwidth("bayes", space, rows, rng)[1].curve):
        steps = np.abs(np.log2(rungs / (_SHARPENING * curve.best)))
        if steps.min() < 1:
            rungs[steps.argmin()] = _SHARPENING * curve.best
            return Gaussians(space, rungs.tolist(), f"{description}, one of them learned", int(steps.argmin()))
    return Gaussians(space, rungs.tolist(), description)


def choose_family(
    bandwidth: Any, kernel: Any, space: Space, rows: Tensor, rng: np.random.Generator, quantile: float = 0.05
) -> Family:
    """The kernels that ``bandwidth`` or ``kernel`` asks for. They are chosen from ``rows`` with no regard to order."""
    check_one_choice(bandwidth, kernel)
    if kernel is not None:
        return Given(kernel, some_rows(rows, _LIKELIHOOD_ROWS, rng))
    if is_auto(bandwidth):
        return _ladder(space, rows, rng, quantile)
    space, chosen = choose_bandwidth(bandwidth, space, rows, rng)
    return Gaussians(space, [chosen.value], chosen.description)


def one_kernel(kernel: Any, space: Space, rows: Tensor, rng: np.random.Generator) -> Family:
    """The user's kernel, or else the Gaussian kernel with the median bandwidth."""
    return choose_family("median" if kernel is None else "auto", kernel, space, rows, rng)


def for_each_side(choice: Any, name: str) -> tuple[Any, ...]:
    """A setting for x and for y, from one for both or a pair."""
    if not isinstance(choice, tuple | list):
        return choice, choice
    if len(choice) != 2:
        raise ValueError(f"give one {name}, or one for x and one for y, and not {len(choice)}")
    return tuple(choice)


def paired_kernels(kernel: Any, x_shape: tuple[int, ...], y_shape: tuple[int, ...]) -> tuple[Any, ...]:
    """The kernels of x and y. A single one serves both if they are equally wide, and otherwise x alone."""
    return (kernel, None) if isinstance(kernel, Kernel) and x_shape != y_shape else for_each_side(kernel, "kernel")


def is_auto(bandwidth: Any) -> bool:
    return isinstance(bandwidth, str) and bandwidth == "auto"


def check_one_choice(bandwidth: Any, kernel: Any) -> None:
    if kernel is not None and not is_auto(bandwidth):
        raise ValueError("give a bandwidth or a kernel, not both")
