"""A CUDA GPU gives the CPU's answers. These tests are skipped without one."""

import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose

import kernwise as kw
from kernwise.kernels import RBF, Matern

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="there is no CUDA GPU")

SOLVERS = {
    "exact": (Matern(0.8, 1.0), "exact"),
    "kiss": (RBF(0.6, 1.0), "kiss"),
    "conjugate gradients": (Matern(0.5, 1.0, nu=1.5), kw.solvers.Kiss(40)),
    "inducing": (RBF(0.6, 1.0), "inducing"),
    "fourier": (RBF(0.6, 1.0), "fourier"),
    "neighbors": (Matern(0.8, 1.0), "neighbors"),
}


def answers(model, X):
    x = torch.tensor(X[:6]).view(2, 3, -1).requires_grad_()
    slopes = torch.autograd.grad(sum(part.sum() for part in model.torch_view()(x)), x)[0]
    parts = *model.predict(X, return_std=True), model.predict(X[:5], return_cov=True)[1], *model.predict_interval(X)
    return np.concatenate([np.ravel(part) for part in (*parts, slopes)])


def device_of(model):
    return str(model.predictor_.device or "cpu").partition(":")[0]


@pytest.mark.parametrize("name", SOLVERS)
def test_each_solver_gives_the_cpus_answer(name, wave):
    (kernel, solver), (X, y, _), new = SOLVERS[name], wave(300, 2), 1.2 * wave(20, 2, seed=1)[0]
    models = [kw.GPRegressor(kernel.fixed(), solver, noise=0.01, device=device) for device in ("cpu", "cuda")]
    cpu, gpu = (model.fit(X[:250], y[:250]).update(X[250:], y[250:]) for model in models)
    assert (device_of(cpu), device_of(gpu)) == ("cpu", "cuda")
    assert_allclose(answers(gpu, new), answers(cpu, new), atol=1e-3)
    assert gpu.log_marginal_likelihood_value_ == pytest.approx(cpu.log_marginal_likelihood_value_, abs=0.01)


def test_each_model_learns_on_the_gpu_and_loads_on_either_device(model, wave, tmp_path):
    X, _, f = wave(100, 2, seed=1)
    network, current = getattr(model, "network", "auto"), model
    assert device_of(model) == "cuda"
    for device in ("cpu", "cuda"):
        current.save(tmp_path / "model")
        current = kw.load(tmp_path / "model", None if isinstance(network, str) else network, device)
        assert device_of(current) == device
        assert_allclose(answers(current, 1.2 * X), answers(model, 1.2 * X), rtol=1e-3, atol=1e-3)
    assert np.std(current.predict(X) - f) < 0.1
    assert np.std(current.sample_y(X, 20).mean(1) - f) < 0.1
    assert f[current.suggest(X, 3)].min() > np.median(f)
    assert np.mean(current.update(X, f + 1).predict(X) - f) > 0.01
