"""A model that has been fitted on the training rows and judged on the held-out ones."""

from dataclasses import dataclass, replace

from torch import Tensor

from kernwise.arrays import replaced
from kernwise.kernels import Kernel, Matern, Parameter
from kernwise.kernels.modulated import Gated
from kernwise.prediction.calibration import Calibration
from kernwise.prediction.embeddings import Embedding
from kernwise.prediction.member import Member
from kernwise.prediction.prior import NOVELTY, Prior
from kernwise.prediction.rows import Rows
from kernwise.solvers import Posterior, Solver
from kernwise.solvers.basis import BasisPosterior
from kernwise.solvers.exact import ExactPosterior
from kernwise.training.calibration import crps, learn_calibration
from kernwise.training.priors import optimism
from kernwise.training.problem import Problem, StreamedRows
from kernwise.training.solver_choice import choose_solver
from kernwise.training.streaming.absorbing import absorbed

_FEW_HELD = 100
_LEAST_FAR_SHARE = 0.3


@dataclass(frozen=True)
class Validated:
    """A member that has seen every row, and its residuals and their calibrated variances at the last rows, from
    before it saw them."""

    member: Member
    calibration: Calibration
    residuals: Tensor
    variances: Tensor
    is_leave_one_out: bool = False


@dataclass(frozen=True)
class Candidate:
    """``rows`` are all the rows, embedded, and ``member`` has seen the training ones.

    With ``rescale``, the calibration may change the GP's own variances. It allows for the ``optimism`` of the rows.
    """

    member: Member
    rows: Rows
    solver: Solver
    residuals: Tensor
    variances: Tensor
    calibration: Calibration
    optimism: float
    rescale: bool

    @classmethod
    def judge(
        cls,
        problem: Problem,
        embedding: Embedding | None,
        prior: Prior,
        rows: Rows,
        solver: Solver | str,
        *,
        kernel: Kernel,
        choice: str,
        rescale: bool = True,
        optimism: float = 1.0,
    ) -> "Candidate":
        """Condition on the training rows, and calibrate on the held-out ones."""
        train, held = rows[problem.train], rows[problem.held]
        if isinstance(solver, str):
            solver, posterior = choose_solver(solver, prior, train, held, problem.streamed)
        else:
            posterior = prior.condition(solver, train)
        errors = prior.errors(posterior, held) if len(held) else (held.y, held.y)
        calibration = _calibrate(problem, prior, posterior, errors, rescale, optimism)
        member = Member(embedding, prior, posterior, kernel, choice)
        return cls(member, rows, solver, *errors, calibration, optimism, rescale)

    @property
    def losses(self) -> Tensor:
        """Each held-out row's loss, as it would be had the row tuned nothing."""
        return crps(self.optimism**0.5 * self.residuals, self.calibration.variances(self.variances))

    def finish(self, problem: Problem) -> Validated:
        """The member that has seen every row."""
        if problem.streamed is not None:
            return problem.team.agree(self)._finish_with(problem, problem.streamed)
        member = _doubting_novelty(self.member, self.rows, problem, self.calibration)
        if len(self.residuals):
            member = replace(member, posterior=member.posterior.update(*member.prior.data(self.rows[problem.held])))
        return Validated(member, self.calibration, self.residuals, self.calibration.variances(self.variances))

    def finish_as(self, problem: Problem, member: Member) -> Validated:
        """The result for another ``member``, which has seen every row, with this one's held-out errors."""
        member = _doubting_novelty(member, self.rows, problem, self.calibration)
        return Validated(member, self.calibration, self.residuals, self.calibration.variances(self.variances))

    def _finish_with(self, problem: Problem, streamed: StreamedRows) -> Validated:
        """Condition on the streamed training rows, calibrate again, and only then take the withheld rows too."""
        problem.progress.stage("Conditioning on all rows")
        member = absorbed(problem, self.member, streamed.training)
        errors = member.prior.errors(member.posterior, self.rows[problem.held])
        calibration = _calibrate(problem, member.prior, member.posterior, errors, self.rescale, self.optimism)
        judged = replace(self, member=member, residuals=errors[0], variances=errors[1], calibration=calibration)
        validated = judged.finish(replace(problem, streamed=None))
        if problem.is_random_split:
            return validated
        # The withheld rows lie among the held-out ones, which the basis has only now grown to reach.
        return replace(validated, member=absorbed(problem, problem.team.agree(validated.member), streamed.withheld))


def left_out_in_turn(problem: Problem, member: Member, rows: Rows, rescale: bool) -> Validated:
    """The result for an exact GP on all the ``rows``, calibrated on each one's residual given all the others."""
    assert isinstance(member.posterior, ExactPosterior)
    residuals, variances = member.posterior.leave_one_out()
    calibration = learn_calibration(residuals, variances, rescale, optimism(member.prior, len(rows)) if rescale else 1)
    member = _doubting_novelty(member, rows, problem, calibration)
    return Validated(member, calibration, residuals, calibration.variances(variances), is_leave_one_out=True)


def _doubting_novelty(member: Member, rows: Rows, problem: Problem, calibration: Calibration) -> Member:
    """Small errors near the data say nothing of those far from it, so the calibration may not shrink the novelty much.

    The term is 0 on familiar rows, so the posterior stays valid, unless it has summed over novel ones.
    """
    if isinstance(member.posterior, BasisPosterior) and rows.x[:, NOVELTY : NOVELTY + 1].any():
        return member
    variance = Parameter(problem.scale**2 * max(1, _LEAST_FAR_SHARE / calibration.scale), fixed=True).to(rows.x.device)
    return replaced(member, [(term.variance, variance) for term in _novelty_terms(member.prior)])


def _calibrate(
    problem: Problem, prior: Prior, posterior: Posterior, errors: tuple[Tensor, Tensor], rescale: bool, optimism: float
) -> Calibration:
    # As a new row, an outlier gets the novelty's variance, so its error must not widen every other row's.
    has_enough = problem.is_random_split and len(problem.rows) - problem.n_train >= _FEW_HELD
    familiar = problem.is_familiar if has_enough and _novelty_terms(prior) else slice(None)
    residuals, variances = (part[familiar] for part in errors)
    luck = _luck(posterior, residuals) if rescale else 1.0
    return learn_calibration(residuals, variances, rescale, max(optimism, luck))


def _novelty_terms(prior: Prior) -> list[Matern]:
    gates = (part for part in prior.modules() if isinstance(part, Gated))
    return [part for gate in gates for part in gate.modules() if isinstance(part, Matern)]


def _luck(posterior: Posterior, residuals: Tensor) -> float:
    """The training rows' squared error over that of a few held-out rows, which may have missed the rare large ones.

    New rows will not err less than the training rows do when each is left out.
    """
    if not (isinstance(posterior, ExactPosterior) and len(residuals) < _FEW_HELD and residuals.any()):
        return 1.0
    return float(posterior.leave_one_out()[0].square().mean() / residuals.square().mean())


def novelty_term(problem: Problem, rows: Rows, inputs: range) -> Kernel:
    """The prior variance that returns away from the training inputs: all of y's."""
    lengthscale = problem.start(rows[:4096]).spread[inputs.start : inputs.stop] * len(inputs) ** 0.5
    base = Matern(Parameter(lengthscale), problem.scale**2).on(*inputs)
    return Gated(base, NOVELTY).fixed().to(rows.x.device)
