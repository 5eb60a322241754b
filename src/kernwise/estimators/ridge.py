"""Kernel ridge regression, as a GP's mean."""

import math
from typing import TYPE_CHECKING, Any

from kernwise.estimators.regressor import Regressor
from kernwise.estimators.settings import number_or_auto

if TYPE_CHECKING:
    from kernwise.training.settings import Settings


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

    def _settings(self) -> "Settings":
        alpha = number_or_auto("alpha", self.alpha, least=0)
        return self._checked("ridge", alpha=alpha, center=None if alpha is None else 0.0)

    @property
    def alpha_(self) -> Any:
        """The penalty, as given or as learned."""

        def ratio(output: Any) -> float:
            prior = output.model.prior
            factors = [] if prior.kernel is output.model.kernel else prior.kernel.parts[:-1]
            return prior.noise.value.item() / math.prod(factor.variance.value.item() for factor in factors)

        return self._each(ratio)
