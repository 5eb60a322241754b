"""Gaps among numbers, and the codes that people write for them."""

import re

import numpy as np

_NINES = re.compile(r"-9+(\.9+)?|99+(\.9+)?")


def without_gaps(values: np.ndarray) -> np.ndarray:
    gaps = np.isnan(values)
    return values[~gaps] if gaps.any() else values


def missing_code(values: np.ndarray) -> float | None:
    """Return a value that looks like a code for missing: one isolated extreme, repeated often.

    A zero is never one, and a cap is not isolated, because real values run up to it.
    """
    values = without_gaps(values)
    for sign, extreme in ((-1, values.min(initial=np.inf)), (1, values.max(initial=-np.inf))):
        nines = _NINES.fullmatch(f"{extreme:.12g}") is not None
        if extreme == 0 or not (nines or float(extreme).is_integer()):
            continue
        if np.count_nonzero(values == extreme) < max(3, 0.002 * len(values)):
            continue
        # A few of the values mostly show that the extreme is not isolated, which saves sorting them all.
        few = -sign * values[:: 1 + len(values) // 2000]
        few = few[few != -sign * extreme]
        if len(few) and few.min() + sign * extreme <= np.ptp(few) / 2 and not (sign < 0 and extreme < 0 <= few.min()):
            continue
        # From the extreme inwards, so that gaps[0] parts it from the other values.
        distinct = np.unique(-sign * values)
        if len(distinct) < (3 if nines else 6):
            continue
        gaps = np.diff(distinct)
        gap, span, widest = gaps[0], gaps[1:].sum(), gaps[1:].max()
        far_out = gap > span and gap > 12 * widest
        only_negative = sign < 0 and extreme < 0 <= distinct[1] and gap > 10 * np.median(gaps[1:11])
        if far_out or only_negative or (nines and gap > span / 2 and gap > 3 * widest):
            return float(extreme)
    return None


def refuse_missing_code(values: np.ndarray, what: str) -> None:
    code = missing_code(values)
    if code is not None:
        raise ValueError(
            f"{what} holds {code:.12g} in {np.count_nonzero(values == code):,} rows, far from its other values, "
            f"which looks like a code for missing. Pass --missing {code:.12g} if it is one, or --missing none to "
            f"keep it (in Python, missing={code:.12g} or missing='none')"
        )
