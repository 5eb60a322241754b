"""A table that is too large for memory, kept on disk so that any share of it is a random sample."""

import itertools
import mmap
import tempfile
import weakref
from collections.abc import Iterable, Iterator

import numpy as np
import pyarrow as pa

from kernwise.tables.table import Table


class Shuffled:
    """The rows of ``chunks``, in a temporary file that has no name, so that not even a killed process leaves it.

    Each chunk is shuffled within itself, and a share takes the same stretch of each. So a file that is sorted gives
    the same kind of sample as one that is not.
    """

    def __init__(self, chunks: Iterable[Table]) -> None:
        self._file = tempfile.TemporaryFile()  # noqa: SIM115 - closed with this object
        weakref.finalize(self, self._file.close)
        self._rng, self._count = np.random.default_rng(0), 0
        self.names: list[str] = []
        batches = self._batches(chunks)
        first = next(batches)
        with pa.ipc.new_file(self._file, first.schema) as writer:
            for batch in itertools.chain([first], batches):
                writer.write_batch(batch.cast(first.schema))
        self._file.flush()

    def _batches(self, chunks: Iterable[Table]) -> Iterator[pa.RecordBatch]:
        for chunk in chunks:
            self.names = self.names or chunk.names
            chunk = chunk[self.names]
            order = self._rng.permutation(len(chunk))
            cells = chunk.to_arrow().take(order)
            yield from cells.add_column(0, "", pa.array(self._count + order)).combine_chunks().to_batches()
            self._count += len(chunk)
        # The last chunk is read with all that the earlier ones proved about decimal marks and dates.
        self._pattern = Table.concat([chunk[:1], chunk[:1]])

    def __len__(self) -> int:
        return self._count

    def share(self, start: float, stop: float) -> tuple[Table, np.ndarray]:
        """The rows from ``start`` to ``stop``, both between 0 and 1, in the table's order, and their positions."""
        # The pages of a map count as the process's memory until it is closed, so each share has its own.
        reader = pa.ipc.open_file(pa.py_buffer(mmap.mmap(self._file.fileno(), 0, access=mmap.ACCESS_READ)))
        stretches = []
        for index, jitter in enumerate(np.random.default_rng(0).random(reader.num_record_batches)):
            batch = reader.get_batch(index)
            low, high = (int(edge * len(batch) + jitter) for edge in (start, stop))
            stretches.append(batch.take(low + batch.column(0)[low:high].to_numpy().argsort()))
        cells = pa.Table.from_batches(stretches)
        positions = cells.column(0).to_numpy()
        return self._pattern.with_cells(cells.remove_column(0), origins=positions), positions
