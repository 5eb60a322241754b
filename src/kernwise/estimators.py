"""The regressors as scikit-learn estimators.

Importing scikit-learn takes half as long as importing torch, so commands use the classes in ``models``, which do the
same work without it.
"""

from typing import Any

from sklearn.base import BaseEstimator, RegressorMixin, TransformerMixin
from sklearn.utils import Tags

from kernwise import models
from kernwise.models.estimator import Regressor


class _Estimator(Regressor, RegressorMixin, BaseEstimator):
    def _portable(self) -> Regressor:
        return _recast(super()._portable(), _MODELS)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.three_d_array = tags.target_tags.multi_output = True
        return tags


class DeepKernelRegressor(TransformerMixin, models.DeepKernelRegressor, _Estimator):
    __doc__ = models.DeepKernelRegressor.__doc__
    # `set_output` reaches only a method that stands in the class itself.
    transform = models.DeepKernelRegressor.transform


class GPRegressor(models.GPRegressor, _Estimator):
    __doc__ = models.GPRegressor.__doc__


class KernelRidge(models.KernelRidge, _Estimator):
    __doc__ = models.KernelRidge.__doc__


_MODELS: dict[type, type] = {
    DeepKernelRegressor: models.DeepKernelRegressor,
    GPRegressor: models.GPRegressor,
    KernelRidge: models.KernelRidge,
}


def as_estimator(model: Regressor) -> Regressor:
    """Turn a regressor that was read from a file into the estimator of the same name."""
    return _recast(model, {plain: estimator for estimator, plain in _MODELS.items()})


def _recast(model: Any, classes: dict[type, type]) -> Any:
    model.__class__ = classes.get(type(model), type(model))
    return model
