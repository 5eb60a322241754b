"""One search, from the variables to a graph: propose, check, and direct."""

from dataclasses import dataclass
from functools import cache, partial

import numpy as np

from kernwise.causal.arrows.additive_noise import orient_by_noise
from kernwise.causal.arrows.ancestral import Ancestral
from kernwise.causal.arrows.colliders import weighed_triples
from kernwise.causal.arrows.orientation import Orientation
from kernwise.causal.derived import find_copies, find_inputs, reclaim_edges
from kernwise.causal.edges.checks import Checks
from kernwise.causal.edges.hidden import prune_for_hidden_causes
from kernwise.causal.edges.ordering import Proposal, propose
from kernwise.causal.edges.skeleton import Given, Skeleton, Track
from kernwise.causal.knowledge import Knowledge, edge
from kernwise.causal.lags import Window
from kernwise.stats.conditional import Source, Term, Tester, make_term

# The ordering shows in this many rows. Edges too weak for them are added by the tests, which use all.
_SEARCH_ROWS = 5000


@dataclass(frozen=True)
class Finding:
    """``derived`` holds the inputs of each variable that is a function of others."""

    skeleton: Skeleton
    directions: Orientation | Ancestral
    derived: dict[str, Given]


@dataclass(frozen=True)
class Search:
    """``memory`` is the number of rows over which the table is autocorrelated."""

    alpha: float
    max_depth: int | None
    bandwidth: str | float
    additive_noise: bool
    hidden: bool
    knowledge: Knowledge
    window: Window
    memory: int
    seed: int

    def run(self, sources: dict[str, Source], track: Track) -> Finding:
        terms = {name: make_term(source, self.bandwidth) for name, source in sources.items()}
        proposal = self._propose(sources, terms, track)
        proposed = [(a, b) for b in proposal.order for a in sorted(proposal.parents[b]) if a not in proposal.past]
        test = cache(Tester(terms, self.bandwidth, self.memory, self.seed, is_hasty=True))
        names = [*proposal.past, *proposal.order]
        skeleton = Skeleton(names, test, self.alpha, self.max_depth, find_copies(terms, proposed))
        checks = Checks(skeleton, proposal, self.window.history, track)
        derived = {}
        for name in proposal.order:
            closest = sorted(sorted(skeleton.neighbours[name]), key=partial(skeleton.log_pvalue, name))
            if inputs := find_inputs(terms, name, closest):
                derived[name] = inputs
        for name, inputs in derived.items():
            reclaim_edges(skeleton, name, inputs)
        if self.hidden:
            prune_for_hidden_causes(skeleton, checks.shielded, derived, track)
        skeleton.impose(self.knowledge)

        triples = weighed_triples(skeleton, proposal, self.hidden)
        if self.hidden:
            return Finding(skeleton, Ancestral(triples, self.knowledge), derived)
        orientation = Orientation(triples, self.knowledge.in_time(proposal.past, skeleton.neighbours))
        if self.additive_noise:
            orient_by_noise(orientation, terms, sources, track)
        return Finding(skeleton, orientation, derived)

    def _propose(self, sources: dict[str, Source], terms: dict[str, Term], track: Track) -> Proposal:
        past, n_rows = self.window.causes, len(next(iter(terms.values())).present)
        terms = {name: term for name, term in terms.items() if name in past or name not in self.window.origins}
        if n_rows > _SEARCH_ROWS:
            rows = np.random.default_rng(self.seed).choice(n_rows, _SEARCH_ROWS, replace=False)
            terms = {name: make_term(sources[name].take(rows), self.bandwidth) for name in terms}
        required = {arrow for arrow in self.knowledge.directions if edge(*arrow) in self.knowledge.required}
        return propose(terms, self.knowledge.order | required, past, self.seed, track)
