import copy
from dataclasses import replace

import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose
from sklearn.metrics import roc_auc_score
from torch import nn

import kernwise as kw
from kernwise.training import candidate


def ridge_and_jump(n, seed=0):
    """A function of two oblique directions, one with a jump: easy for a network and hard for a plain GP."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n, 6))
    X[:, 5] = X[:, 4] + 0.1 * X[:, 5]
    return X, np.sin(X[:, :4].sum(1)) + 2 * (X[:, 0] > X[:, 4]) + 0.05 * rng.normal(size=n)


@pytest.fixture(scope="module")
def deep():
    return kw.DeepKernelRegressor().fit(*ridge_and_jump(2100))


def test_the_network_wins_where_it_should(deep):
    X, y = ridge_and_jump(10_000, seed=1)
    plain = kw.GPRegressor(effort="fast").fit(*ridge_and_jump(2100))
    assert deep.network_ is not None
    assert deep.solver_ == "exact"
    assert np.std(deep.predict(X) - y) < 0.7 * np.std(plain.predict(X) - y)
    assert deep.transform(X).shape == (10_000, 16)


@pytest.mark.parametrize(("level", "margin"), [(0.5, 0.08), (0.95, 0.035)])
def test_intervals_cover_their_level(deep, level, margin):
    X, y = ridge_and_jump(3000, seed=2)
    lower, upper = deep.predict_interval(X, level)
    assert np.mean((lower < y) & (y < upper)) == pytest.approx(level, abs=margin)


def test_uncertainty_grows_away_from_the_data(deep):
    X, y = ridge_and_jump(400, seed=3)
    rng = np.random.default_rng(0)
    direction = rng.normal(size=X.shape)
    far = deep.predict_summary(X + 10 * direction / np.linalg.norm(direction, axis=1, keepdims=True))
    assert np.median(far.std) > 0.5 * y.std()
    assert far.outside.mean() > 0.95
    stds = deep.predict(np.vstack([X, rng.permuted(X, axis=0)]), return_std=True, noise=False)[1]
    assert roc_auc_score(np.arange(800) >= 400, stds) > 0.8


def test_the_plain_gp_wins_on_small_smooth_data(wave):
    assert kw.DeepKernelRegressor().fit(*wave(120, noise=0.01)[:2]).network_ is None


@pytest.mark.parametrize("n", [500, 2500])
def test_noise_that_grows_along_x_is_covered_in_each_third(n):
    rng = np.random.default_rng(0)
    x = rng.uniform(0, 3, n + 6000)
    y = np.sin(2 * x) + (0.02 + 0.3 * x) * rng.normal(size=len(x))
    model = kw.DeepKernelRegressor(effort="fast").fit(x[:n, None], y[:n])
    lower, upper = model.predict_interval(x[n:, None])
    for third in range(3):
        assert 0.9 < ((lower < y[n:]) & (y[n:] < upper))[x[n:].astype(int) == third].mean() < 0.995


def test_known_noise_protects_from_bad_rows(wave):
    X, y, f = wave(300, 2, noise=0.02)
    stds = np.where(np.arange(300) % 3 == 0, 5.0, 0.02)
    y = y + (stds > 1) * 5 * np.random.default_rng(1).normal(size=300)
    assert np.std(kw.DeepKernelRegressor(effort="fast").fit(X, y, noise_std=stds).predict(X) - f) < 0.03


def test_groups_make_intervals_suit_a_new_group():
    def sample(count, seed):
        rng = np.random.default_rng(seed)
        groups = np.repeat(np.arange(count), 6)
        X = rng.uniform(-1, 1, (count, 3))[groups] + 0.001 * rng.normal(size=(6 * count, 3))
        return X, X[:, 0] + rng.normal(size=count)[groups] + 0.01 * rng.normal(size=6 * count), groups

    X, y, groups = sample(100, 0)
    model = kw.DeepKernelRegressor(effort="fast").fit(X, y, groups=groups)
    assert not set(groups[model.validation_.rows]) & set(np.delete(groups, model.validation_.rows))
    X, y, _ = sample(500, 1)
    lower, upper = model.predict_interval(X)
    assert np.mean((lower < y) & (y < upper)) > 0.85


def test_the_papers_network(wave):
    X, y, f = wave(300)
    model = kw.DeepKernelRegressor(network="paper", solver="kiss", effort="fast").fit(X, y)
    assert [layer.out_features for layer in model.network_.modules() if isinstance(layer, nn.Linear)] == [
        1000,
        500,
        50,
        2,
    ]
    assert model.transform(X).shape == (300, 2)
    assert model.solver_ == "kiss"
    assert np.std(model.predict(X) - f) < 0.12


def bars(n, size, seed=0):
    """Images of a bright row, whose position is the target."""
    rng = np.random.default_rng(seed)
    y = rng.uniform(2, size - 3, n)
    images = 200 * np.exp(-0.5 * (np.arange(size)[:, None] - y[:, None, None]) ** 2) + rng.uniform(
        0, 40, (n, size, size)
    )
    return images.astype(np.uint8), y


@pytest.mark.parametrize(("network", "channels"), [("auto", ()), ("auto", (3,)), ("paper", ())])
def test_images_get_a_convolutional_network(network, channels):
    X, y = bars(200, 16)
    X = np.stack([X] * 3, 1) if channels else X
    model = kw.DeepKernelRegressor(network=network, effort="fast").fit(X[:150], y[:150])
    assert any(isinstance(layer, nn.Conv2d) for layer in model.network_.modules())
    assert model.score(X[150:], y[150:]) > 0.98
    assert_allclose(model.predict(X[150:].astype(float)), model.predict(X[150:]))


@pytest.mark.parametrize("kernel", ["auto", "rbf"])
def test_the_users_network_is_used_and_left_untouched(tmp_path, kernel):
    X, y = bars(150, 28)
    torch.manual_seed(0)
    network = nn.Sequential(
        nn.Conv2d(1, 4, 5, 3), nn.BatchNorm2d(4), nn.ReLU(), nn.Dropout(0.1), nn.Flatten(), nn.Linear(256, 2)
    )
    before = copy.deepcopy(network.state_dict())
    model = kw.DeepKernelRegressor(kernel, network, effort="fast").fit(X[:120, None], y[:120])
    assert model.score(X[120:, None], y[120:]) > 0.9
    assert network.training
    assert all(torch.equal(value, before[name]) for name, value in network.state_dict().items())
    model.save(tmp_path / "model")
    assert_allclose(kw.load(tmp_path / "model", network=network).predict(X[:, None]), model.predict(X[:, None]))
    with pytest.raises(kw.ModelFileError, match="network=Sequential"):
        kw.load(tmp_path / "model")
    with pytest.raises(kw.ModelFileError, match="does not match"):
        kw.load(tmp_path / "model", network=nn.Linear(2, 2))


@pytest.mark.parametrize("kernel", ["auto", "rbf"])
def test_a_dead_feature_does_no_harm(wave, kernel):
    class HalfDead(nn.Linear):
        def forward(self, x):
            return super().forward(x) * torch.tensor([1.0, 0.0])

    X, y, _ = wave(100)
    std = kw.DeepKernelRegressor(kernel, HalfDead(3, 2), effort="fast").fit(X, y).predict(X, return_std=True)[1]
    assert (std > 0).all() and (std < 2 * y.std()).all()


def test_a_diverging_fit_says_so_and_keeps_the_earlier_one(wave):
    class Exploding(nn.Linear):
        def forward(self, x):
            return super().forward(1e4 * x).exp()

    X, y, _ = wave(40)
    model = kw.DeepKernelRegressor().fit(X, y)
    before = model.predict(X)
    with pytest.raises(kw.FitError, match="diverged at step 1"):
        model.set_params(network=Exploding(3, 2)).fit(X, y)
    assert_allclose(model.predict(X), before)


def test_kiss_refuses_a_wide_network_before_training(wave):
    with pytest.raises(ValueError, match="at most 3 dimensions"):
        kw.DeepKernelRegressor(network=nn.Linear(3, 5), solver="kiss").fit(*wave(1000)[:2])


def test_a_fit_repeats_and_leaves_global_state_alone(wave):
    X, y, _ = wave(100)
    states = torch.get_rng_state(), np.random.get_state()[1].copy(), torch.get_num_threads()
    first, second = (kw.DeepKernelRegressor("rbf", effort="fast").fit(X, y).predict(X) for _ in range(2))
    assert_allclose(first, second, atol=0)
    assert torch.equal(states[0], torch.get_rng_state())
    assert (states[1] == np.random.get_state()[1]).all()
    assert (torch.get_num_threads(), torch.is_grad_enabled()) == (states[2], True)


def test_progress_goes_to_stderr(wave, capsys):
    kw.DeepKernelRegressor("rbf", effort="fast", verbose=True).fit(*wave(30)[:2])
    captured = capsys.readouterr()
    assert "Training the network" in captured.err
    assert not captured.out


def test_tiny_errors_near_the_data_leave_the_far_std_wide(wave):
    X, y, _ = wave(300, 2, noise=0)
    model = kw.DeepKernelRegressor("matern", effort="fast").fit(X, y)
    assert model.predict([[30.0, -30.0]], return_std=True)[1][0] > 0.5 * y.std()


def test_a_calibration_that_shrinks_the_std_leaves_it_wide_far_away(wave, monkeypatch):
    learn = candidate.learn_calibration
    monkeypatch.setattr(
        candidate, "learn_calibration", lambda *given, **named: replace(learn(*given, **named), scale=0.01)
    )
    X, y, _ = wave(50)
    std = kw.DeepKernelRegressor().fit(X, y).predict(X + 30, return_std=True)[1]
    assert std.min() > 0.5 * y.std()
