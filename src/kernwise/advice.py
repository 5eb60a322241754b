"""Messages that offer options as remedies, which each interface spells in its own way or leaves out."""

from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple, Self


class LeftOutWarning(UserWarning):
    """Rows or columns of the data were not used."""


class Remedy(NamedTuple):
    """An option with its value, and the words that lead up to it, such as "If it means missing"."""

    lead: str
    option: str
    value: Any

    def as_argument(self) -> str:
        return f"pass {self.option}={self.value!r}"

    def as_reading(self) -> str:
        """The remedy for any call in Python: ``read_table`` takes frames too, and every call takes its result."""
        if self.option == "drop":
            return f"pass the data as kw.read_table(...).drop({self.value!r})"
        return f"pass the data as kw.read_table(..., {self.option}={self.value!r})"


class Advice(str):
    """The text of an error or a note: its ``cause``, and a sentence for each of its ``remedies``."""

    cause: str
    remedies: tuple[Remedy, ...]

    def __new__(
        cls, cause: str, remedies: Iterable[Remedy] = (), spell: Callable[[Remedy], str] = Remedy.as_reading
    ) -> Self:
        remedies = tuple(remedies)
        advice = super().__new__(cls, " ".join([cause, *(f"{one.lead}, {spell(one)}." for one in remedies)]))
        advice.cause, advice.remedies = cause, remedies
        return advice

    def __getnewargs__(self) -> tuple[Any, ...]:
        return (str(self),)

    def at(self, place: object) -> "Advice":
        return Advice(f"{place}: {self.cause}", self.remedies)

    def without(self, options: Collection[str]) -> "Advice":
        return Advice(self.cause, (remedy for remedy in self.remedies if remedy.option not in options))


def advice_of(message: Exception | str) -> Advice:
    """Return an error's or a note's text with its remedies, of which most have none."""
    text = message.args[0] if isinstance(message, Exception) and message.args else message
    return text if isinstance(text, Advice) else Advice(str(message))


@contextmanager
def _reworded(change: Callable[[Advice], Advice]) -> Iterator[None]:
    try:
        yield
    except ValueError as error:
        if (advice := advice_of(error)).remedies:
            error.args = (change(advice),)
        raise


def withholding(*options: str) -> Any:
    """A context or decorator in which errors do not offer these options, because they would not help there."""
    return _reworded(lambda advice: advice.without(options))


def offering(*arguments: str) -> Any:
    """A context or decorator for a call that takes these options itself, so that its errors name them directly."""

    def spell(remedy: Remedy) -> str:
        return remedy.as_argument() if remedy.option in arguments else remedy.as_reading()

    return _reworded(lambda advice: Advice(advice.cause, advice.remedies, spell))
