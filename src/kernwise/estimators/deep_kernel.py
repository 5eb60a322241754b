"""Deep kernel regression."""

from typing import TYPE_CHECKING, Any

import numpy as np

from kernwise.arrays import to_numpy
from kernwise.estimators.regressor import Regressor
from kernwise.estimators.settings import check_option
from kernwise.prediction.output import Output

if TYPE_CHECKING:
    from kernwise.training.settings import Settings


class DeepKernelRegressor(Regressor):
    """A Gaussian process on features that a network learns, with uncertainty calibrated on held-out rows.

    By default it fits a deep kernel and a plain GP, and keeps the one that predicts held-out rows better.
    ``kernel="matern"`` always takes that deep kernel. Any other ``kernel``, ``network="paper"`` or ``solver="kiss"``
    selects the published method: a narrow network and a kernel, trained jointly on the marginal likelihood.

    Parameters
    ----------
    kernel : "auto", "rbf", "matern", "spectral_mixture" or a kernel
        The kernel on the network's features.
    network : "auto", "paper" or torch.nn.Module
        Your own module takes float32 batches of standardised inputs, in the shape that X has, and returns
        (n, features). A copy of it is trained.
    solver : "auto", "exact", "kiss", "inducing", "neighbors", "fourier" or a solver
    effort : "fast", "balanced" or "best"
        "best" trains several networks, each for longer.
    target_transform : None or "log"
        "log" models log y, which keeps predictions and intervals positive.
    device : "auto", "cpu" or a CUDA device
    random_state : int, RandomState or None
    verbose : bool or "auto"
        Show progress on stderr. "auto" does so for long fits in a terminal.

    Attributes
    ----------
    kernel_, network_, solver_, choice_, validation_
        Each is a list where there are several targets. ``network_`` is ``None`` if the plain GP won.
    """

    def __init__(
        self,
        kernel: Any = "auto",
        network: Any = "auto",
        solver: Any = "auto",
        *,
        effort: str = "balanced",
        target_transform: str | None = None,
        device: Any = "auto",
        random_state: Any = 0,
        verbose: Any = "auto",
    ) -> None:
        self.kernel, self.network, self.solver = kernel, network, solver
        self.effort, self.target_transform = effort, target_transform
        self.device, self.random_state, self.verbose = device, random_state, verbose

    def _settings(self) -> "Settings":
        from torch.nn import Module

        check_option("network", self.network, ("auto", "paper"), Module)
        return self._checked("deep", network=self.network)

    @property
    def network_(self) -> Any:
        """The trained feature network, as a torch module that takes standardised inputs."""

        def module(output: Output) -> Any:
            if not (bodies := output.model.embedding and output.model.embedding.bodies):
                return None
            from kernwise.networks.conversion import as_module

            return as_module(bodies)

        return self._each(module)

    def transform(self, X: Any) -> np.ndarray:
        """The learned features (n, features), side by side for several targets. A plain GP's are its inputs."""
        with (predictor := self._fitted()).computing():
            x = predictor.query(X).x
            return np.hstack([to_numpy(output.model.features(x)) for output in predictor.outputs])

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        """The names of :meth:`transform`'s columns."""
        row = self._fitted().novelty.scaler.center[None]
        count = np.sum(self._each(lambda output: output.model.features(row).shape[1]))
        return np.array([f"feature{position}" for position in range(count)], dtype=object)
