"""Conditioning on rows that are in parts, and in several processes."""

from collections.abc import Callable, Sequence

import torch
from torch import Tensor

from kernwise.models.task import Part, Rows, Task
from kernwise.solvers import Posterior
from kernwise.solvers.basis import BasisPosterior, Sums, gather


@torch.no_grad()
def absorbed(
    task: Task, posterior: Posterior, parts: Sequence[Part], data: Callable[[Rows], tuple[Tensor, Tensor, Tensor]]
) -> Posterior:
    """``posterior`` once it has also seen every process's ``parts``. ``data`` makes rows what a solver takes."""
    if not isinstance(posterior, BasisPosterior):
        raise ValueError(f"solver={posterior.name!r} cannot fit this kernel to so many rows. Use solver='auto'.")
    basis, start, team = posterior.basis, posterior.sums, task.team
    state = team.agree(task.checkpoint.begin())
    # A fit that resumes with other threads may round its way to another basis, to which the saved sums do not belong.
    done, sums = state[1:] if state and torch.equal(state[0], start.gram) else (0, start)
    task.progress.advance(done / len(parts))
    for count, load in parts[done:]:
        own = gather(basis, *data(load()), basis.features) if count else Sums(0 * start.gram, 0, 0.0, 0.0)
        gram, totals = team.total(own.gram, own.gram.new_tensor([own.count, own.log_noise, own.missed]))
        done, sums = done + 1, sums + Sums(gram, int(totals[0]), float(totals[1]), float(totals[2]))
        task.checkpoint.keep((start.gram, done, sums))
        task.progress.advance(1 / len(parts))
    return BasisPosterior(basis, sums)
