"""The state of a long computation, kept in a file so that it can resume."""

import os
import time
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from kernwise.errors import ModelFileError
from kernwise.storage.atomic import check_writable
from kernwise.storage.modelfile import read_model, write_model

SECONDS_BETWEEN_WRITES = 2.0
# Writing takes at most this share of the time.
_WRITING_SHARE = 0.02


@dataclass
class Checkpoint:
    """The ``states`` of a computation's stages, in the order in which they ran. Without a ``path`` nothing is written.

    The ``fingerprint`` stands for everything that the computation depends on.
    """

    path: Path | None = None
    fingerprint: str = ""
    states: list[Any] = field(default_factory=list)

    def __post_init__(self) -> None:
        self._stage, self._due = -1, time.monotonic() + SECONDS_BETWEEN_WRITES

    @classmethod
    def open(cls, path: str | os.PathLike[str], fingerprint: str, device: Any) -> "Checkpoint":
        """Resume from ``path`` if this computation wrote it. Another's checkpoint is replaced, but no other file."""
        check_writable(path)
        if not Path(path).exists():
            return cls(Path(path), fingerprint)
        try:
            found = read_model(path, device=device)
        except ModelFileError:
            found = None
        if not (isinstance(found, dict) and found.keys() == {"fingerprint", "states"}):
            raise ValueError(f"{path} is not a checkpoint, and would be overwritten: move it, or delete it")
        return cls(Path(path), fingerprint, found["states"] if found["fingerprint"] == fingerprint else [])

    def begin(self) -> Any:
        """Start the next stage, and return the state that it had reached, or ``None``."""
        self._stage += 1
        if self._stage == len(self.states):
            self.states.append(None)
        return self.states[self._stage]

    def keep(self, state: Any) -> None:
        """Record the current stage's state, and write the file if that is due."""
        self.states[self._stage] = state
        if self.path is not None and (start := time.monotonic()) >= self._due:
            write_model(self.path, {"fingerprint": self.fingerprint, "states": self.states})
            self._due = start + max(SECONDS_BETWEEN_WRITES, (time.monotonic() - start) / _WRITING_SHARE)
