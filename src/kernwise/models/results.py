"""What the estimators return beyond plain arrays."""

from dataclasses import dataclass

import numpy as np

from kernwise.storage import storable


@dataclass(frozen=True)
class Summary:
    """Each row's mean, std and interval for a new observation, and whether it lies outside the training inputs.

    Attributes
    ----------
    mean, std, lower, upper : (n,) or (n, targets) array
        In y's units.
    outside : (n,) bool array
    """

    mean: np.ndarray
    std: np.ndarray
    lower: np.ndarray
    upper: np.ndarray
    outside: np.ndarray


@storable
@dataclass(frozen=True, eq=False)
class Validation:
    """Predictions with 95% intervals for the training ``rows`` that were held out by ``rule``, made without them.

    Attributes
    ----------
    rule : str
        How the rows were chosen, in words.
    rows : (m,) int array
        Their positions among the training rows.
    y, mean, std, lower, upper : (m,) array
        Their targets and predictions, in y's units.
    baseline_mean, baseline_std : float
        The mean and std of the other rows' targets.
    """

    rule: str
    rows: np.ndarray
    y: np.ndarray
    mean: np.ndarray
    std: np.ndarray
    lower: np.ndarray
    upper: np.ndarray
    baseline_mean: float
    baseline_std: float
