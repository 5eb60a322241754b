"""Directions from the additive-noise model: effect = f(causes) + noise that is independent of the causes.

Unless f is linear and the noise Gaussian, such a model rarely holds both ways (Hoyer et al. 2009).
"""

from functools import cache

import numpy as np

from kernwise.causal.knowledge import Arrow
from kernwise.causal.orientation import Orientation
from kernwise.causal.skeleton import Given, Track
from kernwise.stats.conditional import MIN_ROWS, Source, Tester, make_term
from kernwise.stats.variables import Variable

# Where both directions hold, a test at alpha would reject one of them by chance on about a tenth of the edges.
_STRICTER = 10
# On a variable with few values, residuals show its steps and not its noise.
_MIN_VALUES = 20


def _measured(source: Source) -> bool:
    values = source.axes[0].values[source.present]
    return len(source.axes) == 1 and source.axes[0].levels is None and len(np.unique(values)) >= _MIN_VALUES


def model_pvalue(tester: Tester, values: np.ndarray, effect: str, causes: Given) -> float:
    """The p-value that the residuals of a GP regression of ``values`` on the causes are independent of each."""
    rows = tester.rows([effect], causes)
    design = tester.design(causes, rows) if rows.sum() >= MIN_ROWS else None
    if design is None or not np.ptp(values[rows]):
        return np.nan
    target = values[rows] / np.abs(values[rows]).max()
    residuals = np.full(len(rows), np.nan)
    residuals[rows] = design.residuals(((target - target.mean()) / target.std())[:, None].astype(np.float32))[0][:, 0]
    column = Variable(effect, residuals)
    noise = make_term(Source([column], [column]), tester.bandwidth)
    against = Tester({cause: tester.terms[cause] for cause in causes} | {effect: noise}, tester.bandwidth, tester.lag)
    outcomes = [against(effect, cause) for cause in causes]
    return min(1.0, len(causes) * min(outcome.pvalue for outcome in outcomes if outcome))


def orient_by_noise(graph: Orientation, tester: Tester, sources: dict[str, Source], alpha: float, track: Track) -> None:
    """Direct each open edge whose model fits one way and is rejected the other, and draw the consequences."""
    measured = {name for name, source in sources.items() if _measured(source)}
    pvalue = cache(lambda effect, causes: model_pvalue(tester, sources[effect].axes[0].values, effect, causes))
    while True:
        proposals: dict[Arrow, str] = {}
        for a, b in track([pair for pair in graph.open_edges() if set(pair) <= measured], "Testing for additive noise"):
            fits = {(c, e): pvalue(e, tuple(sorted(graph.parents(e) | {c}))) for c, e in ((a, b), (b, a))}
            for arrow, fit in fits.items():
                if fit > alpha and (reverse := fits[arrow[::-1]]) < alpha / _STRICTER:
                    proposals[arrow] = f"additive noise fits (p = {fit:.2g}), and not in reverse (p = {reverse:.2g})"
        if not proposals:
            return
        # Two arrows may not meet where the tests found no collider.
        for cause, effect in sorted(proposals):
            rivals = sorted(other for other, head in proposals if head == effect and other != cause)
            if other := next((other for other in rivals if graph.passes_through(cause, effect, other)), None):
                graph.dispute(cause, effect, f"additive noise implies {cause} -> {effect} <- {other}, the tests do not")
        graph.accept(proposals)
        graph.propagate()
