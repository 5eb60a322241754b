"""Edges that only a wrong ordering made necessary are removed as in GES's backward phase (Chickering 2002).

A pair is tested given the effect's parents in each graph that is equivalent to the present one, and given no other
set. PC tries every subset of the neighbours, and so loses a weak edge in the noise of the parents that it leaves out.
"""

from collections.abc import Callable, Collection, Iterator
from itertools import chain, combinations, islice

from kernwise.causal.arrows.colliders import Triples
from kernwise.causal.arrows.confidence import MOST
from kernwise.causal.arrows.orientation import Orientation
from kernwise.causal.edges.skeleton import Skeleton
from kernwise.causal.knowledge import Arrow, Knowledge

# The sets double with each common neighbour. The smallest and the largest come first, and this many are tried.
_MAX_SETS = 16


def delete_edges(
    skeleton: Skeleton, arrows: set[Arrow], past: Collection[str], prune: Callable[[str, str, set[str]], bool]
) -> None:
    """Start from the class of the graph with these ``arrows``. ``prune`` removes an edge if the set separates it."""
    around = skeleton.neighbours

    def is_clique(names: Collection[str]) -> bool:
        return all(b in around[a] for a, b in combinations(names, 2))

    def deletions(graph: Orientation) -> Iterator[set[Arrow]]:
        """The arrows after each deletion that passes its test."""
        for pair in skeleton.edges():
            for a, b in (pair, pair[::-1]):
                if (b, a) in graph.arrows:
                    continue
                either = [c for c in sorted(around[a] & around[b]) if graph.is_open(c, b)]
                for kept in islice(filter(is_clique, _subsets(either)), _MAX_SETS):
                    if prune(a, b, graph.parents(b).union(kept)):
                        effects = {
                            (end, c) for c in either if c not in kept for end in pair if (c, end) not in graph.arrows
                        }
                        yield (set(graph.arrows) | effects) - {(a, b)}

    found: set[Arrow] | None = arrows
    while found is not None:
        found = next(deletions(_equivalence_class(around, found, past)), None)


def _subsets(names: list[str]) -> Iterator[tuple[str, ...]]:
    sizes = sorted(range(len(names) + 1), key=lambda size: min(size, len(names) - size))
    return islice(chain.from_iterable(combinations(names, size) for size in sizes), 100 * _MAX_SETS)


def _equivalence_class(around: dict[str, set[str]], arrows: set[Arrow], past: Collection[str]) -> Orientation:
    def weigh(a: str, middle: str, b: str) -> float:
        return MOST if {(a, middle), (b, middle)} <= arrows else -MOST

    triples = Triples(around, lambda a, b: None if a in past and b in past else (), weigh)
    return Orientation(triples, Knowledge().in_time(past, around))
