"""Scores of predictions with uncertainty."""

from typing import Any

import numpy as np


def score(y: Any, mean: Any, std: Any, lower: Any, upper: Any) -> dict[str, float]:
    """RMSE, R², the Gaussian negative log likelihood per row in y's units, and the intervals' coverage."""
    y = np.asarray(y, dtype=np.float64)
    squares, variance = (y - mean) ** 2, np.maximum(np.square(std), np.finfo(np.float64).tiny)
    return {
        "rmse": float(np.sqrt(squares.mean())),
        "r2": float(1 - squares.mean() / y.var()) if y.var() > 0 else 0.0,
        "nll": float(0.5 * np.mean(squares / variance + np.log(2 * np.pi * variance))),
        "coverage": float(np.mean((lower <= y) & (y <= upper))),
    }
