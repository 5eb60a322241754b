"""The regressors with scikit-learn's base classes, as ``kernwise`` exports them.

Importing scikit-learn takes longer than loading a model and predicting with it. So commands and ``load`` use the
classes that these extend, which do the same work without it.
"""

from typing import Any

from sklearn.base import BaseEstimator, RegressorMixin, TransformerMixin
from sklearn.utils import Tags

from kernwise.estimators import deep_kernel, gp, ridge
from kernwise.estimators.regressor import Regressor


class _CountsLoaded(type):
    """A model that was loaded before scikit-learn was imported is an instance too."""

    def __instancecheck__(cls, instance: Any) -> bool:
        return issubclass(EXTENDED.get(type(instance), type(instance)), cls)


class _Estimator(Regressor, RegressorMixin, BaseEstimator, metaclass=_CountsLoaded):
    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.three_d_array = tags.target_tags.multi_output = True
        return tags

    def _stored_class(self) -> type:
        return next((plain for plain, own in EXTENDED.items() if own is type(self)), type(self))


class DeepKernelRegressor(TransformerMixin, deep_kernel.DeepKernelRegressor, _Estimator):
    __doc__ = deep_kernel.DeepKernelRegressor.__doc__
    # `set_output` reaches only a method that stands in the class itself.
    transform = deep_kernel.DeepKernelRegressor.transform


class GPRegressor(gp.GPRegressor, _Estimator):
    __doc__ = gp.GPRegressor.__doc__


class KernelRidge(ridge.KernelRidge, _Estimator):
    __doc__ = ridge.KernelRidge.__doc__


EXTENDED: dict[type, type] = {
    deep_kernel.DeepKernelRegressor: DeepKernelRegressor,
    gp.GPRegressor: GPRegressor,
    ridge.KernelRidge: KernelRidge,
}
