"""From resampled statistics to one p-value.

Arrays here are (kernels, 1 + resamples), with the observed statistic first. Every step treats all the columns
alike, so under the null the first is as likely as any other to come out on top, and the p-value is exact.
"""

import numpy as np
import torch

# Statistics of single columns are computed in single precision.
_TIE = 1e-4
# Beyond this many standard deviations the normal tail would underflow.
_FAR = 30.0
_SHARPNESS = 0.75
_RELATIVE = 4.0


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
    count, top, spans = values.shape[1] - 1, values.max(axis=1), np.ptp(values, axis=1)
    centred = values - ((values.sum(axis=1) - top) / count)[:, None]
    # Statistics that differ by rounding alone are ties.
    centred[spans <= 1e-10 * np.abs(top)] = 0
    rest = centred.copy()
    rest[np.arange(len(rest)), rest.argmax(axis=1)] = 0
    spread = np.maximum(np.sqrt(np.vecdot(rest, rest) / count), 1e-6 * spans + 1e-300)[:, None]
    rest /= spread
    skew = torch.from_numpy(np.vecdot(rest * rest, rest) / count).clamp(0.05, 3)[:, None]
    # Wilson and Hilferty: the cube root of a gamma variable is nearly normal.
    gamma = torch.from_numpy(centred).mul_(skew / torch.from_numpy(2 * spread)).add_(1)
    z = gamma.abs().log_().div_(3).exp_().copysign_(gamma).sub_(1).mul_(6 / skew).add_(skew / 6)
    tail = z.clamp(max=_FAR).mul_(0.5**0.5).erfc_().mul_(0.5).log_()
    return z.clamp_(min=_FAR).square_().sub_(_FAR**2).mul_(0.5).sub_(tail).numpy()


def relative(values: np.ndarray, axis: int | None) -> np.ndarray:
    """Evidence under rotations: the statistics over their mean size, in each row (``axis=1``) or in all.

    Small rotations keep most of a real difference, so by the moments of its own row even a huge one looks ordinary.
    """
    return _RELATIVE * values / (np.abs(values).mean(axis, keepdims=True) + 1e-12)


def fuse(scores: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """The weighted log-mean-exp over kernels: a soft maximum of the evidence."""
    return torch.from_numpy(scores + np.log(weights)[:, None]).logsumexp(0).numpy()


def exceedances(null: np.ndarray, observed: np.ndarray) -> np.ndarray:
    """For each observed value the share of ``null`` that reaches it, ties included."""
    return (len(null) - np.sort(null).searchsorted(observed - _TIE * np.abs(observed))) / len(null)


def pvalue(null: np.ndarray) -> float:
    """(b + 1) / (B + 1), where b resamples reach the observed value."""
    return float(exceedances(null, null[0]))
