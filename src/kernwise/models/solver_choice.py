"""The ``solver`` setting, and the rule behind ``"auto"``."""

from collections.abc import Iterator

import torch
from torch import Tensor

from kernwise.models.calibration import crps
from kernwise.models.prior import Prior
from kernwise.models.task import Rest, Rows
from kernwise.solvers import Exact, Fourier, Inducing, Kiss, Neighbors, Posterior, Solver
from kernwise.solvers.exact import MAX_ROWS, ExactPosterior

# "auto" solves exactly up to this many rows.
EXACT_ROWS = 6000
# Exact search in many dimensions reads every training row for each prediction, so "auto" stops using it here.
SEARCH_ROWS = 200_000
_LOW_WIDTH = 3
_WORTHWHILE_GAIN = 0.015
_JUDGED_ROWS = 600

SOLVERS: dict[str, type[Solver]] = {kind.name: kind for kind in (Exact, Kiss, Inducing, Neighbors, Fourier)}


def solver_name(solver: str | Solver) -> str:
    return solver if isinstance(solver, str) else solver.name


def can_stream(solver: str | Solver) -> bool:
    """Whether the solver keeps sums over the rows, and so need not hold them all at once."""
    return solver_name(solver) not in ("exact", "neighbors")


def is_exact(solver: str | Solver, rows: int) -> bool:
    return solver_name(solver) == "exact" or (solver == "auto" and rows <= EXACT_ROWS)


def _ladders(prior: Prior, rows: Rows, name: str, rest: Rest | None) -> Iterator[list[Solver]]:
    """Families of solvers, each from its cheapest member to its most accurate."""
    width = prior.kernel.coordinates(rows.x[:1]).shape[1]
    count = len(rows) + (rest.count if rest else 0)
    if name in ("auto", "inducing"):
        yield [Inducing(rank) for rank in (256, 1024, 2048, 4096) if rank <= 1024 or count * rank**2 <= 1e12]
    can_search = width and rest is None and (count <= SEARCH_ROWS or width <= _LOW_WIDTH)
    if name == "neighbors" or (name == "auto" and can_search):
        yield [Neighbors(count) for count in (32, 96, 256)]


@torch.no_grad()
def choose_solver(name: str, prior: Prior, train: Rows, held: Rows, rest: Rest | None) -> tuple[Solver, Posterior]:
    """The solver for ``name``, and its posterior on ``train``.

    Past the exact solver's size, each family is enlarged for as long as that helps on the held-out rows, and the
    best is taken. So accuracy carries over the switch, and easy data stays cheap.
    """
    if is_exact(name, len(train) + len(held)):
        name = "exact"
    ladders = list(_ladders(prior, train, name, rest)) if len(train) > 256 else []
    if not ladders:
        solver = Inducing() if name == "auto" else SOLVERS[name]()
        return solver, prior.condition(solver, train)
    best, *others = (_climb(ladder, prior, train, held[:_JUDGED_ROWS]) for ladder in ladders)
    for other in others:
        # A basis that holds the kernel is the exact GP, so a local one must beat it by more than chance.
        gains = best[0] - other[0]
        if gains.mean() > 2 * gains.std() / len(gains) ** 0.5:
            best = other
    return best[1:]


def _climb(ladder: list[Solver], prior: Prior, train: Rows, held: Rows) -> tuple[Tensor, Solver, Posterior]:
    """The first member that gains little over the one before: its held-out losses, itself and its posterior."""
    last = torch.inf
    for solver in ladder:
        posterior = prior.condition(solver, train)
        losses = crps(*prior.errors(posterior, held))
        if losses.mean() > (1 - _WORTHWHILE_GAIN) * last:
            break
        last = float(losses.mean())
    return losses, solver, posterior


def updated(posterior: Posterior, x: Tensor, y: Tensor, noise: Tensor, may_switch: bool) -> Posterior:
    """``posterior.update``, except that an exact one which outgrows its limit becomes a local one if it may."""
    if may_switch and isinstance(posterior, ExactPosterior) and len(posterior.x) + len(x) > MAX_ROWS // 2:
        has_distances = posterior.kernel.coordinates(x[:1]).shape[1] > 0
        solver = Neighbors(256) if has_distances else Inducing()
        posterior = solver.condition(posterior.kernel, posterior.x, posterior.y, posterior.noise)
    return posterior.update(x, y, noise)
