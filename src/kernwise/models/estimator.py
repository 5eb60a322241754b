"""What every regressor does around its recipe: check its settings, fit, update and save."""

import copy
import os
from dataclasses import replace
from functools import partial
from inspect import signature
from numbers import Integral
from pathlib import Path
from typing import Any, Self

import numpy as np
import torch
from torch import Tensor, nn

from kernwise.advice import offering
from kernwise.devices import resolve_device
from kernwise.kernels import Kernel
from kernwise.models.checks import check_fitted, check_noise, check_option, check_targets
from kernwise.models.effort import EFFORTS
from kernwise.models.fitted import Checked
from kernwise.models.fitting import Recipe, fit_sample
from kernwise.models.prediction import Predictions, seed_from
from kernwise.models.sample import Sample
from kernwise.models.shards import shard_of
from kernwise.models.solver_choice import SOLVERS, can_stream
from kernwise.models.target import Target
from kernwise.models.task import Rows, Task
from kernwise.solvers import Solver
from kernwise.solvers.exact import MAX_ROWS
from kernwise.storage import write_model
from kernwise.tables import Table
from kernwise.tables.inference.choice import drop_groups, warn_left_out
from kernwise.team import Team

_STATE = ("encoding_", "target_names_", "_outputs", "_novelty", "_is_flat", "_order")
_COLUMN_OPTIONS = {"features", "drop", "categorical", "missing", "dates"}


class Regressor(Predictions):
    """What the three regressors share. With several targets, predictions gain a last axis with one entry for each."""

    kernel: Any
    solver: Any
    effort: str
    device: Any
    random_state: Any
    verbose: Any
    target_transform: str | None = None

    def _fit_target(self, task: Task) -> Checked:
        """The subclass's recipe for one target."""
        raise NotImplementedError

    def _prior_mean(self) -> float | None:
        """The constant that the GP returns to, or ``None`` for the training mean."""
        return None

    def _check_settings(self) -> None:
        check_option("kernel", self.kernel, ("auto", "rbf", "matern", "spectral_mixture"), Kernel)
        check_option("solver", self.solver, ("auto", *SOLVERS), Solver)
        check_option("effort", self.effort, EFFORTS)
        check_option("target_transform", self.target_transform, (None, "log"))

    @offering(*_COLUMN_OPTIONS)
    def fit(
        self,
        X: Any,
        y: Any,
        noise_std: Any = None,
        groups: Any = None,
        *,
        checkpoint: str | os.PathLike[str] | None = None,
        distributed: bool = True,
        **column_options: Any,
    ) -> Self:
        """Learn from the rows. If it fails, an earlier fit is kept.

        Parameters
        ----------
        X : (n, d) array, data frame, images of shape (n, h, w) or (n, c, h, w), path, or iterator of data frames
            A file or an iterator may hold more than memory does. The next three arguments then name its columns.
        y : (n,) or (n, targets)
            Each target gets a model of its own.
        noise_std : float, (n,) or (n, targets), optional
            The known measurement noise of each row, in y's units.
        groups : (n,), optional
            Rows that belong together, such as one patient's. Whole groups are then held out, so that the
            uncertainty suits a new group.
        checkpoint : path, optional
            A file that keeps the fit's progress until it ends. The same call, made again, resumes from it.
        distributed : bool
            Inside a ``torch.distributed`` process group, all processes call ``fit`` and fit one model to the rows
            of all. ``False`` fits this process's rows alone.
        **column_options
            ``features``, ``drop``, ``categorical``, ``missing`` and ``dates`` overrule how columns are read.
        """
        self._check_settings()
        if unknown := set(column_options) - _COLUMN_OPTIONS:
            raise TypeError(f"fit takes no argument {unknown.pop()!r}; to weight rows, give their noise_std")
        if checkpoint is not None and not isinstance(self.random_state, Integral):
            raise ValueError("a fit can resume only if it repeats, so a checkpoint needs a number as random_state")
        device = resolve_device(self.device)
        team = Team.current(device) if distributed else Team(device)
        reading = {name: column_options.get(name) for name in ("missing", "dates")}
        shard = team.attempt(lambda: shard_of(X, y, noise_std, groups, can_stream(self.solver), **reading))
        sample = Sample.draw(shard, team, can_stream(self.solver))
        if isinstance(groups, str) and isinstance(sample.data.X, Table):
            column_options = drop_groups(sample.data.X, groups, column_options)
        self.fit_sample(sample, checkpoint, **column_options)
        warn_left_out(self.encoding_.left_out)
        if checkpoint is not None and team.rank == 0:
            Path(checkpoint).unlink(missing_ok=True)
        return self

    @torch.inference_mode(False)
    def fit_sample(self, sample: Sample, checkpoint: str | os.PathLike[str] | None, **column_options: Any) -> None:
        """What :meth:`fit` does once it has the rows. It leaves the checkpoint in place."""
        self._check_settings()
        fit = fit_sample(sample, self._recipe(), checkpoint, column_options)
        self.encoding_, self.target_names_, self._is_flat = fit.encoding, sample.data.names, sample.data.is_flat
        self._outputs, self._novelty = fit.outputs, fit.novelty
        # An exact posterior holds the rows in this order, which `leave_one_out` undoes.
        self._order = fit.order if len(fit.order) <= MAX_ROWS else fit.order[:0]

    def _recipe(self) -> Recipe:
        names = signature(type(self)).parameters.keys() - {"device", "random_state", "verbose"}
        shown = {name: getattr(self, name) for name in sorted(names)}
        modules = [value for value in shown.values() if isinstance(value, nn.Module)]
        return Recipe(
            target=partial(Target.learn, is_log=self.target_transform == "log", center=self._prior_mean()),
            fit=self._fit_target,
            settings=f"{type(self).__name__} {shown}",
            weights=[w.double().numpy(force=True) for module in modules for w in module.state_dict().values()],
            seed=seed_from(self.random_state),
            verbose=self.verbose,
        )

    @torch.no_grad()
    def update(self, X: Any, y: Any, noise_std: Any = None) -> Self:
        """Condition on more rows. The encoding, network, kernel, noise and calibration stay as they are.

        The arguments are as for :meth:`fit`, but in memory. It changes the model, and returns it.
        """
        x = self._query(X).x
        targets = check_targets(y, len(x)).reshape(len(x), -1)
        if targets.shape[1] != len(self._outputs):
            raise ValueError(f"the model has {len(self._outputs)} targets, but y has {targets.shape[1]}")
        outputs = []
        for output, values, stds in zip(self._outputs, targets.T, check_noise(noise_std, targets.shape).T, strict=True):
            rows = Rows.encode(x, output.target, values, stds)
            if noise_std is None:
                rows = replace(rows, known=rows.known + output.target.known)
            model = output.model.update(rows, may_switch=self.solver == "auto")
            log_jacobian = output.log_jacobian + output.target.log_jacobian(values)
            outputs.append(replace(output, model=model, log_jacobian=log_jacobian))
        novelty = copy.deepcopy(self._novelty)
        novelty.cover(x)
        self._outputs, self._novelty = outputs, novelty
        return self

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the model to one safetensors file, atomically. Open it with ``kernwise.load``."""
        write_model(path, self._portable(), _weights)

    def _portable(self) -> "Regressor":
        portable = copy.copy(self)
        portable.device = str(self.device)
        if not isinstance(self.random_state, Integral):
            portable.random_state = None
        return portable

    def stored_state(self) -> dict[str, Any]:
        check_fitted(self)
        return {name: getattr(self, name) for name in _STATE}

    def restore_state(self, state: dict[str, Any]) -> None:
        for name in _STATE:
            setattr(self, name, state[name])

    def _each(self, read: Any) -> Any:
        """``read(output)``, or a list of them where there are several targets."""
        check_fitted(self)
        return self._per_target([read(output) for output in self._outputs])

    @property
    def kernel_(self) -> Any:
        """The learned kernel, on the encoded inputs in their own units."""
        return self._each(lambda output: output.model.kernel)

    @property
    def solver_(self) -> Any:
        """The name of the solver in use."""
        return self._each(lambda output: output.model.posterior.name)

    @property
    def choice_(self) -> Any:
        """The chosen model, in words."""
        return self._each(lambda output: f"{output.model.choice}, with the {output.model.posterior.name} solver")

    @property
    def validation_(self) -> Any:
        """The predictions for the held-out rows: a :class:`Validation`."""
        return self._each(lambda output: output.validation)

    @property
    def log_marginal_likelihood_value_(self) -> float:
        """log p(y) in y's units, before calibration, summed over the targets."""
        with torch.no_grad():
            return float(np.sum(self._each(lambda output: output.model.log_likelihood + output.log_jacobian)))

    @property
    def n_features_in_(self) -> int:
        """The number of columns that ``fit`` was given, used or not."""
        return self.encoding_.n_columns_in

    @property
    def feature_names_in_(self) -> np.ndarray:
        """The names of those columns, if they had names."""
        if not self.encoding_.is_frame:
            raise AttributeError("the model was not fitted on named columns")
        return np.array(self.encoding_.columns, dtype=object)


def _weights(network: Any) -> dict[str, Tensor]:
    if isinstance(network, Kernel) or not isinstance(network, nn.Module):
        raise ValueError(f"a model with your own {type(network).__name__} cannot be saved: a model file holds no code")
    return dict(network.state_dict())
