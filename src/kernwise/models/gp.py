"""Gaussian process regression."""

import math
from numbers import Real
from typing import Any

import numpy as np
import torch

from kernwise.kernels import Kernel, Parameter
from kernwise.models.checks import check_fitted
from kernwise.models.effort import EFFORTS
from kernwise.models.estimator import Regressor
from kernwise.models.fitted import Checked
from kernwise.models.output import Output
from kernwise.models.plain import Family, fit_plain
from kernwise.models.prediction import as_rows
from kernwise.models.task import Task
from kernwise.solvers.base import sample_prior
from kernwise.solvers.exact import ExactPosterior
from kernwise.storage import storable
from kernwise.tables.reading.arrays import table_or_array


def number_or_auto(name: str, value: Any, least: float = -math.inf) -> float | None:
    """A setting as a finite number, or ``None`` for "auto"."""
    if isinstance(value, str) and value == "auto":
        return None
    if not (isinstance(value, Real) and math.isfinite(value) and float(value) >= least):
        raise ValueError(f"{name} must be 'auto' or a finite number{' from 0 up' * (least == 0)}, not {value!r}")
    return float(value)


@storable
class GPRegressor(Regressor):
    """A Gaussian process whose parameters are learned by marginal likelihood. Inputs need no scaling.

    Parameters
    ----------
    kernel : "auto", "rbf", "matern", "spectral_mixture" or a kernel
        "auto" is a Matérn with a length-scale for each column and a learned smoothness. On one input column it also
        tries a trend and a season. A kernel's given values are starting points, unless they are fixed.
    solver : "auto", "exact", "kiss", "inducing", "neighbors", "fourier" or a solver
        "auto" is exact up to 6,000 rows, and beyond that picks an approximation by its held-out error.
    noise : "auto", float or Parameter
        The noise variance. "auto" learns it, or takes ``noise_std`` as the whole noise where ``fit`` is given it.
    mean : "auto" or float
        The constant that the GP returns to away from the data. "auto" is the training mean.
    effort : "fast", "balanced" or "best"
        How many rows the parameters are learned from: up to 1,000, 2,500 or 5,000.
    target_transform : None or "log"
        "log" models log y, which keeps predictions and intervals positive.
    device : "auto", "cpu" or a CUDA device
    random_state : int, RandomState or None
    verbose : bool or "auto"
        Show progress on stderr. "auto" does so for long fits in a terminal.

    Attributes
    ----------
    kernel_, noise_, solver_, choice_, validation_
        Each is a list where there are several targets.
    """

    def __init__(
        self,
        kernel: Any = "auto",
        solver: Any = "auto",
        *,
        noise: Any = "auto",
        mean: Any = "auto",
        effort: str = "balanced",
        target_transform: str | None = None,
        device: Any = "auto",
        random_state: Any = 0,
        verbose: Any = "auto",
    ) -> None:
        self.kernel, self.solver, self.noise, self.mean = kernel, solver, noise, mean
        self.effort, self.target_transform = effort, target_transform
        self.device, self.random_state, self.verbose = device, random_state, verbose

    def _prior_mean(self) -> float | None:
        return number_or_auto("mean", self.mean)

    def _fit_target(self, task: Task) -> Checked:
        noise = self.noise
        if not isinstance(noise, Parameter):
            variance = number_or_auto("noise", noise, least=0)
            if variance is None and not task.rows.known.any():
                noise = None
            else:
                # With no noise at all, a repeated row would make the kernel matrix singular.
                noise = Parameter(variance or 1e-14 * task.scale**2, fixed=True)
        return fit_plain(task, Family(self.kernel, noise), self.solver, EFFORTS[self.effort])

    @property
    def noise_(self) -> Any:
        """The noise variance, beyond any known for each row."""
        return self._each(lambda output: output.model.prior.noise.value.item())

    @torch.no_grad()
    def sample_prior(self, X: Any, n_samples: int = 1, random_state: Any = 0) -> np.ndarray:
        """Functions (n, n_samples) from the prior: the learned one, or before a fit, the kernel that was given."""
        generator = self._generator(n_samples, random_state)
        if hasattr(self, "encoding_"):
            x = self._query(X).x.double()
            draws = [(out.target, sample_prior(out.model.kernel, x, n_samples, generator)) for out in self._outputs]
            return self._stack((target.decode(values.numpy(force=True)) for target, values in draws), 1)
        rows = table_or_array(X)
        if not (isinstance(self.kernel, Kernel) and isinstance(rows, np.ndarray)):
            raise ValueError("before a fit, sample_prior needs a kernel object, such as RBF(1.0), and an array")
        x = as_rows(rows, torch.device("cpu")).double()
        values = sample_prior(self.kernel.fixed().cpu(), x, n_samples, generator)
        return values.numpy() + (self._prior_mean() or 0.0)

    @torch.no_grad()
    def leave_one_out(self) -> tuple[np.ndarray, np.ndarray]:
        """Each training row's residual and its std, noise included, as predicted from all the other rows.

        They are in closed form, which needs the exact solver. With ``target_transform="log"`` they are in logs.
        """

        def closed_form(output: Output) -> tuple[np.ndarray, np.ndarray]:
            if not isinstance(posterior := output.model.posterior, ExactPosterior):
                raise ValueError(f"leave_one_out needs solver='exact', and the model uses {posterior.name!r}")
            residuals, variances = (part.numpy(force=True) for part in posterior.leave_one_out())
            positions = np.append(self._order.argsort(), np.arange(len(self._order), len(residuals)))
            return residuals[positions], np.sqrt(variances[positions])

        check_fitted(self)
        residuals, stds = self._stack_each(map(closed_form, self._outputs))
        return residuals, stds
