"""The scale on which the evidence for a direction is weighed: its log odds, or *support*."""

import math

# Below this confidence an arrow is not drawn.
LEAST_CONFIDENCE = 0.8
ENOUGH = math.log(LEAST_CONFIDENCE / (1 - LEAST_CONFIDENCE))
# No test makes a direction surer than 99%, since its assumptions are not that sure. So where two strong tests
# contradict each other they cancel, whichever has the smaller p-value.
MOST = math.log(99)
KNOWN = math.inf


def confidence(support: float) -> float:
    return (1 + math.tanh(support / 2)) / 2


def jointly(*supports: float) -> float:
    """The support for several steps all being right. Their odds of being wrong add up."""
    if min(supports) <= 0:
        return 0.0
    doubt = sum(math.exp(-support) for support in supports)
    return max(-math.log(doubt), 0.0) if doubt else KNOWN
