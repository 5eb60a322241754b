from itertools import permutations

import numpy as np
import pandas as pd
import pytest
import torch
from scipy import integrate, signal, stats

from kernwise.kernels import RBF, Periodic
from kernwise.stats.conditional import Tester as Engine
from kernwise.stats.conditional import conditional_test, counts, is_constant
from kernwise.stats.conditional.evidence import raise_evidence, solve_ridge
from kernwise.stats.conditional.sources import Source
from kernwise.stats.conditional.tail import log_tail
from kernwise.stats.conditional.terms import make_term
from kernwise.stats.entropy import log_densities


def confounded(rng, n=300, d=1, shape=lambda z: z.sum(1), link=0.0, noise=0.5):
    z = rng.normal(size=(n, d))
    x = shape(z) + noise * rng.normal(size=n)
    return x, shape(z) + link * (x - shape(z)) + noise * rng.normal(size=n), z


def pvalues(problem, runs, **options):
    return np.array([conditional_test(*problem(np.random.default_rng(run)), **options).pvalue for run in range(runs)])


@pytest.mark.parametrize("count", [1, 3, 30])
@pytest.mark.parametrize("tail", [0.9, 0.5, 0.05, 1e-4, 1e-12, 1e-200])
def test_the_tail_of_equal_weights_is_the_chi_square(count, tail):
    found = np.exp(log_tail(np.full(count, 2.5), 2.5 * stats.chi2.isf(tail, count)))
    assert found == pytest.approx(tail, rel=0.17 if count == 1 else 0.06, abs=0)


@pytest.mark.parametrize("value", [2.0, 3.0, 10.0, 40.0, 150.0])
def test_the_tail_of_unequal_weights_matches_quadrature(value):
    def density(t):
        return stats.chi2.pdf(t, 4) * stats.chi2.sf(value - t / 4, 2)

    exact = integrate.quad(density, 0, 4 * value + 200, epsabs=0, points=[4 * value])[0]
    assert np.exp(log_tail(np.array([1, 1, *[0.25] * 4]), value)) == pytest.approx(exact, rel=0.08, abs=0)


def test_the_ridge_is_the_dense_gp_and_its_penalties_maximise_the_evidence():
    rng = np.random.default_rng(0)
    basis, parts = rng.normal(size=(60, 20)), np.repeat([0, 1], 10)
    y = basis @ (rng.normal(size=20) * np.array([2, 0.3])[parts]) + rng.normal(size=60)
    gram, moment = basis.T @ basis, basis.T @ y

    def covariance(penalties):
        return basis / penalties[parts] @ basis.T + np.eye(60)

    def evidence(penalties):
        return -np.linalg.slogdet(covariance(penalties))[1] - 60 * np.log(y @ np.linalg.solve(covariance(penalties), y))

    best = np.ones(2)
    for _ in range(20):
        best = raise_evidence(gram, moment, y @ y, 60, parts, best, steps=1)
    assert all(evidence(best) > evidence(best * step) for step in ([1.1, 1], [0.9, 1], [1, 1.1], [1, 0.9]))
    fit = solve_ridge(gram, moment, best[parts])
    np.testing.assert_allclose(y - basis @ fit.weights, np.linalg.solve(covariance(best), y), atol=1e-3)
    assert fit.determined.sum() == pytest.approx(60 - np.trace(np.linalg.inv(covariance(best))), rel=1e-4)


def test_null_pvalues_are_about_uniform():
    found = pvalues(confounded, 150)
    assert np.mean(found < 0.05) <= 0.08
    assert 0.45 < found.mean() < 0.62


def even_in_a_sum(rng):
    x, y, z = confounded(rng, 800, 3, lambda z: z[:, 0] + np.tanh(2 * z[:, 1]) + z[:, 2] ** 3 / 3)
    return x**2, np.exp(-np.abs(y)), z


def by_town(rng):
    town, z = rng.integers(6, size=400), rng.normal(size=400)
    x, y = rng.normal(size=6)[town] * (1 + z) + rng.normal(size=(2, 400)) / 2
    return x, y, pd.DataFrame({"town": np.array(list("abcdef"))[town], "z": z})


def series(rng):
    x, y, z = signal.lfilter([1], [1, -0.9], rng.normal(size=(3, 600)))[:, 100:]
    return x + z, y + z, z


def crossed(rng):
    levels = rng.integers(10, size=(1000, 2))
    x, y = rng.normal(size=(10, 10))[tuple(levels.T)] + rng.normal(size=(2, 1000)) / 2
    return x, y, pd.DataFrame(np.array(list("abcdefghij"))[levels], columns=["row", "seat"])


def interacting(rng):
    waves, phases = rng.normal(size=(8, 50)) / 8**0.5, rng.uniform(0, 2 * np.pi, 50)
    return confounded(rng, 500, 8, lambda z: np.cos(z @ waves + phases).sum(1) / 4)


NULLS = {
    "interactions beyond the basis": interacting,
    "crossed categories": crossed,
    "even in a sum": even_in_a_sum,
    "a product": lambda rng: confounded(rng, 500, 2, lambda z: z.prod(1)),
    "a step": lambda rng: confounded(rng, 3000, shape=lambda z: np.sign(z[:, 0])),
    "a ripple": lambda rng: confounded(rng, 1000, shape=lambda z: np.sin(4 * z[:, 0])),
    "little noise": lambda rng: confounded(rng, 1000, 2, noise=0.1),
    "categories": by_town,
    "series": series,
    "rare events": lambda rng: (*(rng.random((2, 1000)) < 0.03), rng.normal(size=1000)),
}


@pytest.mark.parametrize("name", NULLS)
def test_hard_nulls_raise_few_alarms(name):
    assert np.sum(pvalues(NULLS[name], 15) < 0.05) <= 3


def test_even_functions_of_an_interaction_raise_few_alarms():
    def problem(rng):
        waves, phases = rng.normal(size=(5, 50)) / 5**0.5, rng.uniform(0, 2 * np.pi, 50)
        x, y, z = confounded(rng, 400, 5, lambda z: stats.zscore(np.cos(z @ waves + phases).sum(1)))
        return x**2, np.exp(-np.abs(y)), z

    assert np.sum(pvalues(problem, 20) < 0.05) <= 4


def test_series_need_their_own_null():
    assert np.sum(pvalues(series, 15, serial=False) < 0.05) >= 8
    result = conditional_test(*series(np.random.default_rng(0)))
    assert result.serial
    assert "serial=False" in repr(result)


@pytest.mark.parametrize("bandwidth", ["auto", "median", 1.0])
def test_it_finds_a_link_and_no_other(bandwidth):
    assert pvalues(lambda rng: confounded(rng, link=0.5), 3, bandwidth=bandwidth).max() < 1e-4
    assert np.median(pvalues(confounded, 7, bandwidth=bandwidth)) > 0.1


def test_many_given_columns_that_do_not_interact_leave_power():
    assert pvalues(lambda rng: confounded(rng, 1000, 12, lambda z: z.sum(1) / 12**0.5, link=0.3), 3).max() < 1e-3


def test_it_finds_a_link_whose_sign_changes_with_z():
    x, z, noise = np.random.default_rng(0).normal(size=(3, 400))
    assert conditional_test(x, x * np.sign(z) + noise, z).pvalue < 1e-6


def test_conditioning_on_a_common_effect_creates_dependence():
    x, y, noise = np.random.default_rng(0).normal(size=(3, 400))
    assert conditional_test(x, y, x + y + noise / 2).pvalue < 1e-6


def test_the_effect_size_does_not_grow_with_the_rows():
    small, large = (conditional_test(*confounded(np.random.default_rng(0), n, link=0.5)) for n in (1000, 20_000))
    assert small.effect_size == pytest.approx(large.effect_size, abs=0.06)
    assert 0 < large.pvalue < small.pvalue < 1e-10
    assert not large.at_floor


def test_one_numbers_table_gives_the_outcome_of_its_rows(monkeypatch):
    data = confounded(np.random.default_rng(0), 5000, shape=lambda z: np.sin(2 * z[:, 0]), link=0.03)
    on_the_grid = conditional_test(*data)
    monkeypatch.setattr("kernwise.stats.conditional.regression.GRID", range(5000))
    assert 0 < abs(conditional_test(*data).pvalue / on_the_grid.pvalue - 1) < 1e-2


def test_units_sides_sorting_and_names_change_nothing():
    x, y, given = by_town(np.random.default_rng(1))
    state = np.random.get_state()[1].copy(), torch.get_rng_state()
    base = conditional_test(x, y, given)
    renamed = given.assign(town=given.town.map(dict(zip("abcdef", "zyxwvu", strict=True))), z=np.exp(given.z))
    assert conditional_test(1e6 * x, np.exp(y), renamed) == base
    assert conditional_test(y, x, given).pvalue == pytest.approx(base.pvalue, rel=1e-4)
    assert (np.random.get_state()[1] == state[0]).all()
    assert torch.equal(torch.get_rng_state(), state[1])

    x, y, z = confounded(np.random.default_rng(1), link=0.4)
    order = np.argsort(x)
    assert conditional_test(x[order], y[order], z[order]).pvalue == pytest.approx(
        conditional_test(x, y, z).pvalue, 0.01
    )


def test_a_link_between_series_shows_given_the_time():
    a, b = signal.lfilter([1], [1, -0.9], np.random.default_rng(0).normal(size=(2, 1000)))
    assert conditional_test(a, a + b, np.arange(1000.0)).pvalue < 1e-6
    assert conditional_test(a, b, np.arange(1000.0)).pvalue > 0.01


def test_it_says_when_little_is_left_to_test():
    curved = confounded(np.random.default_rng(0), 1000, shape=lambda z: np.sin(2 * z[:, 0]), noise=0.007)
    assert "low power" in conditional_test(*curved).notes[0]
    assert not conditional_test(*confounded(np.random.default_rng(0), 1000)).notes


@pytest.fixture
def no_learned_kernels(monkeypatch):
    monkeypatch.setattr("kernwise.stats.conditional.tester.Design", None)


def test_linear_data_need_no_learned_kernels_however_small_the_noise(no_learned_kernels):
    for noise in (1, 1e-4):
        assert conditional_test(*confounded(np.random.default_rng(0), 1000, 4, link=0.3, noise=noise)).pvalue < 1e-6
        assert conditional_test(*confounded(np.random.default_rng(0), 1000, 4, noise=noise)).pvalue > 0.05


def test_linear_nulls_with_little_noise_are_about_uniform():
    found = pvalues(lambda rng: confounded(rng, 300, 3, noise=1e-3), 100)
    assert np.mean(found < 0.05) <= 0.09
    assert 0.42 < found.mean() < 0.62


def test_sums_with_heavy_tails_raise_few_alarms_and_leave_power():
    def problem(rng, shared=0.0):
        z = rng.standard_cauchy(size=(1000, 3))
        x, y = z.sum(1) + rng.normal(size=(2, 1000)) + shared * rng.normal(size=1000)
        return x**2, np.tanh(y), z

    assert np.sum(pvalues(problem, 15) < 0.05) <= 2
    assert pvalues(lambda rng: problem(rng, 1.0), 2).max() < 0.01


def test_sparse_tables_of_counts_keep_the_level(no_learned_kernels):
    def problem(rng):
        z = rng.integers(3, size=(400, 3))
        shares = rng.dirichlet([0.3] * 4, size=(2, 3, 3, 3)).cumsum(-1)[..., :3]
        return *((rng.random((400, 1)) > table[tuple(z.T)]).sum(1) for table in shares), z

    found = pvalues(problem, 200)
    assert np.mean(found < 0.05) <= 0.07
    assert found.min() > 1e-4


def test_counts_find_a_link_that_only_the_cells_together_show(no_learned_kernels):
    rng = np.random.default_rng(0)
    x, z = rng.integers(2, size=500), rng.integers(2, size=(500, 3))
    assert conditional_test(x, (x + z.sum(1) + (rng.random(500) < 0.2)) % 2, z).pvalue < 1e-10


def test_g_is_centred_on_its_mean_over_all_permutations(monkeypatch):
    x, y = np.array([0, 0, 0, 1, 1, 2]), np.array([0, 0, 0, 0, 1, 1])
    tables = [stats.contingency.crosstab(x, order).count for order in permutations(y)]
    values = [stats.chi2_contingency(table, lambda_="log-likelihood").statistic for table in tables]
    monkeypatch.setattr(counts, "log_chi_square_tail", lambda *arguments: arguments)
    table = tables[0][None]
    assert counts._log_pvalue_of_g(table, table.sum(2), table.sum(1)) == pytest.approx((np.mean(values), values[0]))


@pytest.mark.parametrize("law", [stats.norm(), stats.laplace(), stats.cauchy(5, 1e6), stats.gamma(4), stats.t(3)])
def test_the_entropy_is_that_of_the_law(law):
    assert -log_densities(law.rvs(20_000, random_state=0)).mean() == pytest.approx(law.entropy(), abs=0.03)


def test_constants():
    x, y, z = confounded(np.random.default_rng(0))
    flat = conditional_test(np.ones(300), y, z)
    assert (flat.statistic, flat.pvalue, flat.effect_size) == (0, 1, 0)
    assert conditional_test(np.exp(z), y, z).pvalue == 1
    assert conditional_test(x, y, np.column_stack([z, np.ones(300)])) == conditional_test(x, y, z)
    assert is_constant(pd.DataFrame({"a": ["same"] * 300, "b": 1.5}))
    assert not is_constant(z)


def test_rows_with_a_gap_are_left_out():
    x, y, z = confounded(np.random.default_rng(0))
    x[:10], z[5:30] = np.nan, np.nan
    result = conditional_test(x, y, z)
    assert (result.n_rows, result.pvalue) == (270, conditional_test(x[30:], y[30:], z[30:]).pvalue)
    assert "30" in result.notes[0]


def test_the_rarest_of_very_many_levels_are_left_out():
    rng = np.random.default_rng(0)
    level = rng.permutation(np.repeat(np.arange(300), 4))
    x, y = rng.normal(size=300)[level] + rng.normal(size=(2, 1200)) / 2
    result = conditional_test(x, y, pd.Series(level.astype(str), dtype="category", name="level"))
    assert result.n_rows == 800
    assert result.pvalue > 0.01
    assert "400" in result.notes[-1]


def test_a_kernel_of_ones_own_finds_what_the_default_cannot():
    rng = np.random.default_rng(0)
    x, z = rng.uniform(0, 60, 300), rng.normal(size=300)
    y = z + np.sin(2 * np.pi * x) + rng.normal(size=300) / 2
    assert conditional_test(x, y, z).pvalue > 0.01
    assert conditional_test(x, y, z, kernel=(Periodic(1.0), RBF())).pvalue < 1e-8


def test_a_full_cache_gives_the_same_outcomes(monkeypatch):
    data = np.random.default_rng(0).normal(size=(100, 4)).cumsum(1)
    terms = {name: make_term(Source.read(data[:, [i]], name), "auto") for i, name in enumerate("abcd")}
    asked = [("a", "c", ("b",)), ("a", "d", ("b", "c")), ("a", "d", ("b",))]
    expected = [Engine(terms, "auto", 0)(*question) for question in asked]
    monkeypatch.setattr("kernwise.stats.conditional.tester._CACHE_BYTES", 4)
    small = Engine(terms, "auto", 0)
    assert [small(*question) for question in asked] == expected
    assert len(small._residuals._items) == 1


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"given": np.ones(50)}, "given has 50"),
        ({"x": np.ones(5)}, "too few rows"),
        ({"y": np.full(300, np.nan)}, "too few rows have"),
        ({"given": np.zeros((300, 201))}, "201 columns"),
        ({"bandwidth": -1}, "bandwidth"),
        ({"kernel": "deep"}, "kw.kernels"),
    ],
)
def test_bad_input_is_named(change, message):
    arguments = dict(zip(("x", "y", "given"), confounded(np.random.default_rng(0)), strict=True))
    with pytest.raises(ValueError, match=message):
        conditional_test(**arguments | change)
