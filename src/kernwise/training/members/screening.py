"""Finding the few columns that matter in a wide table.

The likelihood finds them poorly, since a thousand length-scales can fit any noise. So columns are added in rounds, each
time those on which the GP's residuals depend beyond chance.
"""

import math
from functools import cached_property

import scipy
import torch
from torch import Tensor

from kernwise.kernels import Matern, Parameter
from kernwise.kernels.base import Columns
from kernwise.networks import learn_scaler
from kernwise.prediction.prior import Prior
from kernwise.prediction.rows import Rows
from kernwise.solvers.exact import ExactPosterior
from kernwise.training.evidence import is_crowded, learn_on_subset
from kernwise.training.priors import FIRST_ROWS, PriorSettings, started
from kernwise.training.problem import Problem

_MAX_KEPT, NEW_A_ROUND, _ROUNDS = 32, 8, 6
# The chance that a round adds a column for nothing.
_LEVEL = 0.2
_DEGREE = 3
_REST_EVIDENCE = 2.0
_MAX_CELLS, _MAX_PRODUCTS = 5e6, 5e9
# Products take memory as the square of the columns, so with more they are not tested.
_MAX_PAIRED = 4000
_LEAST_ROWS, _SEEN_ROWS = 10, 1024


def is_wide(problem: Problem, rows: Rows) -> bool:
    """Whether a table has many columns, and few of these rows for each."""
    return rows.x.shape[1] > _MAX_KEPT and is_crowded(rows) and not problem.is_image


def screened_prior(problem: Problem, rows: Rows, settings: PriorSettings) -> Prior | None:
    """A Matérn that starts from the few of many columns that stand out, or ``None`` if no few do.

    Unless the other columns together add to the evidence, it does not read them at all.
    """
    width = rows.x.shape[1]
    if not (is_wide(problem, rows[:_SEEN_ROWS]) and len(rows) >= _LEAST_ROWS and rows.y.any()):
        return None
    rows = rows[: max(2 * _SEEN_ROWS, int(_MAX_CELLS / width))].as_double()
    tests = ColumnTests(rows.x)
    kept: list[int] = []
    residuals = rows.y
    for _ in range(_ROUNDS):
        found = tests.new_columns(residuals, kept)
        if len(found) > width / 2:
            return None
        if not found or len(kept) >= _MAX_KEPT:
            break
        kept = sorted(kept + found[:NEW_A_ROUND])
        own = rows.with_inputs(rows.x[:, kept])
        sparse = started(settings.prior(problem, Matern()), problem, own[:FIRST_ROWS])
        sparse, value = learn_on_subset(sparse, own[:FIRST_ROWS], FIRST_ROWS, 30, 1e-3)
        posterior = ExactPosterior(sparse.kernel, *sparse.data(own[:_SEEN_ROWS]))
        residuals = own.y - posterior.mean(own.x)
        residuals[:_SEEN_ROWS] = posterior.leave_one_out()[0]
    # If columns were still being found, the rest must stay.
    return _with_the_rest(problem, rows[:FIRST_ROWS], sparse, kept, -math.inf if found else value) if kept else None


def screened_columns(prior: Prior) -> list[int] | None:
    """The columns of a Matérn that reads only some."""
    kernel = prior.kernel
    return kernel.positions if isinstance(kernel, Columns) and isinstance(kernel.base, Matern) else None


def _with_the_rest(problem: Problem, rows: Rows, sparse: Prior, kept: list[int], value: float) -> Prior:
    """``sparse``, whose likelihood per row is ``value``, on all columns: the rest with one length-scale, or none."""
    spread = problem.start(rows).spread
    shared = Matern(3 * math.sqrt(len(spread)), Parameter(1.0, fixed=True))
    product = sparse.kernel.on(*range(len(kept))) * shared.on(*range(len(kept), len(kept) + len(spread)))
    side_by_side = rows.with_inputs(torch.cat([rows.x[:, kept], rows.x / spread], 1))
    both = learn_on_subset(Prior(product, sparse.noise), side_by_side, FIRST_ROWS, 15, 1e-3)
    if (both.value - value) * len(rows) < _REST_EVIDENCE:
        return Prior(sparse.kernel.on(*kept), sparse.noise)
    few, shared = (part for part in both.prior.modules() if isinstance(part, Matern))
    precisions = (shared.lengthscale() * spread) ** -2
    precisions[kept] += few.lengthscale() ** -2
    return Prior(Matern(precisions.rsqrt(), few.variance()), both.prior.noise).to(spread.device)


class ColumnTests:
    """Score tests of residuals against a cubic in each standardised column, and against each product of two."""

    def __init__(self, x: Tensor) -> None:
        x = learn_scaler(x[: 2 * _SEEN_ROWS], (x.shape[1],), 3.0)(x).float()
        self._terms: list[Tensor] = []
        for power in range(1, _DEGREE + 1):
            term = x**power - (x**power).mean(0)
            for earlier in self._terms:
                term = term - earlier * (earlier * term).sum(0)
            # A column of two values has no square of its own, and what rounding leaves of it must not count.
            self._terms.append(term * (term.std(0) > 1e-3) / term.norm(dim=0).clamp(min=1e-6))
        self._x = self._terms[0][: int(_MAX_PRODUCTS / x.shape[1] ** 2)]

    @cached_property
    def _pair_variances(self) -> Tensor:
        return self._x.square().T @ self._x.square()

    def new_columns(self, residuals: Tensor, kept: list[int]) -> list[int]:
        """The columns, strongest first, that are not ``kept`` and pass a test. Products are the last resort."""
        scores, level = _normal_scores(residuals), _LEVEL / 3 / self._x.shape[1]

        def passing(strengths: Tensor) -> list[int]:
            strengths[kept] = 0
            return strengths.argsort(descending=True)[: int((strengths > 1).sum())].tolist()

        squares = torch.stack([scores @ term for term in self._terms]).square()
        line, cubic, pair = scipy.special.chdtri([1, _DEGREE, 1], [level, level, level / squares.shape[1]])
        found = passing(torch.maximum(squares[0] / line, squares.sum(0) / cubic))
        if found or self._x.shape[1] > _MAX_PAIRED:
            return found
        pairs = ((self._x.T * scores[: len(self._x)]) @ self._x).square() / (self._pair_variances + 1e-30)
        return passing(pairs.fill_diagonal_(0).amax(1) / pair)


def _normal_scores(values: Tensor) -> Tensor:
    """Gaussian quantiles in the values' order, so that no outlier passes a test alone."""
    ranks = values.argsort().argsort().numpy(force=True)
    return torch.as_tensor(scipy.special.ndtri((ranks + 0.5) / len(ranks)), dtype=torch.float32, device=values.device)
