"""Which pairs are joined: the first phase of PC, in its stable form (Colombo and Maathuis 2014)."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from itertools import combinations, count
from math import inf

from kernwise.causal.knowledge import Arrow, Knowledge, edge
from kernwise.stats.conditional import Outcome

Given = tuple[str, ...]
# A test of two variables given others, which has no outcome where there are too few rows.
Test = Callable[[str, str, Given], Outcome | None]
# Yields the items of one stage of the work, and may show how far it has come.
Track = Callable[[Sequence[Arrow], str], Iterable[Arrow]]

# The sets to try double with each neighbour. Unless a depth is asked for, a pair with more neighbours than this at
# one end gets all sets up to _FULL_DEPTH, and only the likeliest of the larger ones.
_CROWD = 6
_FULL_DEPTH = 2


@dataclass(frozen=True)
class Skeleton:
    """``evidence`` holds, for each pair that could be tested, the test with the largest p-value.

    ``unsettled`` are the pairs that stayed joined although some sets were never tried on them.
    """

    neighbours: dict[str, set[str]]
    evidence: dict[Arrow, tuple[Given, Outcome]]
    separated: set[Arrow]
    unsettled: set[Arrow]


def neighbour_sets(neighbours: dict[str, set[str]], a: str, b: str, size: int) -> list[Given]:
    """Every set of this size among a's neighbours, or among b's."""
    return sorted({given for end in (a, b) for given in combinations(sorted(neighbours[end] - {a, b}), size)})


def _degree(neighbours: dict[str, set[str]], a: str, b: str) -> int:
    return max(len(neighbours[end] - {a, b}) for end in (a, b))


def is_exhaustive(neighbours: dict[str, set[str]], a: str, b: str, size: int, max_depth: int | None) -> bool:
    """Whether every set of this size is to be tried on the pair."""
    return max_depth is not None or size <= _FULL_DEPTH or _degree(neighbours, a, b) <= _CROWD


def _likeliest_sets(ranked: list[str], best: Given, size: int) -> list[Given]:
    """The ``best`` set so far, filled up from the ``ranked`` neighbours in two ways, and the first of those alone."""
    others = [name for name in ranked if name not in best]
    room = size - len(best)
    found = [(*best, *others[:room]), (*best, *others[: room - 1], *others[room : room + 1]), tuple(ranked[:size])]
    return list(dict.fromkeys(tuple(sorted(given)) for given in found if len(given) == size))


def find_skeleton(
    names: Sequence[str], test: Test, alpha: float, max_depth: int | None, knowledge: Knowledge, track: Track
) -> Skeleton:
    """Remove the edge of each pair that some set of neighbours separates, trying ever larger sets.

    Neighbours change only between depths, and sets are tried in an order that the data give, so the result does not
    depend on the order of ``names``. Required and forbidden pairs are tested like any other.
    """
    evidence: dict[Arrow, tuple[Given, Outcome]] = {}
    separated: set[Arrow] = set()
    unsettled: set[Arrow] = set()
    strength: dict[Arrow, float] = {}
    # For each pair, the log p-value given each single variable.
    singly: dict[Arrow, dict[str, float]] = defaultdict(dict)
    joined = list(combinations(sorted(names), 2))
    neighbours: dict[str, set[str]] = {name: set() for name in names}
    for depth in count():
        pending = [(a, b) for a, b in joined if depth <= _degree(neighbours, a, b)]
        if not pending or (max_depth is not None and depth > max_depth):
            break
        for a, b in track(pending, f"Testing pairs given {depth} other{'s' * (depth != 1)}"):
            around = sorted((neighbours[a] | neighbours[b]) - {a, b})
            # Tests that say only yes or no make no set likelier than another.
            if is_exhaustive(neighbours, a, b, depth, max_depth) or len(set(singly[a, b].values())) == 1:
                # A variable that depends strongly on both is the likeliest to separate them.
                ties = {c: min(strength.get(edge(c, end), 0) for end in (a, b)) for c in around}
                sets = sorted(neighbour_sets(neighbours, a, b, depth), key=lambda given: -sum(ties[c] for c in given))
            else:
                ranked = sorted(around, key=lambda c: -singly[a, b].get(c, -inf))
                sets = _likeliest_sets(ranked, evidence[a, b][0], depth)
                unsettled.add((a, b))
            for given in sets:
                if (outcome := test(a, b, given)) is None:
                    continue
                strength.setdefault((a, b), outcome.effect_size)
                if depth == 1:
                    singly[a, b][given[0]] = outcome.log_pvalue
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
    return Skeleton(neighbours, evidence, separated, (unsettled - separated) | set(pending))
