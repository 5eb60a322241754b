"""The model file: safetensors, with a versioned JSON description in its header."""

import json
import os
import zlib
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import safetensors
import safetensors.numpy

from kernwise.arrays import on_numpy, torch_namespace
from kernwise.errors import ModelFileError
from kernwise.storage.atomic import atomic_path
from kernwise.storage.migrations import MIGRATIONS
from kernwise.storage.objects import pack, unpack
from kernwise.storage.validation import Invalid, Validator

FORMAT_VERSION = 2
MAX_BYTES = 8 * 2**30


def _checksum(description: str, arrays: Mapping[str, np.ndarray]) -> str:
    total = zlib.crc32(description.encode())
    for name, array in sorted(arrays.items()):
        total = zlib.crc32(f"{name}{array.dtype}{array.shape}".encode(), total)
        total = zlib.crc32(array.reshape(-1).data, total)
    return f"{total:08x}"


def _check_size(path: str | os.PathLike[str], size: int) -> None:
    if size > MAX_BYTES:
        raise ModelFileError(f"{path} takes {size / 2**30:.1f} GiB; the limit for a model is {MAX_BYTES >> 30} GiB")


def write_model(path: str | os.PathLike[str], model: Any, foreign: Callable[[Any], Any] | None = None) -> None:
    """Write a storable object to ``path``, atomically. For ``foreign``, see :func:`pack`.

    What is learned from data can reveal its rows, so a new file is readable by its owner alone.
    """
    arrays: dict[str, np.ndarray] = {}
    tree = pack(model, arrays, foreign)
    Validator({name: array.shape for name, array in arrays.items()}).check(tree)
    description = json.dumps(tree, separators=(",", ":"))
    header = {"kernwise_format": str(FORMAT_VERSION), "model": description, "crc32": _checksum(description, arrays)}
    content = safetensors.numpy.save(arrays, metadata=header)
    _check_size(path, len(content))
    with atomic_path(path, private=True) as scratch:
        scratch.write_bytes(content)


def read_model(
    path: str | os.PathLike[str], foreign: Callable[[str, Any], Any] | None = None, device: Any = "cpu"
) -> Any:
    """Read the object in a model file, with any tensors on ``device``. For ``foreign``, see :func:`unpack`."""
    _check_size(path, Path(path).stat().st_size)
    if Path(path).is_dir():
        raise ModelFileError(f"{path} is a folder, not a model file")
    try:
        with safetensors.safe_open(path, framework="numpy") as file:
            header = file.metadata() or {}
            version = header.get("kernwise_format", "")
            if not version.isdecimal() or int(version) < 1:
                raise ModelFileError(f"{path} is a safetensors file, but not a kernwise model")
            if int(version) > FORMAT_VERSION:
                raise ModelFileError(
                    f"{path} has format {version}, and this kernwise reads up to {FORMAT_VERSION}: upgrade kernwise"
                )
            arrays = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118 - not a dict
    # NumPy lacks some of safetensors' dtypes.
    except (safetensors.SafetensorError, TypeError, AttributeError) as error:
        raise ModelFileError(f"{path} is damaged, or is not a kernwise model ({error})") from error
    if header.get("crc32") != _checksum(header.get("model", ""), arrays):
        raise ModelFileError(f"{path} is damaged: its content does not match its checksum")
    try:
        tree = json.loads(header["model"])
        for earlier in range(int(version), FORMAT_VERSION):
            tree = MIGRATIONS[earlier](tree)
        validator = Validator({name: array.shape for name, array in arrays.items()}, int(version) < FORMAT_VERSION)
        validator.check(tree)
        with (torch_namespace() if validator.needs_torch else on_numpy).serving():
            return unpack(tree, arrays, foreign, device if validator.needs_torch else None)
    except ModelFileError:
        raise
    except Invalid as error:
        raise ModelFileError(f"{path} does not follow the format: {error}") from error
    except (LookupError, TypeError, AttributeError, RuntimeError, ValueError, ArithmeticError) as error:
        raise ModelFileError(f"{path} is damaged: its description of the model is not valid ({error!r})") from error
