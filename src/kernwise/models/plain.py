"""A GP on the inputs themselves."""

import copy
from dataclasses import dataclass

from torch import Tensor

from kernwise.bases.grid import check_columns
from kernwise.kernels import RBF, Kernel, Matern, Parameter, SpectralMixture
from kernwise.kernels.base import Columns, center_and_spread
from kernwise.models.calibration import Calibration, crps
from kernwise.models.candidate import Candidate
from kernwise.models.effort import Effort
from kernwise.models.evidence import FIRST_ROWS, initialized, is_crowded, learn_on_all, learn_on_subset, most_likely
from kernwise.models.fitted import Checked, Fitted
from kernwise.models.prior import Prior, learned_noise
from kernwise.models.screening import screened_columns, screened_prior
from kernwise.models.series import forecasting_mixture, with_trend_and_season
from kernwise.models.solver_choice import is_exact, solver_name
from kernwise.models.task import Rows, Task
from kernwise.solvers import Exact, Solver

_RESTARTS = 3
_MIDDLE_ROWS = 1024
# A column with this many times the shortest length-scale is weak, but still has a gradient.
_WEAK = 8.0


@dataclass(frozen=True)
class Family:
    """A ``kernel`` setting, and the noise variance unless it is to be learned from a default start."""

    kernel: str | Kernel
    noise: Parameter | None = None

    def prior(self, task: Task, kernel: Kernel | None = None) -> Prior:
        """A new prior, with ``kernel`` in place of the family's if it is given."""
        kernel, noise = copy.deepcopy(
            (kernel or named_kernel(self.kernel, task), self.noise or learned_noise(task.scale))
        )
        noise.default_to(0.1 * task.scale**2)
        return Prior(kernel, noise).to(task.rows.x.device)


def named_kernel(kernel: str | Kernel, task: Task) -> Kernel:
    if isinstance(kernel, Kernel):
        return kernel
    if kernel == "spectral_mixture":
        return SpectralMixture()
    shared = None
    if task.is_image:
        # An image has too many pixels for a length-scale each.
        shared = float(task.rows.x[:FIRST_ROWS].double().var(0, correction=0).sum()) ** 0.5 or 1.0
    return RBF(shared) if kernel == "rbf" else Matern(shared)


def first_prior(task: Task, rows: Rows, family: Family) -> Prior:
    """The prior as learned from a few hundred rows."""
    if task.is_series and family.kernel == "spectral_mixture":
        return forecasting_mixture(task, rows, family.prior)
    has_mixture = any(isinstance(part, SpectralMixture) for part in family.prior(task).modules())
    starts = [initialized(lambda: family.prior(task), task, rows, i) for i in range(_RESTARTS if has_mixture else 1)]
    if family.kernel in ("rbf", "matern") and len(rows) <= FIRST_ROWS:
        # The caller goes on to learn from these same rows.
        return starts[0]
    prior = most_likely(starts, lambda prior: learn_on_subset(prior, rows, FIRST_ROWS, 60))
    if task.is_series and family.kernel == "auto":
        return with_trend_and_season(task, rows, family.prior, prior)
    if family.kernel == "auto" and (screened := screened_prior(task, rows, family.prior)):
        # Screening misses interactions of three columns, which the likelihood may find.
        unseen = rows[FIRST_ROWS:_MIDDLE_ROWS] if len(rows) > 1.25 * FIRST_ROWS else task.rows[task.held].as_double()
        return min(screened, prior, key=lambda one: float(exact_losses(one, rows[:FIRST_ROWS], unseen).mean()))
    return prior


def exact_losses(prior: Prior, seen: Rows, unseen: Rows) -> Tensor:
    """Each ``unseen`` row's loss under the exact GP on the ``seen`` ones."""
    return crps(*prior.errors(prior.condition(Exact(), seen), unseen))


def refined(prior: Prior, rows: Rows, size: int, family: Family) -> Prior:
    """The prior as learned from ``size`` rows. For "auto", a Matérn gets rougher for as long as that is more likely."""
    if family.kernel == "auto" and (columns := screened_columns(prior)):
        assert isinstance(prior.kernel, Columns)
        inner = refined(Prior(prior.kernel.base, prior.noise), rows.with_inputs(rows.x[:, columns]), size, family)
        return Prior(inner.kernel.on(*columns), inner.noise)
    value = learn_on_subset(prior, rows, size, 25)
    revived = _revived(prior, rows) if family.kernel == "auto" and len(rows) > FIRST_ROWS else None
    if revived is not None and (new := learn_on_subset(revived, rows, size, 30)) > value:
        prior, value = revived, new
    while family.kernel == "auto" and isinstance(prior.kernel, Matern) and prior.kernel.nu > 0.5:
        rougher = copy.deepcopy(prior)
        rougher.kernel = Matern(2 * prior.kernel.lengthscale(), prior.kernel.variance(), prior.kernel.nu - 1)
        if (new := learn_on_subset(rougher, rows, size, 15)) < value + 1 / min(size, len(rows)):
            break
        prior, value = rougher, new
    return prior


def _revived(prior: Prior, rows: Rows) -> Prior | None:
    """A start that has another look at the columns, if fewer rows made most of them look useless."""
    if not isinstance(kernel := prior.kernel, Matern):
        return None
    spread = center_and_spread(rows.x[:_MIDDLE_ROWS])[1]
    relative = kernel.lengthscale() / spread
    if relative.median() < 3 * _WEAK * relative.min():
        return None
    revived = copy.deepcopy(prior)
    revived.kernel = Matern(spread * relative.clamp(max=_WEAK * float(relative.min())), kernel.variance(), kernel.nu)
    return revived


def describe(kernel: Kernel) -> str:
    names = dict.fromkeys(type(part).__name__ for part in kernel.modules() if isinstance(part, Kernel))
    return f"a plain GP ({', '.join(n for n in names if n not in ('Sum', 'Product', 'Columns', 'Constant'))})"


def fit_plain(task: Task, family: Family, solver: str | Solver, effort: Effort) -> Checked:
    """Learn on ever more rows, then condition on all of them."""
    rows = task.rows.as_double()
    if solver_name(solver) == "kiss":
        check_columns(rows.x.shape[1])
        family = Family("rbf", family.noise) if family.kernel == "auto" else family
    task.progress.stage("Learning the kernel")
    leave_one_out = task.is_random_split and is_exact(solver, len(rows)) and not is_crowded(rows)
    seen = rows if leave_one_out else rows[task.train]
    prior = first_prior(task, seen, family)
    if family.kernel == "auto" or len(seen) > effort.polish_rows:
        prior = refined(prior, seen, min(_MIDDLE_ROWS, effort.evidence_rows), family)
    _polish(prior, seen, family, effort)
    task.progress.stage("Conditioning on all rows")
    if leave_one_out:
        posterior = Exact().condition(prior.kernel, *prior.data(rows))
        errors = posterior.leave_one_out()
        calibration = Calibration.learn(*errors, rescale=False)
        model = Fitted(None, prior, posterior, calibration, prior.kernel, None, describe(prior.kernel))
        return Checked(model, *errors, is_leave_one_out=True)
    # The GP's own std is kept, unless new rows will be other groups or later times, which it knows nothing of.
    rescale = not task.is_random_split and prior.is_learnable
    candidate = Candidate.judge(
        task, None, prior, rows, solver, kernel=prior.kernel, choice=describe(prior.kernel), rescale=rescale
    )
    if len(rows) <= effort.polish_rows:
        _polish(prior, rows, family, effort)
        return candidate.finish(task, prior.condition(candidate.solver, rows))
    return candidate.finish(task)


def _polish(prior: Prior, rows: Rows, family: Family, effort: Effort) -> None:
    """The plain marginal likelihood has the last word, unless "auto" would overfit by it."""
    if len(rows) <= effort.polish_rows and not (family.kernel == "auto" and is_crowded(rows)):
        # For "auto" only the predictions count, and they settle before the likelihood does.
        learn_on_all(prior, rows, 100, 1e-5 if family.kernel == "auto" else 1e-6)
    else:
        learn_on_subset(prior, rows, effort.polish_rows, 15)
