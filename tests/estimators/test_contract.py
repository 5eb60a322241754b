"""What every fitted model promises."""

import copy
import pickle

import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose, assert_array_equal

import kernwise as kw
from kernwise.arrays import moved


def test_it_learns_and_its_intervals_hold(model, wave):
    X, y, f = wave(1500, 2, seed=1)
    summary = model.predict_summary(X)
    assert np.sqrt(np.mean((summary.mean - f) ** 2)) < 0.08
    assert 0.89 < np.mean((summary.lower < y) & (y < summary.upper)) < 0.995
    assert summary.outside.mean() < 0.02
    assert_allclose(model.predict(X), summary.mean, atol=1e-12)


def test_a_row_does_not_depend_on_its_batch(model, wave):
    X = np.vstack([wave(99, 2, seed=2)[0], [[-20, 1e6]]])
    together = np.array(model.predict(X, return_std=True))
    # The user's own network runs in float32, where the order of a sum depends on the batch.
    tolerance = 1e-9 if isinstance(getattr(model, "network", ""), str) else 1e-4
    for size in (1, 7):
        parts = [model.predict(X[start : start + size], return_std=True) for start in range(0, 14, size)]
        assert_allclose(np.hstack(parts), together[:, :14], atol=tolerance)
    assert_array_equal(model.predict(X, return_std=True), together)
    assert np.isfinite(together).all()


@pytest.mark.parametrize("noise", [True, False])
def test_std_is_the_covariances_diagonal(model, wave, noise):
    X = 1.5 * wave(40, 2, seed=3)[0]
    covariance = model.predict(X, return_cov=True, noise=noise)[1]
    assert_allclose(np.diag(covariance), model.predict(X, return_std=True, noise=noise)[1] ** 2)
    assert np.linalg.eigvalsh(covariance).min() > -1e-6 * covariance.max()


def test_samples_have_the_stated_moments(model, wave):
    X = wave(6, 2, seed=4)[0]
    mean, covariance = model.predict(X, return_cov=True)
    draws = model.sample_y(X, 4000, noise=True)
    assert_allclose(draws.mean(1), mean, atol=0.1 * covariance.max() ** 0.5)
    assert_allclose(np.cov(draws), covariance, atol=0.1 * covariance.max())


def test_a_sampled_function_is_the_same_wherever_it_is_evaluated(model, wave):
    X = wave(50, 2, seed=5)[0]
    function = model.sample_function(2)
    assert_allclose(function(X[:7]), function(X)[:7], atol=1e-4)
    assert not np.allclose(*function(X).T, atol=1e-4)


def test_update_learns_from_new_rows_and_keeps_the_kernel(model, wave):
    X, y, _ = wave(150, 2, seed=6)
    updated = copy.copy(model).update(X, y + 1)
    assert np.mean(updated.predict(X) - model.predict(X)) > 0.02
    assert updated.kernel_ is model.kernel_


def test_saving_changes_no_prediction(model, wave, tmp_path):
    X = 2 * wave(30, 2, seed=7)[0]
    model.save(tmp_path / "model")
    network = getattr(model, "network", "auto")
    loaded = kw.load(tmp_path / "model", network=None if isinstance(network, str) else network)
    for other in (loaded, pickle.loads(pickle.dumps(model))):
        assert_allclose(other.predict(X, return_std=True), model.predict(X, return_std=True), atol=1e-9)
        assert_allclose(other.predict_interval(X, 0.8), model.predict_interval(X, 0.8), atol=1e-9)
        assert other.log_marginal_likelihood_value_ == pytest.approx(model.log_marginal_likelihood_value_)
        assert other.choice_ == model.choice_


def test_the_learned_kernel_can_be_used_again(model, wave):
    X, y, f = wave(100, 2, seed=8)
    # A deep kernel's variance is that of what its network leaves, so only its shape carries over to y itself.
    again = kw.GPRegressor(kw.kernels.Constant() * model.kernel_.fixed()).fit(X, y)
    assert_allclose(again.kernel_(X), again.kernel_.parts[0].variance.value * model.kernel_(X))
    assert np.std(again.predict(X) - f) < 0.3 * f.std()


def test_tensors_give_what_arrays_do(model, wave):
    """This is the code that a GPU runs, here on the CPU."""
    X, y, _ = wave(30, 2, seed=9)
    on_tensors = copy.copy(model)
    on_tensors.predictor_ = moved(model.predictor_, torch.device("cpu"))
    for other in (on_tensors, pickle.loads(pickle.dumps(on_tensors))):
        for ours, theirs in zip(
            other.predict_summary(1.5 * X).values(), model.predict_summary(1.5 * X).values(), strict=True
        ):
            assert_allclose(ours, theirs, atol=1e-8)
    assert other.predictor_.device == model.predictor_.placed("cpu").device
    assert on_tensors.column_importances(X, y) == pytest.approx(model.column_importances(X, y))
    assert y[on_tensors.suggest(X, 3)].min() > np.median(y)
    assert_allclose(on_tensors.update(X, y).predict(-X), copy.copy(model).update(X, y).predict(-X), atol=1e-3)


def test_the_network_is_a_module_with_the_models_features(model, wave):
    if (network := getattr(model, "network_", None)) is None:
        pytest.skip("the model has no network")
    embedding = model.predictor_.outputs[0].model.embedding
    x, dtype = torch.tensor(wave(9, 2)[0]), next(network.parameters()).dtype
    embedding = moved(embedding, x.device)
    last = getattr(embedding, "feature_map", None) or embedding.output_map
    assert_allclose(last(network(embedding.scaler(x).to(dtype))), model.transform(x), atol=1e-9)
