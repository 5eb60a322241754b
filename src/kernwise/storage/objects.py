"""Objects to a JSON tree plus named arrays, and back.

Only the schema's kinds and classes marked ``@storable`` can be named, so opening a file runs no code from it.
"""

import inspect
import math
from collections.abc import Callable, Mapping
from importlib import import_module
from typing import Any, TypeVar

import numpy as np

from kernwise.arrays import to_numpy, torch_namespace
from kernwise.arrays.libraries import is_module, is_tensor
from kernwise.errors import ModelFileError
from kernwise.storage.schema import KINDS, Kind

T = TypeVar("T", bound=type)

_USERS_CLASSES: dict[str, type] = {}
_KIND_AT = {f"kernwise.{kind.home}": kind for kind in KINDS.values()}


def storable(cls: T) -> T:
    """Allow a class of your own in model files.

    Its name and its constructor's argument names become part of those files. State that the constructor does not
    take goes through the optional methods ``stored_state() -> dict`` and ``restore_state(dict)``.
    """
    if _USERS_CLASSES.get(cls.__name__, cls).__module__ != cls.__module__:
        raise TypeError(f"two storable classes are named {cls.__name__}")
    _USERS_CLASSES[cls.__name__] = cls
    return cls


def arguments_of(item: Any) -> dict[str, Any]:
    """The arguments of an object's constructor, from the attributes of the same names."""
    return {name: getattr(item, name) for name in inspect.signature(type(item)).parameters}


def pack(value: Any, arrays: dict[str, np.ndarray], foreign: Callable[[Any], Any] | None = None) -> Any:
    """Return ``value`` as a JSON tree, and add its arrays to ``arrays``, each named for its place in the tree.

    ``foreign`` gives the storable state of an object of any other class, which the reader must then supply.
    """
    seen: dict[int, tuple[int, dict[str, Any], Any]] = {}

    def visit(item: Any, path: tuple[Any, ...], is_typed: bool) -> Any:
        if isinstance(item, np.generic):
            item = item.item()
        if isinstance(item, float) and not math.isfinite(item):
            return {"float": repr(item)}
        if item is None or isinstance(item, str | int | float):
            return item
        if isinstance(item, list | tuple):
            parts = [visit(part, (*path, position), is_typed) for position, part in enumerate(item)]
            return parts if isinstance(item, list) else {"tuple": parts}
        if isinstance(item, Mapping):
            return {"dict": [[visit(key, path, False), visit(it, (*path, key), is_typed)] for key, it in item.items()]}
        if isinstance(item, np.ndarray) and item.dtype.kind in "OUT":
            return {"labels": visit(item.tolist(), path, False)}
        if isinstance(item, np.ndarray) or is_tensor(item):
            name = ".".join(map(str, path)) or "array"
            while name in arrays:
                name += "_"
            arrays[name] = np.asarray(to_numpy(item), order="C")
            # Under the schema, the reader decides which library an array goes to.
            return {"tensor" if is_tensor(item) and not is_typed else "array": name}
        if id(item) in seen:
            number, node, _ = seen[id(item)]
            return {"same": node.setdefault("id", number)}
        seen[id(item)] = (len(seen), node := {}, item)
        node.update(described(item, path))
        return node

    def described(item: Any, path: tuple[Any, ...]) -> dict[str, Any]:
        def each(values: Mapping[str, Any], is_typed: bool, *steps: str) -> dict[str, Any]:
            return {name: visit(part, (*path, *steps, name), is_typed) for name, part in values.items()}

        cls = type(item)
        if kind := _KIND_AT.get(f"{cls.__module__}:{cls.__name__}"):
            if kind.form != "estimator":
                return {"kind": kind.tag} | each({name: getattr(item, name) for name in kind.fields}, True)
            settings = each(arguments_of(item), False, "arguments")
            return {"kind": kind.tag, "arguments": settings} | each(item.stored_state(), True)
        if _USERS_CLASSES.get(cls.__name__) is cls:
            node = {"class": cls.__name__, "arguments": each(arguments_of(item), False)}
            return node | (each({"state": item.stored_state()}, False) if hasattr(item, "stored_state") else {})
        if foreign is None:
            raise ValueError(f"a {cls.__name__} cannot be saved in a model file")
        return {"foreign": cls.__name__} | each({"state": foreign(item)}, False)

    return visit(value, (), False)


def unpack(tree: Any, arrays: Mapping[str, np.ndarray], foreign: Callable[[str, Any], Any] | None, device: Any) -> Any:
    """Rebuild a valid tree. Its maths is on tensors on ``device``, or for ``None`` on NumPy arrays.

    ``foreign(class_name, state)`` supplies objects of other classes.
    """
    built: dict[int, Any] = {}

    def visit(node: Any, form: str | None = None) -> Any:
        match node:
            case list():
                return [visit(part, form) for part in node]
            case _ if not isinstance(node, dict):
                return node
            case {"kind": _} | {"class": _} | {"foreign": _}:
                item = made(node)
                return built.setdefault(node["id"], item) if "id" in node else item
            case {"array": name} | {"tensor": name}:
                is_numpy = "array" in node if form is None else form == "numpy" or device is None
                return arrays[name] if is_numpy else torch_namespace().placed(arrays[name], device)
            case {"float": text}:
                return float(text)
            case {"tuple": parts}:
                return tuple(visit(parts, form))
            case {"dict": pairs}:
                return dict(visit(pairs, form))
            case {"labels": parts}:
                return np.array(visit(parts), dtype=object)
        return built[node["same"]]

    def made(node: dict[str, Any]) -> Any:
        arguments = {name: visit(part) for name, part in node.get("arguments", {}).items()}
        if "kind" in node:
            kind = KINDS[node["kind"]]
            fields = {
                name: visit(it, kind.form) for name, it in node.items() if name not in ("kind", "id", "arguments")
            }
            return _of_kind(kind, arguments, fields)
        if "foreign" in node and foreign is not None:
            return foreign(node["foreign"], visit(node["state"]))
        if (name := node.get("class", node.get("foreign"))) not in _USERS_CLASSES:
            raise ModelFileError(f"the file holds a {name}: import that class, marked @storable, before loading")
        # Building a layer draws its first weights, which must not move the caller's random state.
        with torch_namespace().keeping_random_state():
            try:
                item = _USERS_CLASSES[name](**arguments)
            except (TypeError, AttributeError) as error:
                raise ModelFileError(f"your class {name} cannot be made from its saved arguments: {error}") from error
        if "state" in node:
            item.restore_state(visit(node["state"]))
        return item.to(device) if is_module(item) else item

    return visit(tree)


def _of_kind(kind: Kind, arguments: dict[str, Any], fields: dict[str, Any]) -> Any:
    module, _, name = kind.home.partition(":")
    cls = getattr(import_module(f"kernwise.{module}"), name)
    if kind.form != "estimator":
        return cls.restored(**fields) if kind.form == "module" else cls(**fields)
    item = cls(**arguments)
    item.restore_state(fields)
    return item
