"""A table that is too large for memory, kept on disk so that any share of it is a random sample."""

import mmap
import tempfile
import weakref
from collections.abc import Iterable

import numpy as np
import pyarrow as pa

from kernwise.tables.table import Table, joined_cells


class Shuffled:
    """The rows of ``chunks``, in a temporary file that has no name, so that not even a killed process leaves it.

    Each chunk is shuffled within itself, and a share takes the same stretch of each. So a file that is sorted gives
    the same kind of sample as one that is not.
    """

    def __init__(self, chunks: Iterable[Table]) -> None:
        self._file = tempfile.TemporaryFile()  # noqa: SIM115 - closed with this object
        weakref.finalize(self, self._file.close)
        rng, self._count = np.random.default_rng(0), 0
        self.names: list[str] = []
        # Where each batch starts in the file, and its types, which most batches share.
        self._batches: list[tuple[int, pa.Schema]] = []
        for chunk in chunks:
            self.names = self.names or chunk.names
            chunk = chunk[self.names]
            positions, origins = self._count + np.arange(len(chunk)), chunk.columns[0].origins
            # A file's rows know their places, skipped rows counted. A data frame's know only those within it.
            origins = positions if origins is None else np.maximum(origins, positions)
            arrays = [positions, origins, *chunk.to_arrow().columns]
            cells = pa.table(arrays, [str(place) for place in range(len(arrays))]).take(rng.permutation(len(chunk)))
            for batch in cells.combine_chunks().to_batches():
                schema = next((last for _, last in self._batches[-1:] if last == batch.schema), batch.schema)
                self._batches.append((self._file.tell(), schema))
                self._file.write(batch.serialize())
            self._count += len(chunk)
        self._file.flush()
        # The last chunk is read with all that the earlier ones proved about decimal marks and dates.
        self._pattern = Table.concat([chunk[:1], chunk[:1]])

    def __len__(self) -> int:
        return self._count

    def share(self, start: float, stop: float) -> tuple[Table, np.ndarray]:
        """The rows from ``start`` to ``stop``, both between 0 and 1, in the table's order, and their positions."""
        # The pages of a map count as the process's memory until it is closed, so each share has its own.
        content = pa.py_buffer(mmap.mmap(self._file.fileno(), 0, access=mmap.ACCESS_READ))
        stretches, jitters = [], np.random.default_rng(0).random(len(self._batches))
        for (place, schema), jitter in zip(self._batches, jitters, strict=True):
            batch = pa.ipc.read_record_batch(content[place:], schema)
            low, high = (int(edge * len(batch) + jitter) for edge in (start, stop))
            stretches.append(pa.table(batch.take(low + batch.column(0)[low:high].to_numpy().argsort())))
        cells = joined_cells(stretches)
        positions, origins = (column.to_numpy() for column in cells.columns[:2])
        return self._pattern.with_cells(cells.drop_columns(cells.column_names[:2]), origins=origins), positions
