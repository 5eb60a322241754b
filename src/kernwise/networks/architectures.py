"""The built-in networks. Each maps scaled inputs to (n, features), a row at a time."""

import itertools
import math
from typing import Any

import torch
from torch import Tensor, nn

from kernwise.networks.seeding import drawn
from kernwise.networks.stored import StoredModule
from kernwise.prediction.networks import Cosines, Layer, Perceptron

_COSINES = 4
_AJAR = 0.02


class TabularNetwork(StoredModule):
    """SiLU layers on an embedding of each column: its value and four learned cosines, under a learned gate.

    The features are the last hidden layer, or a linear map of it to ``outputs`` numbers. With a ``focus`` on some
    columns, the others get no cosines, and their gates start all but shut.
    """

    learning_rate = 0.013

    def __init__(
        self,
        columns: int,
        width: int = 96,
        depth: int = 6,
        outputs: int | None = None,
        focus: list[int] | None = None,
        generator: torch.Generator | None = None,
    ) -> None:
        super().__init__()
        self.columns, self.width, self.depth, self.outputs, self.focus = columns, width, depth, outputs, focus
        gate = torch.full([columns], _AJAR)
        gate[focus or slice(None)] = 1.0
        self.gate, waves = nn.Parameter(gate), _COSINES * (len(focus) if focus else columns)
        self.frequency = nn.Parameter(1.5 * torch.randn(waves, generator=generator))
        self.phase = nn.Parameter(2 * math.pi * torch.rand(waves, generator=generator))
        self.amplitude = nn.Parameter(0.3 * torch.randn(waves, generator=generator))
        sizes = [columns + waves] + [width] * depth
        self.layers = nn.ModuleList(drawn(nn.Linear, generator, *pair) for pair in itertools.pairwise(sizes))
        self.bottleneck = nn.Identity() if outputs is None else drawn(nn.Linear, generator, width, outputs)

    def embedding_parameters(self) -> list[nn.Parameter]:
        return [self.gate, self.frequency, self.phase, self.amplitude]

    def perceptron(self) -> Perceptron:
        """What the network computes, on its current weights."""
        cosines = Cosines(self.gate, self.frequency, self.phase, self.amplitude, self.focus)
        bottleneck = None if self.outputs is None else _layer(self.bottleneck)
        return Perceptron(cosines, [_layer(layer) for layer in self.layers], "silu", bottleneck)

    def forward(self, x: Tensor) -> Tensor:
        return _in_full_precision(self.bottleneck, self.perceptron().hidden(x))


class PaperNetwork(StoredModule):
    """The ReLU networks of Wilson et al. (2016): d-1000-500-50-2, with a second 1000 if ``deep``."""

    learning_rate = 0.002

    def __init__(self, columns: int, deep: bool, generator: torch.Generator | None = None) -> None:
        super().__init__()
        self.columns, self.deep = columns, deep
        self.layers = _relu_stack([columns, *[1000] * (1 + deep), 500, 50], generator)
        self.bottleneck = drawn(nn.Linear, generator, 50, 2)

    def perceptron(self) -> Perceptron:
        return Perceptron(None, [_layer(layer) for layer in list(self.layers)[::2]], "relu", _layer(self.bottleneck))

    def forward(self, x: Tensor) -> Tensor:
        return _in_full_precision(self.bottleneck, self.perceptron().hidden(x))


class ConvNetwork(StoredModule):
    """A convolutional network for images of ``shape`` (h, w) or (c, h, w).

    With ``paper``, it is that of Wilson et al. (2016): two 5×5 convolutions with pooling, then 1000-500-50.
    Otherwise strided convolutions halve the image until it is at most 4 across, and two layers of 128 follow.
    The features are the last hidden layer, or a linear map of it to ``outputs`` numbers.
    """

    def __init__(
        self,
        shape: tuple[int, ...],
        paper: bool = False,
        outputs: int | None = None,
        generator: torch.Generator | None = None,
    ) -> None:
        super().__init__()
        self.shape, self.paper, self.outputs = tuple(shape), paper, outputs
        self.learning_rate = 0.002 if paper else 0.006
        channels, height, width = self._full_shape = (1, *shape)[-3:]
        layers: list[nn.Module] = []
        if paper:
            if min(height, width) < 16:
                raise ValueError(f"network='paper' needs images of at least 16×16, not {height}×{width}")
            for pair in ((channels, 20), (20, 50)):
                layers += [drawn(nn.Conv2d, generator, *pair, 5), nn.MaxPool2d(2), nn.ReLU()]
            flat = 50 * ((height - 12) // 4) * ((width - 12) // 4)
            layers += [nn.Flatten(), _relu_stack([flat, 1000, 500, 50], generator)]
        else:
            while not layers or max(height, width) > 4:
                size, wider = (3, 64) if layers else (5, 32)
                layers += [drawn(nn.Conv2d, generator, channels, wider, size, stride=2, padding=size // 2), nn.SiLU()]
                channels, height, width = wider, math.ceil(height / 2), math.ceil(width / 2)
            layers += [nn.Flatten(), drawn(nn.Linear, generator, channels * height * width, 128), nn.SiLU()]
            layers += [drawn(nn.Linear, generator, 128, 128), nn.SiLU()]
        self.layers = nn.Sequential(*layers)
        self.bottleneck = (
            nn.Identity() if outputs is None else drawn(nn.Linear, generator, 50 if paper else 128, outputs)
        )

    def forward(self, x: Tensor) -> Tensor:
        images = x.reshape(len(x), *self._full_shape).to(memory_format=torch.channels_last)
        return _in_full_precision(self.bottleneck, self.layers(images))


class SideBySide(nn.Module):
    """Several networks, with their features side by side."""

    def __init__(self, networks: list[nn.Module]) -> None:
        super().__init__()
        self.networks, self._registered = networks, nn.ModuleList(networks)

    def forward(self, x: Tensor) -> Tensor:
        return torch.cat([network(x).flatten(1) for network in self.networks], 1)


def _layer(module: Any) -> Layer:
    return Layer(module.weight, module.bias)


def _relu_stack(sizes: list[int], generator: torch.Generator | None) -> nn.Sequential:
    layers = [drawn(nn.Linear, generator, *pair) for pair in itertools.pairwise(sizes)]
    return nn.Sequential(*(part for layer in layers for part in (layer, nn.ReLU())))


def _in_full_precision(layer: nn.Module, hidden: Tensor) -> Tensor:
    """bfloat16 has 256 levels an octave: enough for a wide layer, whose errors average out, but not a narrow one."""
    with torch.autocast(hidden.device.type, enabled=False):
        return layer(hidden.float() if hidden.dtype == torch.bfloat16 else hidden)
