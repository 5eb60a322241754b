"""The kernel tests prune the proposed graph, and add the edges that its score could not see."""

from collections.abc import Callable, Mapping

import numpy as np

from kernwise.causal.edges.deletions import delete_edges
from kernwise.causal.edges.ordering import Proposal
from kernwise.causal.edges.skeleton import Given, Skeleton, Track
from kernwise.causal.knowledge import Arrow, edge
from kernwise.stats.conditional import Outcome

# What else a test conditions on for a cause, given all variables' parents. In a series that is the cause's own past.
History = Callable[[str, Mapping[str, set[str]]], set[str]]


class Checks:
    """Brings ``skeleton`` from the ``proposal`` to edges that have all passed their tests.

    ``shielded`` are the edges that lay in a triangle once each variable had its parents for this ordering. Only those
    can be due to a wrong ordering or to a hidden cause.
    """

    def __init__(self, skeleton: Skeleton, proposal: Proposal, history: History, track: Track) -> None:
        self._skeleton, self._history = skeleton, lambda cause: history(cause, proposal.parents)
        self._parents = {name: set(proposal.parents.get(name, ())) for name in skeleton.neighbours}
        self._earlier = {name: [*proposal.past, *proposal.order[:place]] for place, name in enumerate(proposal.order)}
        self._added: set[Arrow] = set()
        # An edge that the score did not propose must stand out among all of the pairs, by Bonferroni's rule.
        self._strict = skeleton.alpha / sum(map(len, self._earlier.values()))
        for child in track(proposal.order, "Testing the pairs"):
            for parent in self._parents[child]:
                skeleton.join(parent, child)
            self._shrink(child)
            self._grow(child)
        self.shielded = {(a, b) for a, b in skeleton.edges() if skeleton.neighbours[a] & skeleton.neighbours[b]}
        arrows = {(cause, effect) for effect, causes in self._parents.items() for cause in causes}
        delete_edges(skeleton, arrows, proposal.past, self._prune)
        for a, b in skeleton.edges():
            common = skeleton.neighbours[a] & skeleton.neighbours[b]
            if common and ((a, b) in self._added or proposal.discrete & {a, b, *common}):
                self._doubt_order(*((a, b) if (a, b) in arrows else (b, a)), common)

    def _doubt_order(self, cause: str, effect: str, common: set[str]) -> None:
        """Where the score is no sure guide to the order, let the ``common`` neighbours stand on the other side too."""
        given = self._parents[effect] & self._skeleton.neighbours[effect]
        for other in [*(given ^ {moved} for moved in sorted(common)), given - common, given | common]:
            if self._prune(cause, effect, other):
                return

    def _weakest(self, cause: str, effect: str) -> tuple[Given, Outcome] | None:
        """The pair's test given the effect's parents; given nothing, if too few rows have all of those."""
        for given in (self._parents[effect] | self._history(cause), set()):
            found = None
            for part, outcome in self._skeleton.outcomes(cause, effect, given):
                if found is None or outcome.log_pvalue > found[1].log_pvalue:
                    found = part, outcome
                if outcome.pvalue > self._skeleton.alpha:
                    break
            if found:
                return found
        return None

    def _level(self, a: str, b: str) -> float:
        return self._strict if edge(a, b) in self._added else self._skeleton.alpha

    def _prune(self, cause: str, effect: str, given: set[str]) -> bool:
        sets = [given | self._history(cause)]
        return self._skeleton.prune(cause, effect, sets, self._level(cause, effect))

    def _shrink(self, child: str) -> None:
        """Drop needless parents one at a time, since of two that stand in for each other each looks needless."""
        skeleton, parents = self._skeleton, self._parents[child]
        while True:
            needless = []
            for parent in sorted(parents):
                found = self._weakest(parent, child)
                if found and found[1].is_void:
                    found = next(skeleton.outcomes(parent, child, ()))
                if found:
                    skeleton.evidence[edge(parent, child)] = found
                if not found or found[1].pvalue > self._level(parent, child):
                    needless.append(parent)
            if not needless:
                return
            weakest = max(needless, key=lambda parent: skeleton.log_pvalue(parent, child))
            parents.remove(weakest)
            skeleton.part(weakest, child)
            skeleton.separated |= {edge(weakest, child)} & skeleton.evidence.keys()

    def _test_others(self, child: str) -> None:
        for other in self._earlier[child]:
            if other not in self._parents[child] and (found := self._weakest(other, child)):
                self._skeleton.evidence[edge(other, child)] = found
                self._skeleton.separated.add(edge(other, child))

    def _grow(self, child: str) -> None:
        """Add the variables on which the child still depends given its parents, the strongest first."""
        skeleton, before = self._skeleton, set(self._parents[child])
        self._test_others(child)
        while others := [
            other
            for other in self._earlier[child]
            if edge(other, child) in skeleton.separated and skeleton.log_pvalue(other, child) <= np.log(self._strict)
        ]:
            strongest = min(others, key=lambda other: skeleton.log_pvalue(other, child))
            self._parents[child].add(strongest)
            self._added.add(edge(strongest, child))
            skeleton.join(strongest, child)
            skeleton.separated.remove(edge(strongest, child))
            self._test_others(child)
        if self._parents[child] != before:
            self._shrink(child)
