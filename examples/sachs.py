"""Protein signalling (Sachs et al. 2005): the graph of 853 cells, beside the network that biologists accept.

    python examples/sachs.py DATA_FOLDER [PICTURE]

The folder holds causal/sachs_observational.csv and causal/sachs_graph_17.csv.
"""

import csv
import sys
from pathlib import Path

from matplotlib.figure import Figure

import kernwise as kw
from kernwise.plots.graphs import Stroke, causal_graph, graph_layout

folder = Path(sys.argv[1]) / "causal"
graph = kw.discover(folder / "sachs_observational.csv", n_subsamples=20)
print(graph)

with open(folder / "sachs_graph_17.csv", newline="") as file:
    accepted = {(row["Cause"], row["Effect"]) for row in csv.DictReader(file)}
hits = sum(bool(graph[arrow].edge) for arrow in accepted)
print(f"{hits} of its {len(graph.edges)} edges are among the {len(accepted)} accepted ones.")

figure = Figure(figsize=(11, 4), layout="constrained")
left, right = figure.subplots(1, 2)
places = graph_layout(graph.names, sorted(accepted | graph.directed | graph.undirected))
found = [Stroke(pair.a, pair.b, pair.edge, pair.confidence) for pair in graph.edges]
causal_graph(places, found, {}, left).set_title("Discovered")
causal_graph(places, [Stroke(*arrow) for arrow in sorted(accepted)], {}, right).set_title("Accepted")
figure.savefig(sys.argv[2] if len(sys.argv) > 2 else "sachs.png", dpi=90)
