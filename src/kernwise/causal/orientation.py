"""Giving edges their directions: knowledge first, then colliders, then Meek's rules.

Arrows are proposed in rounds and accepted together, so no edge wins by coming first.
"""

from itertools import combinations

import numpy as np

from kernwise.causal.colliders import Triple
from kernwise.causal.knowledge import Arrow, Knowledge, edge


class Orientation:
    """A partly directed graph without cycles. ``reasons`` holds each arrow, and why it points that way."""

    def __init__(self, neighbours: dict[str, set[str]], colliders: dict[Triple, bool], knowledge: Knowledge) -> None:
        self.neighbours, self._colliders, self._order = neighbours, colliders, knowledge.order
        self.reasons: dict[Arrow, str] = {}
        self.disputed: set[Arrow] = set()
        self.conflicts: list[str] = []
        self._parents: dict[str, set[str]] = {name: set() for name in neighbours}

        known = {(a, b): reason for (a, b), reason in knowledge.directions.items() if b in neighbours[a]}
        self.accept(
            {arrow: why for arrow, why in known.items() if edge(*arrow) in knowledge.required or why == "tiers"}
        )
        self.accept({arrow: why for arrow, why in known.items() if self.is_open(*arrow)})
        proposals: dict[Arrow, str] = {}
        for a, middle, b in sorted(triple for triple, is_collider in colliders.items() if is_collider):
            shape = f"{a} -> {middle} <- {b}"
            if (middle, a) in known or (middle, b) in known:
                self.conflicts.append(f"The tests imply {shape}, which the given knowledge rules out.")
                continue
            for end in (a, b):
                if self.is_open(end, middle):
                    proposals.setdefault((end, middle), f"collider {shape}")
        self.accept(proposals)
        self.propagate()

    def parents(self, name: str) -> set[str]:
        return self._parents[name]

    def is_open(self, a: str, b: str) -> bool:
        """Whether a and b are joined by an edge that may still get a direction."""
        is_directed = (a, b) in self.reasons or (b, a) in self.reasons
        return b in self.neighbours[a] and not is_directed and edge(a, b) not in self.disputed

    def open_edges(self) -> list[Arrow]:
        return sorted((a, b) for a, around in self.neighbours.items() for b in around if a < b and self.is_open(a, b))

    def accept(self, proposals: dict[Arrow, str]) -> None:
        """Take the arrows that contradict nothing. The edges of the others stay undirected for good."""
        for a, b in sorted(arrow for arrow in proposals if arrow < arrow[::-1] and arrow[::-1] in proposals):
            self.dispute(a, b, f"it would point both ways ({proposals[a, b]}; {proposals[b, a]})")
        agreed = sorted(arrow for arrow in proposals if self.is_open(*arrow))
        place = {name: position for position, name in enumerate(self.neighbours)}
        reaches = np.zeros((len(place), len(place)), bool)
        for a, b in (*self.reasons, *self._order, *agreed):
            reaches[place[a], place[b]] = True
        for middle in range(len(place)):
            reaches[reaches[:, middle]] |= reaches[middle]
        for a, b in agreed:
            if reaches[place[b], place[a]]:
                against = " or run against the tiers" * bool(self._order)
                self.dispute(a, b, f"{a} -> {b} ({proposals[a, b]}) would close a cycle{against}")
            else:
                self.reasons[a, b] = proposals[a, b]
                self._parents[b].add(a)

    def dispute(self, a: str, b: str, why: str) -> None:
        self.disputed.add(edge(a, b))
        self.conflicts.append(f"{' -- '.join(edge(a, b))} stays undirected: {why}.")

    def propagate(self) -> None:
        """Apply Meek's rules until they imply nothing more."""
        while True:
            arrows = [arrow for pair in self.open_edges() for arrow in (pair, pair[::-1])]
            if not (proposals := {arrow: reason for arrow in arrows if (reason := self._implied(*arrow))}):
                return
            self.accept(proposals)

    def passes_through(self, a: str, middle: str, b: str) -> bool:
        """Whether the tests showed that ``middle`` is no collider between a and b."""
        return self._colliders.get((min(a, b), middle, max(a, b))) is False

    def _implied(self, a: str, b: str) -> str | None:
        """Which of Meek's (1995) rules turns a – b into a → b."""
        for c in sorted(self._parents[a]):
            if self.passes_through(c, a, b):
                return f"Meek's rule 1: {c} -> {a}, and {a} is no collider"
        for c in sorted(self._parents[b]):
            if a in self._parents[c]:
                return f"Meek's rule 2: {a} -> {c} -> {b}"
        for c, d in combinations(sorted(self._parents[b]), 2):
            if self.passes_through(c, a, d):
                return f"Meek's rule 3: {c} -> {b} <- {d}, and {a} is no collider between them"
        for c in sorted(self._parents[b]):
            for d in sorted(self._parents[c]):
                if self.passes_through(d, a, b):
                    return f"Meek's rule 4: {d} -> {c} -> {b}, and {a} is no collider between {d} and {b}"
        return None

    def unsupported_colliders(self) -> list[str]:
        """The colliders in the graph that the tests spoke against."""
        return [
            f"The graph has {a} -> {middle} <- {b}, although the tests imply that {middle} is no collider."
            for (a, middle, b), is_collider in sorted(self._colliders.items())
            if not is_collider and {a, b} <= self._parents[middle]
        ]
