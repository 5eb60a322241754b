"""A variable of a conditional test as the user gave it: its columns, and perhaps a kernel of its own."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from kernwise.kernels import Kernel
from kernwise.stats.samples import Sample
from kernwise.stats.serial import least_memory, memory
from kernwise.stats.space import as_tensor
from kernwise.stats.variables import Variable, variables
from kernwise.tables import Encoding
from kernwise.tables.table import Names

MAX_COLUMNS = 200


@dataclass(frozen=True)
class Source:
    """``axes`` are the ``columns`` with text, dates and times spread over the numbers that encode them.

    ``encoded`` holds the rows as ``kernel`` takes them, where there is one.
    """

    columns: list[Variable]
    axes: list[Variable]
    kernel: Kernel | None = None
    encoded: np.ndarray | None = None

    @classmethod
    def read(cls, sample: Sample, name: str, kernel: Any = None, categorical: Names = None) -> "Source":
        if kernel is not None and not isinstance(kernel, Kernel):
            raise ValueError(f"the kernel of {name} must be a kw.kernels object, not {kernel!r}")
        if kernel is None and (width := int(np.prod(sample.shape[1:]))) > MAX_COLUMNS:
            raise ValueError(f"{name} has {width:,} columns; a conditional test takes {MAX_COLUMNS} at most")
        if isinstance(sample, np.ndarray):
            matrix = np.asarray(sample, np.float64).reshape(len(sample), -1)
            columns = [Variable(name, values) for values in matrix.T]
            return cls(columns, columns, kernel, None if kernel is None else matrix)

        encoding, encoded = Encoding.learn(sample, features=sample.names, categorical=categorical)
        columns, axes = variables(sample, encoding, as_tensor(encoded)), []
        for position, column in enumerate(columns):
            if encoding.kinds[column.name] in ("text", "date", "time"):
                own = np.where(np.isnan(column.values), np.nan, encoded[:, encoding.sources == position].T)
                axes += [Variable(column.name, values) for values in own]
            else:
                axes.append(column)
        source = cls(columns, axes)
        if kernel is None or not (present := source.present).any():
            return source
        # Without the rows that have gaps, the encoding adds no column to mark them.
        complete = Encoding.learn(sample[present], features=sample.names, categorical=categorical)[1]
        return replace(source, kernel=kernel, encoded=complete[np.cumsum(present) - 1])

    @property
    def present(self) -> np.ndarray:
        """The rows that have a value in every column."""
        return ~np.any([np.isnan(column.values) for column in self.columns], axis=0)

    def take(self, rows: np.ndarray) -> "Source":
        columns, axes = ([v[rows] for v in some] for some in (self.columns, self.axes))
        return Source(columns, axes, self.kernel, None if self.encoded is None else self.encoded[rows])


def serial_lag(sources: list[Source], serial: bool | None) -> int:
    """Over how many rows the variables are autocorrelated; 0 where rows are to be taken as independent."""
    if serial is not None and not serial:
        return 0
    columns = [column for source in sources for column in source.columns]
    return max(memory(columns), least_memory(len(columns[0].values)) if serial else 0)
