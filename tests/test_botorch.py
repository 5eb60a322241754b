import numpy as np
import pytest
import torch
from botorch.acquisition import LogExpectedImprovement, qLogExpectedImprovement, qLogNoisyExpectedImprovement
from botorch.acquisition.objective import ScalarizedPosteriorTransform
from botorch.optim import optimize_acqf
from numpy.testing import assert_allclose

import kernwise as kw
from kernwise.botorch import as_model

X = np.random.default_rng(0).uniform(0, 10, (25, 2))
Y = -1e3 * ((X - [3, 7]) ** 2).sum(1)
BOUNDS = torch.tensor([[0.0, 0.0], [10.0, 10.0]], dtype=torch.float64)


@pytest.fixture(scope="module")
def bowl():
    return as_model(kw.DeepKernelRegressor().fit(X, Y + 300 * np.random.default_rng(1).normal(size=25)))


@pytest.mark.parametrize(("kind", "q"), [(LogExpectedImprovement, 1), (qLogExpectedImprovement, 2)])
def test_optimize_acqf_finds_the_top(bowl, kind, q):
    with torch.random.fork_rng():
        torch.manual_seed(0)
        # On so smooth a function the posterior's rounding is 1e-8, and the last line search may fail on it.
        # BoTorch would then warn and start again. The first try must do.
        search = {"options": {"maxiter": 25}, "retry_on_optimization_warning": False}
        found, value = optimize_acqf(kind(bowl, Y.max()), BOUNDS, q, 2, 32, **search)
    assert found.shape == (q, 2) and value.isfinite()
    assert (found - torch.tensor([3, 7])).norm(dim=1).min() < 0.5


def test_repeated_seen_and_remote_points_have_finite_gradients(bowl):
    x = torch.tensor(np.array([[X[0], X[0]], [[5, 5], [5, 5]], [[99, 99], [99, 99]]]), requires_grad=True)
    for acquisition in (qLogExpectedImprovement(bowl, Y.max()), qLogNoisyExpectedImprovement(bowl, torch.tensor(X))):
        assert torch.autograd.grad(acquisition(x).sum(), x)[0].isfinite().all()


def test_the_posterior_is_the_models_for_each_target():
    fitted = kw.GPRegressor("rbf", noise=0.01).fit(X, np.sin(X))
    model, x = as_model(fitted), torch.tensor(X[:6] + 0.5).view(2, 3, 2)
    mean, std = (part.reshape(2, 3, 2) for part in fitted.predict(X[:6] + 0.5, return_std=True))
    assert model.num_outputs == 2
    assert_allclose(model.posterior(x).mean, mean)
    assert_allclose(model.posterior(x, observation_noise=True).variance, std**2, rtol=1e-5)
    assert_allclose(model.posterior(x, observation_noise=torch.full((3, 2), 0.01)).variance, std**2, rtol=1e-5)
    assert_allclose(model.posterior(x, output_indices=[1]).mean, mean[..., 1:])
    difference = ScalarizedPosteriorTransform(torch.tensor([1.0, -1.0], dtype=torch.float64))
    assert_allclose(model.posterior(x, posterior_transform=difference).mean[..., 0], mean @ [1, -1])


def test_other_objects_are_refused():
    with pytest.raises(ValueError, match="kernwise regressor, not a list"):
        as_model([])
