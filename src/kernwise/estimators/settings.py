"""Checks on an estimator's settings."""

import math
from collections.abc import Collection
from numbers import Integral, Real
from typing import Any

import numpy as np


def check_option(name: str, value: Any, options: Collection[Any], kind: type | None = None) -> None:
    """Check that a setting is one of ``options``, or an instance of ``kind``."""
    if (kind is not None and isinstance(value, kind)) or (isinstance(value, str | None) and value in options):
        return
    allowed = ", ".join(map(repr, options)) + (f" or a {kind.__name__} object" if kind else "")
    raise ValueError(f"{name} must be one of {allowed}, not {value!r}")


def number_or_auto(name: str, value: Any, least: float = -math.inf) -> float | None:
    """A setting as a finite number, or ``None`` for "auto"."""
    if isinstance(value, str) and value == "auto":
        return None
    if not (isinstance(value, Real) and math.isfinite(value) and float(value) >= least):
        raise ValueError(f"{name} must be 'auto' or a finite number{' from 0 up' * (least == 0)}, not {value!r}")
    return float(value)


def seed_from(random_state: Any) -> int:
    """A seed from a number, a ``RandomState`` or ``None``. ``None`` leaves numpy's global generator alone."""
    if random_state is None:
        return int(np.random.default_rng().integers(2**31))
    if isinstance(random_state, Integral):
        return int(random_state)
    if not (isinstance(random_state, np.random.RandomState) or random_state is np.random):
        raise ValueError(f"random_state must be a whole number, a RandomState or None, not {random_state!r}")
    return int(random_state.randint(2**31))


def check_count(name: str, count: Any) -> int:
    if isinstance(count, bool) or not isinstance(count, Integral) or count < 1:
        raise ValueError(f"{name} must be a whole number from 1 up, not {count!r}")
    return int(count)
