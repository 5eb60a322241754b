"""Which pairs are joined: the first phase of PC, in its stable form (Colombo and Maathuis 2014)."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from itertools import combinations, count

from kernwise.causal.knowledge import Arrow, Knowledge, edge
from kernwise.stats.conditional import Outcome

Given = tuple[str, ...]
# A test of two variables given others, which has no outcome where there are too few rows.
Test = Callable[[str, str, Given], Outcome | None]
# Yields the items of one stage of the work, and may show how far it has come.
Track = Callable[[Sequence[Arrow], str], Iterable[Arrow]]


@dataclass(frozen=True)
class Skeleton:
    """``evidence`` holds, for each pair that could be tested, the test with the largest p-value."""

    neighbours: dict[str, set[str]]
    evidence: dict[Arrow, tuple[Given, Outcome]]
    separated: set[Arrow]
    cut_short: bool


def neighbour_sets(neighbours: dict[str, set[str]], a: str, b: str, size: int) -> list[Given]:
    """Every set of this size among a's neighbours, or among b's."""
    return sorted({given for end in (a, b) for given in combinations(sorted(neighbours[end] - {a, b}), size)})


def find_skeleton(
    names: Sequence[str], test: Test, alpha: float, max_depth: int | None, knowledge: Knowledge, track: Track
) -> Skeleton:
    """Remove the edge of each pair that some set of neighbours separates, trying ever larger sets.

    Neighbours change only between depths, and sets are tried in an order that the data give, so the result does not
    depend on the order of ``names``. Required and forbidden pairs are tested like any other.
    """
    evidence: dict[Arrow, tuple[Given, Outcome]] = {}
    separated: set[Arrow] = set()
    strength: dict[Arrow, float] = {}
    joined = list(combinations(sorted(names), 2))
    neighbours: dict[str, set[str]] = {name: set() for name in names}
    for depth in count():
        pending = [(a, b) for a, b in joined if depth <= max(len(neighbours[end] - {a, b}) for end in (a, b))]
        if not pending or (max_depth is not None and depth > max_depth):
            break
        for a, b in track(pending, f"Testing pairs given {depth} other{'s' * (depth != 1)}"):
            # A variable that depends strongly on both is the likeliest to separate them.
            ties = {c: min(strength.get(edge(c, end), 0) for end in (a, b)) for c in neighbours[a] | neighbours[b]}
            for given in sorted(
                neighbour_sets(neighbours, a, b, depth), key=lambda given: -sum(ties[c] for c in given)
            ):
                if (outcome := test(a, b, given)) is None:
                    continue
                strength.setdefault((a, b), outcome.effect_size)
                if (a, b) not in evidence or outcome.log_pvalue > evidence[a, b][1].log_pvalue:
                    evidence[a, b] = given, outcome
                if outcome.pvalue > alpha:
                    separated.add((a, b))
                    break
        joined = [pair for pair in joined if pair in evidence and pair not in separated]
        neighbours = {name: set() for name in names}
        for a, b in (set(joined) | knowledge.required) - knowledge.forbidden:
            neighbours[a].add(b)
            neighbours[b].add(a)
    return Skeleton(neighbours, evidence, separated, cut_short=bool(pending))
