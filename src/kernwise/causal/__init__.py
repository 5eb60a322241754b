"""Causal discovery: from a table to a graph with its evidence, and the direction between two numbers."""

from kernwise.causal.direction import Direction, causal_direction
from kernwise.causal.discovery import discover
from kernwise.causal.graph import Graph, Pair

__all__ = ["Direction", "Graph", "Pair", "causal_direction", "discover"]
