"""The marks of a partial ancestral graph, by Zhang's (2008) complete rules for FCI.

Each end of an edge has a mark. A head at b says that b is no cause of a, a tail that it is one, and a circle that the
data leave it open. A mark has the support of the weakest step that leads to it.
"""

from collections.abc import Callable, Iterator
from itertools import combinations, permutations

from kernwise.causal.arrows.colliders import Triples
from kernwise.causal.arrows.confidence import ENOUGH, KNOWN, confidence
from kernwise.causal.arrows.orientation import Case, Link, strongest
from kernwise.causal.knowledge import Arrow, Knowledge, edge

HEAD, TAIL, CIRCLE = ">", "-", "o"
# The mark at b's end of the edge (a, b), and the case for it.
Claim = tuple[Arrow, str, Case]


class Ancestral:
    """``marks[a, b]`` is the mark at b's end of the edge."""

    def __init__(self, triples: Triples, knowledge: Knowledge) -> None:
        self._around = {name: sorted(around) for name, around in sorted(triples.neighbours.items())}
        self._triples, self._passage = triples, triples.passage
        self.marks = {(a, b): CIRCLE for a, around in self._around.items() for b in around}
        self._cases: dict[Arrow, Case] = {}
        self._disputed: set[Arrow] = set()
        self._conflicts: list[str] = []

        known = {arrow: why for arrow, why in knowledge.directions.items() if arrow in self.marks}
        self._accept([(arrow, HEAD, Case(KNOWN, why)) for arrow, why in known.items()])
        self._accept([(arrow[::-1], TAIL, Case(KNOWN, why)) for arrow, why in known.items() if why == "required"])
        heads = []
        for (a, middle, b), support in triples.colliders():
            if support >= ENOUGH and TAIL in (self.marks[a, middle], self.marks[b, middle]):
                self._conflicts.append(f"The tests imply {a} -> {middle} <- {b}, which the given knowledge rules out.")
            else:
                heads += [((end, middle), HEAD, Case(support, f"collider {a} -> {middle} <- {b}")) for end in (a, b)]
        self._accept(heads)
        # The later rules assume that the earlier ones imply nothing more.
        rules = (self._by_triples, self._by_discriminating_paths, self._by_selection, self._by_ancestry)
        while any(self._accept(list(rule())) for rule in rules):
            pass

    def _accept(self, claims: list[Claim]) -> bool:
        """Set the open marks that have enough support, and say whether there were any."""
        cases: dict[Arrow, dict[str, list[Case]]] = {}
        for end, mark, case in claims:
            if self.marks[end] == CIRCLE and end not in self._disputed and case.support >= ENOUGH:
                cases.setdefault(end, {}).setdefault(mark, []).append(case)
        for (a, b), claimed in sorted(cases.items()):
            if len(claimed) > 1:
                self._disputed.add((a, b))
                self._conflicts.append(f"The tests imply both that {b} is a cause of {a} and that it is none.")
            else:
                [(self.marks[a, b], listed)] = claimed.items()
                self._cases[a, b] = strongest(listed)
        return bool(cases)

    def _has(self, a: str, mark: str, b: str) -> float:
        """The support for this mark at b's end of the edge from a; 0 if it has another, or there is no edge."""
        return self._cases[a, b].support if self.marks.get((a, b)) == mark else 0.0

    def _arrow(self, a: str, b: str) -> float:
        return min(self._has(a, HEAD, b), self._has(b, TAIL, a))

    def _circles(self) -> list[Arrow]:
        return [end for end, mark in self.marks.items() if mark == CIRCLE]

    def _by_triples(self) -> Iterator[Claim]:
        for a, b in self._circles():
            for c in self._around[b]:
                case = Case(
                    min(self._has(c, HEAD, b), self._passage(c, b, a)),
                    f"rule 1: {b} is no collider between {c} and {a}",
                )
                yield from (((a, b), TAIL, case), ((b, a), HEAD, case))
                one, other = (
                    min(self._arrow(a, c), self._has(c, HEAD, b)),
                    min(self._has(a, HEAD, c), self._arrow(c, b)),
                )
                yield (a, b), HEAD, Case(max(one, other), f"rule 2: the path from {a} through {c} to {b}")
            for c, d in combinations([c for c in self._around[b] if self.marks.get((c, a)) == CIRCLE], 2):
                support = min(self._has(c, HEAD, b), self._has(d, HEAD, b), self._passage(c, a, d))
                yield (a, b), HEAD, Case(support, f"rule 3: {b} is a collider between {c} and {d}, and {a} is none")

    def _by_discriminating_paths(self) -> Iterator[Claim]:
        """Rule 4: a path to b through colliders that are parents of c, from a start that is not joined to c."""
        for c, b in self._circles():
            paths = [(a, a, min(self._has(b, HEAD, a), self._arrow(a, c))) for a in self._around[b]]
            seen = {b, c}
            for last, a, support in paths:
                if support < ENOUGH or last in seen:
                    continue
                seen.add(last)
                for start in self._around[last]:
                    if start in (b, c) or not (further := min(support, self._has(start, HEAD, last))):
                        continue
                    if (start, c) in self.marks:
                        paths.append((start, a, min(further, self._has(last, HEAD, start), self._arrow(start, c))))
                        continue
                    weight = self._triples.support(start, b, c)
                    case = Case(
                        min(further, abs(weight)),
                        f"rule 4: {b} is {'a' if weight > 0 else 'no'} collider between {start} and {c}",
                    )
                    yield from (((b, c), HEAD, case), ((c, b), HEAD if weight > 0 else TAIL, case))
                    if weight > 0:
                        yield (a, b), HEAD, case

    def _walks(self, a: str, second: str, is_step: Callable[[str, str], bool]) -> dict[Arrow, float]:
        """The last steps of the uncovered walks that start a, ``second``, each with the support of its best walk."""
        reached, waiting = {(a, second): KNOWN}, [(a, second)]
        while waiting:
            before, middle = waiting.pop()
            for after in self._around[middle]:
                support = min(reached[before, middle], self._passage(before, middle, after))
                if (
                    after != a
                    and is_step(middle, after)
                    and support >= ENOUGH
                    and support > reached.get((middle, after), 0)
                ):
                    reached[middle, after] = support
                    waiting.append((middle, after))
        return reached

    def _by_selection(self) -> Iterator[Claim]:
        """Rules 5 to 7, which apply only where rows were selected by their values."""

        def is_open(a: str, b: str) -> bool:
            return self.marks[a, b] == self.marks[b, a] == CIRCLE

        for a, b in self._circles():
            for c in self._around[b]:
                tail = self._has(b, TAIL, c)
                yield (a, b), TAIL, Case(min(tail, self._has(c, TAIL, b)), f"rule 6: {c} -- {b}")
                if self.marks[c, b] == CIRCLE:
                    yield (
                        (a, b),
                        TAIL,
                        Case(min(tail, self._passage(c, b, a)), f"rule 7: {c} -o {b}, which is no collider"),
                    )
                if c != a and is_open(a, b) and is_open(b, c) and self._passage(a, b, c) >= ENOUGH:
                    ends = self._walks(b, c, is_open).items()
                    rings = [
                        min(support, self._passage(d, a, b), self._passage(a, b, c))
                        for (d, end), support in ends
                        if end == a
                    ]
                    yield (a, b), TAIL, Case(max(rings, default=0.0), "rule 5: a ring of edges without a collider")

    def _by_ancestry(self) -> Iterator[Claim]:
        """Rules 8 to 10, which turn a o→ c into a → c."""

        def may_lead(a: str, b: str) -> bool:
            return self.marks[b, a] != HEAD and self.marks[a, b] != TAIL

        for c, a in self._circles():
            if not (head := self._has(a, HEAD, c)):
                continue
            reach: dict[str, dict[str, float]] = {}
            for b in self._around[a]:
                if b != c and may_lead(a, b):
                    support = min(head, self._has(b, TAIL, a), self._arrow(b, c))
                    yield (c, a), TAIL, Case(support, f"rule 8: the path from {a} through {b} to {c}")
                    reach[b] = {}
                    for (_, end), support in self._walks(a, b, may_lead).items():
                        reach[b][end] = max(support, reach[b].get(end, 0.0))
                    support = min(head, self._passage(b, a, c), reach[b].get(c, 0.0))
                    yield (c, a), TAIL, Case(support, f"rule 9: a second path from {a} to {c}, through {b}")
            parents = [parent for parent in self._around[c] if self._arrow(parent, c)]
            for (one, other), (b, d) in (
                (pair, two) for pair in combinations(reach, 2) for two in permutations(parents, 2)
            ):
                paths = reach[one].get(b, 0.0), reach[other].get(d, 0.0), self._passage(one, a, other)
                support = min(head, self._arrow(b, c), self._arrow(d, c), *paths)
                yield (c, a), TAIL, Case(support, f"rule 10: paths from {a} to {b} and {d}, which both cause {c}")

    def link(self, a: str, b: str) -> Link:
        a, b = edge(a, b)
        # A head goes on the right, and otherwise a tail on the left.
        rank = [TAIL, CIRCLE, HEAD].index
        a, b = (b, a) if rank(self.marks[b, a]) > rank(self.marks[a, b]) else (a, b)
        marks = {HEAD: "<-", TAIL: "-", CIRCLE: "o-"}[self.marks[b, a]] + self.marks[a, b]
        if not (cases := [self._cases[end] for end in ((a, b), (b, a)) if end in self._cases]):
            return Link(a, b, marks, "direction not identified")
        reason = "; ".join(dict.fromkeys(case.reason for case in cases))
        return Link(a, b, marks, reason, confidence(min(case.support for case in cases)))

    def all_conflicts(self) -> list[str]:
        """Those met on the way, and the colliders in the graph that the tests spoke against."""
        heads = {b: [a for a in around if self.marks[a, b] == HEAD] for b, around in self._around.items()}
        return self._conflicts + self._triples.doubted(heads)
