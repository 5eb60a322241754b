"""The default model's choice between a deep kernel and a plain GP."""

from torch import nn

from kernwise.kernels import Matern, Periodic
from kernwise.models.candidate import Candidate
from kernwise.models.effort import Effort
from kernwise.models.embeddings import WideEmbedding
from kernwise.models.fitted import Checked
from kernwise.models.plain import Family, exact_losses, first_prior
from kernwise.models.prior import Prior
from kernwise.models.screening import is_wide, screened_columns
from kernwise.models.shallow import finish_shallow, judge_shallow
from kernwise.models.task import Task
from kernwise.models.wide import fit_wide
from kernwise.solvers import Solver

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


def better_of_both(task: Task, solver: str | Solver, effort: Effort) -> Checked:
    """The model with the lower held-out loss, conditioned on all rows."""
    rows = len(task.rows)
    if task.is_image and rows >= _IMAGE_ROWS:
        return deep_alone(task, "auto", solver, effort)
    prior, is_small, needs_focus = None, rows <= _SMALL_ROWS, is_wide(task, task.rows[task.train])
    if is_small or needs_focus or task.is_series or not task.rows.y.any():
        prior = _first(task, Family("auto"))
        if rows < _NETWORK_ROWS or not task.rows.y.any():
            return finish_shallow(task, judge_shallow(task, prior, solver, effort), effort)
    deep = fit_wide(task, "auto", solver, effort, screened_columns(prior) if prior and needs_focus else None)
    prior = prior or _first(task, _guided_by(deep))
    has_season = any(isinstance(part, Periodic) for part in prior.modules())
    if not (is_small or has_season):
        first = exact_losses(prior, task.rows[task.train][:_QUICK_ROWS], task.rows[task.held][:_QUICK_ROWS])
        if first.mean() > _PROMISING[rows > _MANY_ROWS] * deep.losses[: len(first)].mean():
            return deep.finish(task)
    shallow = judge_shallow(task, prior, solver, effort)
    gains = shallow.losses * (_SEASON_CREDIT if has_season else 1) - deep.losses
    squares = shallow.residuals.square()
    if is_small and squares.max() > _ONE_ROWS_SHARE * squares.sum():
        # A model may have doubted that one row by chance, and would then be rewarded for trusting all the others.
        gains = squares / 2 - deep.residuals.square()
    if gains.mean() > is_small * gains.std() / len(gains) ** 0.5:
        return deep.finish(task)
    return finish_shallow(task, shallow, effort)


def deep_alone(task: Task, network: str | nn.Module, solver: str | Solver, effort: Effort) -> Checked:
    """The deep kernel with no rival. A plain GP points to the columns, where a network could not find them."""
    needs_focus = network == "auto" and is_wide(task, task.rows[task.train])
    focus = screened_columns(_first(task, Family("auto"))) if needs_focus else None
    return fit_wide(task, network, solver, effort, focus).finish(task)


def _first(task: Task, family: Family) -> Prior:
    task.progress.stage("Fitting a plain GP to compare")
    return first_prior(task, task.rows[task.train].as_double(), family)


def _guided_by(deep: Candidate) -> Family:
    """A Matérn that starts from the columns that the network uses. Among many, a few hundred rows would miss them."""
    assert isinstance(deep.embedding, WideEmbedding)
    metric = deep.embedding.input_map.matrix
    if metric.ndim > 1:
        return Family("auto")
    return Family(Matern(1.5 * deep.embedding.scaler.scale / metric.clamp(min=0.01 * float(metric.max()))))
