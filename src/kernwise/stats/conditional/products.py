"""The statistic of the conditional test and its null, from the products of two variables' residuals."""

from dataclasses import dataclass

import numpy as np

from kernwise.bases import blocks
from kernwise.stats.conditional.evidence import cross
from kernwise.stats.conditional.regression import Residuals
from kernwise.stats.conditional.tail import log_tail
from kernwise.stats.serial import autocorrelation

# The weight of a product that is multiplied by a function of z, beside the plain product's.
_SWITCHED = 0.2
_OWN_MEMORY = 3


@dataclass(frozen=True)
class Outcome:
    """``log_pvalue`` still ranks dependences whose p-values underflow.

    It ``is_void`` if nothing was left of x or of y to test. ``widening`` is the number of variances by which the
    regressions' misfit widened the null.
    """

    statistic: float
    log_pvalue: float
    effect_size: float
    n_rows: int
    is_void: bool = False
    widening: float = 0.0

    @property
    def pvalue(self) -> float:
        return max(float(np.exp(self.log_pvalue)), 1e-300)


def compare(x: Residuals, y: Residuals, switches: np.ndarray, lag: int, counts: np.ndarray | None = None) -> Outcome:
    """Test that the products of x's and y's residuals have mean 0.

    The leading products are also multiplied by each of the (n, s) ``switches``, functions of z, which finds a
    dependence whose sign changes with z. With m the products' means, n Σ wᵢmᵢ² tends to a weighted sum of χ²
    variables, whose weights are the eigenvalues of the weighted products' covariance. With ``counts``, each row stands
    for so many equal ones.
    """
    n = int(np.count_nonzero(x.rows & y.rows) if counts is None else counts.sum())
    if x.is_empty or y.is_empty:
        return Outcome(0.0, 0.0, 0.0, n, is_void=True)
    a, b = np.indices((len(x.weights), len(y.weights))).reshape(2, -1)
    plain, leading = np.arange(len(a)), np.flatnonzero((a < 2) & (b < 2))
    pairs = np.append(plain, np.repeat(leading, switches.shape[1]))
    sums, covariance = np.zeros(len(pairs)), np.zeros((len(pairs), len(pairs)))
    for rows in blocks(len(x.values), 4 * len(pairs), 1024):
        products = x.values[rows].T[a] * y.values[rows].T[b]
        switched = products[leading, None] * switches[rows].T
        products = np.vstack([products, switched.reshape(-1, products.shape[1])])
        repeated = products if counts is None else products * counts[rows]
        sums += repeated.sum(1)
        covariance += repeated @ products.T / n
    # Two rare events that never meet would make their product's variance look far too small.
    covariance[plain, plain] = covariance[plain, plain].clip(1)

    # What both regressions missed can shift a product's mean by up to √(misfit × misfit). The null allows for that,
    # and the product counts for as much less.
    doubt = 1 + n * x.misfit[a] * y.misfit[b]
    inflation = doubt / np.sqrt(x.kept[a] * y.kept[b])
    if lag:
        inflation *= serial_inflation(x.values, y.values, lag)[a, b]
    weights = (x.weights[a] * y.weights[b] / doubt / (x.weights.max() * y.weights.max()))[pairs]
    weights[len(plain) :] *= _SWITCHED / np.sqrt(max(switches.shape[1] / 2, 1))
    scale = np.sqrt(weights * inflation[pairs])
    null = np.linalg.eigvalsh(covariance * np.outer(scale, scale))
    statistic = float(weights @ (sums / n) ** 2)
    effect_size = np.sqrt(np.clip((statistic - null.sum() / n) / np.linalg.norm(weights[plain]), 0, 1))
    return Outcome(statistic, log_tail(null, n * statistic), float(effect_size), n, widening=doubt[0] - 1)


def serial_inflation(x: np.ndarray, y: np.ndarray, lag: int) -> np.ndarray:
    """Bartlett's 1 + 2 Σₜ ρ_x(t) ρ_y(t): how much autocorrelation widens the sum of each product.

    In a table that is grouped or ordered by x, y is autocorrelated only because it depends on x. So the sum is capped
    at a multiple of what is left once each side is regressed on the other, which by itself would be too little.
    """
    reach = min(2 * lag, len(x) // 4)
    whole = autocorrelation(x.T, reach) @ autocorrelation(y.T, reach).T
    if whole.max() > 0.1:
        left = (a - b @ np.linalg.lstsq(cross(b, b), cross(b, a))[0] for a, b in ((x, y), (y, x)))
        own = (autocorrelation(series.T, reach) for series in left)
        # A regression pushes the far lags below 0, so each series counts only until it has faded.
        first, second = (series * np.minimum.accumulate(series > 0, axis=1) for series in own)
        whole = np.minimum(whole, _OWN_MEMORY * first @ second.T)
    return 1 + 2 * whole.clip(0)
