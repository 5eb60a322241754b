"""The rows that fit, predict and evaluate work on: a table or images, and their targets."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from kernwise.cli.options import Reading, source_name
from kernwise.cli.output import note
from kernwise.tables import Table
from kernwise.tables.encoding.targets import rows_with_targets
from kernwise.tables.reading.files import read_images


def read_inputs(path: str, reading: Reading, every_row: bool = False) -> Table | np.ndarray:
    images = read_images(path)
    if images is None:
        return reading.read(path, every_row)
    note(f"Read {len(images):,} images of shape {images.shape[1:]} from {source_name(path)}.")
    return images


def input_chunks(path: str, reading: Reading) -> Iterator[Table | np.ndarray]:
    """Yield what :func:`read_inputs` returns, with every row, in chunks if the file's format allows."""
    return iter([read_inputs(path, reading)]) if path.lower().endswith(".npy") else reading.chunks(path, every_row=True)


def _names_a_file(targets: Sequence[str]) -> bool:
    return len(targets) == 1 and targets[0].endswith(".npy") and Path(targets[0]).is_file()


def in_one_table(path: str, targets: Sequence[str], labels_path: str | None) -> bool:
    """Return whether inputs and targets are columns of one file that can be read in chunks."""
    return labels_path is None and not _names_a_file(targets) and not path.lower().endswith(".npy")


def _check_counts(rows: int, skipped: int, names: Sequence[str]) -> None:
    if not rows:
        raise ValueError(f"no row has a value for {' and '.join(map(repr, names))}")
    if skipped:
        note(f"Skipped {skipped:,} row{'s' * (skipped > 1)} without a target.")


@dataclass(frozen=True)
class Examples:
    """The rows that have a target. ``labels`` is the table that holds the targets, and ``X`` has none of them.

    In a chunk, ``earlier`` counts such rows in the chunks before it. ``skipped`` and the labels' notes cover those too.
    """

    X: Table | np.ndarray
    y: Table
    labels: Table
    skipped: int
    earlier: int = 0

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
        whole_file = _names_a_file(targets)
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
        examples = cls._known(X, labels, names, missing)
        _check_counts(len(examples.y), examples.skipped, names)
        return examples

    @classmethod
    def chunks(
        cls,
        path: str,
        reading: Reading,
        targets: Sequence[str],
        labels_path: str | None = None,
        missing: Sequence[str] = (),
    ) -> Iterator["Examples"]:
        """Yield what :meth:`read` returns, in chunks if one table holds inputs and targets. A chunk may be empty."""
        if not in_one_table(path, targets, labels_path):
            yield cls.read(path, reading, targets, labels_path, missing)
            return
        rows = skipped = 0
        notes: list[str] = []
        for chunk in reading.chunks(path):
            notes += chunk.notes
            table = Table(chunk.columns, notes)
            examples = cls._known(table, table, table.resolve(targets), missing)
            skipped += examples.skipped
            yield replace(examples, skipped=skipped, earlier=rows)
            rows += len(examples.y)
        _check_counts(rows, skipped, examples.y.names)

    @classmethod
    def _known(cls, X: Table | np.ndarray, labels: Table, names: list[str], missing: Sequence[str]) -> "Examples":
        if isinstance(X, Table) and labels is X:
            X = X.drop(names)
        y = labels[names].spelled(missing)
        known = rows_with_targets(y)
        if known.all():
            return cls(X, y, labels, 0)
        return cls(X[known], y[known], labels[known], int(np.count_nonzero(~known)))
