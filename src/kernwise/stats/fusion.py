"""From resampled statistics to one p-value.

Arrays here are (kernels, 1 + resamples), with the observed statistic first. Every step treats all the columns
alike, so under the null the first is as likely as any other to come out on top, and the p-value is exact.
"""

import numpy as np
from scipy.special import log_ndtr, logsumexp

_TIE = 1e-7
_SHARPNESS = 0.75


def sharpened(values: np.ndarray) -> np.ndarray:
    """Each kernel's statistic, less most of what that of the next, wider kernel explains.

    A narrow kernel also sees the coarse structure, such as how many rows fell in each cluster, and that is noise
    to it. Statistics are linear in the kernel, so this tests with a difference of Gaussians at no further cost.
    """
    centred = values - values.mean(axis=1, keepdims=True)
    slopes = (centred[:-1] * centred[1:]).sum(axis=1) / np.maximum((centred[1:] ** 2).sum(axis=1), 1e-300)
    return np.vstack([values[:-1] - _SHARPNESS * slopes[:, None] * values[1:], values[-1]])


def evidence(values: np.ndarray) -> np.ndarray:
    """About −log p for each statistic, from a gamma law with the first three moments of its row.

    A wide kernel's null is skewed and a narrow one's is not, so z-scores alone would favour the wide ones. The
    row's largest value is left out of the moments, since it may be the signal.
    """
    # Statistics that differ by rounding alone are ties.
    values = values * (np.ptp(values, axis=1) > 1e-10 * np.abs(values).max(axis=1))[:, None]
    rest = np.sort(values, axis=1)[:, :-1]
    mean = rest.mean(axis=1, keepdims=True)
    spread = np.maximum(rest.std(axis=1, keepdims=True), 1e-6 * np.ptp(values, axis=1, keepdims=True) + 1e-300)
    skew = (((rest - mean) / spread) ** 3).mean(axis=1, keepdims=True).clip(0.05, 3)
    z = (values - mean) / spread
    # Wilson and Hilferty: the cube root of a gamma variable is nearly normal.
    return -log_ndtr(-(6 / skew * (np.cbrt(1 + skew * z / 2) - 1) + skew / 6))


def fuse(scores: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """The weighted log-mean-exp over kernels: a soft maximum of the evidence."""
    return logsumexp(scores, axis=0, b=weights[:, None])


def pvalue(null: np.ndarray, observed: float | None = None) -> float:
    """(b + 1) / (B + 1), where b resamples reach the observed value, ties included."""
    observed = null[0] if observed is None else observed
    return float(np.mean(null >= observed - _TIE * abs(observed)))
