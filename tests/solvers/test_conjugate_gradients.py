import pytest
import torch
from torch.testing import assert_close

from kernwise import FitError
from kernwise.kernels import RBF, Linear, Matern, Periodic
from kernwise.solvers import Exact, Kiss, toeplitz


def draw(kernel, n, columns):
    """Unevenly spread rows with uneven noise, and a function from the prior."""
    generator = torch.Generator().manual_seed(0)
    x = torch.rand(n, columns, generator=generator, dtype=torch.float64) ** 1.5
    noise = 0.01 + 0.05 * torch.rand(n, generator=generator, dtype=torch.float64)
    root = torch.linalg.cholesky(kernel(x) + torch.diag(noise))
    return x, root @ torch.randn(n, generator=generator, dtype=torch.float64), noise


@pytest.mark.parametrize(
    ("kernel", "columns"),
    [
        (RBF(0.002, 1.0), 1),
        (Matern(0.02, 1.0, 1.5), 1),
        (RBF(0.1, 1.0) * Periodic(0.05, 1.0, 1.0), 1),
        (RBF([0.02, 0.03], 1.5), 2),
        (RBF(0.03, 0.5) + RBF(0.05, 0.5), 2),
    ],
    ids=repr,
)
@torch.no_grad()
def test_it_agrees_with_the_exact_solver_on_and_off_the_grid(kernel, columns):
    x, y, noise = draw(kernel, 1500, columns)
    posterior = Kiss().condition(kernel, x[:1000], y[:1000], noise[:1000]).update(x[1000:], y[1000:], noise[1000:])
    exact = Exact().condition(kernel, x, y, noise)
    points = torch.cat([1.3 * x[:300] - 0.1, x[:1] + 1e6])
    assert isinstance(posterior, toeplitz.ToeplitzPosterior)
    assert_close(posterior.mean(points), exact.mean(points), atol=0.01, rtol=0)
    assert_close(posterior.predict(points)[1].sqrt(), exact.predict(points)[1].sqrt(), atol=0.03, rtol=0)
    assert posterior.log_likelihood() == pytest.approx(exact.log_likelihood(), abs=0.06 * len(x))


@torch.no_grad()
def test_it_raises_if_it_does_not_converge(monkeypatch):
    monkeypatch.setattr(toeplitz, "MAX_STEPS", 3)
    with pytest.raises(FitError, match="relative residual"):
        Kiss().condition(RBF(0.002, 1.0), *draw(RBF(0.002, 1.0), 500, 1))


@pytest.mark.parametrize(
    ("kernel", "cause"),
    [(Linear(1.0, 1.0), "stationary"), (Periodic(0.1, 1.0, 1.0), "decays"), (RBF(1e-5, 1.0), "nodes")],
)
@torch.no_grad()
def test_it_refuses_what_no_grid_can_hold(kernel, cause):
    with pytest.raises(ValueError, match=cause):
        Kiss().condition(kernel, *draw(RBF(1.0, 1.0), 50, 2))
