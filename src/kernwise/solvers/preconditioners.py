"""Bases of a grid in which the conjugate-gradient system is close to the identity.

Each is a T = R D^½, with RRᵀ = K_UU and a diagonal D ≈ (I + RᵀAR)⁻¹, where A = WᵀΣ⁻¹W.
"""

import math
from dataclasses import replace
from functools import reduce

import numpy as np
import scipy

from kernwise.arrays import Array, namespace, to_numpy
from kernwise.kernels import Kernel
from kernwise.kernels.base import GaussianTerm
from kernwise.solvers.lattice import Lattice

_MAX_AXIS_NODES = 2000
_CUTOFF = 1e-12


class Preconditioner:
    """``damping`` is D's diagonal. Grids are flat."""

    damping: np.ndarray

    def to_grid(self, v: np.ndarray) -> np.ndarray:
        """Tv."""
        raise NotImplementedError

    def from_grid(self, values: np.ndarray) -> np.ndarray:
        """Tᵀ values."""
        raise NotImplementedError


def preconditioner(lattice: Lattice, kernel: Kernel, x: Array, root: np.ndarray, mass: np.ndarray) -> Preconditioner:
    """``root`` is each row's 1/σ, and ``mass`` each node's share of Σ1/σ²."""
    terms = kernel.gaussian_terms(x) or []
    if len(terms) == 1 and terms[0].frequency is None and x.shape[1] > 1 and max(lattice.sizes) <= _MAX_AXIS_NODES:
        return Kronecker(lattice, terms[0], x, root)
    return Circulant(lattice, lattice.spectrum(kernel, x), float(mass @ mass / mass.sum()), namespace(x).thread_count())


class Circulant(Preconditioner):
    """Fourier modes, for any stationary kernel. D is exact for rows of an even ``density`` with no edge."""

    def __init__(self, lattice: Lattice, spectrum: np.ndarray, density: float, workers: int) -> None:
        self._sizes, self._workers = lattice.sizes, workers
        self._kept = spectrum * density > 1e-7 * min(1.0, spectrum.max() * density)
        damping = 1 / (1 + density * spectrum[self._kept])
        self._gain, self.damping = np.sqrt(spectrum[self._kept] * damping), damping.repeat(2)
        # A real transform holds half of the frequencies, and each inner one stands for its mirror image too.
        last = np.arange(spectrum.shape[-1])
        twice = np.where((last == 0) | (2 * last == self._sizes[-1]), 1.0, math.sqrt(2))
        self._twice = np.broadcast_to(twice, spectrum.shape)[self._kept]

    def to_grid(self, v: np.ndarray) -> np.ndarray:
        modes = np.zeros(self._kept.shape, complex)
        modes[self._kept] = self._gain / self._twice * v.view(complex)
        return scipy.fft.irfftn(modes, self._sizes, norm="ortho", workers=self._workers).ravel()

    def from_grid(self, values: np.ndarray) -> np.ndarray:
        modes = scipy.fft.rfftn(values.reshape(self._sizes), norm="ortho", workers=self._workers)
        return (self._gain * self._twice * modes[self._kept]).view(float)


class Kronecker(Preconditioner):
    """Products of each axis's modes, for the RBF. D is exact for rows whose columns are independent, edges and all."""

    def __init__(self, lattice: Lattice, term: GaussianTerm, x: Array, root: np.ndarray) -> None:
        self._bases, spectra = [], []
        total, variance = float(root @ root), float(term.variance)
        for axis, lengthscale in enumerate(np.broadcast_to(to_numpy(term.lengthscale), x.shape[1]).tolist()):
            line = replace(lattice, **{name: [values[axis]] for name, values in vars(lattice).items()})
            nodes = np.arange(line.sizes[0]) * line.steps[0] / lengthscale
            values, vectors = np.linalg.eigh(np.exp(-0.5 * (nodes[:, None] - nodes).clip(-12, 12) ** 2))
            kept = values > _CUTOFF * values[-1]
            factor, weights = vectors[:, kept] * np.sqrt(values[kept]), line.weights(x[:, [axis]])
            marginal = weights.T @ scipy.sparse.diags_array(root**2 / total) @ weights
            spectrum, rotation = np.linalg.eigh(factor.T @ (marginal @ factor))
            self._bases.append(factor @ rotation)
            spectra.append(spectrum.clip(min=0))
        self.damping = 1 / (1 + total * variance * reduce(np.multiply.outer, spectra).ravel())
        self._gain = np.sqrt(variance * self.damping)

    def to_grid(self, v: np.ndarray) -> np.ndarray:
        return reduce(
            lambda rest, basis: rest.reshape(basis.shape[1], -1).T @ basis.T, self._bases, self._gain * v
        ).ravel()

    def from_grid(self, values: np.ndarray) -> np.ndarray:
        return (
            self._gain * reduce(lambda rest, basis: rest.reshape(len(basis), -1).T @ basis, self._bases, values).ravel()
        )
