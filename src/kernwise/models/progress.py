"""The progress bar of a fit."""

import time
from types import TracebackType
from typing import Literal, Self

from rich.console import Console
from rich.progress import BarColumn, Progress, TextColumn, TimeElapsedColumn

_QUIET_SECONDS = 1.0


class FitProgress:
    """Shows the current stage on stderr: always if ``verbose``, or for ``"auto"`` on a terminal once a fit is long."""

    def __init__(self, verbose: bool | Literal["auto"] = False) -> None:
        self._console = Console(stderr=True) if verbose else None
        self._prints_lines = verbose is True and self._console is not None and not self._console.is_terminal
        self._bar = None
        if self._console is not None and self._console.is_terminal:
            columns = TextColumn("{task.description}"), BarColumn(), TimeElapsedColumn()
            self._bar = Progress(*columns, console=self._console, transient=True, redirect_stdout=False)
            self._task = self._bar.add_task("", total=1.0)
        self._start = time.monotonic()

    def stage(self, description: str) -> None:
        if self._prints_lines and self._console is not None:
            self._console.print(f"{description}...", highlight=False)
        if self._bar is not None:
            self._bar.update(self._task, description=description, completed=0)
        self.advance(0.0)

    def advance(self, share: float) -> None:
        """Add a share of the current stage."""
        if self._bar is not None:
            self._bar.advance(self._task, 0.99 * share)
            if time.monotonic() - self._start > _QUIET_SECONDS:
                self._bar.start()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: type | None, error: BaseException | None, trace: TracebackType | None) -> None:
        if self._bar is not None and self._bar.live.is_started:
            self._bar.stop()
