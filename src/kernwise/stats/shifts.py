"""The Hilbert–Schmidt independence criterion, HSIC = tr(KHLH) / n², under every circular shift of y against x.

Shifts form a group, so they give an exact null like permutations do, and one Fourier transform yields all of them.
Independent rows are put in random order first, and a series keeps its own.
"""

import math
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from kernwise.arrays.cholesky import cholesky, half_solve
from kernwise.bases import block_rows, blocks, choose_pivots
from kernwise.stats.families import Family
from kernwise.stats.space import some_rows

# Up to this many rows every pair is evaluated. Beyond it, each side's kernels are projected on one basis.
MAX_QUADRATIC_ROWS = 1000
_LANDMARKS = 128
_BASIS_ROWS = 1000
_RANK = 80
_BINS = 1000


@dataclass(frozen=True)
class Shifted:
    """``values`` is (x kernels, y kernels, 1 + resamples), with the observed HSIC first.

    ``correlations`` is (x kernels, y kernels): the root of HSIC(x, y) / √(HSIC(x, x) HSIC(y, y)), where each term is
    less its mean over all pairings, so that it does not shrink with the rows.
    """

    values: np.ndarray
    correlations: np.ndarray


class _Matrices:
    """One side's centred kernel matrices, HKH."""

    def __init__(self, family: Family, rows: Tensor) -> None:
        self._matrices = torch.stack([_centred(matrix) for matrix in family.matrices(rows, rows)])
        self.traces = self._matrices.diagonal(0, 1, 2).mean(1)
        self.norms = self._matrices.flatten(1).norm(dim=1).square() / len(rows) ** 2

    def spectra(self, orders: Tensor) -> Tensor:
        """(frequencies, kernels × orders, diagonals) transforms of half of the wrapped diagonals in each row order."""
        n = orders.shape[1]
        entries = n * orders[:, None] + orders.repeat(1, 2).unfold(1, n, 1)[:, : n // 2 + 1]
        spectra = torch.cat([torch.fft.rfft(matrix.take(entries)) for matrix in self._matrices])
        return spectra.permute(2, 0, 1).contiguous()


def _centred(matrix: Tensor) -> Tensor:
    matrix = matrix - matrix.mean(0)
    return matrix.sub_(matrix.mean(1, keepdim=True))


def _all_pairs(x: _Matrices, y: _Matrices, orders: Tensor) -> Tensor:
    """Shifting y moves each diagonal of L along itself, so tr(KHLH) is a sum of cross-correlations."""
    n = orders.shape[1]
    first = x.spectra(orders[:1]).conj_physical_()
    # These diagonals also stand for their mirror images.
    first[:, :, 1 : (n + 1) // 2] *= 2
    values = []
    for part in orders.split(block_rows(n * n // 2)):
        products = (first @ y.spectra(part).mT).permute(1, 2, 0)
        values.append(torch.fft.irfft(products, n).reshape(len(x.traces), len(y.traces), -1))
    return torch.cat(values, 2) / n**2


class _Basis:
    """The leading eigenfunctions of the sum of one side's kernels, in which kernel i is φ(x)ᵀ shares[i] φ(x′)."""

    def __init__(self, family: Family, rows: Tensor, rng: np.random.Generator) -> None:
        self._family, self.rows, some = family, rows, some_rows(rows, _BASIS_ROWS, rng)
        pivots = choose_pivots(family.kernel, some, _LANDMARKS, tolerance=1e-6)
        self._points = some[pivots] if len(pivots) else some[:1]
        inner = self._cross(self._points)
        inner.diagonal().mul_(1 + 1e-8).add_(1e-300)
        whiten = half_solve(cholesky(inner), torch.eye(len(inner)).to(inner)).T
        cross = self._cross(some)
        self._mean = cross.mean(0)
        functions, strengths, axes = torch.linalg.svd((cross - self._mean) @ whiten, full_matrices=False)
        rank = min(int((strengths >= 1e-3 * strengths[0]).sum()), _RANK)
        self._map, functions = whiten @ axes[:rank].T, functions[:, :rank]
        held = torch.stack([functions.T @ matrix @ functions for matrix in family.matrices(some, some)])
        values, vectors = torch.linalg.eigh(held.sum(0))
        root = vectors * values.clamp(min=1e-12 * values[-1] + 1e-100).rsqrt() @ vectors.T
        self.shares = root @ held @ root
        spread = strengths[:rank] / math.sqrt(len(some))
        covariances = self.shares * torch.outer(spread, spread)
        self.traces, self.norms = covariances.diagonal(0, 1, 2).sum(1), covariances.square().sum((1, 2))

    def _cross(self, rows: Tensor) -> Tensor:
        first, *others = self._family.matrices(rows, self._points)
        return sum(others, first)

    def features(self, index: Tensor) -> Tensor:
        """The features of the rows at these positions, along a new last axis."""
        flat, features = index.flatten(), self._map.new_empty(index.numel(), self._map.shape[1])
        for part in blocks(len(flat), 4 * len(self._points)):
            features[part] = (self._cross(self.rows[flat[part]]) - self._mean) @ self._map
        return features.view(*index.shape, self._map.shape[1])


def _in_bases(x: _Basis, y: _Basis, first: Tensor, second: Tensor, bins: int, size: int) -> Tensor:
    """HSIC from C = ΦᵀΨ / n − φ̄ψ̄ᵀ, under shifts by whole ``bins`` of ``size`` rows. Rows left over stay paired."""
    n = len(first)
    phi, psi = x.features(first[bins * size :]), y.features(second[bins * size :])
    fixed, x_sum, y_sum = phi.T @ psi, phi.sum(0), psi.sum(0)
    spectrum = fixed.new_zeros(bins // 2 + 1, *fixed.shape, dtype=torch.complex128)
    for part in blocks(size, bins * _RANK, least=32):
        phi, psi = (
            torch.fft.rfft(side.features(order[: bins * size].view(bins, size)[:, part]), dim=0)
            for side, order in ((x, first), (y, second))
        )
        spectrum.baddbmm_(phi.mH, psi)
        x_sum, y_sum = x_sum + phi[0].real.sum(0), y_sum + psi[0].real.sum(0)
    values, offset = [], fixed - torch.outer(x_sum, y_sum) / n
    for products in torch.fft.irfft(spectrum, bins, dim=0).split(block_rows(fixed.numel() * len(x.shares))):
        covariances = (products + offset)[:, None] / n
        values.append((x.shares @ covariances).flatten(2) @ (covariances @ y.shares).flatten(2).mT)
    return torch.cat(values).permute(1, 2, 0)


def _shuffled(n: int, shape: tuple[int, int] | None, rng: np.random.Generator) -> np.ndarray:
    if shape is None:
        return rng.permutation(n)
    return np.append(rng.permutation(np.arange(math.prod(shape)).reshape(shape)), np.arange(math.prod(shape), n))


def shifted_hsic(
    families: list[Family],
    sides: list[Tensor],
    serial: bool,
    resamples: int,
    rng: np.random.Generator,
    shape: tuple[int, int] | None = None,
) -> Shifted:
    """The HSIC of each pair of kernels, as observed and under at most ``resamples`` other pairings of the rows.

    With a ``shape``, the first rows are so many bins of so many rows, which move as a whole. The others stay paired.
    """
    n, prepared = len(sides[0]), [(family, family.prepare(rows)) for family, rows in zip(families, sides, strict=True)]
    size = 1 if n <= MAX_QUADRATIC_ROWS else max(n // _BINS, 1)
    bins, size = shape or (n // size, size)
    # Where one round of shifts is too few, y is paired afresh for more. The rounds are exchangeable.
    rounds = 1 if serial else math.ceil((1 + resamples) / bins)
    orders = (torch.tensor(np.arange(n) if serial else _shuffled(n, shape, rng)) for _ in range(rounds))
    x: _Matrices | _Basis
    y: _Matrices | _Basis
    if n <= MAX_QUADRATIC_ROWS and shape is None:
        x, y = (_Matrices(*side) for side in prepared)
        values = _all_pairs(x, y, torch.stack(list(orders)).to(families[0].device))
    else:
        x, y = (_Basis(*side, rng) for side in prepared)
        first = next(orders)
        parts = [
            _in_bases(x, y, first, first, bins, size),
            *(_in_bases(x, y, first, order, bins, size) for order in orders),
        ]
        values = torch.cat(parts, 2)

    shared = values[:, :, 0] - torch.outer(x.traces, y.traces) / (n - 1)
    own = torch.outer(*((side.norms - side.traces.square() / (n - 1)).clamp(min=0) for side in (x, y))).sqrt()
    correlations = torch.where(own > 1e-9 * torch.outer(x.norms, y.norms).sqrt(), shared / own, 0).clamp(0, 1).sqrt()
    kept = np.append(0, 1 + rng.permutation(values.shape[2] - 1)[:resamples])
    return Shifted(values.numpy(force=True)[:, :, kept], correlations.numpy(force=True))
