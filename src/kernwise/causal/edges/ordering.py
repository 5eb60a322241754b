"""Propose a graph by a search over orderings of the variables, as BOSS does (Andrews et al. 2023).

Given an ordering, each variable takes its best parents from those before it. One variable at a time moves to the
place where the scores add up to most. Sets of variables are bit masks here, since they key a million look-ups.
"""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from functools import cache

import numpy as np

from kernwise.causal.edges.scores import CountScore, Parents, RegressionScore, Score
from kernwise.causal.edges.skeleton import Track
from kernwise.causal.knowledge import Arrow
from kernwise.stats.conditional import Term

_STARTS = 4
# With more variables than this, one start takes as long as all of the tests.
_MANY = 60
_MAX_PARENTS = 12
_MAX_SWEEPS = 10
# Equivalent orderings differ by rounding, which must not decide between them.
_TIE = 1e-3


@dataclass(frozen=True)
class Proposal:
    """A graph that the tests have yet to check.

    Attributes
    ----------
    order, past : lists of names
        The ordering, and the variables that come before all of it and have no parents.
    parents : dict
    losses : dict of arrays
        How much worse the ordering scores with a variable moved behind the first 0, 1, 2, … of the others.
    discrete : set of names
        Their scores are not on the scale of the others', so the ordering says little about an edge between the kinds.
    """

    order: list[str]
    past: list[str]
    parents: dict[str, set[str]]
    losses: dict[str, np.ndarray]
    discrete: set[str]

    def preference(self, later: str, *earlier: str) -> float:
        """By how many nats the best place for ``later`` behind all of ``earlier`` beats the best of the others."""
        others = [name for name in self.order if name != later]
        behind = max((others.index(name) + 1 for name in earlier if name in others), default=0)
        losses = self.losses[later]
        return float(losses[:behind].min(initial=np.inf) - losses[behind:].min())


class _Families:
    """Each variable's best parents among any others by one score: grown one by one, and then shrunk."""

    def __init__(self, score: Score) -> None:
        self._score, self._ranked, self._settled = score, cache(self._candidates), cache(score.settle)

    def _candidates(self, child: int, parents: Parents) -> list[tuple[int, Parents]]:
        """The mask of each variable that would gain as a further parent, the best first, and the parents with it."""
        if len(parents) == _MAX_PARENTS:
            return []
        gains = self._score.gains(child, parents).round(4)
        gains[[child, *parents]] = 0
        ranked = np.argsort(-gains, kind="stable")[: np.count_nonzero(gains > 0)].tolist()
        return [(1 << other, tuple(sorted((*parents, other)))) for other in ranked]

    def best(self, child: int, allowed: int) -> tuple[float, Parents]:
        parents: Parents = ()
        while True:
            for mask, grown in self._ranked(child, parents):
                if mask & allowed:
                    parents = grown
                    break
            else:
                return self._settled(child, parents)


class _Search:
    def __init__(self, terms: list[Term], fixed: int, precedes: Collection[tuple[int, int]]) -> None:
        self._fixed, self._precedes = fixed, precedes
        # A prior that expects about one parent for each variable, however many there are to choose from.
        edge_cost, is_discrete = np.log(len(terms) - 1), [term.cells is not None for term in terms]
        regressed = [] if all(is_discrete) else [_Families(RegressionScore(terms, edge_cost))]
        counted = [_Families(CountScore(terms, edge_cost))] if any(is_discrete) else []
        self._families = [counted * discrete + regressed for discrete in is_discrete]

    def best(self, child: int, allowed: int) -> tuple[float, Parents]:
        families = self._families[child]
        found = families[0].best(child, allowed)
        return max(found, families[1].best(child, allowed)) if len(families) > 1 else found

    def parents(self, order: list[int]) -> list[tuple[float, Parents]]:
        found, before = [], self._fixed
        for child in order:
            found.append(self.best(child, before))
            before |= 1 << child
        return found

    def totals(self, moved: int, others: list[int]) -> np.ndarray:
        """The ordering's score, but for a constant, with ``moved`` at each place among the ``others``."""
        best, before, own, passed = self.best, self._fixed, [], [0.0]
        for other in others:
            own.append(best(moved, before)[0])
            passed.append(best(other, before)[0] - best(other, before | 1 << moved)[0])
            before |= 1 << other
        totals = np.cumsum(passed) + np.append(own, best(moved, before)[0])
        for cause, effect in self._precedes:
            if effect == moved:
                totals[: others.index(cause) + 1] = -np.inf
            elif cause == moved:
                totals[others.index(effect) + 1 :] = -np.inf
        return totals

    def climb(self, order: list[int]) -> list[int]:
        for _ in range(_MAX_SWEEPS):
            start = order
            for moved in start:
                others = [other for other in order if other != moved]
                totals = self.totals(moved, others)
                if totals.max() > totals[order.index(moved)] + _TIE:
                    place = int(np.argmax(totals > totals.max() - _TIE))
                    order = [*others[:place], moved, *others[place:]]
            if order == start:
                break
        return order


def _ordered(variables: list[int], precedes: set[tuple[int, int]], keys: np.ndarray) -> list[int]:
    """The variables by their ``keys``, but that each waits for those that must precede it."""
    order, waiting = [], set(variables)
    while waiting:
        order.append(min(waiting - {b for a, b in precedes if a in waiting}, key=keys.__getitem__))
        waiting.remove(order[-1])
    return order


def propose(
    terms: Mapping[str, Term], precedes: Collection[Arrow], past: Collection[str], seed: int, track: Track
) -> Proposal:
    """The best ordering found in which each pair of ``precedes`` is in order. The ``past`` comes before all of it."""
    names = sorted(terms, key=lambda name: (terms[name].signature, name))
    number, rng = {name: i for i, name in enumerate(names)}, np.random.default_rng(seed)
    free = [number[name] for name in names if name not in past]
    known = {(number[a], number[b]) for a, b in precedes if a not in past}
    search = _Search([terms[name] for name in names], sum(1 << number[name] for name in past), known)

    found = []
    for _ in track(range(_STARTS if len(free) <= _MANY else 1), "Searching over orderings"):
        found.append(search.climb(_ordered(free, known, rng.random(len(names)))))
    order = max(found, key=lambda order: round(sum(score for score, _ in search.parents(order)), 2))
    parents = {
        names[i]: {names[j] for j in chosen} for i, (_, chosen) in zip(order, search.parents(order), strict=True)
    }
    totals = {names[i]: search.totals(i, [other for other in order if other != i]) for i in order}
    losses = {name: row.max() - row for name, row in totals.items()}
    discrete = {name for name in names if terms[name].cells is not None}
    return Proposal([names[i] for i in order], sorted(past), parents, losses, discrete)
