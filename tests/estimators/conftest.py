import numpy as np
import pytest

import kernwise as kw


def wave(n, columns=3, noise=0.1, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.uniform(-1, 1, (n, columns))
    f = np.sin(3 * X[:, 0]) + X[:, -1] ** 2
    return X, f + noise * rng.normal(size=n), f


@pytest.fixture(scope="session", name="wave")
def wave_fixture():
    return wave


def _narrow():
    import torch

    with torch.random.fork_rng():
        torch.manual_seed(0)
        return torch.nn.Sequential(torch.nn.Linear(2, 32), torch.nn.Tanh(), torch.nn.Linear(32, 6))


MODELS = {
    "default": lambda: kw.DeepKernelRegressor(effort="fast"),
    "several networks": lambda: kw.DeepKernelRegressor("matern", effort="best"),
    "own network": lambda: kw.DeepKernelRegressor(network=_narrow(), effort="fast"),
    "own network, neighbors": lambda: kw.DeepKernelRegressor(network=_narrow(), solver="neighbors", effort="fast"),
    "own network, inducing": lambda: kw.DeepKernelRegressor(network=_narrow(), solver="inducing", effort="fast"),
    "joint rbf": lambda: kw.DeepKernelRegressor(solver="kiss", effort="fast"),
    "joint mixture": lambda: kw.DeepKernelRegressor(kernel="spectral_mixture", effort="fast"),
    "gp": lambda: kw.GPRegressor(),
    "gp kiss": lambda: kw.GPRegressor(solver="kiss"),
    "gp conjugate gradients": lambda: kw.GPRegressor(kw.kernels.Matern(0.5, nu=1.5).fixed(), kw.solvers.Kiss(40)),
    "gp inducing": lambda: kw.GPRegressor("rbf", "inducing"),
    "gp neighbors": lambda: kw.GPRegressor("matern", "neighbors"),
    "gp fourier": lambda: kw.GPRegressor("rbf", "fourier"),
    "ridge": lambda: kw.KernelRidge(),
}


@pytest.fixture(scope="session", params=MODELS)
def model(request):
    """Each kind of model, fitted to 300 rows of two columns. Tests must not change it."""
    return MODELS[request.param]().fit(*wave(300, 2)[:2])
