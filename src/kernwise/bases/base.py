"""What every basis offers."""

from torch import Tensor

from kernwise.kernels import Kernel


class Basis:
    """``rank`` functions φ with φ(x)ᵀφ(x′) ≈ k(x, x′).

    A basis is built for the kernel's current parameters, and its features are differentiable in them.
    """

    kernel: Kernel
    rank: int
    name: str
    # Whether K − ΦΦᵀ is itself a covariance: the part of the prior that the basis misses.
    is_projection = True

    def features(self, x: Tensor) -> Tensor:
        """Φ, of shape (n, rank), at any rows."""
        raise NotImplementedError

    def training_features(self, x: Tensor) -> Tensor:
        """Φ at the rows that the basis was built for, where a cheaper form may hold."""
        return self.features(x)

    def missed(self, x: Tensor, features: Tensor) -> Tensor:
        """The prior variance at each row that its ``features`` leave out."""
        if not self.is_projection:
            return x.new_zeros(len(x))
        return (self.kernel.diagonal(x) - features.square().sum(1)).clamp(min=0)
