"""The conditional independence test: regress features of x and of y on z, and test the products of their residuals.

The steps are ``sources`` → ``terms`` → ``regression`` → ``products`` → ``tail``, and the others serve ``regression``.
They work on small float32 matrices, thousands of times for one graph, so they use NumPy, whose calls cost least.
"""

from kernwise.stats.conditional.procedure import conditional_test, is_constant
from kernwise.stats.conditional.products import Outcome
from kernwise.stats.conditional.sources import Source, serial_lag
from kernwise.stats.conditional.terms import check_bandwidth, make_term
from kernwise.stats.conditional.tester import MIN_ROWS, Tester

__all__ = [
    "MIN_ROWS",
    "Outcome",
    "Source",
    "Tester",
    "check_bandwidth",
    "conditional_test",
    "is_constant",
    "make_term",
    "serial_lag",
]
