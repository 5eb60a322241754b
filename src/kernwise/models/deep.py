"""Deep kernel regression."""

from typing import Any

import numpy as np
import torch
from torch import nn

from kernwise.models.checks import check_fitted, check_option
from kernwise.models.contest import better_of_both, deep_alone
from kernwise.models.effort import EFFORTS
from kernwise.models.estimator import Regressor
from kernwise.models.fitted import Checked
from kernwise.models.joint import pretrain, train_jointly
from kernwise.models.solver_choice import solver_name
from kernwise.models.task import Task
from kernwise.storage import storable


@storable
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

    def _check_settings(self) -> None:
        super()._check_settings()
        check_option("network", self.network, ("auto", "paper"), nn.Module)

    def _fit_target(self, task: Task) -> Checked:
        effort = EFFORTS[self.effort]
        if self.kernel == "auto" and self.network == "auto" and solver_name(self.solver) != "kiss":
            return better_of_both(task, self.solver, effort)
        if len(task.rows) < 2:
            raise ValueError("a network cannot be trained on 1 sample")
        if self.kernel in ("auto", "matern") and self.network != "paper" and solver_name(self.solver) != "kiss":
            return deep_alone(task, self.network, self.solver, effort)
        pretrained = pretrain(task, self.network, self.solver, effort)
        return train_jointly(*pretrained, self.kernel, self.solver, effort.joint_steps).finish(task)

    @property
    def network_(self) -> Any:
        """The trained feature network, which takes standardised inputs."""
        return self._each(lambda output: output.model.network)

    @torch.no_grad()
    def transform(self, X: Any) -> np.ndarray:
        """The learned features (n, features), side by side for several targets. A plain GP's are its inputs."""
        x = self._query(X).x
        return torch.cat([output.model.features(x) for output in self._outputs], 1).numpy(force=True)

    @torch.no_grad()
    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        """The names of :meth:`transform`'s columns."""
        check_fitted(self)
        row = self._novelty.scaler.center[None]
        count = sum(output.model.features(row).shape[1] for output in self._outputs)
        return np.array([f"feature{position}" for position in range(count)], dtype=object)
