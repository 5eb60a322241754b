"""Learn kernels from data: predictions with honest uncertainty, and tests on distributions."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from kernwise import kernels as kernels
    from kernwise import plots as plots
    from kernwise import solvers as solvers
    from kernwise.advice import LeftOutWarning as LeftOutWarning
    from kernwise.causal import causal_direction as causal_direction
    from kernwise.causal import discover as discover
    from kernwise.errors import FitError as FitError
    from kernwise.errors import ModelFileError as ModelFileError
    from kernwise.estimators.scikit_learn import DeepKernelRegressor as DeepKernelRegressor
    from kernwise.estimators.scikit_learn import GPRegressor as GPRegressor
    from kernwise.estimators.scikit_learn import KernelRidge as KernelRidge
    from kernwise.loading import load as load
    from kernwise.stats import MeanEmbedding as MeanEmbedding
    from kernwise.stats import PointwiseHSIC as PointwiseHSIC
    from kernwise.stats import hsic as hsic
    from kernwise.stats import independence_test as independence_test
    from kernwise.stats import mmd_squared as mmd_squared
    from kernwise.stats import two_sample_test as two_sample_test
    from kernwise.stats import witness as witness
    from kernwise.tables import read_chunks as read_chunks
    from kernwise.tables import read_table as read_table

# Names resolve on first use, so that the command line starts without importing torch.
_HOMES = {
    "DeepKernelRegressor": "estimators.scikit_learn",
    "FitError": "errors",
    "GPRegressor": "estimators.scikit_learn",
    "KernelRidge": "estimators.scikit_learn",
    "LeftOutWarning": "advice",
    "ModelFileError": "errors",
    "causal_direction": "causal",
    "discover": "causal",
    "kernels": "kernels",
    "load": "loading",
    "plots": "plots",
    "solvers": "solvers",
    "read_chunks": "tables",
    "read_table": "tables",
    "MeanEmbedding": "stats",
    "PointwiseHSIC": "stats",
    "hsic": "stats",
    "independence_test": "stats",
    "mmd_squared": "stats",
    "two_sample_test": "stats",
    "witness": "stats",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'kernwise' has no attribute {name!r}")
    home = import_module(f"kernwise.{_HOMES[name]}")
    return home if name == _HOMES[name] else getattr(home, name)


def __dir__() -> list[str]:
    return __all__
