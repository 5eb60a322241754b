"""Checks on the rows that a user passes."""

from typing import Any

import numpy as np

from kernwise.tables import as_keys, as_numbers


def check_targets(y: Any, rows: int) -> np.ndarray:
    """y as finite float64 of shape (rows,) or (rows, targets)."""
    if y is None:
        raise ValueError("fitting requires y to be passed, but the target y is None")
    values = as_numbers(y)
    if values.ndim == 0 and rows == 1:
        values = values[None]
    if values.ndim not in (1, 2) or 0 in values.shape[1:]:
        raise ValueError(f"y must have the shape (rows,) or (rows, targets), not {values.shape}")
    _check_length("y", len(values), rows)
    for kind, bad in (("NaN", np.isnan(values)), ("infinity", np.isinf(values))):
        if bad.any():
            raise ValueError(f"y contains {kind}, first in row {bad.nonzero()[0][0]}. Leave such rows out")
    return values


def check_noise(noise_std: Any, shape: tuple[int, ...]) -> np.ndarray:
    """Known noise as (rows, targets), from a number, one value a row, or one a row and target. ``None`` gives 0."""
    values = as_numbers(0.0 if noise_std is None else noise_std)
    if values.ndim:
        _check_length("noise_std", len(values), shape[0])
        values = values.reshape(shape[0], -1)
        if values.shape[1] not in (1, shape[1]):
            raise ValueError(f"noise_std has {values.shape[1]} columns, but y has {shape[1]}")
    if not (np.isfinite(values) & (values >= 0)).all():
        raise ValueError("noise_std must be finite and at least 0")
    return np.broadcast_to(values, shape)


def check_groups(groups: Any, rows: int) -> np.ndarray | None:
    if groups is None:
        return None
    keys = as_keys(groups)
    _check_length("groups", len(keys), rows)
    return keys


def _check_length(name: str, length: int, rows: int) -> None:
    if length != rows:
        raise ValueError(f"X has {rows:,} rows but {name} has {length:,}")
