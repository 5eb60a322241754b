"""The rows that fit, predict and evaluate work on: a table or images, and their targets."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from kernwise.cli.options import Reading, source_name
from kernwise.cli.output import note
from kernwise.tables import Table
from kernwise.tables.files import read_images
from kernwise.tables.kinds import kind_of, written_kind


def read_inputs(path: str, reading: Reading) -> Table | np.ndarray:
    images = read_images(path)
    if images is None:
        return reading.read(path)
    note(f"Read {len(images):,} images of shape {images.shape[1:]} from {source_name(path)}.")
    return images


@dataclass(frozen=True)
class Examples:
    """The rows that have a target. ``labels`` is the table that holds the targets, and ``X`` has none of them."""

    X: Table | np.ndarray
    y: Table
    labels: Table
    skipped: int

    @classmethod
    def read(
        cls,
        path: str,
        reading: Reading,
        targets: Sequence[str],
        labels_path: str | None = None,
        missing: Sequence[str] = (),
    ) -> "Examples":
        """Read the inputs, with targets from the same table, from ``labels_path``, or from a named .npy file."""
        X = read_inputs(path, reading)
        whole_file = len(targets) == 1 and targets[0].endswith(".npy") and Path(targets[0]).is_file()
        if whole_file:
            labels_path = targets[0]
        if labels_path is not None:
            labels = reading.read(labels_path)
            if len(labels) != len(X):
                raise ValueError(f"{path} has {len(X):,} rows but {labels_path} has {len(labels):,}")
        elif isinstance(X, Table):
            labels = X
        else:
            raise ValueError("images need targets: pass --target FILE.npy, or --labels TABLE and --target COLUMN")
        names = labels.names if whole_file else labels.resolve(targets)
        if isinstance(X, Table) and labels is X:
            X = X.drop(names)

        y = labels[names].spelled(missing)
        for column in y.columns:
            if written_kind(column) in ("words", "date", "time"):
                raise ValueError(f"the target {column.name!r} must hold numbers, and its kind is {kind_of(column)!r}")
        known = np.asarray(~np.isnan([column.checked_numbers() for column in y.columns]).any(axis=0))
        if not known.any():
            raise ValueError(f"no row has a value for {' and '.join(map(repr, names))}")
        if known.all():
            return cls(X, y, labels, 0)
        skipped = int(np.count_nonzero(~known))
        note(f"Skipped {skipped:,} row{'s' * (skipped > 1)} without a target.")
        return cls(X[known], y[known], labels[known], skipped)
