"""Predictions as rows of a table, for predict, evaluate and suggest."""

import io
import sys
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Any

from kernwise.cli.output import note

if TYPE_CHECKING:
    import numpy as np

    from kernwise.prediction.results import Summary
    from kernwise.tables import Table

_OTHER_FORMATS = (".xlsx", ".xls", ".npy", ".json", ".tsv", ".gz", ".zip", ".bz2", ".xz", ".zst")


def check_format(out: Path | None) -> None:
    if out is not None and out.suffix.lower() in _OTHER_FORMATS:
        raise ValueError(f"rows are written as CSV or Parquet, so --out cannot end in {out.suffix}")


def write_rows(tables: Iterable["Table"], out: Path | None) -> None:
    """Write tables end to end: to ``out`` in the format that its name tells, or as CSV to standard output."""
    from kernwise.storage import atomic_path
    from kernwise.tables.writing import write_csv, write_parquet

    if out is None:
        if isinstance(sys.stdout, io.TextIOWrapper):
            sys.stdout.reconfigure(encoding="utf-8", newline="")
        write_csv(tables, sys.stdout)
        return
    with atomic_path(out) as scratch:
        if out.suffix.lower() == ".parquet":
            rows = write_parquet(tables, scratch)
        else:
            with scratch.open("w", encoding="utf-8", newline="") as file:
                rows = write_csv(tables, file)
    note(f"Wrote {rows:,} rows to {out}.")


def per_target(attribute: Any) -> list[Any]:
    """Return a fitted attribute as a list, which it already is where a model has several targets."""
    return attribute if isinstance(attribute, list) else [attribute]


def note_outside(outside: int, rows: int) -> None:
    if outside:
        note(f"Outside the training data, so less reliable: {outside:,} of {rows:,} rows.")


def with_predictions(inputs: "Table | np.ndarray", summary: "Summary") -> "Table":
    import numpy as np
    import pyarrow as pa

    from kernwise.tables import Column, Table

    if not isinstance(inputs, Table):
        inputs = Table.from_arrays(["image"], [pa.array(np.arange(len(inputs)))])
    added = dict(summary)
    while any(name in inputs for name in added):
        added = {f"predicted_{name}": values for name, values in added.items()}
    return Table([*inputs.columns, *(Column.from_arrow(name, pa.array(values)) for name, values in added.items())])
