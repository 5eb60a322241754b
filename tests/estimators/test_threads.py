"""Fits and updates that run at the same time, and the state that they leave alone."""

import copy
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose, assert_array_equal
from threadpoolctl import threadpool_limits

import kernwise as kw
from kernwise.kernels import Matern, Parameter
from kernwise.prediction.prior import Prior
from kernwise.prediction.rows import Rows
from kernwise.training.evidence import learn_on_subset


@pytest.fixture
def eager_switching():
    usual = sys.getswitchinterval()
    sys.setswitchinterval(1e-5)
    yield
    sys.setswitchinterval(usual)


def test_updates_from_threads_keep_every_row(wave, eager_switching):
    X, y, _ = wave(120, 2)
    one = kw.GPRegressor("rbf").fit(X[:40], y[:40])
    many = copy.deepcopy(one)
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda i: many.update(X[i : i + 1], y[i : i + 1]).predict(X[:3], True), range(40, 120)))
    one.update(X[40:], y[40:])
    assert len(many.leave_one_out()[0]) == 120
    assert_allclose(many.predict(-X, return_std=True), one.predict(-X, return_std=True), atol=1e-8)
    assert_array_equal(copy.deepcopy(many).predict(X), many.predict(X))


def test_fits_in_threads_repeat_and_leave_the_global_generator_alone(wave):
    X, y, _ = wave(60, 2)
    dropout = torch.nn.Sequential(torch.nn.Linear(2, 16), torch.nn.Dropout(0.2), torch.nn.Tanh())
    settings = [{"kernel": "matern"}, {"kernel": "rbf"}, {"network": dropout}, {"network": dropout, "random_state": 1}]

    def answers(options):
        return kw.DeepKernelRegressor(effort="fast", **options).fit(X, y).predict(-X, return_std=True)

    state = torch.get_rng_state()
    with ThreadPoolExecutor(4) as pool:
        together = list(pool.map(answers, settings))
    assert_array_equal(together, [answers(options) for options in settings])
    assert torch.equal(state, torch.get_rng_state())


def test_many_rows_in_threads_give_what_few_do(model, wave):
    X = wave(2100, 2, seed=1)[0]
    with threadpool_limits(2, "blas"):
        together = np.array(model.predict(X, return_std=True))
    tolerance = 1e-9 if isinstance(getattr(model, "network", ""), str) else 1e-4
    assert_allclose(together[:, ::100], model.predict(X[::100], return_std=True), atol=tolerance)


def test_learning_leaves_the_prior_that_it_was_given(wave):
    X, y, _ = map(torch.tensor, wave(50, 2))
    prior = Prior(Matern([3.0, 3.0], 1.0), Parameter(0.5))
    learned = learn_on_subset(prior, Rows(X, y, 0 * y), 50, 20).prior
    assert learned.noise.value < 0.1 and (prior.noise.value, *prior.kernel.lengthscale.value) == (0.5, 3, 3)
