"""Which columns matter, judged on rows that the final model has seen."""

from typing import Any

import numpy as np

from kernwise.cli.predictions import per_target
from kernwise.tables import Table

# Each column costs a prediction, whose time also grows with the columns.
_MOST_ROWS, _MOST_CELLS, _MOST_COLUMNS = 400, 40_000, 2000


def held_out_importances(model: Any, X: Table | np.ndarray) -> list[dict[str, float]]:
    """Return, for each target, about how much R² would fall on new rows when a column is shuffled.

    X holds the first target's held-out rows. The final model has seen the held-out rows, so any shuffle that makes it
    forget a row's own target would count as importance. This takes the change from the held-out prediction, less the
    part that follows the row's residual.
    """
    validations, names = per_target(model.validation_), model.encoding_.names
    if not 1 < len(names) <= _MOST_COLUMNS:
        return [{}] * len(validations)
    count = min(_MOST_ROWS, max(40, _MOST_CELLS // len(names)))
    # Every target's held-out rows end with the same ones.
    last = slice(-min(count, *(len(held.rows) for held in validations)), None)
    X = X[last]
    actual, unseen = (np.column_stack([getattr(held, part)[last] for held in validations]) for part in ("y", "mean"))
    intact = model.predict(X).reshape(actual.shape)

    def distances(values: np.ndarray) -> np.ndarray:
        """Return the (columns, targets) mean squares between ``values`` and the predictions after each shuffle."""
        falls = np.transpose([list(part.values()) for part in per_target(model.column_importances(X, values))])
        return falls * _variance(values) + np.mean((intact - values) ** 2, axis=0)

    changes, losses, errors = distances(unseen), distances(actual), np.mean((actual - unseen) ** 2, axis=0)
    covariances = (changes + errors - losses) / 2
    # A row's own target draws its prediction by a share of its residual, from none to all.
    shares = np.clip(covariances / np.maximum(errors, 1e-300), 0, 1)
    rises = changes - shares * (2 * covariances - shares * errors)
    # That share differs between rows, which leaves a little for an ignored column. Its plain rise in error is 0.
    weights = np.minimum(rises, losses - np.mean((intact - actual) ** 2, axis=0)).clip(0) / _variance(actual)
    return [dict(zip(names, part.tolist(), strict=True)) for part in weights.T]


def _variance(values: np.ndarray) -> np.ndarray:
    return np.array([column.var() or 1.0 for column in values.T])
