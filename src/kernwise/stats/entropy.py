"""The entropy of one number's distribution, which tells how far from Gaussian a regression's noise is."""

import numpy as np

_BINS_A_BANDWIDTH = 8
_BUMP = np.exp(-0.5 * np.linspace(-4, 4, 8 * _BINS_A_BANDWIDTH + 1) ** 2)
# A density estimate gains about this many log n over the Gaussian by its freedom alone.
_CHANCE = 0.75


def log_densities(values: np.ndarray) -> np.ndarray:
    """The log of a kernel density estimate at each of the (n,) values.

    It is made on an asinh scale, so that one bandwidth suits the bulk and heavy tails. A value counts half towards its
    own density: counting it fully flatters the estimate by as much as leaving it out understates it.
    """
    n, ordered = len(values), np.sort(values)
    unit = max(ordered[-1 - n // 6] - ordered[n // 6], 1e-9 * (ordered[-1] - ordered[0]), 1e-300)
    scaled, bandwidth = ((values - ordered[n // 2]) / unit).astype(np.float32), 0.4 * n**-0.2
    drawn_in = np.arcsinh(scaled)
    bins = ((drawn_in - drawn_in.min()) * (_BINS_A_BANDWIDTH / bandwidth)).astype(np.intp)
    smooth = np.convolve(np.bincount(bins), _BUMP)[len(_BUMP) // 2 :]
    logs = np.log((smooth - 0.5).clip(0.5) / (n * bandwidth * unit * np.sqrt(2 * np.pi)))
    return logs.take(bins) - np.log1p(scaled * scaled) / 2


def negentropy(values: np.ndarray) -> float:
    """By how much the entropy is below that of a Gaussian with the same variance, beyond what chance would give."""
    n, centred = len(values), values - values.mean()
    gain = np.log(2 * np.pi * np.e * (centred @ centred) / n + 1e-300) / 2 + log_densities(centred).mean()
    return max(float(gain - _CHANCE * np.log(n) / n), 0.0)


def untied(values: np.ndarray, seed: int = 0) -> np.ndarray:
    """Equal values spread evenly over the gap that rounding would have closed, since a tie has no density."""
    distinct, position, counts = np.unique(values, return_inverse=True, return_counts=True)
    if len(distinct) in (1, len(values)):
        return values
    gaps = np.diff(distinct)
    width = np.minimum(np.append(gaps, np.inf), np.append(np.inf, gaps)) * (counts > 1)
    return values + width[position] * (np.random.default_rng(seed).random(len(values)) - 0.5)
