"""Feature networks, and the loop that trains them."""

from kernwise.networks.architectures import ConvNetwork, PaperNetwork, TabularNetwork
from kernwise.networks.batches import Batch, Batches
from kernwise.networks.predictor import Predictor, run_in_blocks
from kernwise.networks.scaling import Scaler
from kernwise.networks.training import Schedule, seed_torch, train

__all__ = [
    "Batch",
    "Batches",
    "ConvNetwork",
    "PaperNetwork",
    "Predictor",
    "Scaler",
    "Schedule",
    "TabularNetwork",
    "run_in_blocks",
    "seed_torch",
    "train",
]
