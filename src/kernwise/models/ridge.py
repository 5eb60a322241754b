"""Kernel ridge regression, as a GP's mean."""

import copy
import math
from dataclasses import replace
from typing import Any

from kernwise.kernels import Constant, Kernel, Parameter, Product
from kernwise.models.effort import EFFORTS
from kernwise.models.estimator import Regressor
from kernwise.models.fitted import Checked
from kernwise.models.gp import number_or_auto
from kernwise.models.plain import Family, fit_plain, named_kernel
from kernwise.models.task import Task
from kernwise.storage import storable

_LEAST_ALPHA = 1e-12


@storable
class KernelRidge(Regressor):
    """Minimises Σ(f(xᵢ) − yᵢ)² + alpha ‖f‖², which gives the mean of a GP with the noise variance ``alpha``.

    What is not given is learned by that GP's marginal likelihood, with no cross-validation. The settings that are
    not listed here are those of :class:`GPRegressor`.

    Parameters
    ----------
    kernel : "auto", "rbf", "matern", "spectral_mixture" or a kernel
        A kernel's given values are kept, unless they are a ``Parameter`` with bounds, and the rest are learned.
    alpha : "auto" or float
        A number means what it does in scikit-learn: there is no intercept, and the kernel's variance is 1 unless
        it is given. "auto" fits around the training mean.

    Attributes
    ----------
    kernel_, alpha_
        The predictions are ``k*ᵀ(K + alpha_ I)⁻¹y`` with this kernel. Each is a list where there are several targets.
    """

    def __init__(
        self,
        kernel: Any = "auto",
        alpha: Any = "auto",
        *,
        solver: Any = "auto",
        effort: str = "balanced",
        device: Any = "auto",
        random_state: Any = 0,
        verbose: Any = "auto",
    ) -> None:
        self.kernel, self.alpha, self.solver, self.effort = kernel, alpha, solver, effort
        self.device, self.random_state, self.verbose = device, random_state, verbose

    def _prior_mean(self) -> float | None:
        return None if number_or_auto("alpha", self.alpha, least=0) is None else 0.0

    def _fit_target(self, task: Task) -> Checked:
        alpha, effort = number_or_auto("alpha", self.alpha, least=0), EFFORTS[self.effort]
        if alpha is None and isinstance(self.kernel, str):
            return fit_plain(task, Family(self.kernel), self.solver, effort)
        # The mean is the same for any common factor of the kernel and the noise, so the evidence sets that factor.
        kernel = _with_given_values_fixed(named_kernel(self.kernel, task))
        if alpha is None:
            family = Family(Product([Constant(), kernel]))
        else:
            ratio = max(alpha, _LEAST_ALPHA)
            noise = Parameter(task.scale**2 * ratio / (1 + ratio))
            family = Family(Product([Constant(noise), Constant(1 / ratio).fixed(), kernel]), noise)
        checked = fit_plain(task, family, self.solver, effort)
        scaled = checked.model.kernel
        assert isinstance(scaled, Product)
        return replace(checked, model=replace(checked.model, kernel=scaled.parts[-1]))

    @property
    def alpha_(self) -> Any:
        """The penalty, as given or as learned."""

        def ratio(output: Any) -> float:
            prior = output.model.prior
            factors = [] if prior.kernel is output.model.kernel else prior.kernel.parts[:-1]
            return prior.noise.value.item() / math.prod(factor.variance.value.item() for factor in factors)

        return self._each(ratio)


def _with_given_values_fixed(kernel: Kernel) -> Kernel:
    kernel = copy.deepcopy(kernel)
    for part in kernel.modules():
        if isinstance(part, Parameter) and part.is_set and part.bounds is None:
            part.fixed = True
            part.requires_grad_(False)
    return kernel
