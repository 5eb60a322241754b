import pytest
import torch

from kernwise.kernels import squared_distance


@pytest.mark.parametrize("spread", [1.0, 1e4])
def test_distances_within_batches_and_their_gradient(spread):
    generator = torch.Generator().manual_seed(0)
    x, upstream = (torch.randn(4, 6, last, generator=generator, dtype=torch.float64) for last in (3, 6))
    x[:, :, 0] *= spread
    x[:, 1] = x[:, 0]
    limit = 5 * spread**2
    found = squared_distance(x.requires_grad_(), x, limit)
    expected = (x[:, :, None] - x[:, None]).square().sum(3).clamp(1e-30, limit)
    torch.testing.assert_close(found, expected, rtol=1e-9, atol=1e-25)
    torch.testing.assert_close(*(torch.autograd.grad(part.sqrt(), x, upstream) for part in (found, expected)))
