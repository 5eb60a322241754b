"""The basis of inducing points, picked by pivoted Cholesky."""

import scipy
import torch
from torch import Tensor

from kernwise.bases.base import Basis
from kernwise.kernels import Kernel
from kernwise.storage import storable

_PIVOTS_A_ROUND = 96
_CANDIDATES_A_PIVOT = 12
_JITTER = 1e-11


@storable
class InducingBasis(Basis):
    """φ(x) = L⁻¹ k(Z, x), with LLᵀ = k(Z, Z) at the inducing ``points`` Z.

    With a ``parent`` basis, the features are the parent's, followed by these for the kernel that it misses.
    """

    def __init__(self, kernel: Kernel, points: Tensor, parent: Basis | None = None) -> None:
        self.kernel, self.points, self.parent = kernel, points, parent
        self.rank = len(points) + (parent.rank if parent else 0)
        self.name = parent.name if parent else "inducing"
        self._inherited = _parent_features(parent, points)
        jitter = torch.diag(_JITTER * kernel.diagonal(points))
        self._factor = torch.linalg.cholesky(kernel(points) + jitter - self._inherited @ self._inherited.T)

    def features(self, x: Tensor) -> Tensor:
        inherited = _parent_features(self.parent, x)
        cross = self.kernel(x, self.points)
        if self.parent:
            cross = torch.addmm(cross, inherited, self._inherited.T, alpha=-1)
        own = torch.linalg.solve_triangular(self._factor, cross.T, upper=False).T
        return torch.cat([inherited, own], 1) if self.parent else own


def _parent_features(parent: Basis | None, x: Tensor) -> Tensor:
    return parent.features(x) if parent else x[:, :0]


@torch.no_grad()
def choose_pivots(
    kernel: Kernel, x: Tensor, rank: int, tolerance: float = 1e-9, parent: Basis | None = None, seed: int = 0
) -> Tensor:
    """The positions of at most ``rank`` rows that span the kernel on ``x``, beyond what ``parent`` spans.

    Pivots are drawn in rounds, in proportion to the variance still missed: always taking the largest would spend
    the basis on outliers. It stops once no candidate misses more than ``tolerance`` of the mean prior variance.
    """
    generator = torch.Generator().manual_seed(seed)
    candidates = torch.randperm(len(x), generator=generator)[: _CANDIDATES_A_PIVOT * rank].to(x.device)
    x = x[candidates]
    inherited = _parent_features(parent, x)
    start = used = inherited.shape[1]
    factor = torch.cat([inherited.T, x.new_empty(min(rank, len(x)), len(x))])
    floor = tolerance * float(kernel.diagonal(x).mean())
    missed = kernel.diagonal(x) - inherited.square().sum(1)
    pivots = [candidates[:0]]
    while used < len(factor) and (open_rows := int((missed > floor).sum())):
        weights = torch.where(missed > floor, missed, 0).cpu()
        size = min(_PIVOTS_A_ROUND, len(factor) - used, open_rows)
        drawn = torch.multinomial(weights, size, generator=generator).to(x.device)
        residual = kernel(x[drawn], x) - factor[:used, drawn].T @ factor[:used]
        square = residual[:, drawn].numpy(force=True)
        # A draw that its round already explains is dropped, and may be drawn again later.
        upper, order, kept, _ = scipy.linalg.lapack.dpstrf(square, tol=max(floor, 1e-3 * square.diagonal().max()))
        keep = torch.as_tensor(order[:kept] - 1, device=x.device).long()
        if kept == 0:
            break
        lower = torch.as_tensor(upper[:kept, :kept].T).to(x)
        factor[used : used + kept] = torch.linalg.solve_triangular(lower, residual[keep], upper=False)
        missed -= factor[used : used + kept].square().sum(0)
        missed[drawn[keep]] = 0
        pivots.append(candidates[drawn[keep]])
        used += kept
    return torch.cat(pivots)[: used - start]
