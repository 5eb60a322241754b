"""The differentiable view of the posterior."""

import copy

import numpy as np
import pandas as pd
import pytest
import torch
from numpy.testing import assert_allclose

import kernwise as kw


def batches(*shape):
    """Rows among the training inputs, and a few beyond them."""
    return torch.tensor(np.random.default_rng(0).uniform(-1.4, 1.4, (*shape, 2)))


def is_float32(model):
    return not isinstance(getattr(model, "network", ""), str)


def assert_gradient(view, x, step=1e-6):
    """The mean's and the covariance's slopes along a random direction, against central differences."""
    rng = np.random.default_rng(1)
    direction = torch.tensor(rng.normal(size=x.shape))
    leaf = x.clone().requires_grad_()
    for value, ahead, behind in zip(view(leaf), view(x + step * direction), view(x - step * direction), strict=True):
        weights = torch.tensor(rng.normal(size=value.shape))
        terms = torch.autograd.grad((weights * value).sum(), leaf, retain_graph=True)[0] * direction
        expected = (weights * (ahead - behind)).sum() / (2 * step)
        assert abs(terms.sum() - expected) < 1e-4 * terms.norm()


def test_each_batch_gets_what_predict_gives(model):
    x = batches(2, 2, 3)
    mean, covariance = model.torch_view()(x)
    assert mean.shape == (2, 2, 3) and covariance.shape == (2, 2, 3, 3) and not mean.requires_grad
    tolerance = 1e-4 if is_float32(model) else 1e-8
    rows = x.reshape(12, 2).numpy()
    expected, std = model.predict(rows, return_std=True, noise=False)
    assert_allclose(mean.flatten(), expected, atol=tolerance)
    assert_allclose(covariance.diagonal(0, 2, 3).flatten(), std**2, atol=tolerance)
    whole = model.predict(rows, return_cov=True, noise=False)[1].reshape(4, 3, 4, 3)
    assert_allclose(covariance.flatten(0, 1), [whole[i, :, i] for i in range(4)], atol=tolerance)


def test_gradients_match_finite_differences(model):
    if is_float32(model):
        # Its rounding would need a step so long that a row's neighbours change.
        model = copy.deepcopy(model)
        model.kernel_.double()
    assert_gradient(model.torch_view(), batches(2, 3))


def test_gradients_are_finite_at_seen_repeated_and_remote_rows_and_reach_no_parameter(model, wave):
    seen = wave(300, 2)[0]
    x = torch.tensor(np.array([[seen[0], seen[0], seen[1]], [[0, 0], [50, -50], [50, -50]]]), requires_grad=True)
    before = copy.deepcopy([parameter.grad for parameter in model.kernel_.parameters()])
    sum(part.sum() for part in model.torch_view()(x, noise=True)).backward()
    assert x.grad.isfinite().all()
    torch.testing.assert_close([parameter.grad for parameter in model.kernel_.parameters()], before, rtol=0, atol=0)


def test_several_log_targets_with_known_noise(wave):
    X, y, _ = wave(40, 2)
    model = kw.GPRegressor("rbf", target_transform="log").fit(X, np.exp([y, X[:, 1]]).T, noise_std=0.05)
    view, x = model.torch_view(), batches(4)
    for noise in (True, False):
        mean, covariance = view(x, noise=noise)
        expected, std = model.predict(x, return_std=True, noise=noise)
        assert_allclose(mean, expected)
        assert_allclose(covariance.diagonal().T, std**2, rtol=1e-6)
    assert_gradient(view, x)
    model.update(X, np.ones((40, 2)))
    assert_allclose(view(x)[0], expected)


def test_images_are_flat_rows():
    images = np.random.default_rng(0).uniform(size=(20, 3, 3))
    model = kw.GPRegressor("rbf").fit(images, images.mean((1, 2)))
    view = model.torch_view()
    assert_allclose(view(view.encode(images))[0], model.predict(images))


def test_tables_are_encoded_first_and_bad_rows_are_refused(wave):
    X, y, _ = wave(40, 2)
    table = pd.DataFrame({"a": X[:, 0], "b": np.where(X[:, 1] > 0.8, np.nan, X[:, 1])})
    model = kw.GPRegressor("rbf").fit(table, y)
    view = model.torch_view()
    assert_allclose(view(view.encode(table))[0], model.predict(table))
    for x, message in [
        (batches(4), r"\(\.\.\., q, 3\)"),
        (torch.zeros(3), "shape"),
        (torch.zeros(0, 3), "one or more"),
        (torch.full((1, 3), torch.nan), "NaN"),
        (table, "takes a tensor"),
    ]:
        with pytest.raises(ValueError, match=message):
            view(x)
