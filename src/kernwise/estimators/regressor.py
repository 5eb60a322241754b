"""What every regressor does around its recipe: check its settings, fit, update and save."""

import os
import threading
from numbers import Integral
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from kernwise.advice import offering
from kernwise.arrays.libraries import is_module
from kernwise.estimators.predictions import Predictions
from kernwise.estimators.settings import check_option, seed_from
from kernwise.kernels import Kernel
from kernwise.solvers import Solver
from kernwise.storage import write_model
from kernwise.storage.objects import arguments_of
from kernwise.tables import Encoding
from kernwise.tables.inference.choice import warn_left_out

if TYPE_CHECKING:
    from kernwise.training.settings import Settings
    from kernwise.training.streaming.resident import ResidentRows

_COLUMN_OPTIONS = {"features", "drop", "categorical", "missing", "dates"}
# What scikit-learn's base classes add.
_BORROWED = {"__sklearn_clone__", "__sklearn_tags__", "_get_metadata_request", "get_metadata_routing", "fit_transform"}
_BORROWED |= {"get_params", "score", "set_fit_request", "set_output", "set_params", "set_predict_request"}
_BORROWED |= {"set_score_request"}


class _UpdateLock:
    """A lock that a copy or a pickle of its model replaces with a new one."""

    def __init__(self) -> None:
        self.lock = threading.Lock()

    def __reduce__(self) -> tuple[type, tuple[()]]:
        return _UpdateLock, ()


class Regressor(Predictions):
    """What the three regressors share. With several targets, predictions gain a last axis with one entry for each."""

    kernel: Any
    solver: Any
    effort: str
    device: Any
    random_state: Any
    verbose: Any
    target_transform: str | None = None

    def _settings(self) -> "Settings":
        """The subclass's arguments, checked."""
        raise NotImplementedError

    def _checked(self, recipe: str, **own: Any) -> "Settings":
        from kernwise.training.effort import EFFORTS
        from kernwise.training.settings import Settings
        from kernwise.training.solver_choice import SOLVERS

        check_option("kernel", self.kernel, ("auto", "rbf", "matern", "spectral_mixture"), Kernel)
        check_option("solver", self.solver, ("auto", *SOLVERS), Solver)
        check_option("effort", self.effort, EFFORTS)
        check_option("target_transform", self.target_transform, (None, "log"))
        return Settings(recipe, self.kernel, self.solver, self.effort, is_log=self.target_transform == "log", **own)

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
        from kernwise.training.streaming.resident import read_resident

        self._settings()
        if unknown := set(column_options) - _COLUMN_OPTIONS:
            raise TypeError(f"fit takes no argument {unknown.pop()!r}; to weight rows, give their noise_std")
        if checkpoint is not None and not isinstance(self.random_state, Integral):
            raise ValueError("a fit can resume only if it repeats, so a checkpoint needs a number as random_state")
        resident, options = read_resident(
            X, y, noise_std, groups, column_options, self.solver, self.device, distributed
        )
        self.fit_resident(resident, checkpoint, **options)
        warn_left_out(self.encoding_.left_out)
        if checkpoint is not None and resident.team.rank == 0:
            Path(checkpoint).unlink(missing_ok=True)
        return self

    def fit_resident(
        self, resident: "ResidentRows", checkpoint: str | os.PathLike[str] | None, **column_options: Any
    ) -> None:
        """What :meth:`fit` does once it has the rows. It leaves the checkpoint in place."""
        from kernwise.training.fitting import fit_predictor

        seed = seed_from(self.random_state)
        self.predictor_ = fit_predictor(resident, self._settings(), column_options, seed, self.verbose, checkpoint)

    def update(self, X: Any, y: Any, noise_std: Any = None) -> Self:
        """Condition on more rows. The encoding, network, kernel, noise and calibration stay as they are.

        The arguments are as for :meth:`fit`, but in memory. It changes the model, and returns it. Updates from several
        threads take turns, and meanwhile other threads predict from the model as it was.
        """
        with vars(self).setdefault("_updating", _UpdateLock()).lock, (predictor := self._fitted()).computing():
            self.predictor_ = predictor.updated(predictor.query(X).x, y, noise_std, may_switch=self.solver == "auto")
        return self

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the model to one safetensors file, atomically. Open it with ``kernwise.load``.

        The file holds training rows, so a new one is readable by its owner alone.
        """
        stored: Any = object.__new__(self._stored_class())
        vars(stored).update(vars(self), predictor_=self._fitted(), device=str(self.device))
        if not isinstance(self.random_state, Integral):
            stored.random_state = None
        write_model(path, stored, _weights)

    def _stored_class(self) -> type:
        return type(self)

    def stored_state(self) -> dict[str, Any]:
        return {"predictor": self._fitted()}

    def restore_state(self, state: dict[str, Any]) -> None:
        self.predictor_ = state["predictor"]

    def as_scikit_learn(self) -> Any:
        """This very model, with scikit-learn's base classes: a change to either shows in both."""
        from kernwise.estimators.scikit_learn import EXTENDED

        if type(self) not in EXTENDED:
            return self
        twin: Any = object.__new__(EXTENDED[type(self)])
        twin.__dict__ = vars(self)
        return twin

    if not TYPE_CHECKING:

        def __getattr__(self, name: str) -> Any:
            # A model that was loaded without scikit-learn imports it when it is first used as one of its estimators.
            # It takes their class for good, since `set_output` works through that class's `transform`.
            if name in _BORROWED:
                self.__class__ = type(self.as_scikit_learn())
            return object.__getattribute__(self, name)

    def __repr__(self, **options: Any) -> str:
        if hasattr(type(self), "get_params"):
            return super().__repr__(**options)
        defaults, given = arguments_of(type(self)()), arguments_of(self)
        changed = (f"{name}={value!r}" for name, value in sorted(given.items()) if repr(value) != repr(defaults[name]))
        return f"{type(self).__name__}({', '.join(changed)})"

    @property
    def encoding_(self) -> Encoding:
        """How the columns become numbers: an :class:`Encoding`."""
        return self._fitted().encoding

    @property
    def target_names_(self) -> list[str] | None:
        """The targets' names, if they had any."""
        return self._fitted().target_names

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


def _weights(network: Any) -> dict[str, Any]:
    if not is_module(network):
        raise ValueError(f"a model with your own {type(network).__name__} cannot be saved: a model file holds no code")
    return dict(network.state_dict())
