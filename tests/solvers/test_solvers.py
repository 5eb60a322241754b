import pickle

import numpy as np
import pytest
import torch
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process import kernels as sk

from kernwise import kernels as k
from kernwise.arrays import moved
from kernwise.bases import choose_pivots, sums
from kernwise.solvers import Exact, Fourier, Inducing, Kiss, Neighbors
from kernwise.storage import read_model, write_model

# Each solver, with how far it may be from the dense answer on these 150 rows.
SOLVERS = {
    "exact": (Exact(), 1e-8),
    "kiss": (Kiss(), 2e-3),
    "inducing": (Inducing(), 1e-4),
    "neighbors": (Neighbors(200), 1e-8),
}
APPROXIMATE = {"fourier": Fourier(256), "few inducing": Inducing(12), "few neighbors": Neighbors(8)}
EVERY = {name: solver for name, (solver, _) in SOLVERS.items()} | APPROXIMATE


def problem(n=150, seed=0):
    rng = np.random.default_rng(seed)
    x = rng.uniform(size=(n, 2))
    noise = 10 ** rng.uniform(-3, 1, n)
    y = np.sin(5 * x[:, 0]) * np.cos(3 * x[:, 1]) + np.sqrt(noise) * rng.normal(size=n)
    return [torch.tensor(array) for array in (x, y, noise)]


def rbf():
    return k.RBF([0.25, 0.35], 1.3)


def mixture():
    return k.SpectralMixture(2, [[0.0, 0.1], [0.9, -0.4]], [[0.3, 0.4], [0.35, 0.3]], [0.6, 0.7])


def points(n=20):
    return torch.tensor(np.random.default_rng(1).uniform(-0.2, 1.2, size=(n, 2)))


def generator():
    return torch.Generator().manual_seed(0)


def close(actual, expected, tolerance):
    np.testing.assert_allclose(actual, expected, atol=tolerance, rtol=0)


@pytest.mark.parametrize("block", [2**19, 64])
@pytest.mark.parametrize("name", SOLVERS)
def test_matches_scikit_learn_with_noise_over_four_orders_of_magnitude(name, block, monkeypatch):
    monkeypatch.setattr(sums, "BLOCK_ELEMENTS", block)
    (solver, tolerance), (x, y, noise) = SOLVERS[name], problem()
    oracle = GaussianProcessRegressor(1.3 * sk.RBF([0.25, 0.35]), alpha=noise.numpy(), optimizer=None).fit(x, y)
    mean, covariance = oracle.predict(points(), return_cov=True)
    posterior = solver.condition(rbf().fixed(), x, y, noise)
    close(posterior.mean(points()), mean, tolerance)
    close(posterior.predict(points())[1], covariance.diagonal(), tolerance)
    close(posterior.covariance(points()), covariance, tolerance)
    close(posterior.log_likelihood(), oracle.log_marginal_likelihood_value_, 10 * tolerance)
    close(solver.log_likelihood(rbf(), x, y, noise).item(), oracle.log_marginal_likelihood_value_, 10 * tolerance)


@pytest.mark.parametrize("make", [rbf, mixture])
def test_kiss_agrees_with_exact_on_3000_points(make):
    x, y, _ = problem(3000)
    noise, kernel = torch.full_like(y, 0.01), make().fixed()
    y = torch.sin(5 * x[:, 0]) * torch.cos(3 * x[:, 1]) + 0.1 * torch.randn(3000, generator=generator())
    exact, kiss = (solver.condition(kernel, x, y, noise) for solver in (Exact(), Kiss()))
    close(kiss.log_likelihood() / 3000, exact.log_likelihood() / 3000, 1e-4)
    (mean, variance), (exact_mean, exact_variance) = kiss.predict(points(200)), exact.predict(points(200))
    close(mean, exact_mean, 0.01 * float(y.std()))
    close(variance.sqrt(), exact_variance.sqrt(), 0.01 * float(y.std()))


@pytest.mark.parametrize("make", [rbf, mixture])
@pytest.mark.parametrize("name", EVERY)
def test_gradients_match_finite_differences(name, make, monkeypatch):
    kernel, data = make(), problem(1100 if name == "kiss" else 400)
    solver = {"kiss": Kiss(100), "neighbors": Neighbors(40)}.get(name, EVERY[name])
    # The likelihood is smooth only while the same rows are the pivots or the neighbours.
    if isinstance(solver, Inducing):
        pivots = choose_pivots(kernel, data[0], solver.rank)
        monkeypatch.setattr("kernwise.solvers.basis.choose_pivots", lambda *_: pivots)
    if isinstance(solver, Neighbors):
        plan = solver._plan(kernel, data[0])
        monkeypatch.setattr(Neighbors, "_plan", lambda *_: plan)
    tensors = [*kernel.parameters(), *(array.requires_grad_() for array in data)]
    gradients = torch.autograd.grad(solver.log_likelihood(kernel, *data), tensors)
    for tensor, gradient in zip(tensors, gradients, strict=True):
        direction = torch.randn(tensor.shape, generator=generator(), dtype=torch.float64)
        if tensor is data[2]:
            direction *= tensor.detach()
        if tensor is data[0] and isinstance(solver, Inducing):
            direction[pivots] = 0
        values = []
        with torch.no_grad():
            for step in (1e-5, -2e-5):
                tensor += step * direction
                values.append(solver.log_likelihood(kernel, *data))
            tensor += 1e-5 * direction
        assert float((gradient * direction).sum()) == pytest.approx(float(values[0] - values[1]) / 2e-5, rel=1e-3)


@pytest.fixture(params=EVERY)
def posterior(request):
    return EVERY[request.param].condition(rbf().fixed(), *problem())


def test_variance_is_the_diagonal_of_a_valid_covariance(posterior):
    covariance = posterior.covariance(points())
    close(covariance.diagonal(), posterior.predict(points())[1], 1e-10)
    assert torch.linalg.eigvalsh(covariance).min() > -1e-9


@pytest.mark.parametrize("size", [1, 7])
def test_batches_do_not_matter(posterior, size):
    x = torch.cat([points(), torch.full((1, 2), -20.0)])
    pieces = [torch.stack(posterior.predict(part)) for part in x.split(size)]
    close(torch.cat(pieces, 1), torch.stack(posterior.predict(x)), 1e-9)


def test_samples_and_functions_have_the_posterior_moments(posterior):
    x = points(8)
    mean, variance = posterior.predict(x)
    for draws in (posterior.sample(x, 2000, generator()), posterior.functions(2000, generator())(x)):
        assert ((draws.mean(1) - mean).abs() < 0.1 * variance.sqrt()).all()
        np.testing.assert_allclose(draws.std(1), variance.sqrt(), rtol=0.2)


def test_loads_with_identical_predictions(posterior, tmp_path):
    posterior = posterior.update(points(5) + 1, torch.ones(5).double(), torch.ones(5).double())
    write_model(tmp_path / "p", posterior)
    # A pickle leaves the factorisations behind, as the file does.
    kept = pickle.loads(pickle.dumps(moved(posterior, None)))
    assert np.array_equal(*(p.predict(points().numpy()) for p in (kept, read_model(tmp_path / "p"))))


def test_numpy_and_torch_give_the_same_posterior(posterior):
    x, plain = points(), pickle.loads(pickle.dumps(moved(posterior, None)))
    close(plain.predict(x.numpy()), torch.stack(posterior.predict(x)), 1e-9)
    close(plain.covariance(x.numpy().reshape(4, 5, 2)), posterior.covariance(x.view(4, 5, 2)), 1e-9)
    close(plain.log_likelihood(), posterior.log_likelihood(), 1e-8)


@pytest.mark.parametrize("shift", [0.0, 0.8])
@pytest.mark.parametrize("name", SOLVERS)
def test_update_equals_conditioning_on_both(name, shift):
    (solver, tolerance), (x, y, noise) = SOLVERS[name], problem()
    x[100:] += shift
    updated = solver.condition(rbf().fixed(), x[:100], y[:100], noise[:100]).update(x[100:], y[100:], noise[100:])
    both, where = Exact().condition(rbf().fixed(), x, y, noise), points() + shift / 2
    close(torch.stack(updated.predict(where)), torch.stack(both.predict(where)), 1e-8 if tolerance < 1e-6 else 5e-3)


@pytest.mark.parametrize("name", SOLVERS)
def test_returns_smoothly_to_the_prior_off_the_data(name):
    x = torch.linspace(0, 1, 100, dtype=torch.float64)[:, None]
    data, kernel = (x, torch.cos(6 * x[:, 0]), torch.full((100,), 0.01).double()), k.RBF(0.2, 2.0).fixed()
    posterior, edge = SOLVERS[name][0].condition(kernel, *data), 0.9 + 1.1 * x
    close(torch.stack(posterior.predict(edge)), torch.stack(Exact().condition(kernel, *data).predict(edge)), 0.02)
    close(torch.stack(posterior.predict(torch.tensor([[10.0], [1e6]]).double())), [[0, 0], [2, 2]], 1e-9)


@pytest.mark.parametrize("name", ["exact", "kiss", "inducing", "few neighbors"])
def test_samples_at_10000_points_are_one_function(name):
    x = torch.linspace(0, 3, 10_000, dtype=torch.float64)[:, None].expand(-1, 2)
    draws = EVERY[name].condition(rbf().fixed(), *problem()).sample(x, 2, generator())
    # The local GP steps where its neighbours change, so it is held to this beyond the data only.
    assert draws[6000 if "neighbors" in name else 0 :].diff(dim=0).abs().max() < 0.02 * draws.std()


def test_leave_one_out_equals_refitting():
    (x, y, noise), kernel = problem(300), rbf().fixed()
    residual, variance = Exact().condition(kernel, x, y, noise).leave_one_out()
    mean, function_variance = Exact().condition(kernel, x[1:], y[1:], noise[1:]).predict(x[:1])
    close([residual[0], variance[0]], [y[0] - mean[0], function_variance[0] + noise[0]], 1e-9)


def test_repeated_inputs_do_not_crowd_out_neighbors():
    (x, y, noise), kernel = problem(), rbf().fixed()
    x = x[:6].repeat(25, 1)
    local, exact = (solver.condition(kernel, x, y, noise).predict(points()) for solver in (Neighbors(6), Exact()))
    close(torch.stack(local), torch.stack(exact), 1e-9)


def test_kiss_refuses_five_dimensions_and_names_another_solver():
    with pytest.raises(ValueError, match=r"at most 3 dimensions.*sees 5.*'inducing'"):
        Kiss().condition(k.RBF(), torch.rand(1000, 5).double(), torch.zeros(1000), torch.ones(1000))
