"""The rows that a fit does not hold in memory: encoded once, and read again a part at a time."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import IO

import numpy as np
import torch

from kernwise.prediction.rows import Rows, as_rows
from kernwise.prediction.target import Target
from kernwise.tables import Encoding
from kernwise.training.dataset import Dataset, checksum
from kernwise.training.problem import Part, StreamedRows
from kernwise.training.progress import FitProgress
from kernwise.training.streaming.resident import ResidentRows


@dataclass
class EncodedParts:
    """The places and sizes of the parts in ``file``. Those that must not be trained on are ``withheld``."""

    file: IO[bytes]
    training: list[tuple[int, int]] = field(default_factory=list)
    withheld: list[tuple[int, int]] = field(default_factory=list)
    checksum: int = 0

    def add(
        self,
        resident: ResidentRows,
        encoding: Encoding,
        withholds: Callable[[Dataset], np.ndarray],
        progress: FitProgress,
    ) -> None:
        """Encode this process's parts. ``withholds`` marks the rows that would give the held-out ones away."""
        for data in resident.parts():
            arrays = [] if data is None else [encoding.transform(data.X), data.y, data.noise_std]
            is_withheld = np.zeros(0, bool) if data is None else withholds(data)
            for places, chosen in ((self.training, ~is_withheld), (self.withheld, is_withheld)):
                places.append((self.file.tell(), int(chosen.sum())))
                kept = [np.ascontiguousarray(array[chosen]) for array in arrays]
                for array in kept:
                    np.save(self.file, array)
                self.checksum = checksum(kept, self.checksum)
            progress.advance(1 / (len(resident.edges) - 1))

    def log_jacobian(self, column: int, target: Target) -> float:
        if not target.is_log:
            return 0.0
        ys = (self._read(place)[1][:, column] for place, count in self.training + self.withheld if count)
        return sum(target.log_jacobian(y) for y in ys)

    def streamed(self, column: int, target: Target, device: torch.device, count: int) -> StreamedRows:
        """The parts with the target in ``column``, for a team that has ``count`` rows in its training parts."""

        def part(place: int, size: int) -> Part:
            def load() -> Rows:
                x, y, noise_std = self._read(place)
                return Rows.encode(as_rows(x, device), target, y[:, column], noise_std[:, column])

            return size, load

        return StreamedRows([part(*where) for where in self.training], [part(*where) for where in self.withheld], count)

    def _read(self, place: int) -> list[np.ndarray]:
        self.file.seek(place)
        return [np.load(self.file) for _ in range(3)]
