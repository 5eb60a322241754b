"""The ``solver`` setting, and the rule behind ``"auto"``."""

import itertools
import math
from collections.abc import Iterator
from dataclasses import dataclass

import torch
from torch import Tensor

from kernwise.networks.chance import beyond_chance
from kernwise.prediction.prior import Prior
from kernwise.prediction.rows import Rows
from kernwise.solvers import Exact, Fourier, Inducing, Kiss, Neighbors, Posterior, Solver
from kernwise.solvers.basis import BasisPosterior
from kernwise.training.calibration import crps
from kernwise.training.effort import Effort
from kernwise.training.problem import Problem, StreamedRows

# "auto" solves exactly up to this many rows. A network leaves little for distant rows to add, so a deep kernel
# changes sooner, and needs only a small basis.
EXACT_ROWS, _DEEP_EXACT_ROWS = 6000, 4000
_DEEP_RANK = 256
# Exact search in many dimensions reads every training row for each prediction, so "auto" stops using it here.
_SEARCH_ROWS = 200_000
_LOW_WIDTH = 3
_WORTHWHILE_GAIN = 0.015
_JUDGED_ROWS = 600

SOLVERS: dict[str, type[Solver]] = {kind.name: kind for kind in (Exact, Kiss, Inducing, Neighbors, Fourier)}


def solver_name(solver: str | Solver) -> str:
    return solver if isinstance(solver, str) else solver.name


def can_stream(solver: str | Solver) -> bool:
    """Whether the solver keeps sums over the rows, and so need not hold them all at once."""
    return solver_name(solver) not in ("exact", "neighbors")


def is_exact(solver: str | Solver, rows: int, is_deep: bool = False) -> bool:
    return solver_name(solver) == "exact" or (
        solver == "auto" and rows <= (_DEEP_EXACT_ROWS if is_deep else EXACT_ROWS)
    )


def _can_search(rows: int, streamed: StreamedRows | None, width: float = math.inf) -> bool:
    return streamed is None and (rows <= _SEARCH_ROWS or width <= _LOW_WIDTH)


def deep_solver(solver: str | Solver, problem: Problem, effort: Effort) -> Solver:
    """The solver of a deep kernel. Its parameters are tuned for that solver, so it is chosen without a trial."""
    if isinstance(solver, Solver):
        return solver
    if is_exact(solver, len(problem.rows), is_deep=True) and problem.streamed is None:
        return Exact()
    if solver == "auto":
        solver = "neighbors" if _can_search(len(problem.rows), problem.streamed) else "inducing"
    sized = {"neighbors": Neighbors(effort.neighbors), "inducing": Inducing(_DEEP_RANK)}
    return sized.get(solver) or SOLVERS[solver]()


def _ladders(prior: Prior, rows: Rows, name: str, streamed: StreamedRows | None) -> Iterator[list[Solver]]:
    """Families of solvers, each from its cheapest member to its most accurate."""
    width = prior.kernel.coordinates(rows.x[:1]).shape[1]
    count = len(rows) + (streamed.count if streamed else 0)
    if name in ("auto", "inducing"):
        yield [
            Inducing(rank) for rank in (256, 1024, 2048, 4096) if rank <= max(1024, min(count / 4, 1e6 / count**0.5))
        ]
    if name == "neighbors" or (name == "auto" and width and _can_search(count, streamed, width)):
        yield [Neighbors(count) for count in (32, 96, 256)]


@torch.no_grad()
def choose_solver(
    name: str, prior: Prior, train: Rows, held: Rows, streamed: StreamedRows | None
) -> tuple[Solver, Posterior]:
    """The solver for ``name``, and its posterior on ``train``.

    Past the exact solver's size, each family is enlarged for as long as that helps on the held-out rows, and the
    best is taken. So accuracy carries over the switch, and easy data stays cheap.
    """
    if is_exact(name, len(train) + len(held)):
        name = "exact"
    ladders = list(_ladders(prior, train, name, streamed)) if len(train) > 256 else []
    if not ladders:
        solver = Inducing() if name == "auto" else SOLVERS[name]()
        return solver, prior.condition(solver, train)
    best, *others = _race(ladders, prior, train, held[:_JUDGED_ROWS])
    for other in others:
        # A basis that holds the kernel is the exact GP, so a local one must beat it by more than chance.
        if beyond_chance(best.losses - other.losses, 2):
            best = other
    return best.solver, best.posterior


@dataclass(frozen=True)
class _Trial:
    """A solver's held-out losses, and what their mean gained over the last member of its family."""

    solver: Solver
    posterior: Posterior
    losses: Tensor
    gain: float

    @property
    def loss(self) -> float:
        return float(self.losses.mean())

    def may_reach(self, loss: float) -> bool:
        """Whether the family still gains, and fast enough."""
        return self.gain > _WORTHWHILE_GAIN * self.loss and self.loss - self.gain < loss


def _race(ladders: list[list[Solver]], prior: Prior, train: Rows, held: Rows) -> list[_Trial]:
    """Enlarge the families in turn, and return the last trial of each, or a basis that leaves nothing to gain."""
    trials: dict[int, _Trial] = {}
    for solvers in itertools.zip_longest(*ladders):
        for family, solver in enumerate(solvers):
            last = trials.get(family)
            if solver is None or (last and not last.may_reach(min(trial.loss for trial in trials.values()))):
                continue
            posterior = prior.condition(solver, train)
            residuals, variances = prior.errors(posterior, held)
            losses = crps(residuals, variances)
            trials[family] = _Trial(solver, posterior, losses, last.loss - float(losses.mean()) if last else math.inf)
            # A loss is in y's units, so it gains half the share that a variance does.
            negligible = 2 * _WORTHWHILE_GAIN * min(variances.median(), residuals.square().mean())
            if isinstance(posterior, BasisPosterior) and posterior.sums.missed / len(train) < negligible:
                return [trials[family]]
    return list(trials.values())
