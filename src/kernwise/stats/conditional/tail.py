"""The upper tail of a weighted sum of χ² variables."""

import math

import numpy as np
import scipy


def log_tail(weights: np.ndarray, value: float) -> float:
    """log P(Σ wᵢ χ²₁ > value), by the saddlepoint approximation in Barndorff-Nielsen's form.

    Its relative error stays under 20% however far out the value lies. Matching moments is not enough there.
    """
    top = weights.max(initial=0)
    if top <= 0 or value <= 1e-12 * top:
        return 0.0
    weights, value = weights[weights > 1e-12 * top] / top, value / top
    # At the mean itself the formula is 0/0.
    value = weights.sum() * 1.0001 if abs(value / weights.sum() - 1) < 1e-4 else value
    # The cumulant function is K(t) = −½ Σ log(1 − 2twᵢ). This solves K′(t) = value for u = 1 − 2t.
    # 1 / K′ is concave and nearly linear in u, so Newton's steps rise to the root from below, within a few.
    gaps, u, step = 1 / weights - 1, 1 / value, math.inf
    while step > 1e-13 * u:
        tilted = 1 / (gaps + u)
        step = (tilted.sum() / value - 1) * tilted.sum() / (tilted @ tilted)
        u += step
    root = math.copysign(math.sqrt((1 - u) * value - np.log(tilted / weights).sum()), 1 - u)
    wald = (1 - u) * math.sqrt(tilted @ tilted / 2)
    return float(scipy.special.log_ndtr(-root - math.log(wald / root) / root))


def log_chi_square_tail(freedom: float, value: float) -> float:
    """log P(χ² > value) for any positive degrees of ``freedom``. Where it underflows, its leading term."""
    if freedom < 1e-9:
        return 0.0
    if (tail := scipy.special.chdtrc(freedom, max(value, 0))) > 1e-300:
        return math.log(tail)
    return (freedom / 2 - 1) * math.log(value / 2) - value / 2 - math.lgamma(freedom / 2)
