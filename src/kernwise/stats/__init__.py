"""Kernel embeddings of distributions, and the tests and scores that are built on them."""

from kernwise.stats.criterion import hsic
from kernwise.stats.embedding import MeanEmbedding
from kernwise.stats.independence import independence_test
from kernwise.stats.mmd import mmd_squared
from kernwise.stats.phsic import PointwiseHSIC
from kernwise.stats.result import ColumnEffect, Result
from kernwise.stats.two_sample import two_sample_test
from kernwise.stats.witnesses import Witness, witness

__all__ = [
    "ColumnEffect",
    "MeanEmbedding",
    "PointwiseHSIC",
    "Result",
    "Witness",
    "hsic",
    "independence_test",
    "mmd_squared",
    "two_sample_test",
    "witness",
]
