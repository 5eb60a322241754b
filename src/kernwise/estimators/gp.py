"""Gaussian process regression."""

from typing import TYPE_CHECKING, Any

import numpy as np

from kernwise.arrays import namespace, to_numpy
from kernwise.estimators.regressor import Regressor
from kernwise.estimators.settings import check_count, number_or_auto, seed_from
from kernwise.kernels import Kernel, Parameter
from kernwise.prediction.embeddings import as_double
from kernwise.prediction.output import Output
from kernwise.solvers.base import sample_prior
from kernwise.solvers.exact import ExactPosterior
from kernwise.tables.reading.arrays import table_or_array

if TYPE_CHECKING:
    from kernwise.training.settings import Settings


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

    def _settings(self) -> "Settings":
        noise = self.noise if isinstance(self.noise, Parameter) else number_or_auto("noise", self.noise, least=0)
        return self._checked("gp", noise=noise, center=number_or_auto("mean", self.mean))

    @property
    def noise_(self) -> Any:
        """The noise variance, beyond any known for each row."""
        return self._each(
            lambda output: output.model.prior.noise.value.item()  # type: ignore[union-attr]
        )

    def sample_prior(self, X: Any, n_samples: int = 1, random_state: Any = 0) -> np.ndarray:
        """Functions (n, n_samples) from the prior: the learned one, or before a fit, the kernel that was given."""
        count, seed = check_count("n_samples", n_samples), seed_from(random_state)
        if "predictor_" in vars(self):
            with (predictor := self._fitted()).computing():
                x, generator = as_double(predictor.query(X).x), predictor.generator(seed)
                draws = [(out.target, sample_prior(out.model.kernel, x, count, generator)) for out in predictor.outputs]
                return predictor.stack((target.decode(to_numpy(values)) for target, values in draws), 1)
        rows = table_or_array(X)
        if not (isinstance(self.kernel, Kernel) and isinstance(rows, np.ndarray)):
            raise ValueError("before a fit, sample_prior needs a kernel object, such as RBF(1.0), and an array")
        x = self.kernel.as_rows(rows)
        with namespace(x).serving():
            values = to_numpy(sample_prior(self.kernel, x, count, namespace(x).generator(seed)))
        return values + (number_or_auto("mean", self.mean) or 0.0)

    def leave_one_out(self) -> tuple[np.ndarray, np.ndarray]:
        """Each training row's residual and its std, noise included, as predicted from all the other rows.

        They are in closed form, which needs the exact solver. With ``target_transform="log"`` they are in logs.
        """
        predictor = self._fitted()
        order = to_numpy(predictor.order)

        def closed_form(output: Output) -> tuple[np.ndarray, np.ndarray]:
            if not isinstance(posterior := output.model.posterior, ExactPosterior):
                raise ValueError(f"leave_one_out needs solver='exact', and the model uses {posterior.name!r}")
            residuals, variances = map(to_numpy, posterior.leave_one_out())
            positions = np.append(order.argsort(), np.arange(len(order), len(residuals)))
            return residuals[positions], np.sqrt(variances[positions])

        with predictor.computing():
            residuals, stds = predictor.stack_each(map(closed_form, predictor.outputs))
        return residuals, stds
