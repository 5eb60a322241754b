"""Column names: making them distinct, finding them, and what they hint at."""

import difflib
import re
import unicodedata
from collections.abc import Iterable, Sequence
from functools import cached_property


def words(name: str) -> list[str]:
    """Split a name such as ``studyName`` or ``Study_name`` into lower-case words."""
    return re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).casefold())


def _key(name: str) -> str:
    return re.sub(r"[\s_]+", "", unicodedata.normalize("NFKC", name).casefold())


def distinct_names(names: Iterable[str]) -> list[str]:
    """Name the nameless columns by position, and number the repeats."""
    taken: dict[str, int] = {}
    for position, name in enumerate(names, 1):
        name = base = name.strip() or f"column{position}"
        while name in taken:
            taken[base] += 1
            name = f"{base}_{taken[base]}"
        taken[name] = 1
    return list(taken)


class NameIndex:
    """Finds a column by its exact name, or else regardless of letter case, spaces and underscores."""

    def __init__(self, names: Sequence[str]) -> None:
        self._names = names
        self._exact = {name: position for position, name in enumerate(names)}

    @cached_property
    def _loose(self) -> dict[str, list[int]]:
        positions: dict[str, list[int]] = {}
        for position, name in enumerate(self._names):
            positions.setdefault(_key(name), []).append(position)
        return positions

    def __contains__(self, name: str) -> bool:
        return name in self._exact or len(self._loose.get(_key(name), [])) == 1

    def find(self, name: str) -> int:
        if name in self:
            return self._exact[name] if name in self._exact else self._loose[_key(name)][0]
        if nearest := difflib.get_close_matches(_key(name), self._loose, n=1):
            choices = " or ".join(repr(self._names[position]) for position in self._loose[nearest[0]])
            raise ValueError(f"there is no column {name!r}. Did you mean {choices}?")
        shown = ", ".join(map(repr, self._names[:20])) + (", ..." if len(self._names) > 20 else "")
        raise ValueError(f"there is no column {name!r}. The columns are {shown}")
