import threading

import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose
from scipy.linalg import solve_triangular
from threadpoolctl import threadpool_info, threadpool_limits

from kernwise import FitError
from kernwise.arrays import moved, needs_torch, on_numpy, on_torch, replaced
from kernwise.arrays.cholesky import Factor, cholesky
from kernwise.arrays.threads import map_in_threads, single_threaded_blas
from kernwise.kernels import RBF, Constant, Deep, Parameter


def test_torch_has_every_operation_that_numpy_has():
    own = {name for name, value in vars(on_numpy).items() if "numpy" in getattr(value, "__module__", "")}
    assert {name for name in own if name[0] != "_" and not hasattr(on_torch, name)} == set()


@pytest.mark.parametrize("jitter", [1.0, 1e-12])
@pytest.mark.parametrize("n", [1, 5, 129, 400])
def test_substitution_is_as_accurate_as_lapacks(n, jitter):
    x = np.random.default_rng(n).uniform(size=(n, 2))
    lower = cholesky(RBF(0.5)(x) + jitter * np.eye(n))
    rhs, factor = RBF(0.5)(x, x[:3] + 0.01), Factor(lower)
    assert_allclose(lower @ factor.half_solve(rhs), rhs, rtol=0, atol=1e-13)
    expected = solve_triangular(lower, rhs, lower=True)
    assert_allclose(factor.squared_norms(rhs.T), (expected**2).sum(0), rtol=0, atol=1e-12)
    assert_allclose(lower.T @ factor.back_solve(expected), expected, rtol=0, atol=1e-9)


@pytest.mark.parametrize("library", [np.array, torch.tensor])
def test_only_the_singular_matrix_of_a_batch_gets_jitter(library):
    factors = cholesky(library(np.stack([np.ones((3, 3)), 4 * np.eye(3)])))
    assert_allclose(factors[0] @ factors[0].T, np.ones((3, 3)), atol=1e-11)
    assert_allclose(factors[1], 2 * np.eye(3), rtol=0, atol=0)
    with pytest.raises(FitError, match="not positive definite"):
        cholesky(library(-np.eye(2)))


def test_copies_keep_what_is_shared_and_leave_the_original_alone():
    scale, other = Parameter(2.0), RBF(1.0)
    kernel = Constant(scale) * RBF(scale) + other
    for copy in (moved(kernel, None), moved(kernel, "cpu"), replaced(kernel, [(scale, Parameter(3.0))])):
        constant, rbf = copy.parts[0].parts
        assert constant.variance is rbf.lengthscale is not scale
    assert copy.parts[1] is other and rbf.lengthscale.value == 3 and kernel.parts[0].parts[0].variance is scale


def test_only_a_users_own_parts_need_torch():
    class Own(RBF):
        pass

    assert [needs_torch(RBF() + part) for part in (RBF(), Own(), Deep(torch.nn.Tanh(), RBF()))] == [False, True, True]


def blas_threads():
    return {pool["num_threads"] for pool in threadpool_info() if pool["internal_api"] == "openblas"}


def test_overlapping_callers_leave_blas_as_it_was():
    with threadpool_limits(2, "blas"):
        before, first, second = blas_threads(), single_threaded_blas(), single_threaded_blas()
        first.__enter__(), second.__enter__(), first.__exit__(None, None, None)
        assert blas_threads() <= {1}
        second.__exit__(None, None, None)
        assert blas_threads() == before


def test_threads_keep_the_order_and_pass_on_errors():
    with threadpool_limits(2, "blas"):
        results = map_in_threads(lambda item: (item, threading.get_ident()), range(9))
        assert [item for item, _ in results] == list(range(9))
        with pytest.raises(ZeroDivisionError):
            map_in_threads(lambda item: 1 / (item - 5), range(9))
