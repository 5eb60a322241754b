"""Giving edges their directions: knowledge first, then colliders, then Meek's rules.

Arrows are proposed in rounds and accepted together, so no edge wins by coming first. An arrow has the joint support of
the steps that lead to it, less that of the strongest case for its reverse.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import combinations

import numpy as np

from kernwise.causal.arrows.colliders import Triples
from kernwise.causal.arrows.confidence import ENOUGH, KNOWN, confidence, jointly
from kernwise.causal.knowledge import Arrow, Knowledge, edge


@dataclass(frozen=True)
class Case:
    """The ``support`` for a direction, and the ``reason`` in words."""

    support: float
    reason: str


NO_CASE = Case(0.0, "")


@dataclass(frozen=True)
class Link:
    """An edge from ``a`` to ``b`` as the user sees it: its ``marks``, such as "->", and the case for them."""

    a: str
    b: str
    marks: str
    reason: str
    confidence: float | None = None


def strongest(cases: Iterable[Case]) -> Case:
    return max(cases, key=lambda case: case.support, default=NO_CASE)


class Orientation:
    """A partly directed graph without cycles. ``arrows`` holds the case for each direction that was accepted."""

    def __init__(self, triples: Triples, knowledge: Knowledge) -> None:
        neighbours = triples.neighbours
        self.neighbours, self._triples, self._order = neighbours, triples, knowledge.order
        self.arrows: dict[Arrow, Case] = {}
        self.conflicts: list[str] = []
        self._disputed: set[Arrow] = set()
        self._hints: dict[Arrow, Case] = {}
        self._parents: dict[str, set[str]] = {name: set() for name in neighbours}

        known = {(a, b): Case(KNOWN, why) for (a, b), why in knowledge.directions.items() if b in neighbours[a]}
        self.accept(
            {arrow: case for arrow, case in known.items() if edge(*arrow) in knowledge.required or arrow in self._order}
        )
        self.accept({arrow: case for arrow, case in known.items() if self.is_open(*arrow)})
        self.accept(self._with_objections(self._heads(known)))
        self.propagate()

    def _heads(self, known: dict[Arrow, Case]) -> dict[Arrow, Case]:
        """The strongest collider that each arrow is part of."""
        cases: dict[Arrow, list[Case]] = {}
        for (a, middle, b), support in self._triples.colliders():
            shape = f"{a} -> {middle} <- {b}"
            if (middle, a) not in known and (middle, b) not in known:
                for end in (a, b):
                    cases.setdefault((end, middle), []).append(Case(support, f"collider {shape}"))
            elif support >= ENOUGH:
                self.conflicts.append(f"The tests imply {shape}, which the given knowledge rules out.")
        return {arrow: strongest(listed) for arrow, listed in cases.items()}

    def _with_objections(self, heads: dict[Arrow, Case]) -> dict[Arrow, Case]:
        """Another arrow into b speaks against a → b, if b is no collider between the two."""
        proposals, pointing = dict(heads), heads | self.arrows
        for a, b in heads:
            others = [c for c in sorted(self.neighbours[b]) if (c, b) in pointing and self.is_open(a, b)]
            cases = [
                Case(
                    jointly(pointing[c, b].support, self._triples.passage(c, b, a)),
                    f"{c} -> {b}, and {b} is no collider",
                )
                for c in others
            ]
            if (case := strongest([*cases, heads.get((b, a), NO_CASE)])).support > 0:
                proposals[b, a] = case
        return proposals

    def parents(self, name: str) -> set[str]:
        return self._parents[name]

    def is_open(self, a: str, b: str) -> bool:
        """Whether a and b are joined by an edge that may still get a direction."""
        is_directed = (a, b) in self.arrows or (b, a) in self.arrows
        return b in self.neighbours[a] and not is_directed and edge(a, b) not in self._disputed

    def open_edges(self) -> list[Arrow]:
        return sorted((a, b) for a, around in self.neighbours.items() for b in around if a < b and self.is_open(a, b))

    def accept(self, proposals: dict[Arrow, Case]) -> bool:
        """Take the arrows with enough support that contradict nothing, and say whether there were any."""
        agreed = {}
        for (a, b), case in sorted(proposals.items()):
            reverse = proposals.get((b, a), NO_CASE)
            if not self.is_open(a, b) or case.support < reverse.support:
                continue
            if case.support > reverse.support and case.support - reverse.support >= ENOUGH:
                agreed[a, b] = Case(case.support - reverse.support, case.reason)
            elif reverse.support >= ENOUGH:
                self.dispute(a, b, f"it would point both ways ({case.reason}; {reverse.reason})")
            else:
                self._hints[a, b] = Case(case.support - reverse.support, case.reason)
        place = {name: position for position, name in enumerate(self.neighbours)}
        reaches = np.zeros((len(place), len(place)), bool)
        for a, b in (*self.arrows, *self._order, *agreed):
            reaches[place[a], place[b]] = True
        for middle in range(len(place)):
            reaches[reaches[:, middle]] |= reaches[middle]
        for (a, b), case in agreed.items():
            if reaches[place[b], place[a]]:
                against = " or run against the tiers" * bool(self._order)
                self.dispute(a, b, f"{a} -> {b} ({case.reason}) would close a cycle{against}")
            else:
                self.arrows[a, b] = case
                self._parents[b].add(a)
        return bool(agreed)

    def dispute(self, a: str, b: str, why: str) -> None:
        """Leave the edge undirected for good."""
        self._disputed.add(edge(a, b))
        self.conflicts.append(f"{' -- '.join(edge(a, b))} stays undirected: {why}.")

    def propagate(self) -> None:
        """Apply Meek's rules until they imply nothing more."""
        while True:
            cases = {
                arrow: strongest(self._implied(*arrow)) for pair in self.open_edges() for arrow in (pair, pair[::-1])
            }
            if not self.accept({arrow: case for arrow, case in cases.items() if case.support > 0}):
                return

    def _implied(self, a: str, b: str) -> Iterator[Case]:
        """The cases for turning a – b into a → b by Meek's (1995) rules."""

        def of(*arrows: Arrow, passage: float = KNOWN) -> float:
            return jointly(passage, *(self.arrows[arrow].support for arrow in arrows))

        for c in sorted(self._parents[a]):
            yield Case(
                of((c, a), passage=self._triples.passage(c, a, b)), f"Meek's rule 1: {c} -> {a}, and {a} is no collider"
            )
        for c in sorted(self._parents[b]):
            if a in self._parents[c]:
                yield Case(of((a, c), (c, b)), f"Meek's rule 2: {a} -> {c} -> {b}")
        for c, d in combinations(sorted(self._parents[b]), 2):
            why = f"Meek's rule 3: {c} -> {b} <- {d}, and {a} is no collider between them"
            yield Case(of((c, b), (d, b), passage=self._triples.passage(c, a, d)), why)
        for c in sorted(self._parents[b]):
            for d in sorted(self._parents[c]):
                why = f"Meek's rule 4: {d} -> {c} -> {b}, and {a} is no collider between {d} and {b}"
                yield Case(of((d, c), (c, b), passage=self._triples.passage(d, a, b)), why)

    def link(self, a: str, b: str) -> Link:
        for arrow in ((a, b), (b, a)):
            if case := self.arrows.get(arrow):
                return Link(*arrow, "->", case.reason, confidence(case.support))
        if edge(a, b) in self._disputed:
            return Link(a, b, "--", "conflicting arrows")
        hint, (cause, effect) = max((self._hints.get(arrow, NO_CASE).support, arrow) for arrow in ((a, b), (b, a)))
        if hint > ENOUGH / 3:
            return Link(
                a,
                b,
                "--",
                f"too unsure to draw: {cause} -> {effect} has a confidence of {int(100 * confidence(hint))}%",
            )
        return Link(a, b, "--", "direction not identified")

    def all_conflicts(self) -> list[str]:
        """Those met on the way, and the colliders in the graph that the tests spoke against."""
        return self.conflicts + self._triples.doubted(self._parents)
