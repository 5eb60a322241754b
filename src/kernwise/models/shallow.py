"""The deep model's candidate with no network: a plain GP, with noise that may vary and a novelty term."""

from dataclasses import replace

from kernwise.kernels import Kernel, Matern, Parameter
from kernwise.models.calibration import Calibration
from kernwise.models.candidate import Candidate, novelty_term
from kernwise.models.effort import Effort
from kernwise.models.embeddings import PlainEmbedding, noise_shape
from kernwise.models.evidence import FIRST_ROWS, is_crowded, learn_on_subset
from kernwise.models.fitted import Checked
from kernwise.models.plain import Family, describe, refined
from kernwise.models.prior import FIRST_FEATURE, Prior, learned_noise
from kernwise.models.screening import NEW_A_ROUND, ColumnTests, screened_columns
from kernwise.models.task import Rows, Task
from kernwise.networks import run_in_blocks
from kernwise.solvers import Exact, Posterior, Solver
from kernwise.solvers.exact import ExactPosterior

_ROUGHNESS_ROWS = 1500
# The log likelihood that a varying noise must gain over a constant one.
_ROUGHNESS_EVIDENCE = 4.0
_LEAST_ERRING_ROWS = 8


def judge_shallow(task: Task, prior: Prior, solver: str | Solver, effort: Effort) -> Candidate:
    """Refine a first prior on the training rows, let its noise vary if the residuals ask for it, and judge it."""
    plain = task.rows.as_double()
    prior = refined(prior, plain[task.train], effort.evidence_rows, Family("auto"))
    kernel: Kernel = prior.kernel
    embedding = PlainEmbedding(task.novelty, _roughness(task, prior, plain[task.train]))
    rows = plain.with_inputs(run_in_blocks(embedding, plain.x))
    inputs = range(FIRST_FEATURE, rows.x.shape[1])
    prior = Prior(kernel.on(*inputs), prior.noise)
    if embedding.roughness is not None and prior.noise is not None:
        variance = prior.noise().item()
        prior.noise, prior.local_noise = learned_noise(task.scale, 0.05 * variance / task.scale**2), Parameter(variance)
        prior.noise_power = Parameter(1.0, (0.5, 1.3), step=0.2)
        learn_on_subset(prior.to(rows.x.device), rows[task.train], effort.evidence_rows, 12)
    # A trend or a season is meant to carry on past the data, with the uncertainty that its own kernel gives.
    if not task.is_series or isinstance(kernel, Matern):
        prior.kernel = prior.kernel + novelty_term(task, rows, inputs)
    return Candidate.judge(task, embedding, prior, rows, solver, kernel=kernel, choice=describe(kernel))


def finish_shallow(task: Task, candidate: Candidate, effort: Effort) -> Checked:
    """Where held-out rows are few, learn on them too, and calibrate on every row's leave-one-out residual."""
    prior, rows = candidate.prior, candidate.rows
    if len(rows) > 2 * effort.evidence_rows or is_crowded(task.rows):
        return candidate.finish(task)
    if len(rows) <= 1.25 * effort.evidence_rows:
        learn_on_subset(prior, rows, len(rows), 20)
    posterior = prior.condition(candidate.solver, rows)
    if not (task.is_random_split and isinstance(posterior, ExactPosterior)):
        return candidate.finish(task, posterior)
    residuals, variances = posterior.leave_one_out()
    calibration = Calibration.learn(residuals, variances, rescale=True, optimism=prior.optimism(len(rows)))
    candidate = replace(candidate, residuals=residuals, variances=variances, calibration=calibration)
    return replace(candidate.finish(task, posterior), is_leave_one_out=True)


def _roughness(task: Task, prior: Prior, rows: Rows) -> Posterior | None:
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
    unit = replace(task, scale=float(rows.y.square().mean().sqrt()))
    # One residual says little about its own variance. A GP that took it for more would memorise the large ones.
    noise = Parameter(0.8 * unit.scale**2, bounds=(0.5 * unit.scale**2, 2 * unit.scale**2))
    # The noise may depend on columns that the mean does not.
    kept = screened_columns(prior)
    used = kept + ColumnTests(rows.x).new_columns(sizes, kept)[:NEW_A_ROUND] if kept else range(rows.x.shape[1])
    model = Prior(Matern(variance=0.3 * unit.scale**2).on(*used), noise).to(rows.x.device)
    model.kernel.initialize(unit.start(rows, reach=0.5))
    learn_on_subset(model, rows, FIRST_ROWS, 15, 1e-3)
    posterior = Exact().condition(model.kernel, *model.data(rows))
    # It is judged by each row's likelihood under the noise that the other rows predict for it.
    varying = noise_shape(rows.y - posterior.leave_one_out()[0]).square()
    gain = 0.5 * len(rows) * (squares.mean().log() - (squares / varying).mean().log() - varying.log().mean())
    # Heavy tails make that gain noisier, in proportion to the variance of the squares, which is 2 for a Gaussian.
    tails = (squares.var() / squares.mean().square() / 2).clamp(min=1)
    return posterior if gain > tails * (_ROUGHNESS_EVIDENCE + 0.5 * len(used)) else None
