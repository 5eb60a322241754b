"""The regressors. ``kernwise.estimators`` adds scikit-learn's base classes to them."""

from kernwise.models.deep import DeepKernelRegressor
from kernwise.models.gp import GPRegressor
from kernwise.models.ridge import KernelRidge

__all__ = ["DeepKernelRegressor", "GPRegressor", "KernelRidge"]
