"""A GP on the inputs themselves."""

from dataclasses import replace

from torch import Tensor

from kernwise.bases.grid import check_columns
from kernwise.kernels import Kernel, Matern, SpectralMixture
from kernwise.kernels.base import Columns, center_and_spread
from kernwise.prediction.member import Member
from kernwise.prediction.prior import Prior
from kernwise.prediction.rows import Rows
from kernwise.solvers import Exact, Solver
from kernwise.training.calibration import crps
from kernwise.training.candidate import Candidate, Validated, left_out_in_turn
from kernwise.training.effort import Effort
from kernwise.training.evidence import initialized, is_crowded, learn_on_all, learn_on_subset, most_likely
from kernwise.training.members.screening import screened_columns, screened_prior
from kernwise.training.members.series import forecasting_mixture, with_trend_and_season
from kernwise.training.priors import FIRST_ROWS, PriorSettings, learned_count
from kernwise.training.problem import Problem
from kernwise.training.solver_choice import is_exact, solver_name

_RESTARTS = 3
_MIDDLE_ROWS = 1024
# A column with this many times the shortest length-scale is weak, but still has a gradient.
_WEAK = 8.0


def first_prior(problem: Problem, rows: Rows, settings: PriorSettings) -> Prior:
    """The prior as learned from a few hundred rows."""
    if problem.is_series and settings.kernel == "spectral_mixture":
        return forecasting_mixture(problem, rows, settings)
    has_mixture = any(isinstance(part, SpectralMixture) for part in settings.prior(problem).modules())
    starts = [initialized(settings.prior(problem), problem, rows, i) for i in range(_RESTARTS if has_mixture else 1)]
    if settings.kernel in ("rbf", "matern") and len(rows) <= FIRST_ROWS:
        # The caller goes on to learn from these same rows.
        return starts[0]
    prior = most_likely(learn_on_subset(start, rows, FIRST_ROWS, 60) for start in starts).prior
    if problem.is_series and settings.kernel == "auto":
        return with_trend_and_season(problem, rows, settings, prior)
    if settings.kernel == "auto" and (screened := screened_prior(problem, rows, settings)):
        # Screening misses interactions of three columns, which the likelihood may find.
        unseen = (
            rows[FIRST_ROWS:_MIDDLE_ROWS] if len(rows) > 1.25 * FIRST_ROWS else problem.rows[problem.held].as_double()
        )
        return min(screened, prior, key=lambda one: float(exact_losses(one, rows[:FIRST_ROWS], unseen).mean()))
    return prior


def exact_losses(prior: Prior, seen: Rows, unseen: Rows) -> Tensor:
    """Each ``unseen`` row's loss under the exact GP on the ``seen`` ones."""
    return crps(*prior.errors(prior.condition(Exact(), seen), unseen))


def refined(prior: Prior, rows: Rows, size: int, settings: PriorSettings) -> Prior:
    """The prior as learned from ``size`` rows. For "auto", a Matérn gets rougher for as long as that is more likely."""
    if settings.kernel == "auto" and (columns := screened_columns(prior)):
        assert isinstance(prior.kernel, Columns)
        inner = refined(Prior(prior.kernel.base, prior.noise), rows.with_inputs(rows.x[:, columns]), size, settings)
        return Prior(inner.kernel.on(*columns), inner.noise)
    best = learn_on_subset(prior, rows, size, 25)
    if settings.kernel != "auto":
        return best.prior
    if len(rows) > FIRST_ROWS and (revived := _revived(best.prior, rows)):
        best = most_likely([best, learn_on_subset(revived, rows, size, 30)])
    while isinstance(kernel := best.prior.kernel, Matern) and kernel.nu > 0.5:
        # The variance keeps its first range. With a new one each time, a straight line would drive it past float64.
        rougher = Matern(2 * kernel.lengthscale(), kernel.variance, kernel.nu - 1)
        learned = learn_on_subset(replace(best.prior, kernel=rougher), rows, size, 15)
        if learned.value < best.value + 1 / min(size, len(rows)):
            break
        best = learned
    return best.prior


def _revived(prior: Prior, rows: Rows) -> Prior | None:
    """A start that has another look at the columns, if fewer rows made most of them look useless."""
    if not isinstance(kernel := prior.kernel, Matern):
        return None
    spread = center_and_spread(rows.x[:_MIDDLE_ROWS])[1]
    relative = kernel.lengthscale() / spread
    if relative.median() < 3 * _WEAK * relative.min():
        return None
    lengthscale = spread * relative.clamp(max=_WEAK * float(relative.min()))
    return replace(prior, kernel=Matern(lengthscale, kernel.variance, kernel.nu))


def describe(kernel: Kernel) -> str:
    names = dict.fromkeys(type(part).__name__ for part in kernel.modules() if isinstance(part, Kernel))
    return f"a plain GP ({', '.join(n for n in names if n not in ('Sum', 'Product', 'Columns', 'Constant'))})"


def fit_gp(problem: Problem, settings: PriorSettings, solver: str | Solver, effort: Effort) -> Validated:
    """Learn on ever more rows, then condition on all of them."""
    rows = problem.rows.as_double()
    if solver_name(solver) == "kiss":
        check_columns(rows.x.shape[1])
        settings = PriorSettings("rbf", settings.noise) if settings.kernel == "auto" else settings
    problem.progress.stage("Learning the kernel")
    leave_one_out = problem.is_random_split and is_exact(solver, len(rows)) and not is_crowded(rows)
    seen = rows if leave_one_out else rows[problem.train]
    prior = first_prior(problem, seen, settings)
    if settings.kernel == "auto" or len(seen) > effort.polish_rows:
        prior = refined(prior, seen, min(_MIDDLE_ROWS, effort.evidence_rows), settings)
    prior = _polished(prior, seen, settings, effort)
    problem.progress.stage("Conditioning on all rows")
    if leave_one_out:
        return left_out_in_turn(problem, _member(prior, Exact(), rows), rows, rescale=False)
    # The GP's own std is kept, unless new rows will be other groups or later times, which it knows nothing of.
    rescale = not problem.is_random_split and learned_count(prior) > 0
    candidate = Candidate.judge(
        problem, None, prior, rows, solver, kernel=prior.kernel, choice=describe(prior.kernel), rescale=rescale
    )
    if len(rows) > effort.polish_rows:
        return candidate.finish(problem)
    return candidate.finish_as(problem, _member(_polished(prior, rows, settings, effort), candidate.solver, rows))


def _member(prior: Prior, solver: Solver, rows: Rows) -> Member:
    return Member(None, prior, prior.condition(solver, rows), prior.kernel, describe(prior.kernel))


def _polished(prior: Prior, rows: Rows, settings: PriorSettings, effort: Effort) -> Prior:
    """The plain marginal likelihood has the last word, unless "auto" would overfit by it."""
    if len(rows) <= effort.polish_rows and not (settings.kernel == "auto" and is_crowded(rows)):
        # For "auto" only the predictions count, and they settle before the likelihood does.
        return learn_on_all(prior, rows, 100, 1e-5 if settings.kernel == "auto" else 1e-6).prior
    return learn_on_subset(prior, rows, effort.polish_rows, 15).prior
