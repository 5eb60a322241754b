"""What the user knows about the graph beforehand."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from graphlib import CycleError, TopologicalSorter
from itertools import combinations, product
from typing import Any

Arrow = tuple[str, str]
Pairs = Iterable[tuple[Any, Any]]


def edge(a: str, b: str) -> Arrow:
    """A pair without a direction: its names in order."""
    return (a, b) if a <= b else (b, a)


@dataclass(frozen=True)
class Knowledge:
    """``directions`` holds, with the reason, the way that an edge must point if there is one."""

    required: set[Arrow] = field(default_factory=set)
    forbidden: set[Arrow] = field(default_factory=set)
    directions: dict[Arrow, str] = field(default_factory=dict)
    # Arrows that no directed path may run against, whether or not they are edges.
    order: set[Arrow] = field(default_factory=set)

    @classmethod
    def of(
        cls,
        find: Callable[[Any], str],
        tiers: Iterable[Any] = (),
        required_arrows: Pairs = (),
        required_edges: Pairs = (),
        forbidden_arrows: Pairs = (),
        forbidden_edges: Pairs = (),
    ) -> "Knowledge":
        """Check the statements against each other. ``find`` gives a variable's name as the graph spells it."""
        if isinstance(tiers, str):
            raise ValueError("tiers must be a list of lists of names, the earliest first")
        layers = [set(map(find, [tier] if isinstance(tier, str | int) else tier)) for tier in tiers]
        order = {arrow for layer_pair in combinations(layers, 2) for arrow in product(*layer_pair)}
        if twice := sorted(a for a, b in order if a == b):
            raise ValueError(f"{twice[0]!r} is in two tiers")
        wanted, banned = _pairs(find, required_arrows), _pairs(find, forbidden_arrows)
        directions = {(b, a): "forbidden reverse" for a, b in banned}
        directions |= dict.fromkeys(order, "tiers") | dict.fromkeys(wanted, "required")
        forbidden = {edge(*pair) for pair in _pairs(find, forbidden_edges)}
        forbidden |= {edge(a, b) for a, b in directions if (b, a) in directions}
        required = {edge(*pair) for pair in wanted | _pairs(find, required_edges)}
        for a, b in sorted(required & forbidden):
            raise ValueError(f"the edge between {a!r} and {b!r} is required, but the other knowledge rules it out")
        certain: TopologicalSorter[str] = TopologicalSorter()
        for cause, effect in sorted(order | {arrow for arrow in directions if edge(*arrow) in required}):
            certain.add(effect, cause)
        try:
            certain.prepare()
        except CycleError as error:
            raise ValueError(f"the required arrows and the tiers form a cycle: {' -> '.join(error.args[1])}") from None
        return cls(required, forbidden, directions, order)

    def in_time(self, past: Iterable[str], neighbours: Mapping[str, set[str]]) -> "Knowledge":
        """The same, with each edge of a ``past`` variable pointing away from it."""
        onward = {(cause, effect): "time order" for cause in past for effect in neighbours[cause]}
        return replace(self, directions=self.directions | onward)


def _pairs(find: Callable[[Any], str], pairs: Pairs) -> set[Arrow]:
    found = set()
    for pair in pairs:
        if not isinstance(pair, tuple | list) or len(pair) != 2:
            raise ValueError(f"edges and arrows are lists of pairs of names, such as [('a', 'b')]; {pair!r} is no pair")
        a, b = map(find, pair)
        if a == b:
            raise ValueError(f"an edge joins two variables, but both ends of one are {a!r}")
        found.add((a, b))
    return found
