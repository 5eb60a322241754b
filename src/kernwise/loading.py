"""Opening a saved model."""

import copy
import os
from contextlib import suppress
from importlib import import_module
from typing import Any

import torch
from torch import Tensor, nn

from kernwise.devices import resolve_device
from kernwise.errors import ModelFileError
from kernwise.models.estimator import Regressor
from kernwise.storage import read_model


def load(path: str | os.PathLike[str], network: nn.Module | None = None, device: str = "auto") -> Any:
    """Open a model that ``save`` wrote. No code from the file is run.

    Parameters
    ----------
    path : str or path
        The file of a regressor, a ``MeanEmbedding`` or a ``PointwiseHSIC``.
    network : torch.nn.Module, optional
        For a model that was fitted with your own network: a module of the same architecture. A copy of it gets
        the saved weights.
    device : str
        Where the model predicts; ``"auto"`` takes a CUDA GPU if there is one.
    """
    model = open_model(path, network, device)
    if not isinstance(model, Regressor):
        return model
    from kernwise.estimators import as_estimator

    return as_estimator(model)


def open_model(path: str | os.PathLike[str], network: nn.Module | None = None, device: str = "auto") -> Any:
    """Return what :func:`load` does, but a regressor without scikit-learn's base classes."""

    def restore(name: str, weights: dict[str, Tensor]) -> nn.Module:
        if network is None:
            raise ModelFileError(f"{path} was fitted with your own network: use kw.load(path, network={name}(...))")
        module = copy.deepcopy(network)
        try:
            module.load_state_dict(weights, assign=True)
        except RuntimeError as error:
            raise ModelFileError(f"the network does not match the {name} saved in {path}: {error}") from error
        return module.eval().requires_grad_(False)

    # Building a layer draws its initial weights, which must not move the caller's random state.
    with torch.random.fork_rng(devices=[]), torch.no_grad():
        # Importing a class lets a file name it. Most files hold a regressor, which needs none of the statistics.
        with suppress(ModelFileError):
            return read_model(path, restore, resolve_device(device))
        import_module("kernwise.stats")
        return read_model(path, restore, resolve_device(device))
