"""Checking a file's description against the schema and against the shapes of its tensors."""

from collections.abc import Mapping
from typing import Any

from kernwise.storage.schema import KINDS

_SCALARS: dict[str, Any] = {"int": int, "bool": int, "float": int | float, "str": str}


class Invalid(ValueError):
    """The description does not follow the schema."""


class Validator:
    """``check`` raises :class:`Invalid`, or else finds out whether building the tree ``needs_torch``.

    Only a field that may be null may be absent, unless the tree ``is_migrated`` from a format that had fewer.
    """

    def __init__(self, shapes: Mapping[str, tuple[int, ...]], is_migrated: bool = False) -> None:
        self._shapes, self._is_migrated, self.needs_torch = shapes, is_migrated, False
        self._roles: dict[int, str | None] = {}

    def check(self, node: Any, path: str = "model") -> None:
        """Check a node that may be of any type."""
        match node:
            case (list() as parts) | {"tuple": parts} | {"dict": parts} | {"labels": parts}:
                for part in parts:
                    self.check(part, path)
            case {"array": _} | {"tensor": _}:
                self.needs_torch |= "tensor" in node
                self._shape(node, path)
            case {"float": str()}:
                pass
            case dict():
                self._role(node, path)

    def _role(self, node: dict[str, Any], path: str) -> str | None:
        """Check an object, and return its role. A user's class may play any."""
        role = None
        match node:
            case {"same": int() as number} if number in self._roles:
                return self._roles[number]
            case {"kind": str() as tag}:
                if tag not in KINDS:
                    raise Invalid(f"{path} is of an unknown kind, {tag!r}; a later kernwise may know it")
                kind, sizes = KINDS[tag], {name: len(part) for name, part in node.items() if isinstance(part, list)}
                self.needs_torch |= kind.form in ("torch", "module")
                for name, part in node.items():
                    if name in kind.fields:
                        self._typed(part, kind.fields[name], sizes, f"{path}.{name}")
                    elif name not in ("kind", "id"):
                        raise Invalid(f"{path} has an unknown field, {name!r}; a later kernwise may know it")
                for name, wanted in kind.fields.items():
                    if not (name in node or wanted.endswith("?") or self._is_migrated):
                        raise Invalid(f"{path} lacks the field {name!r}")
                role = kind.role
            case {"class": str()} | {"foreign": str()}:
                self.needs_torch = True
                self.check([*node.get("arguments", {}).values(), node.get("state")], path)
            case _:
                raise Invalid(f"{path} is not an object that the format knows")
        if "id" in node:
            self._roles[node["id"]] = role
        return role

    def _typed(self, node: Any, wanted: str, sizes: dict[str, int], path: str) -> None:
        """``sizes`` holds the lengths that the object's earlier fields have given to the names in shapes."""
        if node is None and wanted.endswith("?"):
            return
        head, _, inner = wanted.removesuffix("?").removesuffix("]").partition("[")
        head, _, most = head.partition("<=")
        match head, node:
            case "settings", dict():
                self.check(list(node.values()), path)
            case "list", (list() as parts) | {"tuple": parts}:
                for position, part in enumerate(parts):
                    if not isinstance(part, _SCALARS.get(inner, ())):
                        self._typed(part, inner, sizes, f"{path}.{position}")
            case "dict", {"dict": pairs}:
                for name, part in pairs:
                    self._typed(part, inner, sizes, f"{path}.{name}")
            case "array", {"array": _} | {"tensor": _}:
                shape = self._shape(node, path)
                if inner and not _fits(shape, inner.split(","), sizes):
                    raise Invalid(f"{path} has the shape {list(shape)}, which is not [{inner}] for {sizes}")
            case "float", {"float": str()}:
                pass
            case _, dict() if "tuple" not in node and self._role(node, path) in (None, *head.split("|")):
                pass
            case _ if not any(isinstance(node, _SCALARS.get(name, ())) for name in head.split("|")):
                raise Invalid(f"{path} is not of the type {wanted}")
            case _ if most and not 0 <= node <= sizes[most]:
                raise Invalid(f"{path} is {node:,}, and there are {sizes[most]:,} {most}")

    def _shape(self, node: dict[str, Any], path: str) -> tuple[int, ...]:
        name = node["array" if "array" in node else "tensor"]
        if name not in self._shapes:
            raise Invalid(f"{path} names the tensor {name!r}, which the file lacks")
        return self._shapes[name]


def _fits(shape: tuple[int, ...], lengths: list[str], sizes: dict[str, int]) -> bool:
    """Whether a shape is one such as ``[2, n, k+1]``. A name keeps the first length that it is given."""
    if len(shape) != len(lengths):
        return False
    for found, length in zip(shape, lengths, strict=True):
        name, _, more = length.partition("+")
        found -= int(more or 0)
        if found != (int(name) if name.isdigit() else sizes.setdefault(name, found)):
            return False
    return True
