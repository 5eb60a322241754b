"""Whether the middle of a – m – b, with a and b not joined, is their common effect."""

from collections.abc import Callable, Collection, Iterator, Mapping
from functools import cache
from itertools import combinations

import numpy as np

from kernwise.causal.arrows.confidence import ENOUGH, MOST, jointly
from kernwise.causal.edges.ordering import Proposal
from kernwise.causal.edges.skeleton import Skeleton
from kernwise.causal.knowledge import edge

Triple = tuple[str, str, str]

# The ordering's preference counts as a unit of log odds for this many nats, up to _MOST_PREFERRED, and halves what the
# tests count. That fits how often colliders were true in simulations; on real data likelihoods overstate even more.
_NATS_A_UNIT = 5
_MOST_PREFERRED = 2.0
# The log odds that an edge is real, which a collider needs too, are about −log p less this.
_EDGE_DOUBT = 3.0
# A faint dependence is taken to give p-values with the density a·pᵃ⁻¹ for this a: half of them are under 0.1.
_FAINT = 0.3


class Triples:
    """The paths a – m – b whose ends are not joined. Each is weighed only once something asks about it.

    ``separators`` gives the set that parted a and b, or ``None`` for a pair that was not examined.
    """

    def __init__(
        self,
        neighbours: dict[str, set[str]],
        separators: Callable[[str, str], Collection[str] | None],
        weigh: Callable[[str, str, str], float],
    ) -> None:
        self.neighbours, self._separators, self._weigh = neighbours, separators, cache(weigh)

    def support(self, a: str, middle: str, b: str) -> float:
        """That for a collider, and below 0 that against one. A middle that helps to part the pair is none."""
        if a == b or b in self.neighbours[a] or (parting := self._separators(a, b)) is None:
            return 0.0
        support = float(np.clip(self._weigh(min(a, b), middle, max(a, b)), -MOST, MOST))
        return min(support, 0.0) if middle in parting else support

    def passage(self, a: str, middle: str, b: str) -> float:
        """The support for ``middle`` being no collider between a and b, if both are joined to it and not each other."""
        return -self.support(a, middle, b) if {a, b} <= self.neighbours[middle] else 0.0

    def colliders(self) -> Iterator[tuple[Triple, float]]:
        """Each (a, m, b) with a < b that has some support as a collider."""
        for middle, around in sorted(self.neighbours.items()):
            for a, b in combinations(sorted(around), 2):
                if middle not in (self._separators(a, b) or ()) and (support := self.support(a, middle, b)) > 0:
                    yield (a, middle, b), support

    def doubted(self, heads: Mapping[str, Collection[str]]) -> list[str]:
        """The colliders that the tests spoke against, given the variables that point at each one."""
        return [
            f"The graph has {a} -> {middle} <- {b}, although the tests imply that {middle} is no collider."
            for middle, causes in sorted(heads.items())
            for a, b in combinations(sorted(causes), 2)
            if self.passage(a, middle, b) >= ENOUGH
        ]


def weighed_triples(skeleton: Skeleton, proposal: Proposal, hidden: bool) -> Triples:
    """Triples that the tests weigh, and the ordering's score too unless there may be ``hidden`` causes.

    Either verdict also needs the ends to be truly apart, and a collider needs both of its edges to be real.
    """
    prior = _odds_of_independence([skeleton.evidence[pair][1].pvalue for pair in skeleton.separated])

    def weigh(a: str, middle: str, b: str) -> float:
        if middle in proposal.past:
            return 0.0
        around = skeleton.neighbours[middle]
        weight = _test_middle(skeleton, a, middle, b, proposal.parents[middle] & around)
        if not hidden and len({name in proposal.discrete for name in (a, middle, b)}) == 1:
            preferred = proposal.preference(middle, a, b) / _NATS_A_UNIT
            weight = weight / 2 + float(np.clip(preferred, -_MOST_PREFERRED, _MOST_PREFERRED))
        weakest = max(skeleton.log_pvalue(end, middle) for end in {a, b} & around)
        apart = prior - np.log(_FAINT) + (1 - _FAINT) * skeleton.log_pvalue(a, b)
        return jointly(weight, -weakest - _EDGE_DOUBT, apart) if weight > 0 else -jointly(-weight, apart)

    return Triples(skeleton.neighbours, skeleton.separator, weigh)


def _odds_of_independence(pvalues: list[float]) -> float:
    """The log odds that a pair without an edge is independent, and not faintly dependent.

    Where all are independent their p-values are uniform. In a table in which everything bears a little on everything
    they crowd near 0, and a missing edge is then poor ground for an arrow. Ten imagined pairs steady a small graph.
    """
    count = len(pvalues)
    excess = np.sum(np.less(pvalues, 0.1)) - 0.1 * count - np.sqrt(0.09 * count)
    faint = min((max(excess, 0) / (0.1**_FAINT - 0.1) + 0.015 * (count + 10)) / (count + 10), 0.9)
    return float(np.log((1 - faint) / faint))


def _test_middle(skeleton: Skeleton, a: str, middle: str, b: str, rivals: Collection[str]) -> float:
    """The log of the ratio of the pair's p-values without and with ``middle`` in the set that separates them.

    Conditioning on a collider joins its causes, and on any other middle parts them. A chain that is too weak to show
    from end to end gives about 0, where plain PC would make a collider of it. The middle's other causes, its
    ``rivals``, can drown the effect, so it is also sought with them held fixed.
    """
    found = set(skeleton.evidence[edge(a, b)][0]) - {middle}
    weight = 0.0
    for given in (found, found.union(rivals)):
        without, within = skeleton.test(a, b, given), skeleton.test(a, b, given | {middle})
        if without and within and not (without.is_void or within.is_void):
            is_apart = given is found or max(without.pvalue, within.pvalue) > skeleton.alpha
            ratio = without.log_pvalue - within.log_pvalue
            weight = ratio if is_apart and abs(ratio) > abs(weight) else weight
        if abs(weight) > MOST:
            break
    return weight
