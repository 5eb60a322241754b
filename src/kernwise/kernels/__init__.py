"""Covariance functions. A kernel only gives values; bases and solvers do the algebra."""

from kernwise.kernels.base import Columns, Constant, Kernel, Product, Sum
from kernwise.kernels.deep import Deep
from kernwise.kernels.distance import squared_distance
from kernwise.kernels.linear import Linear
from kernwise.kernels.parameter import Parameter
from kernwise.kernels.spectral import SpectralMixture
from kernwise.kernels.stationary import RBF, Matern, Periodic, RationalQuadratic, Stationary

__all__ = [
    "RBF",
    "Columns",
    "Constant",
    "Deep",
    "Kernel",
    "Linear",
    "Matern",
    "Parameter",
    "Periodic",
    "Product",
    "RationalQuadratic",
    "SpectralMixture",
    "Stationary",
    "Sum",
    "squared_distance",
]
