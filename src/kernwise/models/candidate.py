"""A model that has been fitted on the training rows and judged on the held-out ones."""

from dataclasses import dataclass, replace

import torch
from torch import Tensor, nn

from kernwise.kernels import Kernel, Matern, Parameter
from kernwise.kernels.modulated import Gated
from kernwise.models.absorbing import absorbed
from kernwise.models.calibration import Calibration, crps
from kernwise.models.embeddings import Embedding, embed
from kernwise.models.fitted import Checked, Fitted
from kernwise.models.prior import NOVELTY, Prior
from kernwise.models.solver_choice import choose_solver
from kernwise.models.task import Rest, Rows, Task
from kernwise.solvers import Posterior, Solver
from kernwise.solvers.basis import BasisPosterior
from kernwise.solvers.exact import ExactPosterior

_FEW_HELD = 100
_LEAST_FAR_SHARE = 0.3


@dataclass
class Candidate:
    """``rows`` are all the rows, embedded, and ``posterior`` has seen the training ones. See also :class:`Fitted`."""

    embedding: Embedding | None
    prior: Prior
    rows: Rows
    solver: Solver
    posterior: Posterior
    residuals: Tensor
    variances: Tensor
    calibration: Calibration
    kernel: Kernel
    network: nn.Module | None
    choice: str
    optimism: float
    rescale: bool

    @classmethod
    def judge(
        cls,
        task: Task,
        embedding: Embedding | None,
        prior: Prior,
        rows: Rows,
        solver: Solver | str,
        *,
        kernel: Kernel,
        choice: str,
        network: nn.Module | None = None,
        rescale: bool = True,
        optimism: float = 1.0,
    ) -> "Candidate":
        """Condition on the training rows, and calibrate on the held-out ones."""
        if isinstance(solver, str):
            solver, posterior = choose_solver(solver, prior, rows[task.train], rows[task.held], task.rest)
        else:
            posterior = prior.condition(solver, rows[task.train])
        errors = prior.errors(posterior, rows[task.held]) if task.n_train < len(rows) else (rows.y[:0], rows.y[:0])
        calibration = _calibrate(task, prior, posterior, errors, rescale, optimism)
        return cls(
            embedding, prior, rows, solver, posterior, *errors, calibration, kernel, network, choice, optimism, rescale
        )

    @property
    def losses(self) -> Tensor:
        """Each held-out row's loss, as it would be had the row tuned nothing."""
        return crps(self.optimism**0.5 * self.residuals, self.calibration.variances(self.variances))

    def finish(self, task: Task, posterior: Posterior | None = None) -> Checked:
        """The model that has seen every row; ``posterior`` is given if the caller has conditioned on them."""
        if task.rest is not None:
            return task.team.agree(self)._finish_with(task, task.rest)
        # Small errors near the data say nothing of those far from it, so the calibration may not shrink the novelty
        # much. The term is 0 on familiar rows, so the posterior stays valid, unless it has summed over novel ones.
        is_settled = isinstance(self.posterior, BasisPosterior) and self.rows.x[:, NOVELTY : NOVELTY + 1].any()
        for term in [] if is_settled else _novelty_terms(self.prior):
            variance = task.scale**2 * max(1, _LEAST_FAR_SHARE / self.calibration.scale)
            term.variance = Parameter(variance, fixed=True).to(self.rows.x.device)
        if posterior is None:
            with torch.no_grad():
                held = self.prior.data(self.rows[task.held])
                posterior = self.posterior.update(*held) if len(self.residuals) else self.posterior
        model = Fitted(self.embedding, self.prior, posterior, self.calibration, self.kernel, self.network, self.choice)
        return Checked(model, self.residuals, self.calibration.variances(self.variances))

    def _finish_with(self, task: Task, rest: Rest) -> Checked:
        """Condition on the rest's training rows, calibrate again, and only then take its withheld rows too."""

        def data(rows: Rows) -> tuple[Tensor, Tensor, Tensor]:
            return self.prior.data(rows.with_inputs(embed(self.embedding, rows.x)))

        task.progress.stage("Conditioning on all rows")
        posterior = absorbed(task, self.posterior, rest.training, data)
        residuals, variances = self.prior.errors(posterior, self.rows[task.held])
        calibration = _calibrate(task, self.prior, posterior, (residuals, variances), self.rescale, self.optimism)
        judged = replace(self, posterior=posterior, residuals=residuals, variances=variances, calibration=calibration)
        checked = judged.finish(replace(task, rest=None))
        if task.is_random_split:
            return checked
        # The withheld rows lie among the held-out ones, which the basis has only now grown to reach.
        posterior = absorbed(task, task.team.agree(checked.model.posterior), rest.withheld, data)
        return replace(checked, model=replace(checked.model, posterior=posterior))


def _calibrate(
    task: Task, prior: Prior, posterior: Posterior, errors: tuple[Tensor, Tensor], rescale: bool, optimism: float
) -> Calibration:
    # As a new row, an outlier gets the novelty's variance, so its error must not widen every other row's.
    has_enough = task.is_random_split and len(task.rows) - task.n_train >= _FEW_HELD
    familiar = task.is_familiar if has_enough and _novelty_terms(prior) else slice(None)
    residuals, variances = (part[familiar] for part in errors)
    luck = _luck(posterior, residuals) if rescale else 1.0
    return Calibration.learn(residuals, variances, rescale, max(optimism, luck))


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


def novelty_term(task: Task, rows: Rows, inputs: range) -> Kernel:
    """The prior variance that returns away from the training inputs: all of y's."""
    lengthscale = task.start(rows[:4096]).spread[inputs.start : inputs.stop] * len(inputs) ** 0.5
    base = Matern(Parameter(lengthscale), task.scale**2).on(*inputs)
    return Gated(base, NOVELTY).fixed().to(rows.x.device)
