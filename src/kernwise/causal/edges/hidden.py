"""FCI's further tests: with hidden causes, the set that separates a pair need not be among its neighbours."""

from collections.abc import Collection, Iterator, Mapping
from itertools import combinations

from kernwise.causal.edges.skeleton import Given, Skeleton, Track
from kernwise.causal.knowledge import Arrow

# The sets to try double with each candidate. Unless a depth is asked for, more than this are searched greedily.
_CROWD = 5


def prune_for_hidden_causes(
    skeleton: Skeleton, suspects: Collection[Arrow], derived: Mapping[str, Given], track: Track
) -> None:
    """Remove each of the ``suspects`` that some subset of either end's Possible-D-SEP separates."""
    import networkx as nx

    for a, b in track([pair for pair in skeleton.edges() if pair in suspects], "Allowing for hidden causes"):
        graph = nx.Graph({name: list(around) for name, around in skeleton.neighbours.items()})
        # A variable that helps to separate the pair lies on a path between them.
        block = next(block for block in nx.biconnected_components(graph) if {a, b} <= block)
        pools = [sorted(_possible_separators(skeleton, end, block) - {a, b}) for end in (a, b)]
        inputs = [set(derived[end]) for end in (a, b) if end in derived]
        sets = (given for given in _sets(skeleton, a, b, pools) if not any(some <= set(given) for some in inputs))
        skeleton.prune(a, b, sets, skeleton.alpha)


def _possible_separators(skeleton: Skeleton, start: str, block: set[str]) -> set[str]:
    """The variables reached along paths on which each step may be through a collider."""
    around = skeleton.neighbours
    steps = {(start, other) for other in around[start] & block}
    waiting = list(steps)
    while waiting:
        before, middle = waiting.pop()
        for after in around[middle] & block - {before}:
            is_passed = after not in around[before] and middle in (skeleton.separator(before, after) or ())
            if not is_passed and (middle, after) not in steps:
                steps.add((middle, after))
                waiting.append((middle, after))
    return {reached for _, reached in steps}


def _sets(skeleton: Skeleton, a: str, b: str, pools: list[list[str]]) -> Iterator[Given]:
    def weakness(given: Given) -> float:
        return outcome.log_pvalue if (outcome := skeleton.test(a, b, given)) and not outcome.is_void else -float("inf")

    largest, everyone = max(map(len, pools)), sorted({*pools[0], *pools[1]})
    # Tests that say only yes or no make no set likelier than another.
    if skeleton.max_depth is not None or largest <= _CROWD or len({weakness((c,)) for c in everyone}) == 1:
        for size in range(1 + min(largest, largest if skeleton.max_depth is None else skeleton.max_depth)):
            yield from sorted({given for pool in pools for given in combinations(pool, size)})
        return
    skeleton.unsettled.add((a, b))
    best: Given = ()
    yield best
    # Each is added in turn, and stays if it weakens the dependence.
    for candidate in sorted(everyone, key=lambda c: -weakness((c,)))[: 2 * _CROWD]:
        yield (grown := tuple(sorted((*best, candidate))))
        best = max(best, grown, key=weakness)
