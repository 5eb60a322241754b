"""The statistics against dense formulas."""

import itertools

import numpy as np
import pytest
import torch
from scipy import stats
from scipy.spatial.distance import cdist

import kernwise as kw
from kernwise.bases import sums
from kernwise.stats import mmd, shifts
from kernwise.stats.bins import permuted_bins
from kernwise.stats.families import Given
from kernwise.stats.fusion import evidence
from kernwise.stats.pooled import null_bins
from kernwise.stats.pseudolikelihood import Pseudolikelihood, likelihood_curve
from kernwise.stats.variables import Variable, rank_shares


def gaussian(x, z, width):
    return np.exp(-cdist(x, z, "sqeuclidean") / (2 * width**2))


def dense_mmd(x, y, width):
    within = [(gaussian(s, s, width).sum() - len(s)) / (len(s) * (len(s) - 1)) for s in (x, y)]
    return sum(within) - 2 * gaussian(x, y, width).mean()


def dense_hsic(x, y, x_width, y_width):
    centring = np.eye(len(x)) - 1 / len(x)
    return np.trace(gaussian(x, x, x_width) @ centring @ gaussian(y, y, y_width) @ centring) / len(x) ** 2


def dependent(n, seed=0):
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(n, 2))
    return x, np.sin(2 * x[:, :1]) + 0.3 * rng.normal(size=(n, 1))


def family(width, rows):
    return Given(kw.kernels.RBF(width), torch.tensor(rows))


@pytest.fixture(params=[2**19, 2**9], ids=["one block", "tiny blocks"])
def block_size(request, monkeypatch):
    monkeypatch.setattr(sums, "BLOCK_ELEMENTS", request.param)


@pytest.mark.parametrize(("m", "n"), [(4, 5), (60, 60), (211, 97)])
def test_mmd_equals_the_dense_formula(m, n, block_size):
    rng = np.random.default_rng(0)
    x, y = rng.normal(size=(m, 3)), rng.normal(0.5, 1, size=(n, 3))
    expected, kernel = dense_mmd(x, y, 1.3), kw.kernels.RBF(1.3)
    assert kw.mmd_squared(x, y, kernel=kernel) == pytest.approx(expected)
    assert kw.two_sample_test(x, y, bandwidth=1.3, serial=False).statistic == pytest.approx(expected)
    assert kw.two_sample_test(x, y, kernel=kernel, serial=False).statistic == pytest.approx(expected)
    biased = gaussian(x, x, 1.3).mean() + gaussian(y, y, 1.3).mean() - 2 * gaussian(x, y, 1.3).mean()
    assert kw.mmd_squared(x, y, kernel, unbiased=False) == pytest.approx(biased)


@pytest.mark.parametrize("apart", [0, 1e4])
def test_wide_rows_keep_their_digits(apart):
    x, y = 1e6 + np.random.default_rng(0).normal([[[0]], [[0.2]]], size=(2, 60, 200))
    x[::2] += apart
    y[::2] += apart
    found = kw.two_sample_test(x, y, bandwidth=14.0, serial=False).statistic
    assert found == pytest.approx(dense_mmd(x, y, 14.0), abs=1e-6)


@pytest.mark.parametrize("shape", [(90, 70), (30, 70)])
def test_whitened_scores_equal_the_dense_formula(shape):
    def similarities(side):
        centred = side - side.mean(0)
        scatter = centred.T @ centred
        inner = centred @ np.linalg.solve(scatter + 0.1 * scatter.trace() / min(shape) * np.eye(70), centred.T)
        centring = np.eye(len(side)) - 1 / len(side)
        return centring @ (inner / np.sqrt(np.outer(inner.diagonal(), inner.diagonal()))) @ centring

    x, y = np.random.default_rng(0).normal(size=(2, *shape))
    model = kw.PointwiseHSIC("whitened").fit(x, y)
    first, second = (similarities(side / own.space.scale) for side, own in zip((x, y), model.features_, strict=True))
    assert model.score_pairs(x, y) == pytest.approx((first * second).mean(1))


def test_evidence_is_the_tail_of_a_gamma_law():
    values = np.append(1e4, stats.gamma(4).ppf(np.arange(0.5, 20_000) / 20_000))
    found = evidence(values[None])[0]
    assert found[1:] == pytest.approx(-stats.gamma(4).logsf(values[1:]), rel=0.05, abs=0.01)
    assert found.max() == found[0] < np.inf


def test_the_learned_bandwidth_maximises_the_pseudolikelihood():
    rows = torch.tensor(np.random.default_rng(0).normal(size=(300, 2)))
    unit = float(torch.pdist(rows[:100]).median()) / 2
    thetas = np.geomspace(0.05, 2, 300)
    best = thetas[Pseudolikelihood(rows[100:] / unit, rows[:100] / unit)(thetas).argmax()]
    assert likelihood_curve(rows).best == pytest.approx(unit * best, rel=0.03)


def test_each_resampled_mmd_is_that_of_its_relabelled_samples():
    rng = np.random.default_rng(0)
    rows, bins = rng.normal(size=(301, 2)), permuted_bins(200, 101, 0, 5, rng)
    values = mmd.resampled_mmd(family(0.8, rows), torch.tensor(rows), bins, rng)[0]
    ordered, firsts = rows[bins.order], bins.labels[:, bins.index].numpy() == 1
    assert values == pytest.approx([dense_mmd(ordered[first], ordered[~first], 0.8) for first in firsts])


def test_linear_time_mmd_is_near_the_dense_one(monkeypatch):
    monkeypatch.setattr(mmd, "MAX_QUADRATIC_ROWS", 0)
    x, y = np.random.default_rng(0).normal([[[0]], [[0.7]]], size=(2, 700, 2))
    assert kw.two_sample_test(x, y, bandwidth=1.0).statistic == pytest.approx(dense_mmd(x, y, 1.0), rel=0.02)


@pytest.mark.parametrize("n", [5, 64, 151])
def test_hsic_equals_the_dense_formula(n, block_size):
    x, y = dependent(n)
    expected, kernels = dense_hsic(x, y, 0.9, 0.4), (kw.kernels.RBF(0.9), kw.kernels.RBF(0.4))
    assert kw.hsic(x, y, kernel_x=kernels[0], kernel_y=kernels[1]) == pytest.approx(expected)
    assert kw.independence_test(x, y, bandwidth=(0.9, 0.4), n_resamples=199).statistic == pytest.approx(expected)
    assert kw.independence_test(x, y, kernel=kernels, n_resamples=199).statistic == pytest.approx(expected)


@pytest.mark.parametrize(("n", "limit", "tolerance"), [(20, 99, 1e-9), (21, 99, 1e-9), (21, 0, 1e-3)])
def test_shifted_hsic_is_that_of_every_shift(n, limit, tolerance, monkeypatch):
    monkeypatch.setattr(shifts, "MAX_QUADRATIC_ROWS", limit)
    x, y = dependent(n)
    families, sides = [family(0.9, x), family(0.4, y)], [torch.tensor(x), torch.tensor(y)]
    values = shifts.shifted_hsic(families, sides, True, 999, np.random.default_rng(0)).values[0, 0]
    expected = [dense_hsic(x, np.roll(y, shift, axis=0), 0.9, 0.4) for shift in range(n)]
    assert values[0] == pytest.approx(expected[0], rel=tolerance)
    assert np.sort(values) == pytest.approx(np.sort(expected), rel=tolerance)


def test_linear_time_hsic_uses_the_rows_that_fill_no_bin(monkeypatch):
    monkeypatch.setattr(shifts, "MAX_QUADRATIC_ROWS", 0)
    monkeypatch.setattr(shifts, "_BINS", 4)
    x, y = dependent(303)
    result = kw.independence_test(x, y, bandwidth=1.0, n_resamples=3)
    assert result.statistic == pytest.approx(dense_hsic(x, y, 1.0, 1.0), rel=1e-3)


def test_hsic_is_the_mean_squared_covariance_of_gp_draws():
    (x, y), rng = dependent(40), np.random.default_rng(1)
    f, g = (rng.multivariate_normal(np.zeros(40), gaussian(s, s, 0.8), 100_000, method="eigh") for s in (x, y))
    squares = ((f * g).mean(1) - f.mean(1) * g.mean(1)) ** 2
    kernel = kw.kernels.RBF(0.8)
    assert kw.hsic(x, y, kernel, kernel) == pytest.approx(squares.mean(), abs=3 * stats.sem(squares))


def test_mean_pointwise_hsic_is_hsic():
    x, y = dependent(150)
    model = kw.PointwiseHSIC(bandwidth=(0.9, 0.4)).fit(x, y)
    assert model.score_pairs(x, y).mean() == pytest.approx(dense_hsic(x, y, 0.9, 0.4), rel=1e-5)
    assert model.hsic_ == pytest.approx(model.score_pairs(x, y).mean())


def jacobians_by_differences(x, z, width):
    steps = 1e-6 * np.eye(x.shape[1])
    slopes = np.stack([gaussian(x + step, z, width) - gaussian(x - step, z, width) for step in steps], 2) / 2e-6
    return np.log(np.linalg.svd(slopes, compute_uv=False)).sum(1)


@pytest.mark.parametrize(("columns", "landmarks", "width"), [(1, 4, 0.7), (2, 5, 1.0), (4, 6, 2.0), (9, 4, 3.0)])
def test_pseudolikelihood_equals_the_kronecker_gaussian(columns, landmarks, width):
    x, z = np.split(np.random.default_rng(0).normal(size=(12 + landmarks, columns)), [12])
    objective = Pseudolikelihood(torch.tensor(x), torch.tensor(z))
    jacobians = jacobians_by_differences(x, z, width)
    assert objective.log_jacobians(torch.tensor(np.array([width])))[0].numpy() == pytest.approx(jacobians, abs=1e-5)
    prior = np.pi ** (columns / 2) * width**columns * gaussian(z, z, np.sqrt(2) * width)
    covariance = np.kron(np.ones((12, 12)), prior) + np.eye(12 * landmarks)
    normal = stats.multivariate_normal(cov=covariance).logpdf(gaussian(x, z, width).ravel())
    assert objective(np.array([0.1, width]))[1] == pytest.approx(normal + jacobians.sum(), abs=1e-4)


def test_jacobian_does_not_underflow():
    x, z = np.split(np.random.default_rng(0).normal(size=(14, 3)), [6])
    width, terms = 0.02, []
    # By Cauchy and Binet, det(JᵀJ) is a sum over the triples of landmarks, which can be taken in logarithms.
    for triple in itertools.combinations(z, 3):
        offsets = np.array(triple) - x[:, None]
        terms.append(2 * np.linalg.slogdet(offsets / width**2)[1] - (offsets**2).sum((1, 2)) / width**2)
    found = Pseudolikelihood(torch.tensor(x), torch.tensor(z)).log_jacobians(torch.tensor(np.array([width])))[0].numpy()
    assert found == pytest.approx(np.logaddexp.reduce(terms) / 2, rel=1e-6)


@pytest.mark.parametrize("memory", [0, 2, 40])
def test_low_rank_statistics_are_those_of_the_full_sums(memory):
    rng = np.random.default_rng(0)
    bins = null_bins([Variable("x", rng.normal(size=301))], 170, memory, 20, rng)
    sums = torch.tensor(rng.normal(size=(3, len(bins.sizes), 5)))
    np.testing.assert_allclose(bins.mmd_of_features(sums), bins.mmd_squared(sums @ sums.mT, within=False), atol=1e-12)


def test_rotations_give_uniform_pvalues_on_gaussian_series():
    bins = null_bins([Variable("flat", np.tile([0.0, 1.0], 64))], 64, 30, 199, np.random.default_rng(0))
    series = np.random.default_rng(1).normal(size=(4000, 128))
    decay = np.exp(-1 / (0.55 * 30))
    for half in np.hsplit(series, 2):
        for t in range(1, 64):
            half[:, t] = decay * half[:, t - 1] + np.sqrt(1 - decay**2) * half[:, t]
    values = np.abs(bins.mean_differences(torch.tensor(series.T)))
    pvalues = np.mean(values >= values[:, :1], axis=1)
    assert stats.kstest(pvalues, "uniform").statistic < 0.05


def test_rank_shares_are_scipys():
    values = np.random.default_rng(0).normal(size=(4, 50))
    for some in (values, values.round(), np.ones((2, 5))):
        np.testing.assert_allclose(rank_shares(some), (stats.rankdata(some, axis=1) - 0.5) / some.shape[1])
