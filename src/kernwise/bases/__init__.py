"""Finite bases Φ with ΦΦᵀ ≈ K, and the sums over rows that every scalable method is built on."""

from kernwise.bases.base import Basis
from kernwise.bases.fourier import FourierBasis, prior_functions
from kernwise.bases.grid import GridBasis
from kernwise.bases.inducing import InducingBasis, choose_pivots
from kernwise.bases.sums import block_rows, blocks, gram, joined

__all__ = [
    "Basis",
    "FourierBasis",
    "GridBasis",
    "InducingBasis",
    "block_rows",
    "blocks",
    "choose_pivots",
    "gram",
    "joined",
    "prior_functions",
]
