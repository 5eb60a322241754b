"""Conditioning on rows that are in parts, and in several processes."""

from collections.abc import Sequence
from dataclasses import replace

import torch
from torch import Tensor

from kernwise.arrays import moved
from kernwise.prediction.embeddings import embed
from kernwise.prediction.member import Member
from kernwise.prediction.rows import Rows
from kernwise.solvers.basis import BasisPosterior, Sums, gather
from kernwise.training.problem import Part, Problem


@torch.no_grad()
def absorbed(problem: Problem, member: Member, parts: Sequence[Part]) -> Member:
    """``member`` once it has also seen every process's ``parts``."""

    def data(rows: Rows) -> tuple[Tensor, Tensor, Tensor]:
        return member.prior.data(rows.with_inputs(embed(member.embedding, rows.x)))

    posterior = member.posterior
    if not isinstance(posterior, BasisPosterior):
        raise ValueError(f"solver={posterior.name!r} cannot fit this kernel to so many rows. Use solver='auto'.")
    basis, start, team = posterior.basis, posterior.sums, problem.team
    state = team.agree(moved(problem.checkpoint.begin(), team.device))
    # A fit that resumes with other threads may round its way to another basis, to which the saved sums do not belong.
    done, sums = state[1:] if state and torch.equal(state[0], start.gram) else (0, start)
    problem.progress.advance(done / len(parts))
    for count, load in parts[done:]:
        own = gather(basis, *data(load()), basis.features) if count else Sums(0 * start.gram, 0, 0.0, 0.0)
        gram, totals = team.total(own.gram, own.gram.new_tensor([own.count, own.log_noise, own.missed]))
        done, sums = done + 1, sums + Sums(gram, int(totals[0]), float(totals[1]), float(totals[2]))
        problem.checkpoint.keep((start.gram, done, sums))
        problem.progress.advance(1 / len(parts))
    return replace(member, posterior=BasisPosterior(basis, sums))
