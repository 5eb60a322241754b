"""kernwise discover"""

import re
from collections.abc import Collection
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any

from cyclopts import Parameter

from kernwise.cli.options import (
    COLUMNS,
    READING,
    Columns,
    Data,
    Json,
    Names,
    Reading,
    ReportFile,
    notes_on,
    source_name,
)
from kernwise.cli.output import check_outputs, note, show

_LINK = re.compile(r"(?=(->|<-|--))")


def discover(
    data: Data,
    /,
    *,
    alpha: float = 0.05,
    hidden: Annotated[bool, Parameter(show_default=False)] = False,
    lags: int = 0,
    tier: Names = None,
    require: Names = None,
    forbid: Names = None,
    group: Names = None,
    max_depth: int | None = None,
    max_rows: int = 20_000,
    bandwidth: str = "auto",
    additive_noise: Annotated[bool, Parameter(show_default=False)] = False,
    subsamples: int = 0,
    serial: Annotated[bool | None, Parameter(negative="--no-serial")] = None,
    seed: int = 0,
    json: Json = False,
    dot: Path | None = None,
    report: ReportFile = None,
    columns: Columns = COLUMNS,
    reading: Reading = READING,
) -> None:
    """Find a causal graph of a table's columns.

    Parameters
    ----------
    alpha
        The level of each test.
    hidden
        Allow for common causes that are not in the table.
    lags
        Take the rows as evenly spaced times, the earliest first, and also seek causes up to this many rows back.
    tier
        Columns that nothing in a later --tier can cause, with commas between. Repeat it, the earliest first.
    require
        An arrow "a->b" or an edge "a--b" that the graph must have, in quotes. Repeat it for more.
    forbid
        An arrow "a->b" or an edge "a--b" that the graph must not have.
    group
        Several columns as one variable, as in place=latitude,longitude.
    max_depth
        No set of more columns than this separates a pair.
    max_rows
        Of a longer table, use this many rows, drawn at random.
    bandwidth
        auto learns the kernels; median or a number fixes them.
    additive_noise
        Also direct the edges between numbers on which a function with noise fits clearly better one way.
    subsamples
        Repeat the search on this many halves of the rows, to see how often each edge recurs.
    serial
        Whether rows depend on their neighbours, as in a time series, if that is misjudged.
    seed
        The seed of every random choice.
    dot
        Write the graph to this file, in Graphviz's language.
    """
    check_outputs([dot, report], [data])
    table = reading.read(data)
    groups = _groups(group or [])
    known = {*table.names, *groups}

    from kernwise import causal
    from kernwise.report.causal import assumptions, graph_report
    from kernwise.report.columns import column_groups
    from kernwise.storage import atomic_path

    graph = causal.discover(
        table,
        alpha,
        seed,
        tiers=[[text] if text in known else [name.strip() for name in text.split(",")] for text in tier or []],
        hidden=hidden,
        lags=lags,
        max_depth=max_depth,
        max_rows=max_rows,
        bandwidth=float(bandwidth) if re.fullmatch(r"\d*\.?\d+", bandwidth) else bandwidth,
        additive_noise=additive_noise,
        n_subsamples=subsamples,
        groups=groups,
        serial=serial,
        **_links("required", require or [], known),
        **_links("forbidden", forbid or [], known),
        **vars(columns),
    )
    notes = (line.replace("serial=False", "--no-serial").replace("; max_rows", "; --max-rows") for line in graph.notes)
    graph = replace(graph, notes=(*notes_on(table), *notes))
    for kind, names in column_groups(graph.kinds, {}).items():
        note(f"  {kind}: {', '.join(names)}")
    show(graph.to_json() if json else repr(graph))
    note(assumptions(graph))
    if dot is not None:
        with atomic_path(dot) as scratch:
            scratch.write_text(graph.to_dot(), encoding="utf-8")
        note(f"Wrote the graph to {dot}.")
    if report is not None:
        graph_report(f"What causes what in {source_name(data)}", graph).write(report)
        note(f"Wrote the report to {report}.")


def _groups(texts: list[str]) -> dict[str, list[str]]:
    groups: dict[str, list[str]] = {}
    for text in texts:
        name, _, members = map(str.strip, text.partition("="))
        if not (name and members):
            raise ValueError(f"--group takes a name and its columns, as in place=latitude,longitude, not {text!r}")
        groups.setdefault(name, []).append(members)
    return groups


def _links(kind: str, texts: list[str], known: Collection[str]) -> dict[str, Any]:
    arrows: list[tuple[str, str]] = []
    edges: list[tuple[str, str]] = []
    for text in texts:
        readings = [(text[: m.start()].strip(), m[1], text[m.start() + 2 :].strip()) for m in _LINK.finditer(text)]
        if not readings:
            raise ValueError(f'write an arrow as "a->b" and an edge as "a--b", with the quotes; {text!r} is neither')
        # A name may itself hold one of the signs.
        a, sign, b = max(readings, key=lambda reading: (reading[0] in known) + (reading[2] in known))
        (edges if sign == "--" else arrows).append((b, a) if sign == "<-" else (a, b))
    return {f"{kind}_arrows": arrows, f"{kind}_edges": edges}
