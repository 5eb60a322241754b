"""The two-sample test."""

import math
from dataclasses import replace
from typing import Any

import numpy as np
import torch

from kernwise.devices import resolve_device
from kernwise.kernels import Kernel
from kernwise.stats.bins import Bins, has_few_blocks, permuted_bins
from kernwise.stats.changes import column_effects
from kernwise.stats.clusters import check_count, cluster_bins, training_half
from kernwise.stats.deep import DEEP, is_deep, witness_features
from kernwise.stats.families import DISTANCE_ROWS, Family, Gaussians, choose_family, is_auto, median_bandwidth
from kernwise.stats.fusion import evidence, exceedances, fuse, pvalue, relative, sharpened
from kernwise.stats.marginals import resampled_marginals
from kernwise.stats.mmd import MAX_QUADRATIC_ROWS, resampled_mmd
from kernwise.stats.pooled import Pooled, null_bins
from kernwise.stats.result import LEVEL, ColumnEffect, Result, check_resamples
from kernwise.stats.serial import SERIAL_NOTE
from kernwise.stats.space import Space, some_rows
from kernwise.stats.variables import Variable

# The default's share of weight on tests of single columns, which find a change that many columns would dilute.
_COLUMN_WEIGHT = 0.15
_SHORT_NOTE = "The series are short for their memory: only a large difference can show, and a trend counts as one."


def two_sample_test(
    x: Any,
    y: Any,
    bandwidth: str | float = "auto",
    kernel: Kernel | str | None = None,
    n_resamples: int = 999,
    rng: Any = 0,
    *,
    clusters: Any = None,
    paired: bool = False,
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
    clusters : column name, (IDs of x, IDs of y) or False, optional
        Rows that belong together, such as one patient's. They change sides only as a whole, and an ID that both
        samples hold is compared with itself. By default a table's column of many IDs that repeat is taken.
    paired : bool
        Row i of x and row i of y belong together, as a measurement before and after does.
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
    return compare(Pooled.designed(x, y, rng, serial, clusters, paired), bandwidth, kernel, n_resamples, rng, place)


@torch.no_grad()
def compare(
    pooled: Pooled, bandwidth: Any, kernel: Any, n_resamples: int, rng: np.random.Generator, device: torch.device
) -> Result:
    """:func:`two_sample_test` on samples that are already pooled."""
    m, n, lag, (kept, apart) = pooled.m, pooled.n, pooled.lag, pooled.groups
    bins = pooled.bins(n_resamples, rng)
    columns, by_column = _test_columns(pooled, kept, bins, 1 + bool(apart))
    permuted = _test_columns(pooled, apart, permuted_bins(m, n, 0, n_resamples, rng), 2)[0] if apart else []
    is_default = is_auto(bandwidth) and kernel is None

    if is_deep(kernel, bandwidth):
        features, tested = _held_out_witness(pooled, n_resamples, rng)
        # With the kernel f(x)f(x′), MMD is a difference of means, and training has fixed its sign.
        values = tested.mean_differences(features)
        fused = fuse(evidence(values), np.full(len(values), 1 / len(values)))
        statistic, width, method = values[0, 0] * abs(values[0, 0]), None, f"MMD (linear time), {DEEP}"
    else:
        tested, family = bins, choose_family(bandwidth, kernel, pooled.space, pooled.rows, rng).to(device)
        values, scores = _test_kernels(pooled, family, bins, rng)
        best, weights = int(scores[:, 0].argmax()), family.weights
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
    # A column differs only if the samples do, so its p-value is never below theirs.
    columns = [replace(column, pvalue=max(column.pvalue, overall)) for column in columns + permuted]
    columns.sort(key=lambda column: -column.effect_size)
    # The largest of many columns' distances is well above 0 by chance, so only significant ones count.
    changed = [column.effect_size for column in columns if column.pvalue <= LEVEL]
    return Result(
        statistic=float(statistic),
        pvalue=overall,
        effect_size=max([_effect_size(pooled.thinned(), device), *changed]),
        method=f"{method}, {tested.null}" + " (permutations for the columns with no memory)" * bool(permuted),
        bandwidth=width,
        n_rows=(m, n),
        n_resamples=len(fused) - 1,
        serial=lag > 0,
        columns=tuple(columns),
        notes=pooled.notes + (SERIAL_NOTE,) * bool(lag and pooled.serial is None) + (_SHORT_NOTE,) * bins.is_rotated,
    )


@torch.no_grad()
def clearest_bandwidth(pooled: Pooled, rng: np.random.Generator) -> float | None:
    """That of the default's kernel with the strongest evidence, or ``None`` if its kernels find no difference."""
    pooled = pooled.thinned()
    family = choose_family("auto", None, pooled.space, pooled.rows, rng)
    scores = _test_kernels(pooled, family, pooled.bins(499, rng), rng)[1]
    return family.bandwidths[scores[:, 0].argmax()] if pvalue(fuse(scores, family.weights)) <= LEVEL else None


def _held_out_witness(pooled: Pooled, resamples: int, rng: np.random.Generator) -> tuple[torch.Tensor, Bins]:
    """A network's features of the half of the rows that it was not trained on, and the null for those rows."""
    m, clusters = pooled.m, pooled.clusters
    if clusters is not None:
        train = training_half(clusters, rng, m)
        check_count(clusters[~train])
        features, held = witness_features(pooled.space, pooled.rows, m, False, rng, train)
        return features, cluster_bins(clusters[~train], held, resamples, rng)
    features, held = witness_features(pooled.space, pooled.rows, m, pooled.lag > 0, rng)
    return features, null_bins([Variable("witness", features[:, 0].numpy())], held, pooled.lag, resamples, rng)


def _test_kernels(
    pooled: Pooled, family: Family, bins: Bins, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """The (kernels, 1 + resamples) values of MMD², and their evidence."""
    values = resampled_mmd(family, pooled.rows, bins, rng)
    return values, relative(values, 1) if bins.is_rotated else evidence(sharpened(values))


def _test_columns(
    pooled: Pooled, tested: list[Variable], bins: Bins, groups: int
) -> tuple[list[ColumnEffect], np.ndarray]:
    """One of so many ``groups`` of columns, and the (columns, 1 + resamples) evidence of their own tests."""
    if pooled.space.encoding.image_shape is not None:
        return [], np.empty((0, len(bins.labels)))
    values = resampled_marginals(tested, bins)
    scores = relative(values, None) if bins.is_rotated else evidence(values)
    # A column is judged against the largest of all columns in each resample, which adjusts for their number.
    largest = scores.max(axis=0)
    pvalues = np.minimum(groups * exceedances(largest, scores[:, 0]), 1).tolist()
    return list(column_effects(tested, pooled.m, pvalues, pooled.dates)), scores


def _effect_size(pooled: Pooled, device: torch.device) -> float:
    """√(MMD² / 2), at most the total variation distance. Its scales and bandwidths come from the reference alone."""
    rng, reference = np.random.default_rng(0), pooled.rows[: pooled.m]
    space = Space.of(pooled.space.encoding, reference, rng)
    median = median_bandwidth(space, some_rows(reference, DISTANCE_ROWS, rng))
    family = Gaussians(space, [median / 8, median / 2]).to(device)
    lag = 0 if has_few_blocks(pooled.m, pooled.n, pooled.lag) else pooled.lag
    observed = permuted_bins(pooled.m, pooled.n, lag, 0, rng) if pooled.clusters is None else pooled.bins(0, rng)
    return math.sqrt(min(max(resampled_mmd(family, pooled.rows, observed, rng).max() / 2, 0), 1))
