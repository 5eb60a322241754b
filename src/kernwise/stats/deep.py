"""Networks that are trained for a test's power on half of the rows. The test then runs on the other half."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from torch import Tensor

from kernwise.networks import ConvNetwork, TabularNetwork, learn_scaler
from kernwise.prediction.networks import run_in_blocks
from kernwise.stats.families import check_one_choice
from kernwise.stats.space import Space

DEEP = "deep kernel trained on half of the rows"
_MIN_ROWS = 20
_EPOCHS = 18
_STEPS = 30, 1500
_BATCH = 100
_SNAPSHOTS = 6
_RATE = 0.003
# The labels say little about any one row, so a network soon memorises them. Noise on its standardised inputs
# prevents that, and images bear much more of it, since their pixels repeat each other.
_IMAGE_NOISE, _TABLE_NOISE = 1.3, 0.3
_TAIL = 0.7


def is_deep(kernel: Any, bandwidth: Any) -> bool:
    """Whether a test is asked to train its kernel."""
    if asked := isinstance(kernel, str) and kernel == "deep":
        check_one_choice(bandwidth, kernel)
    return asked


def _halves(n: int, serial: bool, rng: np.random.Generator, train: np.ndarray | None = None) -> list[Tensor]:
    """The rows to train on, which the mask ``train`` may dictate, and the rest."""
    if n < _MIN_ROWS:
        raise ValueError(f"kernel='deep' needs at least {_MIN_ROWS} rows in a sample, not {n}")
    if train is not None:
        return [torch.tensor(np.flatnonzero(rows)) for rows in (train, ~train)]
    return list(torch.tensor(np.arange(n) if serial else rng.permutation(n)).tensor_split(2))


def _trained_outputs(
    sides: list[tuple[Space, Tensor]],
    outputs: int,
    loss: Callable[..., Tensor],
    train: Tensor,
    test: Tensor,
    rng: np.random.Generator,
) -> list[Tensor]:
    """Each side's network at the ``test`` rows, averaged over training. ``loss`` takes a batch and its outputs."""
    steps = int(np.clip(_EPOCHS * len(train) // _BATCH, *_STEPS))
    generator = torch.Generator().manual_seed(int(rng.integers(2**31)))
    with torch.enable_grad():
        parts: list[tuple[torch.nn.Module, Tensor, float]] = []
        for space, rows in sides:
            shape = space.encoding.image_shape
            inputs = run_in_blocks(learn_scaler(rows, shape or rows.shape[1:], limit=4.0), rows).float()
            network: torch.nn.Module = (
                ConvNetwork(shape, outputs=outputs, generator=generator)
                if shape
                else TabularNetwork(rows.shape[1], 64, 2, outputs, generator=generator)
            )
            parts.append((network.float(), inputs, _IMAGE_NOISE if shape else _TABLE_NOISE))
        optimizer = torch.optim.AdamW([p for network, *_ in parts for p in network.parameters()], _RATE, fused=True)
        totals = [torch.zeros(len(test), outputs, dtype=torch.float64) for _ in parts]
        for step in range(steps):
            batch = train[rng.choice(len(train), min(_BATCH, len(train)), replace=False)]
            optimizer.zero_grad()
            noisy = (
                network(torch.normal(inputs[batch], noise, generator=generator)) for network, inputs, noise in parts
            )
            loss(batch, *noisy).backward()
            optimizer.step()
            if (steps - 1 - step) % math.ceil(steps / _SNAPSHOTS) == 0:
                for total, (network, inputs, _) in zip(totals, parts, strict=True):
                    total += _standardised(run_in_blocks(network, inputs[test]).double())
    return list(map(_standardised, totals))


def _standardised(values: Tensor) -> Tensor:
    spread = values.std(0)
    return torch.where(spread > 1e-5 * values.abs().amax(0), (values - values.mean(0)) / spread, 0)


def witness_features(
    space: Space, rows: Tensor, m: int, serial: bool, rng: np.random.Generator, mask: np.ndarray | None = None
) -> tuple[Tensor, int]:
    """Three features of the held-out rows that are higher in the first sample, and how many rows are the first's.

    They are a learned witness f and its two tails, which find a small group that only one sample has. Regressing
    the labels by least squares maximises the signal-to-noise ratio of f's mean difference (Kübler et al. 2022).
    """
    masks = [None, None] if mask is None else np.split(mask, [m])
    first, second = _halves(m, serial, rng, masks[0]), _halves(len(rows) - m, serial, rng, masks[1])
    train, test = (torch.cat([own, m + other]) for own, other in zip(first, second, strict=True))
    labels = _standardised((torch.arange(len(rows)) < m).float())
    [f] = _trained_outputs([(space, rows)], 1, lambda at, f: (f[:, 0] - labels[at]).square().mean(), train, test, rng)
    return torch.cat([f, (f - _TAIL).clamp(min=0), (f + _TAIL).clamp(max=0)], 1), len(first[1])


def dependent_features(
    sides: list[tuple[Space, Tensor]], serial: bool, rng: np.random.Generator, mask: np.ndarray | None = None
) -> list[np.ndarray]:
    """Two features of x and two of y at the held-out rows, trained so that fᵀg fits p(x, y) / p(x)p(y) − 1."""

    def loss(_: Tensor, f: Tensor, g: Tensor) -> Tensor:
        f, g = f - f.mean(0), g - g.mean(0)
        return 0.5 * (f @ g.T).square().mean() - (f * g).sum(1).mean()

    train, test = _halves(len(sides[0][1]), serial, rng, mask)
    return [features.numpy() for features in _trained_outputs(sides, 2, loss, train, test, rng)]
