"""The report of a causal graph."""

from typing import Any

import numpy as np

from kernwise.causal import Graph
from kernwise.causal.lags import lagged_name
from kernwise.report.columns import column_groups
from kernwise.report.page import Picture, Report, Section

_SHOWN_PAIRS = 500


def assumptions(graph: Graph) -> str:
    complete = "that no common cause of two variables is missing from the table, " * (not graph.hidden)
    steady = "that the rows are evenly spaced times under laws that do not change, " * bool(graph.lags)
    return (
        f"The graph assumes {complete}{steady}that there are no cycles{' within a row' * bool(graph.lags)}, and that "
        "effects do not cancel exactly. An absent edge means only that none was detected."
    )


def graph_report(title: str, graph: Graph) -> Report:
    caption = "An arrow points from cause to effect. A grey line is an edge whose direction the data leave open."
    if graph.hidden:
        caption = "A head marks a variable that does not cause the other, and a ring an end that the data leave open."
    caption += " A pale arrow is one of the less sure."
    caption += " A dashed edge recurs in fewer than half of the subsamples." * bool(graph.n_subsamples)

    def draw(ax: Any) -> None:
        height = 0.6 * len(graph.names) + 1 if graph.lags else 1.4 * np.sqrt(len(graph.names)) + graph.hidden
        ax.figure.set_figheight(np.clip(height, 3, 12))
        graph.plot(ax)

    picture = Picture(draw, caption, wide=True)
    sections = [Section("The graph", [assumptions(graph), *graph.notes], pictures=[picture])]
    if graph.edges:
        about = (
            "The confidence is that of the direction, if the assumptions hold. The p-value and the effect size, from 0 "
            "to 1, are those of the pair's weakest test of dependence, and say nothing of the direction."
        )
        about += f" It was sought again in {graph.n_subsamples} random halves of the rows." * bool(graph.n_subsamples)
        header, *rows = graph.edge_table()
        sections.append(Section("Edges", [about], [[name.capitalize() for name in header], *rows]))
    if graph.conflicts:
        about = "These point to a hidden cause, a cycle, a test that erred, or knowledge that is wrong."
        sections.append(Section("Conflicts", [about], [["Conflict"], *([text] for text in graph.conflicts)]))
    if absent := sorted((pair for pair in graph.pairs if not pair.edge), key=lambda p: np.nan_to_num(p.pvalue)):
        about = "The closest calls come first."
        about += f" These are {_SHOWN_PAIRS} of {len(absent):,}; --json lists all." * (len(absent) > _SHOWN_PAIRS)
        rows = [["Pair", "Why", "Given", "P-value", "Rows"]]
        for pair in absent[:_SHOWN_PAIRS]:
            test = [", ".join(pair.given) or "nothing", f"{pair.pvalue:.2g}", f"{pair.n_rows:,}"]
            rows.append(
                [f"{lagged_name(pair.a, pair.lag)}, {pair.b}", pair.reason, *(test if pair.n_rows else [""] * 3)]
            )
        sections.append(Section("Pairs without an edge", [about], rows))
    read = [(group, ", ".join(names)) for group, names in column_groups(graph.kinds, graph.left_out).items()]
    sections.append(Section("How the columns were read", table=[("Read as", "Columns"), *read]))
    return Report(title, f"Found {graph.summary()}.", sections)
