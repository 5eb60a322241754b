"""The default model's choice between a deep kernel and a plain GP."""

from torch import nn

from kernwise.kernels import Matern, Periodic
from kernwise.networks.chance import beyond_chance
from kernwise.prediction.embeddings import NetworkEmbedding
from kernwise.prediction.prior import Prior
from kernwise.solvers import Solver
from kernwise.training.candidate import Candidate, Validated
from kernwise.training.effort import Effort
from kernwise.training.members.deep_kernel import fit_deep_kernel
from kernwise.training.members.gp import exact_losses, first_prior
from kernwise.training.members.rival_gp import finish_rival, judge_rival
from kernwise.training.members.screening import is_wide, screened_columns
from kernwise.training.priors import PriorSettings
from kernwise.training.problem import Problem

# With fewer rows than this, the held-out ones cannot show that a network helps: one that wins is as often worse.
_NETWORK_ROWS = 200
_IMAGE_ROWS = 64
# Up to this many rows, a network must win by more than chance.
_SMALL_ROWS = 2000
# Beyond that, the plain GP is finished only if its first loss is within this factor of the deep kernel's.
# Further rows help the network more than they help the plain GP, so the factor falls as they grow.
_PROMISING = (1.3, 1.15)
_MANY_ROWS, _QUICK_ROWS = 10_000, 1500
# Held-out rows inside a series' range cannot show that a network forgets the season, so it must win by this factor.
_SEASON_CREDIT = 0.8
# Where one of a few held-out rows makes this share of the error, their stds are not judged, and a network must halve
# the squared error: a smaller gain on one row is chance.
_ONE_ROWS_SHARE = 0.85


def better_of_both(problem: Problem, solver: str | Solver, effort: Effort) -> Validated:
    """The model with the lower held-out loss, conditioned on all rows."""
    rows = len(problem.rows)
    if problem.is_image and rows >= _IMAGE_ROWS:
        return deep_alone(problem, "auto", solver, effort)
    prior, is_small, needs_focus = None, rows <= _SMALL_ROWS, is_wide(problem, problem.rows[problem.train])
    if is_small or needs_focus or problem.is_series or not problem.rows.y.any():
        prior = _first(problem, PriorSettings("auto"))
        if rows < _NETWORK_ROWS or not problem.rows.y.any():
            return finish_rival(problem, judge_rival(problem, prior, solver, effort), effort)
    deep = fit_deep_kernel(problem, "auto", solver, effort, screened_columns(prior) if prior and needs_focus else None)
    prior = prior or _first(problem, _guided_by(deep))
    has_season = any(isinstance(part, Periodic) for part in prior.modules())
    if not (is_small or has_season):
        first = exact_losses(prior, problem.rows[problem.train][:_QUICK_ROWS], problem.rows[problem.held][:_QUICK_ROWS])
        if first.mean() > _PROMISING[rows > _MANY_ROWS] * deep.losses[: len(first)].mean():
            return deep.finish(problem)
    rival = judge_rival(problem, prior, solver, effort)
    gains = rival.losses * (_SEASON_CREDIT if has_season else 1) - deep.losses
    squares = rival.residuals.square()
    if is_small and squares.max() > _ONE_ROWS_SHARE * squares.sum():
        # A model may have doubted that one row by chance, and would then be rewarded for trusting all the others.
        gains = squares / 2 - deep.residuals.square()
    if beyond_chance(gains, errors=float(is_small)):
        return deep.finish(problem)
    return finish_rival(problem, rival, effort)


def deep_alone(problem: Problem, network: str | nn.Module, solver: str | Solver, effort: Effort) -> Validated:
    """The deep kernel with no rival. A plain GP points to the columns, where a network could not find them."""
    needs_focus = network == "auto" and is_wide(problem, problem.rows[problem.train])
    focus = screened_columns(_first(problem, PriorSettings("auto"))) if needs_focus else None
    return fit_deep_kernel(problem, network, solver, effort, focus).finish(problem)


def _first(problem: Problem, settings: PriorSettings) -> Prior:
    problem.progress.stage("Fitting a plain GP to compare")
    return first_prior(problem, problem.rows[problem.train].as_double(), settings)


def _guided_by(deep: Candidate) -> PriorSettings:
    """A Matérn that starts from the columns that the network uses. Among many, a few hundred rows would miss them."""
    embedding = deep.member.embedding
    assert isinstance(embedding, NetworkEmbedding)
    metric = embedding.input_map.matrix
    if metric.ndim > 1:
        return PriorSettings("auto")
    return PriorSettings(Matern(1.5 * embedding.scaler.scale / metric.clamp(min=0.01 * float(metric.max()))))
