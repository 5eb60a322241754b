"""The edges so far, and the tests that each pair has had."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from itertools import combinations
from typing import Any

from kernwise.causal.knowledge import Arrow, Knowledge, edge
from kernwise.stats.conditional import Outcome

Given = tuple[str, ...]
# A test of two variables given others, which has no outcome where there are too few rows.
Test = Callable[[str, str, Given], Outcome | None]
# Yields the items of one stage of the work, and may show how far it has come.
Track = Callable[[Sequence[Any], str], Iterable[Any]]


class Skeleton:
    """An undirected graph, whose pairs are tested through it.

    Attributes
    ----------
    evidence : dict
        For each pair that could be tested, the test that decided it: for an edge, that with the largest p-value.
    separated : set
        The pairs in which no dependence showed, or none beyond what chance gives among so many.
    unsettled : set
        The pairs that stayed joined although some sets were never tried on them.
    """

    def __init__(
        self, names: Iterable[str], test: Test, alpha: float, max_depth: int | None, copies: Mapping[str, set[str]]
    ) -> None:
        self.neighbours: dict[str, set[str]] = {name: set() for name in names}
        self.evidence: dict[Arrow, tuple[Given, Outcome]] = {}
        self.separated: set[Arrow] = set()
        self.unsettled: set[Arrow] = set()
        self.alpha, self.max_depth, self._test, self._copies = alpha, max_depth, test, copies

    def join(self, a: str, b: str) -> None:
        self.neighbours[a].add(b)
        self.neighbours[b].add(a)

    def part(self, a: str, b: str) -> None:
        self.neighbours[a].discard(b)
        self.neighbours[b].discard(a)

    def impose(self, knowledge: Knowledge) -> None:
        """Required and forbidden pairs are tested like any other, and only then overruled."""
        for a, b in knowledge.required:
            self.join(a, b)
        for a, b in knowledge.forbidden:
            self.part(a, b)

    def edges(self) -> list[Arrow]:
        """The weakest first, which is an order that the data give."""
        pairs = sorted((a, b) for a, around in self.neighbours.items() for b in around if a < b)
        return sorted(pairs, key=lambda pair: -self.log_pvalue(*pair))

    def log_pvalue(self, a: str, b: str) -> float:
        return self.evidence[edge(a, b)][1].log_pvalue if edge(a, b) in self.evidence else 0.0

    def separator(self, a: str, b: str) -> Given | None:
        return self.evidence[edge(a, b)][0] if edge(a, b) in self.separated else None

    def test(self, a: str, b: str, given: Iterable[str]) -> Outcome | None:
        """One test, which is not recorded. It may go one beyond the depth limit, to add a middle to a set."""
        given = self._usable(a, b, given)
        is_too_deep = self.max_depth is not None and len(given) > self.max_depth + 1
        return None if is_too_deep else self._test(*edge(a, b), given)

    def _usable(self, a: str, b: str, given: Iterable[str]) -> Given:
        # A variable is independent of everything given its own copy, which says nothing about its edges.
        return tuple(sorted(set(given) - {a, b} - self._copies.get(a, set()) - self._copies.get(b, set())))

    def outcomes(self, a: str, b: str, given: Iterable[str]) -> Iterator[tuple[Given, Outcome]]:
        """The test given this set; if that is beyond the depth limit, those given each of its largest allowed parts."""
        given = self._usable(a, b, given)
        depth = len(given) if self.max_depth is None else min(self.max_depth, len(given))
        if depth < len(given):
            self.unsettled.add(edge(a, b))
        for part in combinations(given, depth):
            if outcome := self._test(*edge(a, b), part):
                yield part, outcome

    def prune(self, a: str, b: str, sets: Iterable[Iterable[str]], level: float) -> bool:
        """Remove the edge if one of the sets leaves it a p-value above ``level``.

        A set that determines a or b leaves nothing to test, and so removes no edge.
        """
        for given in sets:
            for part, outcome in self.outcomes(a, b, given):
                if outcome.is_void:
                    continue
                if edge(a, b) not in self.evidence or outcome.log_pvalue > self.log_pvalue(a, b):
                    self.evidence[edge(a, b)] = part, outcome
                if outcome.pvalue > level:
                    self.separated.add(edge(a, b))
                    self.part(a, b)
                    return True
        return False
