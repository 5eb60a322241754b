"""The two-sample test."""

import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import torch
from torch import Tensor

from kernwise.devices import resolve_device
from kernwise.kernels import Kernel
from kernwise.stats.bins import Bins, make_bins
from kernwise.stats.deep import DEEP, is_deep, witness_features
from kernwise.stats.families import Gaussians, choose_family, is_auto, median_bandwidth
from kernwise.stats.fusion import evidence, fuse, pvalue, sharpened
from kernwise.stats.marginals import column_effect, resampled_marginals
from kernwise.stats.mmd import MAX_QUADRATIC_ROWS, resampled_mmd
from kernwise.stats.result import LEVEL, ColumnEffect, Result, check_resamples
from kernwise.stats.samples import Sample, as_sample, pool
from kernwise.stats.serial import SERIAL_NOTE, is_stepwise, memory
from kernwise.stats.space import Space, some_rows
from kernwise.stats.variables import Variable, variables
from kernwise.tables import Table
from kernwise.tables.kinds import written_kind

# The default's share of weight on tests of single columns, which find a change that many columns would dilute.
_COLUMN_WEIGHT = 0.15
# Small rotations keep most of a real difference, so measured against its own rotations even a huge one looks ordinary.
# There the statistics, which are all of order 1 at most, compete by their size.
_ROTATION_SCALE = 20.0
_SHORT_NOTE = "The series are short for their memory: only a large difference can show, and a trend counts as one."


@dataclass(frozen=True)
class Pooled:
    """Two samples as one: the first ``m`` of the encoded ``rows`` are the first sample's."""

    sample: Sample
    space: Space
    rows: Tensor
    variables: list[Variable]
    m: int
    dates: list[str]

    @classmethod
    def of(cls, x: Any, y: Any, rng: np.random.Generator) -> "Pooled":
        first = as_sample(x, "x")
        sample = pool(first, as_sample(y, "y"))
        space, rows = Space.learn(sample, rng)
        dates = [c.name for c in first.columns if written_kind(c) == "date"] if isinstance(first, Table) else []
        return cls(sample, space, rows, variables(sample, space.encoding, rows), len(first), dates)

    def memory(self, serial: bool | None, columns: list[Variable]) -> int:
        """Over how many rows these columns are autocorrelated in either sample; 0 for independent rows."""
        if serial is not None and not serial:
            return 0
        first, second = ([variable[side] for variable in columns] for side in (slice(self.m), slice(self.m, None)))
        found, later = memory(first), memory(second)
        # One odd stretch in the second sample, after a reference of independent rows, is a change and no series.
        if later and (found or not all(is_stepwise(variable, len(second)) for variable in second)):
            found = max(found, later)
        return max(found, round(min(self.m, len(self.rows) - self.m) ** (1 / 3))) if serial else found


def two_sample_test(
    x: Any,
    y: Any,
    bandwidth: str | float = "auto",
    kernel: Kernel | str | None = None,
    n_resamples: int = 999,
    rng: Any = 0,
    *,
    serial: bool | None = None,
    device: str = "auto",
) -> Result:
    """Test whether two samples come from one distribution.

    Parameters
    ----------
    x, y : arrays of shape (m, d) and (n, d), data frames, or images
        ``x`` is the reference. Data frames are matched by column name. A missing value counts as a value of its
        own, so every row is used.
    bandwidth : "auto", "bayes", "median" or float
        "auto" fuses Gaussian kernels of several widths and a test of each column. The others select one Gaussian
        kernel: learned by the pseudolikelihood, by the median heuristic, or as given in the data's own units.
    kernel : Kernel or "deep", optional
        Your own kernel, or one that is trained for test power on half of the rows.
    n_resamples : int
        The p-value is at least 1 / (n_resamples + 1).
    rng : int, numpy Generator or None
        Draws the resamples and the landmarks.
    serial : bool, optional
        Whether rows depend on their neighbours, as in a time series. By default their autocorrelation decides.
    device : str
        Where the kernel matrices are computed; "auto" takes a CUDA GPU if there is one.

    Returns
    -------
    Result
        ``effect_size`` estimates the least share of rows that would have to change to turn one distribution into
        the other, and is comparable between runs against the same ``x``. ``columns`` holds one for each column.
    """
    check_resamples(n_resamples)
    rng, place = np.random.default_rng(rng), resolve_device(device)
    return compare(Pooled.of(x, y, rng), bandwidth, kernel, n_resamples, rng, serial, place)


@torch.no_grad()
def compare(
    pooled: Pooled,
    bandwidth: Any,
    kernel: Any,
    n_resamples: int,
    rng: np.random.Generator,
    serial: bool | None,
    device: torch.device,
) -> Result:
    """:func:`two_sample_test` on samples that are already pooled."""
    m, n, lag = pooled.m, len(pooled.rows) - pooled.m, pooled.memory(serial, pooled.variables)
    bins = make_bins(m, n, lag, n_resamples, rng)
    # Rotations have little power, and a slow column would drown the others. Those with no memory are permuted instead.
    free = [bins.is_rotated and not pooled.memory(serial, [variable]) for variable in pooled.variables]
    kept, apart = (
        [v for v, is_free in zip(pooled.variables, free, strict=True) if is_free == b] for b in (False, True)
    )
    kept, apart = (kept, apart) if kept else (apart, kept)
    columns, by_column = _test_columns(pooled, kept, bins, 1 + bool(apart))
    permuted = _test_columns(pooled, apart, make_bins(m, n, 0, n_resamples, rng), 2)[0] if apart else []
    is_default = is_auto(bandwidth) and kernel is None

    if is_deep(kernel, bandwidth):
        features, held = witness_features(pooled.space, pooled.rows, m, lag > 0, rng)
        tested = make_bins(held, len(features) - held, lag, n_resamples, rng)
        # With the kernel f(x)f(x′), MMD is a difference of means, and training has fixed its sign.
        values = tested.mean_differences(features)
        fused = fuse(evidence(values), np.full(len(values), 1 / len(values)))
        statistic, width, method = values[0, 0] * abs(values[0, 0]), None, f"MMD (linear time), {DEEP}"
    else:
        tested, family = bins, choose_family(bandwidth, kernel, pooled.space, pooled.rows, rng).to(device)
        values = resampled_mmd(family, pooled.rows, bins, rng)
        scores, weights = _ROTATION_SCALE * values if bins.is_rotated else evidence(sharpened(values)), family.weights
        best = int(scores[:, 0].argmax())
        statistic, width = values[best, 0], family.bandwidths[best]
        method = f"MMD ({'all pairs' if m + n <= MAX_QUADRATIC_ROWS else 'linear time'}), {family.description}"
        if columns and is_default:
            share = np.full(len(columns), _COLUMN_WEIGHT / len(columns))
            scores, weights = np.vstack([scores, by_column]), np.append((1 - _COLUMN_WEIGHT) * weights, share)
            method += ", a test of each column"
        fused = fuse(scores, weights)

    overall = pvalue(fused)
    if permuted and is_default:
        overall = min(2 * overall, *(column.pvalue for column in permuted))
    columns = sorted(columns + permuted, key=lambda column: -column.effect_size)
    # The largest of many columns' distances is well above 0 by chance, so only significant ones count.
    changed = [column.effect_size for column in columns if column.pvalue <= LEVEL]
    return Result(
        statistic=float(statistic),
        pvalue=overall,
        effect_size=max([_effect_size(pooled, bins, device), *changed]),
        method=f"{method}, {tested.null}" + " (permutations for the columns with no memory)" * bool(permuted),
        bandwidth=width,
        n_rows=(m, n),
        n_resamples=len(fused) - 1,
        serial=lag > 0,
        columns=tuple(columns),
        notes=(SERIAL_NOTE,) * bool(lag and serial is None) + (_SHORT_NOTE,) * bins.is_rotated,
    )


def _test_columns(
    pooled: Pooled, tested: list[Variable], bins: Bins, groups: int
) -> tuple[list[ColumnEffect], np.ndarray]:
    """One of so many ``groups`` of columns, and the (columns, 1 + resamples) evidence of their own tests."""
    if pooled.space.encoding.image_shape is not None:
        return [], np.empty((0, len(bins.labels)))
    values = resampled_marginals(tested, bins)
    scores = _ROTATION_SCALE * values if bins.is_rotated else evidence(values)
    # A column is judged against the largest of all columns in each resample, which adjusts for their number.
    largest = scores.max(axis=0)
    columns = [
        column_effect(variable, pooled.m, min(1.0, groups * pvalue(largest, score)), variable.name in pooled.dates)
        for variable, score in zip(tested, scores[:, 0], strict=True)
    ]
    return columns, scores


def _effect_size(pooled: Pooled, bins: Bins, device: torch.device) -> float:
    """√(MMD² / 2), at most the total variation distance. Its scales and bandwidths come from the reference alone."""
    rng, reference = np.random.default_rng(0), pooled.rows[: pooled.m]
    space = Space.of(pooled.space.encoding, reference)
    median = median_bandwidth(space, some_rows(reference, 1000, rng))
    family = Gaussians(space, [median / 8, median / 2]).to(device)
    observed = replace(bins, labels=bins.labels[:1])
    return math.sqrt(min(max(resampled_mmd(family, pooled.rows, observed, rng).max() / 2, 0), 1))
