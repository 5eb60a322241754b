"""From trained modules to the networks that predict, and back."""

import copy
from typing import Any

import torch
from torch import nn

from kernwise.arrays import moved
from kernwise.networks.architectures import PaperNetwork, SideBySide, TabularNetwork
from kernwise.prediction.networks import Perceptron


def frozen(module: nn.Module) -> Perceptron | nn.Module:
    """A copy for prediction. Our dense networks become plain float64 weights, so a row's batch leaves no trace."""
    module = copy.deepcopy(module).eval().requires_grad_(False)
    if any(isinstance(part, TabularNetwork | PaperNetwork) for part in module.modules()):
        module.double()
    if type(module) in (TabularNetwork, PaperNetwork):
        return moved(module.perceptron(), next(module.parameters()).device)  # type: ignore[operator]
    return module


def as_module(bodies: list[Any]) -> nn.Module:
    """A fitted model's feature networks as one torch module."""
    modules = [_rebuilt(body) if isinstance(body, Perceptron) else body for body in bodies]
    return modules[0] if len(modules) == 1 else SideBySide(modules)


def _rebuilt(network: Perceptron) -> nn.Module:
    width, columns = network.layers[0].weight.shape
    with torch.device("meta"):
        if (cosines := network.cosines) is None:
            module: Any = PaperNetwork(columns, deep=len(network.layers) > 3)
        else:
            outputs = len(network.bottleneck.bias) if network.bottleneck else None
            module = TabularNetwork(len(cosines.gate), width, len(network.layers), outputs, cosines.focus)
    weights = [] if cosines is None else [cosines.gate, cosines.frequency, cosines.phase, cosines.amplitude]
    weights += [part for layer in (*network.layers, network.bottleneck) if layer for part in (layer.weight, layer.bias)]
    tensors = (torch.as_tensor(weight).clone() for weight in weights)
    module.load_state_dict(dict(zip(module.state_dict(), tensors, strict=True)), assign=True)
    return module.eval().requires_grad_(False)
