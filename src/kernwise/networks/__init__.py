"""Feature networks as torch modules, and the loop that trains them."""

from kernwise.networks.architectures import ConvNetwork, PaperNetwork, TabularNetwork
from kernwise.networks.batches import Batch, Batches
from kernwise.networks.head import HeadedModule
from kernwise.networks.scaling import learn_scaler
from kernwise.networks.training import Schedule, train

__all__ = [
    "Batch",
    "Batches",
    "ConvNetwork",
    "HeadedModule",
    "PaperNetwork",
    "Schedule",
    "TabularNetwork",
    "learn_scaler",
    "train",
]
