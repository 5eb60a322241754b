"""Opening a saved model."""

import copy
import os
import sys
from typing import Any

from kernwise.arrays import needs_torch
from kernwise.errors import ModelFileError
from kernwise.estimators.regressor import Regressor
from kernwise.storage import read_model


def load(path: str | os.PathLike[str], network: Any = None, device: str = "auto") -> Any:
    """Open a model that ``save`` wrote. No code from the file is run.

    Loading and predicting import neither torch nor scikit-learn, unless the model has a part that is written in torch:
    a network for images, or a network, kernel or solver of your own.

    Parameters
    ----------
    path : str or path
        The file of a regressor, a ``MeanEmbedding`` or a ``PointwiseHSIC``.
    network : torch.nn.Module, optional
        For a model that was fitted with your own network: a module of the same architecture. A copy of it gets
        the saved weights.
    device : "auto", "cpu" or a CUDA device
        Where a regressor predicts. "auto" is the CPU, but a model that needs torch takes a CUDA GPU if there is one.
    """

    def restore(name: str, weights: dict[str, Any]) -> Any:
        if network is None:
            raise ModelFileError(f"{path} was fitted with your own network: use kw.load(path, network={name}(...))")
        module = copy.deepcopy(network)
        try:
            module.load_state_dict(weights, assign=True)
        except RuntimeError as error:
            raise ModelFileError(f"the network does not match the {name} saved in {path}: {error}") from error
        return module.eval().requires_grad_(False)

    try:
        model = read_model(path, restore)
        is_on_numpy = device in ("auto", "cpu") and not needs_torch(getattr(model, "predictor_", None))
        place = "cpu" if is_on_numpy else _resolved(device)
    except ModuleNotFoundError as error:
        if error.name != "torch":
            raise
        raise ModelFileError(
            f"{path} needs torch, for one of its parts or for that device: pip install torch"
        ) from error
    if not isinstance(model, Regressor):
        return model
    try:
        model.predictor_.check()
    except (LookupError, TypeError, AttributeError, ValueError) as error:
        raise ModelFileError(f"{path} is damaged: its parts do not fit together ({error})") from error
    model.predictor_ = model.predictor_.placed(place)
    # With scikit-learn already imported, its base classes cost nothing.
    return model.as_scikit_learn() if sys.modules.get("sklearn") else model


def _resolved(device: str) -> Any:
    from kernwise.devices import resolve_device

    return resolve_device(device)
