import copy

import numpy as np
import pytest
import torch
from scipy.integrate import trapezoid
from sklearn.gaussian_process import kernels as sk

from kernwise import kernels as k
from kernwise.kernels.base import Start
from kernwise.kernels.modulated import Faded, Gated
from kernwise.kernels.neighborhoods import Neighborhoods
from kernwise.storage import read_model, write_model

SCALES = [0.7, 1.3, 2.0]


def small_network():
    layer = torch.nn.Linear(3, 2, dtype=torch.float64)
    layer.load_state_dict({"weight": torch.tensor([[1.0, -0.5, 0.2], [0.3, 0.8, -1.0]]), "bias": torch.zeros(2)})
    return torch.nn.Sequential(layer, torch.nn.Tanh())


KERNELS = {
    "rbf": k.RBF,
    "matern12": lambda: k.Matern(nu=0.5),
    "matern32": lambda: k.Matern(nu=1.5),
    "matern52": k.Matern,
    "rational": k.RationalQuadratic,
    "periodic": k.Periodic,
    "linear": k.Linear,
    "constant": k.Constant,
    "spectral": lambda: k.SpectralMixture(3),
    "sum": lambda: k.RBF() + k.Linear(),
    "product": lambda: (k.Matern() + k.Constant()) * (k.Periodic(2.0) + k.RBF()),
    "columns": lambda: k.RBF().on(2, 0) * k.Matern(nu=1.5).on(1),
    "deep": lambda: k.Deep(small_network(), k.RBF()),
}


def rows(n, seed=0):
    return torch.tensor(np.random.default_rng(seed).normal(size=(n, 3)))


def started(make, x):
    kernel = make()
    kernel.initialize(Start(x, torch.sin(2 * rows(len(x))[:, 0]), 1.5, torch.Generator().manual_seed(0)))
    return kernel


@pytest.fixture(params=KERNELS)
def kernel(request):
    return started(KERNELS[request.param], rows(40))


@pytest.mark.parametrize("seed", range(3))
def test_is_a_covariance(kernel, seed):
    x = rows(30, seed).repeat(2, 1).numpy()
    matrix = kernel(x)
    np.testing.assert_allclose(matrix, matrix.T, atol=1e-12)
    assert np.linalg.eigvalsh(matrix).min() > -1e-10
    np.testing.assert_allclose(kernel.diagonal(torch.tensor(x)).detach(), matrix.diagonal(), atol=1e-12)


def test_blocks_and_batches_agree_with_the_whole(kernel):
    x = rows(12)
    whole = kernel(x)
    torch.testing.assert_close(kernel(x[:5], x[5:]), whole[:5, 5:])
    torch.testing.assert_close(kernel(x.view(2, 6, 3))[1], whole[6:, 6:])


def test_arrays_and_tensors_give_the_same_values(kernel):
    x, z = rows(7), rows(4, 1)
    np.testing.assert_allclose(kernel(x.numpy(), z.numpy()), kernel(x, z).detach(), atol=1e-12)


@torch.no_grad()
def test_pairs_in_neighbourhoods_agree_with_the_whole(kernel):
    x, near = rows(12), torch.tensor([[4, 0, 7], [9, 1, 4]])
    later, earlier = np.tril_indices(4, -1)
    members = torch.column_stack([near, torch.tensor([10, 11])])
    expected = kernel(x)[members[:, later], members[:, earlier]]
    torch.testing.assert_close(kernel.among(x[:10])(x[10:], Neighborhoods(near)), expected)


def test_gradients_match_finite_differences(kernel):
    z = rows(4, 1)
    assert torch.autograd.gradcheck(lambda x, *_: kernel(x, z), (rows(3).requires_grad_(), *kernel.parameters()))


def test_gradient_is_finite_at_equal_rows(kernel):
    x = rows(3).repeat(2, 1).requires_grad_()
    gradients = torch.autograd.grad(kernel(x).sum(), [x, *learned(kernel)], allow_unused=True, materialize_grads=True)
    assert all(gradient.abs().max() < 1e3 for gradient in gradients)


def learned(kernel):
    return [parameter for parameter in kernel.parameters() if parameter.requires_grad]


@torch.no_grad()
def test_random_features_average_to_the_kernel(kernel):
    x = rows(6)
    waves = kernel.waves(x, 60_000, torch.Generator().manual_seed(0))
    torch.testing.assert_close(waves @ waves.T / 60_000, kernel(x), atol=0.04 * float(kernel(x).max()), rtol=0)


@pytest.mark.parametrize("name", [name for name in KERNELS if name not in ("deep", "product")])
def test_starting_values_follow_the_units(name):
    x = rows(40)
    moved = x * torch.tensor([1e-4, 1.0, 5e4]) + torch.tensor([0.0, 1e3, 0.0])
    torch.testing.assert_close(started(KERNELS[name], moved)(moved), started(KERNELS[name], x)(x))


def test_survives_the_model_file(kernel, tmp_path):
    write_model(tmp_path / "k", kernel, foreign=lambda network: {})
    loaded = read_model(tmp_path / "k", foreign=lambda name, state: small_network())
    assert np.array_equal(loaded(rows(5).numpy()), kernel(rows(5).numpy()))
    assert repr(loaded) == repr(copy.deepcopy(kernel))


@pytest.mark.parametrize(
    ("ours", "theirs", "width"),
    [
        (k.RBF(SCALES, 2.0), 2.0 * sk.RBF(SCALES), 3),
        *((k.Matern(SCALES, nu=nu), sk.Matern(SCALES, nu=nu), 3) for nu in (0.5, 1.5, 2.5)),
        (k.RationalQuadratic(0.8, alpha=1.7), sk.RationalQuadratic(0.8, 1.7), 3),
        (k.Periodic(1.4, 0.6), sk.ExpSineSquared(0.6, 1.4), 1),
        (k.Linear() + 4.0, sk.DotProduct(2.0), 3),
        (3.0 * k.RBF(0.5) * k.Linear(), 3.0 * sk.RBF(0.5) * sk.DotProduct(0.0), 3),
    ],
)
def test_values_match_scikit_learn(ours, theirs, width):
    x = rows(20).numpy()[:, :width]
    np.testing.assert_allclose(ours(x), theirs(x), atol=1e-12)


def test_spectral_mixture_matches_its_formula():
    rng = np.random.default_rng(0)
    mu, scale, weight, x = rng.normal(size=(2, 3)), rng.uniform(1, 2, (2, 3)), [0.5, 2.0], rows(9).numpy()
    tau = x[:, None] - x
    expected = sum(
        a * np.exp(-0.5 * ((tau / s) ** 2).sum(-1)) * np.cos(2 * np.pi * tau @ m)
        for a, s, m in zip(weight, scale, mu, strict=True)
    )
    np.testing.assert_allclose(k.SpectralMixture(2, mu, scale, weight)(x), expected, atol=1e-12)


@pytest.mark.parametrize(
    "kernel", [k.RBF(0.7, 2.0), k.Matern(0.7, nu=1.5) + k.RBF(), k.SpectralMixture(2, [0.3, 1.1], [2.0, 0.9], [1, 3])]
)
def test_spectral_density_is_the_fourier_transform(kernel):
    lags, frequencies = np.linspace(-30, 30, 30_001), np.array([0.0, 0.3, 1.0])
    transform = trapezoid(kernel(lags, [0.0]) * np.cos(2 * np.pi * lags[:, None] * frequencies), lags, axis=0)
    np.testing.assert_allclose(kernel.spectral_density(frequencies), transform, atol=1e-6)


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda: k.RBF(-1.0), "positive"),
        (lambda: k.Matern(nu=2.0), "nu must be"),
        (lambda: k.Parameter(5.0, bounds=(1, 2)), "outside its bounds"),
        (lambda: k.RBF([1.0, 2.0])(np.zeros((2, 3))), "2 length-scales, but the data has 3"),
        (lambda: k.RBF().on(4)(np.zeros((2, 3))), "uses column 4"),
    ],
)
def test_bad_arguments_name_the_cause(call, cause):
    with pytest.raises(ValueError, match=cause):
        call()


@pytest.mark.parametrize("switches", [(0, 0), (1, 1), (0, 1), (1, 0), (0.5, 0.5), (None, None)])
def test_switched_kernels_agree_with_their_formula_in_neighbourhoods(switches):
    rng = np.random.default_rng(0)
    x, near = rng.normal(size=(14, 3)), np.array([[4, 0, 7], [9, 1, 4], [2, 3, 5], [0, 1, 2]])
    x[:, 0] = np.repeat(switches, [10, 4]) if switches[0] is not None else np.isin(np.arange(14), [4, 7, 11])
    base = k.Matern(1.0).on(1, 2)
    whole = (np.outer(x[:, 0], x[:, 0]) + 2 * np.outer(1 - x[:, 0], 1 - x[:, 0])) * base(x)
    kernel, (later, earlier) = Gated(base, 0) + Faded(2.0 * base, 0), np.tril_indices(4, -1)
    members = np.column_stack([near, range(10, 14)])
    np.testing.assert_allclose(kernel(x), whole, atol=1e-12)
    found = kernel.among(x[:10])(x[10:], Neighborhoods(near))
    np.testing.assert_allclose(found, whole[members[:, later], members[:, earlier]], atol=1e-12)
