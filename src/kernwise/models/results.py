"""What the estimators return beyond plain arrays."""

from dataclasses import dataclass

import numpy as np

from kernwise.storage import storable


@dataclass(frozen=True)
class Summary:
    """Each row's mean, std and interval for a new observation, and whether it lies outside the training inputs."""

    mean: np.ndarray
    std: np.ndarray
    lower: np.ndarray
    upper: np.ndarray
    outside: np.ndarray


@storable
@dataclass(frozen=True, eq=False)
class Validation:
    """Predictions with 95% intervals for the training ``rows`` that were held out by ``rule``, made without them.

    The baseline is the mean and std of the other rows' targets.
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
