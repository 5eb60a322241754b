"""The two-sample null for series with too few blocks to permute: mixtures of the samples' contrast with slow cosines.

A slow cosine within one sample varies by chance about as much as the difference of the samples does. Scaled to equal
variance, any rotation of these contrasts is as likely as they are. For one feature this is Student's t-test with a
degree of freedom for each cosine.
"""

import numpy as np
import scipy
import torch

from kernwise.stats.bins import ROTATIONS, Bins
from kernwise.stats.serial import centred_ranks
from kernwise.stats.variables import Variable

_BINS_A_SAMPLE = 64
# A cosine counts as slow if half of its period spans this many memories. Each sample gives at least two.
_WAVE_MEMORIES = 3
# The least time in which the autocorrelation is taken to fall to 1/e, in memories; 1 / log 10 if those were exact.
_DECAY = 0.55
_DECAYS = 16
# Beside the other columns' posteriors, the flat prior counts as so many columns.
_FLAT = 0.5
_ROUNDS = 10


class _Waves:
    """A sample's rows in bins, and the cosines on these, from the slowest."""

    def __init__(self, rows: int) -> None:
        count = min(rows, _BINS_A_SAMPLE)
        self.rows, self.edges = rows, rows * np.arange(count + 1) // count
        middles = (self.edges[1:] + self.edges[:-1]) / 2
        self.cosines = np.cos(np.pi * np.outer(np.arange(1, 1 + count // 4), middles) / rows)

    def covariance(self, decay: float) -> np.ndarray:
        """That of a series' sums over the bins, if its autocorrelation at lag t is exp(−t / decay)."""
        lags = np.abs(self.edges[:, None] - self.edges) / decay
        return -np.diff(np.diff(lags + np.expm1(-lags), axis=0), axis=1)

    def log_likelihoods(self, columns: list[Variable], decays: np.ndarray) -> np.ndarray:
        """(columns, decays) values, from each column's cosine coefficients and with its scale integrated out."""
        sums = np.vstack([np.add.reduceat(centred_ranks([column]), self.edges[:-1], axis=1) for column in columns])
        variances = np.array([np.vecdot(self.cosines @ self.covariance(decay), self.cosines) for decay in decays])
        sizes = np.square(sums @ self.cosines.T) @ (1 / variances.T)
        fit = len(self.cosines) * np.log(sizes + 1e-300) + np.log(variances).sum(1)
        return -0.5 * fit * sums.any(axis=1, keepdims=True)


def _decay(waves: list[_Waves], sides: list[list[Variable]]) -> float:
    """The slowest column's posterior mean of the time in which its autocorrelation falls to 1/e.

    A sample autocorrelation fades within a quarter of the rows, however slow the series is. The cosines have no
    such bias. The prior is uniform in the logarithm, up to twice the length of the shorter sample.
    """
    decays = np.geomspace(1, 2 * min(own.rows for own in waves), _DECAYS)
    fits = sum(own.log_likelihoods(columns, decays) for own, columns in zip(waves, sides, strict=True))
    likelihoods = posteriors = scipy.special.softmax(fits, axis=1)
    # The largest of many noisy estimates would be far too long, so each column's prior leans to the others' posteriors.
    for _ in range(_ROUNDS):
        posteriors = likelihoods * (_FLAT / _DECAYS + posteriors.sum(0) - posteriors)
        posteriors /= posteriors.sum(1, keepdims=True)
    return float((posteriors @ decays).max())


def rotated_bins(sides: list[list[Variable]], memory: int, resamples: int, rng: np.random.Generator) -> Bins:
    """The bins and their weights in each resample, given the columns that have a memory, in each sample."""
    waves = [_Waves(len(columns[0].values)) for columns in sides]
    decay = max(_decay(waves, sides), _DECAY * memory)
    sizes = np.concatenate([np.diff(own.edges) for own in waves])
    first = np.repeat([1.0, 0.0], [len(own.edges) - 1 for own in waves])
    slow = (own.cosines[: max(own.rows // (_WAVE_MEMORIES * memory), 2)] for own in waves)
    contrasts = np.vstack([first, scipy.linalg.block_diag(*slow)])
    contrasts -= (contrasts @ sizes / sizes.sum())[:, None]
    variances = np.vecdot(contrasts @ scipy.linalg.block_diag(*(own.covariance(decay) for own in waves)), contrasts)
    scaled = contrasts * np.sqrt(variances[0] / variances)[:, None]
    turns = rng.standard_normal((resamples, len(contrasts)))
    labels = np.vstack([first, turns / np.linalg.norm(turns, axis=1, keepdims=True) @ scaled])
    return Bins(torch.arange(sizes.sum()), torch.tensor(sizes), torch.tensor(labels), 0, ROTATIONS)
