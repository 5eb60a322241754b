"""Directing the edges that the tests leave open, by the shape of their noise."""

from collections.abc import Mapping
from functools import cache

import numpy as np

from kernwise.causal.arrows.confidence import ENOUGH
from kernwise.causal.arrows.noise_model import curves, has_enough_values, weigh_direction
from kernwise.causal.arrows.orientation import Case, Orientation
from kernwise.causal.edges.skeleton import Given, Track
from kernwise.stats.conditional import MIN_ROWS, Source, Term


def orient_by_noise(graph: Orientation, terms: Mapping[str, Term], sources: Mapping[str, Source], track: Track) -> None:
    """Direct the surest open edge between numbers, draw the consequences, and repeat with the parents then known."""

    @cache
    def weigh(a: str, b: str, given: Given) -> tuple[float, float]:
        rows = np.all([terms[name].present for name in (a, b, *given)], axis=0)
        x, y = (sources[name].axes[0].values[rows] for name in (a, b))
        if rows.sum() < MIN_ROWS or not (has_enough_values(x) and has_enough_values(y)):
            return 0.0, 0.0
        parents = [terms[name] for name in given if terms[name].width]
        return weigh_direction(
            x, y, [p.features[rows] if p.scales is None else curves(p.values[rows, 0]) for p in parents]
        )

    measured = {name for name, source in sources.items() if len(source.axes) == 1 and source.axes[0].levels is None}
    while pairs := [pair for pair in graph.open_edges() if measured.issuperset(pair)]:
        found = {
            (a, b): weigh(a, b, tuple(sorted(graph.parents(a) | graph.parents(b))))
            for a, b in track(pairs, "Weighing the shape of the noise")
        }
        pair, (score, support) = max(found.items(), key=lambda item: (abs(item[1][1]), abs(item[1][0])))
        if abs(support) < ENOUGH:
            return
        reason = f"additive noise fits better than in reverse, by {abs(score):.2g} nats a row"
        graph.accept({pair if support > 0 else (pair[1], pair[0]): Case(abs(support), reason)})
        graph.propagate()
