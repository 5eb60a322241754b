"""Objects to a JSON tree plus named arrays, and back.

An object is stored as the name of its class and the arguments of its constructor, read from the attributes of
the same names. Only classes marked ``@storable`` can be named, so opening a file runs no code from it.
"""

import inspect
import math
import sys
from collections.abc import Callable, Mapping
from typing import Any, TypeVar

import numpy as np

from kernwise.errors import ModelFileError

T = TypeVar("T", bound=type)
_CLASSES: dict[str, type] = {}


def storable(cls: T) -> T:
    """Allow a class in model files.

    Its name and its constructor's argument names become part of the file format. State that the constructor
    does not take goes through the optional methods ``stored_state() -> dict`` and ``restore_state(dict)``.
    """
    if _CLASSES.setdefault(cls.__name__, cls).__module__ != cls.__module__:
        raise TypeError(f"two storable classes are named {cls.__name__}")
    return cls


def pack(value: Any, arrays: dict[str, np.ndarray], foreign: Callable[[Any], Any] | None = None) -> Any:
    """Return ``value`` as a JSON tree, and add its arrays to ``arrays``.

    ``foreign`` gives the storable state of an object of any other class, which the reader must then supply.
    """
    seen: dict[int, tuple[int, Any]] = {}
    torch = sys.modules.get("torch")

    def add(array: np.ndarray) -> str:
        name = str(len(arrays))
        arrays[name] = np.asarray(array, order="C")
        return name

    def visit(item: Any) -> Any:
        if isinstance(item, np.generic):
            item = item.item()
        if isinstance(item, float) and not math.isfinite(item):
            return {"float": repr(item)}
        if item is None or isinstance(item, str | int | float):
            return item
        if isinstance(item, list):
            return [visit(part) for part in item]
        if isinstance(item, tuple):
            return {"tuple": [visit(part) for part in item]}
        if isinstance(item, Mapping):
            return {"dict": [[visit(key), visit(part)] for key, part in item.items()]}
        if isinstance(item, np.ndarray):
            return {"labels": visit(item.tolist())} if item.dtype.kind in "OUT" else {"array": add(item)}
        if torch is not None and isinstance(item, torch.Tensor):
            return {"tensor": add(item.numpy(force=True))}
        if id(item) in seen:
            return {"same": seen[id(item)][0]}
        node: dict[str, Any] = {"id": len(seen)}
        seen[id(item)] = (len(seen), item)
        cls = type(item)
        if _CLASSES.get(cls.__name__) is not cls:
            if foreign is None:
                raise ValueError(f"a {cls.__name__} cannot be saved in a model file")
            return node | {"foreign": cls.__name__, "state": visit(foreign(item))}
        node["class"] = cls.__name__
        node["arguments"] = {name: visit(getattr(item, name)) for name in inspect.signature(cls).parameters}
        if hasattr(item, "stored_state"):
            node["state"] = visit(item.stored_state())
        return node

    return visit(value)


def unpack(
    tree: Any, arrays: Mapping[str, np.ndarray], foreign: Callable[[str, Any], Any] | None = None, device: Any = "cpu"
) -> Any:
    """Rebuild what :func:`pack` stored; ``foreign(class_name, state)`` supplies objects of other classes."""
    import torch

    built: dict[int, Any] = {}

    def visit(node: Any) -> Any:
        match node:
            case list():
                return [visit(part) for part in node]
            case {"float": text}:
                return float(text)
            case {"tuple": parts}:
                return tuple(visit(parts))
            case {"dict": pairs}:
                return dict(visit(pairs))
            case {"labels": parts}:
                return np.array(visit(parts), dtype=object)
            case {"array": name}:
                return arrays[name]
            case {"tensor": name}:
                return torch.tensor(arrays[name], device=device)
            case {"same": number}:
                return built[number]
            case {"id": number, "foreign": name, "state": state} if foreign is not None:
                return built.setdefault(number, foreign(name, visit(state)))
            case {"id": number, "class": name, "arguments": arguments} if name in _CLASSES:
                item = _CLASSES[name](**{key: visit(part) for key, part in arguments.items()})
                if "state" in node:
                    item.restore_state(visit(node["state"]))
                return built.setdefault(number, item.to(device) if isinstance(item, torch.nn.Module) else item)
            case dict():
                raise ModelFileError(f"the file holds an unknown kind of object, {node.get('class', '?')!r}")
        return node

    return visit(tree)
