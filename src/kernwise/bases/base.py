"""What every basis offers."""

from kernwise.arrays import Array, Plain, namespace
from kernwise.kernels import Kernel


class Basis(Plain):
    """``rank`` functions φ with φ(x)ᵀφ(x′) ≈ k(x, x′).

    A basis is built for the kernel's current parameters, and its features are differentiable in them.
    """

    kernel: Kernel
    rank: int
    name: str
    # Whether K − ΦΦᵀ is itself a covariance: the part of the prior that the basis misses.
    is_projection = True

    def features(self, x: Array) -> Array:
        """Φ, of shape (n, rank), at any rows."""
        raise NotImplementedError

    def training_features(self, x: Array) -> Array:
        """Φ at the rows that the basis was built for, where a cheaper form may hold."""
        return self.features(x)

    def missed(self, x: Array, features: Array) -> Array:
        """The prior variance at each row that its ``features`` leave out."""
        if not self.is_projection:
            return namespace(x).zeros_like(x[:, 0])
        return (self.kernel.diagonal(x) - namespace(x).vecdot(features, features)).clip(min=0)
