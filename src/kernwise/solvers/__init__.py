"""From a kernel and data to a marginal likelihood and a posterior."""

from kernwise.solvers.base import Posterior, Solver
from kernwise.solvers.basis import Fourier, Inducing
from kernwise.solvers.exact import Exact
from kernwise.solvers.kiss import Kiss
from kernwise.solvers.neighbors import Neighbors

__all__ = ["Exact", "Fourier", "Inducing", "Kiss", "Neighbors", "Posterior", "Solver"]
