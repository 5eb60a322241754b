"""Files that are written whole or not at all, and the model file."""

from kernwise.storage.atomic import atomic_path
from kernwise.storage.modelfile import read_model, write_model
from kernwise.storage.objects import storable

__all__ = ["atomic_path", "read_model", "storable", "write_model"]
