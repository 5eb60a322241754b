"""kernwise predict"""

import io
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Any

from kernwise.cli.options import READING, Data, ModelFile, Reading
from kernwise.cli.output import check_outputs, note

if TYPE_CHECKING:
    import numpy as np

    from kernwise.tables import Table

_NOT_CSV = (".parquet", ".xlsx", ".xls", ".npy", ".json", ".tsv", ".gz", ".zip", ".bz2", ".xz", ".zst")


def predict(
    model: ModelFile, data: Data, /, *, out: Path | None = None, level: float = 0.95, reading: Reading = READING
) -> None:
    """Write the input rows as CSV, with mean, std, lower, upper and outside added.

    Parameters
    ----------
    out
        The CSV file to write; standard output by default.
    level
        The probability that an actual value lies between lower and upper.
    """
    if not 0 < level < 1:
        raise ValueError(f"--level must lie between 0 and 1, as 0.95 does, and is {level:g}")
    if out is not None and out.suffix.lower() in _NOT_CSV:
        raise ValueError(f"predict writes CSV, so --out cannot end in {out.suffix}")
    check_outputs([out], [model, data])

    from kernwise.cli.examples import read_inputs
    from kernwise.loading import load
    from kernwise.storage import atomic_path
    from kernwise.tables.writing import write_csv

    inputs = read_inputs(data, reading)
    fitted = load(model)
    table = _with_predictions(inputs, summarise(fitted, inputs, level), fitted.target_names_)
    if out is None:
        if isinstance(sys.stdout, io.TextIOWrapper):
            sys.stdout.reconfigure(encoding="utf-8", newline="")
        write_csv(table, sys.stdout)
    else:
        with atomic_path(out) as scratch, scratch.open("w", encoding="utf-8", newline="") as file:
            write_csv(table, file)
        note(f"Wrote {len(table):,} rows to {out}.")


def summarise(model: Any, X: "Table | np.ndarray", level: float) -> dict[str, "np.ndarray"]:
    """Return mean, std, lower, upper and outside, each (n, targets), and say how many rows are outside."""
    summary = model.predict_summary(X, level=level)
    parts = {name: getattr(summary, name).reshape(len(X), -1) for name in ("mean", "std", "lower", "upper", "outside")}
    if outside := int(parts["outside"].any(axis=1).sum()):
        note(f"Outside the training data, so less reliable: {outside:,} of {len(X):,} rows.")
    return parts


def _with_predictions(
    inputs: "Table | np.ndarray", summary: dict[str, "np.ndarray"], targets: list[str] | None
) -> "Table":
    import numpy as np
    import pyarrow as pa

    from kernwise.tables import Column, Table

    if not isinstance(inputs, Table):
        inputs = Table.from_arrays(["image"], [pa.array(np.arange(len(inputs)))])
    count = summary["mean"].shape[1]
    prefixes = [""] if count == 1 else [f"{name}_" for name in targets or range(1, count + 1)]
    added = {
        prefix + name: summary[name][:, position]
        for position, prefix in enumerate(prefixes)
        for name in ("mean", "std", "lower", "upper")
    }
    added["outside"] = np.asarray(summary["outside"].any(axis=1))
    while any(name in inputs for name in added):
        added = {f"predicted_{name}": values for name, values in added.items()}
    return Table([*inputs.columns, *(Column.from_arrow(name, pa.array(values)) for name, values in added.items())])
