"""The conditional independence test: regress features of x and of y on z, and test the products of their residuals.

The steps are ``sources`` → ``terms`` → ``regression`` → ``products`` → ``tail``, with ``shift`` and ``counts`` as
cheaper regressions for near-linear and for discrete data. The others serve ``regression``.
They work on small float32 matrices, thousands of times for one graph, so they use NumPy, whose calls cost least.
"""

from kernwise.stats.conditional.evidence import inverse_root, raise_evidence
from kernwise.stats.conditional.procedure import conditional_test, is_constant
from kernwise.stats.conditional.products import Outcome
from kernwise.stats.conditional.regression import joint_cells
from kernwise.stats.conditional.shift import further_weights, interactions
from kernwise.stats.conditional.sources import Source, serial_lag
from kernwise.stats.conditional.terms import Term, check_bandwidth, make_term, normal_scores, smooth_values
from kernwise.stats.conditional.tester import MIN_ROWS, Tester

__all__ = [
    "MIN_ROWS",
    "Outcome",
    "Source",
    "Term",
    "Tester",
    "check_bandwidth",
    "conditional_test",
    "further_weights",
    "interactions",
    "inverse_root",
    "is_constant",
    "joint_cells",
    "make_term",
    "normal_scores",
    "raise_evidence",
    "serial_lag",
    "smooth_values",
]
