"""The deep model's candidate with no network: a plain GP, with noise that may vary and a novelty term."""

from dataclasses import replace

from kernwise.kernels import Columns, Kernel, Matern, Parameter
from kernwise.prediction.embeddings import InputEmbedding, noise_shape
from kernwise.prediction.networks import run_in_blocks
from kernwise.prediction.prior import FIRST_FEATURE, Prior
from kernwise.prediction.rows import Rows
from kernwise.solvers import Exact, Posterior, Solver
from kernwise.solvers.exact import ExactPosterior
from kernwise.training.candidate import Candidate, Validated, left_out_in_turn, novelty_term
from kernwise.training.effort import Effort
from kernwise.training.evidence import is_crowded, learn_on_subset
from kernwise.training.members.gp import describe, refined
from kernwise.training.members.screening import NEW_A_ROUND, ColumnTests, screened_columns
from kernwise.training.priors import FIRST_ROWS, PriorSettings, learned_noise, started
from kernwise.training.problem import Problem

_ROUGHNESS_ROWS = 1500
# The log likelihood that a varying noise must gain over a constant one.
_ROUGHNESS_EVIDENCE = 4.0
_LEAST_ERRING_ROWS = 8


def judge_rival(problem: Problem, prior: Prior, solver: str | Solver, effort: Effort) -> Candidate:
    """Refine a first prior on the training rows, let its noise vary if the residuals ask for it, and judge it."""
    plain = problem.rows.as_double()
    prior = refined(prior, plain[problem.train], effort.evidence_rows, PriorSettings("auto"))
    embedding = InputEmbedding(problem.novelty, _roughness(problem, prior, plain[problem.train]))
    rows = plain.with_inputs(run_in_blocks(embedding, plain.x))
    inputs = range(FIRST_FEATURE, rows.x.shape[1])
    prior = Prior(prior.kernel.on(*inputs), prior.noise)
    if embedding.roughness is not None and prior.noise is not None:
        variance = prior.noise().item()
        least, power = (
            learned_noise(problem.scale, 0.05 * variance / problem.scale**2),
            Parameter(1.0, (0.5, 1.3), step=0.2),
        )
        varying = Prior(prior.kernel, least, local_noise=Parameter(variance), noise_power=power)
        prior = learn_on_subset(varying, rows[problem.train], effort.evidence_rows, 12).prior
    kernel = _on_inputs(prior)
    # A trend or a season is meant to carry on past the data, with the uncertainty that its own kernel gives.
    if not problem.is_series or isinstance(kernel, Matern):
        prior = replace(prior, kernel=prior.kernel + novelty_term(problem, rows, inputs))
    return Candidate.judge(problem, embedding, prior, rows, solver, kernel=kernel, choice=describe(kernel))


def finish_rival(problem: Problem, candidate: Candidate, effort: Effort) -> Validated:
    """Where held-out rows are few, learn on them too, and calibrate on every row's leave-one-out residual."""
    prior, rows = candidate.member.prior, candidate.rows
    if len(rows) > 2 * effort.evidence_rows or is_crowded(problem.rows):
        return candidate.finish(problem)
    if len(rows) <= 1.25 * effort.evidence_rows:
        prior = learn_on_subset(prior, rows, len(rows), 20).prior
    posterior = prior.condition(candidate.solver, rows)
    member = replace(candidate.member, prior=prior, posterior=posterior, kernel=_on_inputs(prior))
    if problem.is_random_split and isinstance(posterior, ExactPosterior):
        return left_out_in_turn(problem, member, rows, rescale=True)
    return candidate.finish_as(problem, member)


def _on_inputs(prior: Prior) -> Kernel:
    """The kernel that the prior applies to an embedded row's inputs."""
    return next(part for part in prior.modules() if isinstance(part, Columns)).base


def _roughness(problem: Problem, prior: Prior, rows: Rows) -> Posterior | None:
    """A GP of |residual|^⅔, which is close to Gaussian, or ``None`` if that does not depend on the inputs."""
    rows = rows[:_ROUGHNESS_ROWS]
    if len(rows) < 40:
        return None
    residuals, variances = Exact().condition(prior.kernel, *prior.data(rows)).leave_one_out()
    squares = residuals.square() / variances
    sizes = squares ** (1 / 3)
    # Where a handful of rows make most of the error, chance decides where they lie.
    if not (sizes.std() > 0 and squares.sum().square() > _LEAST_ERRING_ROWS * squares.square().sum()):
        return None
    rows = Rows(rows.x, sizes / sizes.mean() - 1, 0 * sizes)
    unit = replace(problem, scale=float(rows.y.square().mean().sqrt()))
    # One residual says little about its own variance. A GP that took it for more would memorise the large ones.
    noise = Parameter(0.8 * unit.scale**2, bounds=(0.5 * unit.scale**2, 2 * unit.scale**2))
    # The noise may depend on columns that the mean does not.
    kept = screened_columns(prior)
    used = kept + ColumnTests(rows.x).new_columns(sizes, kept)[:NEW_A_ROUND] if kept else range(rows.x.shape[1])
    model = started(Prior(Matern(variance=0.3 * unit.scale**2).on(*used), noise), unit, rows, reach=0.5)
    model = learn_on_subset(model, rows, FIRST_ROWS, 15, 1e-3).prior
    posterior = Exact().condition(model.kernel, *model.data(rows))
    # It is judged by each row's likelihood under the noise that the other rows predict for it.
    varying = noise_shape(rows.y - posterior.leave_one_out()[0]).square()
    gain = 0.5 * len(rows) * (squares.mean().log() - (squares / varying).mean().log() - varying.log().mean())
    # Heavy tails make that gain noisier, in proportion to the variance of the squares, which is 2 for a Gaussian.
    tails = (squares.var() / squares.mean().square() / 2).clamp(min=1)
    return posterior if gain > tails * (_ROUGHNESS_EVIDENCE + 0.5 * len(used)) else None
