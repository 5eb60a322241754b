"""Whether one model's losses are lower than another's by more than chance."""

import math

from torch import Tensor


def beyond_chance(gains: Tensor, errors: float) -> bool:
    """Whether the mean of paired differences lies more than this many standard ``errors`` above 0."""
    return bool(gains.mean() > errors * gains.std(correction=0) / math.sqrt(len(gains)))
