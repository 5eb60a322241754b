"""One body of maths for NumPy arrays and torch tensors.

``xp = namespace(x)`` gives the array API of the library that ``x`` belongs to, with the few operations that the
standard lacks. torch is imported only once a tensor is met or asked for.
"""

from kernwise.arrays.libraries import Array, like, namespace, to_numpy, torch_namespace
from kernwise.arrays.trees import Plain, moved, needs_torch, replaced, walk

__all__ = [
    "Array",
    "Plain",
    "like",
    "moved",
    "namespace",
    "needs_torch",
    "replaced",
    "to_numpy",
    "torch_namespace",
    "walk",
]
