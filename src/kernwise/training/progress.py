"""The progress bar of a fit."""

import sys
import time
from types import TracebackType
from typing import Literal, Self

_QUIET_SECONDS = 1.0


class FitProgress:
    """Shows the current stage on stderr: always if ``verbose``, or for ``"auto"`` on a terminal once a fit is long."""

    def __init__(self, verbose: bool | Literal["auto"] = False) -> None:
        self._start, self._bar, self._prints_lines = time.monotonic(), None, False
        if not verbose:
            return
        # Imported here, so that predicting does not wait for it.
        from rich.console import Console

        console = Console(stderr=True)
        self._prints_lines = verbose is True and not console.is_terminal
        if console.is_terminal:
            from rich.progress import BarColumn, Progress, TextColumn, TimeElapsedColumn

            columns = TextColumn("{problem.description}"), BarColumn(), TimeElapsedColumn()
            self._bar = Progress(*columns, console=console, transient=True, redirect_stdout=False)
            self._task = self._bar.add_task("", total=1.0)

    def stage(self, description: str) -> None:
        if self._prints_lines:
            print(f"{description}...", file=sys.stderr)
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
