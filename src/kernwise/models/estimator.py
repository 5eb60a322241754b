"""What every regressor does around its recipe: check, hold out, encode, update and save."""

import copy
import os
from dataclasses import replace
from numbers import Integral
from typing import Any, Self

import numpy as np
import torch
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted
from torch import Tensor, nn

from kernwise.kernels import Kernel
from kernwise.models.checks import check_groups, check_noise, check_option, check_targets
from kernwise.models.devices import resolve_device
from kernwise.models.effort import EFFORTS
from kernwise.models.fitted import Checked
from kernwise.models.holdout import Split, hold_out
from kernwise.models.novelty import Novelty
from kernwise.models.output import Marginals, Output
from kernwise.models.prediction import Predictions, as_rows, seed_from
from kernwise.models.progress import FitProgress
from kernwise.models.results import Validation
from kernwise.models.solver_choice import SOLVERS
from kernwise.models.target import Target
from kernwise.models.task import Rows, Task
from kernwise.solvers import Solver
from kernwise.solvers.exact import MAX_ROWS
from kernwise.storage import write_model
from kernwise.tables import Encoding, column_names, time_order
from kernwise.tables.arrays import table_or_array

_STATE = ("encoding_", "target_names_", "_outputs", "_novelty", "_is_flat", "_order")
_MAX_VALIDATION_ROWS = 10_000
_COLUMN_OPTIONS = {"features", "drop", "categorical", "missing", "dates"}


class Regressor(Predictions, RegressorMixin, BaseEstimator):
    """A subclass has the settings below, and gives the recipe that fits one target as :meth:`_fit_target`."""

    kernel: Any
    solver: Any
    effort: str
    device: Any
    random_state: Any
    verbose: Any
    target_transform: str | None = None

    def _fit_target(self, task: Task) -> Checked:
        raise NotImplementedError

    def _prior_mean(self) -> float | None:
        """The constant that the GP returns to, or ``None`` for the training mean."""
        return None

    def _check_settings(self) -> None:
        check_option("kernel", self.kernel, ("auto", "rbf", "matern", "spectral_mixture"), Kernel)
        check_option("solver", self.solver, ("auto", *SOLVERS), Solver)
        check_option("effort", self.effort, EFFORTS)
        check_option("target_transform", self.target_transform, (None, "log"))

    @torch.inference_mode(False)
    def fit(self, X: Any, y: Any, noise_std: Any = None, groups: Any = None, **column_options: Any) -> Self:
        """Learn from the rows. If it fails, an earlier fit is kept.

        Parameters
        ----------
        X : (n, d) array, data frame, or images of shape (n, h, w) or (n, c, h, w)
        y : (n,) or (n, targets)
            Each target gets a model of its own.
        noise_std : float, (n,) or (n, targets), optional
            The known measurement noise of each row, in y's units.
        groups : (n,), optional
            Rows that belong together, such as one patient's. Whole groups are then held out, so that the
            uncertainty suits a new group.
        **column_options
            ``features``, ``drop``, ``categorical``, ``missing`` and ``dates`` overrule how columns are read.
        """
        self._check_settings()
        if unknown := set(column_options) - _COLUMN_OPTIONS:
            raise TypeError(f"fit takes no argument {unknown.pop()!r}; to weight rows, give their noise_std")
        device, seed = resolve_device(self.device), seed_from(self.random_state)
        n = len(table_or_array(X))
        given = check_targets(y, n)
        targets = given.reshape(n, -1)
        noise_stds = check_noise(noise_std, targets.shape)
        groups = check_groups(groups, n)
        timeline = time_order(X, targets, **column_options) if groups is None else None
        split = hold_out(targets, np.random.default_rng(seed), groups, timeline)
        encoding, x = Encoding.learn(X, targets, train=split.train_mask, **column_options)
        shape, order = x.shape[1:], split.order
        rows = as_rows(x[order], device)
        is_series = list(encoding.kinds.values()) in (["number"], ["date"])

        outputs = []
        devices = [device] if device.type == "cuda" else []
        with torch.random.fork_rng(devices), torch.no_grad(), FitProgress(self.verbose) as progress:
            novelty = Novelty.learn(rows, shape)
            for values, stds in zip(targets.T, noise_stds.T, strict=True):
                target = Target.learn(values, stds, self.target_transform == "log", self._prior_mean())
                data = _rows(rows, target, values[order], stds[order])
                task = Task(
                    data, len(split.train), shape, split.is_random, is_series, target.scale, novelty, seed, progress
                )
                for generator in (torch.default_generator, *(_cuda_generator(one) for one in devices)):
                    generator.manual_seed(seed)
                checked = self._fit_target(task)
                validation = _validation(checked, target, values, data, split)
                outputs.append(Output(checked.model, target, validation, target.log_jacobian(values)))
        self.encoding_, self.target_names_, self._is_flat = encoding, column_names(y), given.ndim == 1
        self._outputs, self._novelty = outputs, novelty
        # An exact posterior holds the rows in this order, which `leave_one_out` undoes.
        self._order = order if len(order) <= MAX_ROWS else order[:0]
        return self

    @torch.no_grad()
    def update(self, X: Any, y: Any, noise_std: Any = None) -> Self:
        """Condition on more rows. The encoding, network, kernel, noise and calibration stay as they are."""
        x = self._query(X).x
        targets = check_targets(y, len(x)).reshape(len(x), -1)
        if targets.shape[1] != len(self._outputs):
            raise ValueError(f"the model has {len(self._outputs)} targets, but y has {targets.shape[1]}")
        outputs = []
        for output, values, stds in zip(self._outputs, targets.T, check_noise(noise_std, targets.shape).T, strict=True):
            rows = _rows(x, output.target, values, stds)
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
        portable = copy.copy(self)
        portable.device = str(self.device)
        if not isinstance(self.random_state, Integral):
            portable.random_state = None
        write_model(path, portable, _weights)

    def stored_state(self) -> dict[str, Any]:
        check_is_fitted(self)
        return {name: getattr(self, name) for name in _STATE}

    def restore_state(self, state: dict[str, Any]) -> None:
        for name in _STATE:
            setattr(self, name, state[name])

    def _each(self, read: Any) -> Any:
        """``read(output)``, or a list of them where there are several targets."""
        check_is_fitted(self)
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
        return self.encoding_.n_columns_in

    @property
    def feature_names_in_(self) -> np.ndarray:
        if not self.encoding_.is_frame:
            raise AttributeError("the model was not fitted on named columns")
        return np.array(self.encoding_.columns, dtype=object)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.three_d_array = tags.target_tags.multi_output = True
        return tags


def _cuda_generator(device: torch.device) -> torch.Generator:
    return torch.cuda.default_generators[torch.cuda.current_device() if device.index is None else device.index]


def _rows(x: Tensor, target: Target, y: np.ndarray, noise_std: np.ndarray) -> Rows:
    return Rows(x, *(torch.as_tensor(part, device=x.device) for part in target.encode(y, noise_std)))


def _validation(checked: Checked, target: Target, y: np.ndarray, data: Rows, split: Split) -> Validation:
    last = slice(len(y) - min(len(checked.residuals), _MAX_VALIDATION_ROWS), None)
    rows, kept = split.order[last], slice(-_MAX_VALIDATION_ROWS, None)
    center = (data.y[last] - checked.residuals[kept]).numpy(force=True)
    marginals = Marginals(target, center, checked.variances[kept].numpy(force=True), np.zeros(len(rows)))
    interval = marginals.interval(checked.model.calibration.half_width(0.95))
    rule, seen = ("each row in turn", y) if checked.is_leave_one_out else (split.rule, y[split.train])
    return Validation(rule, rows, y[rows], marginals.mean, marginals.std(), *interval, seen.mean(), seen.std())


def _weights(network: Any) -> dict[str, Tensor]:
    if isinstance(network, Kernel) or not isinstance(network, nn.Module):
        raise ValueError(f"a model with your own {type(network).__name__} cannot be saved: a model file holds no code")
    return dict(network.state_dict())
