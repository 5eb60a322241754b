"""Which pairs are joined: ``scores`` rate parents, ``ordering`` proposes a graph, and ``checks`` tests it."""
