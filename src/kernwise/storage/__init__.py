"""Files that are written whole or not at all, the model file, and checkpoints."""

from kernwise.storage.atomic import atomic_path
from kernwise.storage.checkpoint import Checkpoint
from kernwise.storage.modelfile import read_model, write_model
from kernwise.storage.objects import storable

__all__ = ["Checkpoint", "atomic_path", "read_model", "storable", "write_model"]
