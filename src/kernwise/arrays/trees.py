"""Models as trees of plain values, which can be searched, and copied into either library."""

from collections.abc import Callable, Iterator
from functools import cache, cached_property
from typing import Any, Self, TypeVar

import numpy as np

from kernwise.arrays.libraries import is_module, is_tensor, to_numpy, torch_namespace

T = TypeVar("T")


class Plain:
    """An object whose attributes are numbers, arrays, other such objects, and lists, tuples or dicts of those.

    What a ``cached_property`` holds follows from the other attributes, so copies and pickles leave it out.
    """

    @property
    def is_torch_only(self) -> bool:
        """Whether the object itself can only compute on tensors. A user's class is written for them."""
        return not _is_built_in(self)

    def settled(self, device: Any) -> Self | None:
        """What :func:`moved` makes of an object that it cannot copy attribute by attribute."""
        return None

    def __getstate__(self) -> dict[str, Any]:
        caches = _caches(self)
        return {name: value for name, value in vars(self).copy().items() if name not in caches}


def _is_built_in(item: Any) -> bool:
    return type(item).__module__.startswith("kernwise.")


def _caches(item: Any) -> frozenset[str]:
    return _cached_names(item.__class__)


@cache
def _cached_names(cls: Any) -> frozenset[str]:
    return frozenset(name for base in cls.__mro__ for name, it in vars(base).items() if isinstance(it, cached_property))


def walk(tree: Any) -> Iterator[Any]:
    """Each plain object and torch module in the tree once, parents first."""
    seen: set[int] = set()
    waiting = [tree]
    while waiting:
        item = waiting.pop()
        if isinstance(item, list | tuple | dict):
            waiting += reversed(item.values() if isinstance(item, dict) else item)
        elif (isinstance(item, Plain) or is_module(item)) and id(item) not in seen:
            seen.add(id(item))
            yield item
            if isinstance(item, Plain):
                waiting.append(Plain.__getstate__(item))


def needs_torch(tree: Any) -> bool:
    """Whether any part of the tree can only compute on tensors."""
    return any(not isinstance(part, Plain) or part.is_torch_only for part in walk(tree))


def _copied(tree: Any, change: Callable[[Any, Plain | None], Any], keeps: Callable[[Any], bool]) -> Any:
    """A copy in which a part is ``change(part, owner)`` unless that is ``None``. Shared parts stay shared.

    A cached value comes along if it ``keeps``.
    """
    copies: dict[int, Any] = {}

    def visit(item: Any, owner: Plain | None) -> Any:
        if type(item) in (list, tuple):
            return type(item)(visit(part, owner) for part in item)
        if type(item) is dict:
            return {key: visit(part, owner) for key, part in item.items()}
        if id(item) not in copies:
            new = change(item, owner)
            if new is None and isinstance(item, Plain):
                new, caches = object.__new__(type(item)), _caches(item)
                parts = vars(item).copy().items()
                vars(new).update({name: visit(part, item) for name, part in parts if name not in caches or keeps(part)})
            copies[id(item)] = item if new is None else new
        return copies[id(item)]

    return visit(tree, None)


def moved(tree: T, device: Any) -> T:
    """A copy that holds tensors on ``device``, or for ``None`` NumPy arrays. No gradient reaches the original.

    Arrays share their memory with the original's where they can, and factorisations come along.
    """

    def change(item: Any, owner: Plain | None) -> Any:
        if isinstance(item, Plain):
            return item.settled(device)
        if is_module(item):
            return torch_namespace().frozen_module(item, device)
        if is_tensor(item):
            return to_numpy(item) if device is None else item.detach().to(device)
        # A NumPy array in a user's class is there by choice.
        if isinstance(item, np.ndarray | np.generic) and device is not None and (owner is None or _is_built_in(owner)):
            return torch_namespace().placed(item, device) if isinstance(item, np.ndarray) else item.item()
        return None

    return _copied(tree, change, _is_data)


def replaced(tree: T, pairs: list[tuple[Any, Any]]) -> T:
    """A copy in which the second of each pair stands for the first. It shares all that holds none of the first.

    Factorisations are kept, so the change must leave the kernel as it is at the rows that they were made from.
    """
    new = {id(old): other for old, other in pairs}

    def change(item: Any, _: Plain | None) -> Any:
        if id(item) in new or not isinstance(item, Plain):
            return new.get(id(item))
        return None if any(id(part) in new for part in walk(item)) else item

    return _copied(tree, change, _is_data)


def _is_data(value: Any) -> bool:
    return isinstance(value, Plain | np.ndarray) or is_tensor(value)
