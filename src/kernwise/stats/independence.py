"""The independence test."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor

from kernwise.devices import resolve_device
from kernwise.kernels import Kernel
from kernwise.stats.clusters import aligned_bins, check_count, numbered, training_half
from kernwise.stats.conditional import conditional_test, is_constant
from kernwise.stats.deep import DEEP, dependent_features, is_deep
from kernwise.stats.families import Family, choose_family, for_each_side, paired_kernels
from kernwise.stats.fusion import evidence, fuse, pvalue
from kernwise.stats.result import Result, check_resamples
from kernwise.stats.samples import Sample, as_sample, check_paired, paired_samples
from kernwise.stats.serial import SERIAL_NOTE, paired_run
from kernwise.stats.shifts import MAX_QUADRATIC_ROWS, shifted_hsic
from kernwise.stats.space import Space
from kernwise.stats.variables import Variable, variables

# A product of two narrow kernels sees few pairs of rows, so the bandwidths start higher than for two samples.
_QUANTILE = 0.12


def independence_test(
    x: Any,
    y: Any,
    given: Any = None,
    bandwidth: str | float | tuple[str | float, str | float] = "auto",
    kernel: Kernel | str | tuple[Kernel | None, Kernel | None] | None = None,
    n_resamples: int = 999,
    rng: Any = 0,
    *,
    clusters: Any = None,
    serial: bool | None = None,
    device: str = "auto",
) -> Result:
    """Test whether x and y are independent, or independent once ``given`` is known.

    Parameters
    ----------
    x, y : arrays of shape (n, d) and (n, e), data frames, or images
        Without ``given``, a missing value counts as a value of its own, so every row is used.
    given : array or data frame of n rows, optional
        With it, rows with a missing value are left out, the null is a weighted χ² and needs no resamples, and
        ``bandwidth`` is one for all, in normal scores.
    bandwidth : "auto", "bayes", "median" or float, or one for x and one for y
        "auto" fuses pairs of Gaussian kernels of several widths. The others select one Gaussian kernel for each
        side: learned by the pseudolikelihood, by the median heuristic, or as given in the data's own units.
    kernel : Kernel, a pair of them, or "deep", optional
        One kernel serves both sides if they are equally wide, and otherwise x alone, as a fitted model's does.
        A side with ``None`` gets the default. "deep" trains a network for each side on half of the rows.
    n_resamples : int
        The p-value is at least 1 / (n_resamples + 1).
    rng : int, numpy Generator or None
        Draws the resamples and the landmarks.
    clusters : n IDs, optional
        Rows that belong together, such as one patient's. Only whole clusters are paired afresh. Not with ``given``.
    serial : bool, optional
        Whether rows depend on their neighbours, as in a time series. By default their autocorrelation decides.
    device : str
        Where the kernel matrices are computed; "auto" takes a CUDA GPU if there is one.
        The test with ``given`` runs on the CPU.

    Returns
    -------
    Result
        ``effect_size`` is a kernel correlation: 0 for independence, and 1 where x and y are the same up to units.
    """
    samples, place = paired_samples(x, y), resolve_device(device)
    if given is not None:
        if clusters is not None and clusters is not False:
            raise ValueError("the conditional test needs independent rows or a series: keep one row for each cluster")
        check_paired(x=len(samples[0]), given=len(as_sample(given, "given")))
        if not is_constant(given):
            return conditional_test(x, y, given, bandwidth=bandwidth, rng=rng, serial=serial, kernel=kernel)
    return unconditional_test(samples, (), bandwidth, kernel, n_resamples, rng, serial, place, clusters)


@torch.no_grad()
def unconditional_test(
    samples: tuple[Sample, Sample],
    others: Sequence[Variable],
    bandwidth: Any,
    kernel: Any,
    n_resamples: int,
    rng: Any,
    serial: bool | None,
    device: str | torch.device,
    clusters: Any = None,
) -> Result:
    """:func:`independence_test` with nothing given. ``others`` are columns by which the rows may be sorted."""
    check_resamples(n_resamples)
    n, rng, place = len(samples[0]), np.random.default_rng(rng), resolve_device(device)
    sides = [Space.learn(sample, rng) for sample in samples]
    columns = [variables(sample, space.encoding, rows) for sample, (space, rows) in zip(samples, sides, strict=True)]
    numbers, shape, notes = _clusters(clusters, n, serial), None, []
    if numbers is not None:
        run = 1
    else:
        run = paired_run(columns[0], columns[1], others) if serial is None else n if serial else 1
    is_series, null = run > 1, "permutations" if run == 1 else "circular shifts"
    if 1 < run < n:
        order = np.argsort(rng.permutation(n)[np.arange(n) // run], kind="stable")
        sides, null = [(space, rows[order]) for space, rows in sides], f"{null} of shuffled blocks of {run:,} rows"
    if deep := is_deep(kernel, bandwidth):
        train = None if numbers is None else training_half(numbers, rng)
        sides = [Space.learn(features, rng) for features in dependent_features(sides, is_series, rng, train)]
        numbers = None if train is None else numbers[~train]  # type: ignore[index]
    if numbers is not None:
        check_count(numbers)
        moving, rest = aligned_bins(numbers, rng)
        sides, shape = [(space, rows[np.append(moving, rest)]) for space, rows in sides], moving.shape
        null = f"permutations of {len(np.unique(numbers)):,} clusters"
        if cut := len(numbers) - moving.size - len(rest):
            notes.append(f"Left out the last {cut:,} rows of the longer clusters, so that clusters can change places.")
            n -= cut
    families = _families(bandwidth, None if deep else kernel, sides, rng)
    families = [family.to(place) for family in families]
    shifted = shifted_hsic(families, [rows for _, rows in sides], is_series, n_resamples, rng, shape)
    scores = evidence(shifted.values.reshape(-1, shifted.values.shape[2]))
    best = np.unravel_index(scores[:, 0].argmax(), shifted.values.shape[:2])

    form = "all pairs" if len(sides[0][1]) <= MAX_QUADRATIC_ROWS and shape is None else "linear time"
    first, second = (family.description for family in families)
    kernels = f"{first} for each side" if first == second else f"{first} for x, {second} for y"
    widths = families[0].bandwidths[best[0]], families[1].bandwidths[best[1]]
    if kernel == "deep":
        kernels, widths = DEEP, (None, None)
    notes += [SERIAL_NOTE] * (is_series and serial is None)
    if both := np.count_nonzero(_has_gap(columns[0]) & _has_gap(columns[1])):
        notes.append(f"Both x and y have a missing value in {both:,} rows. Gaps that go together count as dependence.")
    return Result(
        statistic=float(shifted.values[*best, 0]),
        pvalue=pvalue(fuse(scores, np.outer(families[0].weights, families[1].weights).ravel())),
        effect_size=float(shifted.correlations.max()),
        method=f"HSIC ({form}), {kernels}, {null}",
        bandwidth=None if widths == (None, None) else widths,
        n_rows=n,
        n_resamples=scores.shape[1] - 1,
        serial=is_series,
        notes=tuple(notes),
    )


def _clusters(ids: Any, n: int, serial: bool | None) -> np.ndarray | None:
    if ids is None or ids is False:
        return None
    if serial:
        raise ValueError("rows are either a series or in clusters: give one of the two")
    if isinstance(ids, str):
        raise ValueError(f"clusters takes an ID for each row, such as table[{ids!r}], and not a name")
    check_paired(x=n, clusters=len(ids))
    return numbered([ids])


def _has_gap(columns: list[Variable]) -> np.ndarray:
    return np.any([np.isnan(column.values) for column in columns], axis=0)


def _families(bandwidth: Any, kernel: Any, sides: list[tuple[Space, Tensor]], rng: np.random.Generator) -> list[Family]:
    kernels = paired_kernels(kernel, sides[0][1].shape, sides[1][1].shape)
    choices = zip(for_each_side(bandwidth, "bandwidth"), kernels, sides, strict=True)
    return [choose_family(width, own, space, rows, rng, _QUANTILE) for width, own, (space, rows) in choices]
