"""The list of commands, and what happens when one fails."""

import atexit
import gc
import os
import signal
import sys
import warnings
from collections.abc import Callable, Sequence
from inspect import signature
from typing import Any, NoReturn

from cyclopts import App, CycloptsError, Parameter

from kernwise.advice import advice_of
from kernwise.cli import compare, demo, depend, discover, evaluate, fit, pairs, predict, suggest
from kernwise.cli.output import note
from kernwise.errors import FitError

COMMANDS: tuple[Callable[..., Any], ...] = (
    demo.demo,
    fit.fit,
    predict.predict,
    evaluate.evaluate,
    suggest.suggest,
    compare.compare,
    depend.depend,
    discover.discover,
    pairs.pairs,
)


def _version() -> str:
    from importlib import metadata

    return metadata.version("kernwise")


def _app() -> App:
    app = App(
        name="kernwise",
        help="Learn kernels from data: predictions with honest uncertainty, and tests on distributions.",
        help_format="plaintext",
        version=_version,
        default_parameter=Parameter(negative=()),
        result_action="return_value",
    )
    for position, command in enumerate(COMMANDS):
        app.command(command, sort_key=position)
    return app


def _lacking(name: str) -> set[str]:
    """Return the options that an error may offer and this command does not have. All have those of the reading."""
    taken = [option for command in COMMANDS if command.__name__ == name for option in signature(command).parameters]
    return set() if "columns" in taken else {"drop", "categorical"}.difference(taken)


def run(arguments: Sequence[str]) -> int:
    """Run one command and return its exit status. Bad input gives one message on stderr."""
    try:
        status = _app()(list(arguments), exit_on_error=False, print_error=False)
        sys.stdout.flush()
    except CycloptsError as error:
        note(f"error: {error}")
        return 2
    except BrokenPipeError:
        return 141
    except OSError as error:
        place = f"{error.filename}: " if error.filename else ""
        note(f"error: {place}{error.strerror or error}")
        return 1
    except (ValueError, FitError) as error:
        note(advice_of(error).without(_lacking(arguments[0])).at("error"))
        return 1
    except ModuleNotFoundError as error:
        note(
            f"error: this needs the package {error.name}, which is not installed. Install kernwise with all it requires"
        )
        return 1
    except MemoryError:
        note("error: there is not enough memory for this input")
        return 1
    return status or 0


class _WithoutPandas:
    """Hides pandas. PyArrow imports it wherever it is installed, which takes longer than all of a small prediction."""

    def find_spec(self, name: str, path: Any, target: Any = None) -> None:
        if name == "pandas":
            raise ModuleNotFoundError("this command does without pandas", name=name)


def main() -> NoReturn:
    """Run the command in ``sys.argv``, as a process."""
    signals: list[int] = []

    def stop(number: int, _frame: object) -> None:
        # Unwinding the stack removes any half-written file.
        signals.append(number)
        raise SystemExit

    if sys.argv[1:2] in (["predict"], ["evaluate"], ["suggest"]):
        sys.meta_path.insert(0, _WithoutPandas())
    # Importing torch makes 300,000 lasting objects, which each collection of an older generation would visit again.
    gc.set_threshold(5000, 100)
    # Taking them apart at exit would cost a tenth of a second. The libraries' exit handlers run before this one.
    status = 1
    atexit.register(lambda: os._exit(status))
    signal.signal(signal.SIGINT, stop)
    signal.signal(signal.SIGTERM, stop)
    sys.stdout.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    warnings.showwarning = lambda message, *_, **__: note(f"warning: {message}")
    try:
        status = run(sys.argv[1:])
    except BaseException:
        # A library that is interrupted in its own code raises an error of its own.
        if not signals:
            raise
    if signals:
        status = 128 + signals[0]
    sys.exit(status)
