"""Whether the middle of a – m – b, with a and b not joined, is their common effect."""

from collections.abc import Iterator
from itertools import combinations

from kernwise.causal.knowledge import Arrow
from kernwise.causal.skeleton import Given, Skeleton, Test, Track, is_exhaustive, neighbour_sets

Triple = tuple[str, str, str]
# By how much conditioning on a collider must lower the log p-value.
_MARGIN = 1.0


def judge_triples(skeleton: Skeleton, test: Test, max_depth: int | None, track: Track) -> dict[Triple, bool]:
    """For each (a, m, b) with a < b, whether m is a collider. Triples that the tests leave open are not listed.

    It is none if it helps to separate a and b. Plain PC takes every other m for a collider, and so makes one of each
    chain that is too weak to show from end to end. Here every set that holds m must also separate them clearly worse.
    """
    middles: dict[Arrow, list[str]] = {}
    for middle, around in sorted(skeleton.neighbours.items()):
        for pair in combinations(sorted(around), 2):
            if pair in skeleton.separated and pair[1] not in skeleton.neighbours[pair[0]]:
                middles.setdefault(pair, []).append(middle)
    verdicts = {}
    for a, b in track(sorted(middles), "Finding colliders"):
        found, without = skeleton.evidence[a, b]
        for middle in middles[a, b]:
            outcomes = (test(a, b, given) for given in _sets_with(middle, (a, b), skeleton, max_depth))
            if middle in found:
                verdicts[a, middle, b] = False
            elif all(outcome.log_pvalue < without.log_pvalue - _MARGIN for outcome in outcomes if outcome):
                verdicts[a, middle, b] = True
    return verdicts


def _sets_with(middle: str, pair: Arrow, skeleton: Skeleton, max_depth: int | None) -> Iterator[Given]:
    """The pair's separating set with ``middle`` added, and the sets of neighbours up to that size that hold it."""
    found = skeleton.evidence[pair][0]
    if has_room := len(found) != max_depth:
        yield tuple(sorted([*found, middle]))
    for size in range(1, len(found) + has_room + 1):
        if is_exhaustive(skeleton.neighbours, *pair, size, max_depth):
            yield from (given for given in neighbour_sets(skeleton.neighbours, *pair, size) if middle in given)
