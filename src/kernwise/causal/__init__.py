"""Causal discovery: from tests of conditional independence to a graph with its evidence."""

from kernwise.causal.discovery import discover
from kernwise.causal.graph import Graph, Pair

__all__ = ["Graph", "Pair", "discover"]
