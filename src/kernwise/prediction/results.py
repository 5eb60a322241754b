"""What the estimators return beyond plain arrays."""

from dataclasses import InitVar, dataclass

import numpy as np


@dataclass(frozen=True)
class Summary(dict[str, np.ndarray]):
    """Each row's mean, std and interval for a new observation, and whether it lies outside the training inputs.

    It is also a dict of columns, so ``pd.DataFrame(summary)`` makes a table. With several targets, the
    names are those that ``kernwise predict`` writes, such as ``price_mean``.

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
    targets: InitVar[list[str] | None] = None

    def __post_init__(self, targets: list[str] | None) -> None:
        parts = {
            name: getattr(self, name).reshape(len(self.outside), -1).T for name in ("mean", "std", "lower", "upper")
        }
        count = len(parts["mean"])
        for position, prefix in enumerate(
            [""] if count == 1 else [f"{name}_" for name in targets or range(1, count + 1)]
        ):
            self.update({prefix + name: columns[position] for name, columns in parts.items()})
        self["outside"] = self.outside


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
