"""The two-sample and independence tests, as a user meets them."""

import resource
import subprocess
import sys

import numpy as np
import pandas as pd
import polars as pl
import pytest
import torch
from scipy import signal, stats

import kernwise as kw
from kernwise.stats import mmd, shifts

TESTS = [kw.two_sample_test, kw.independence_test]


def normal(*shape, seed=0):
    return np.random.default_rng(seed).normal(size=shape)


def series(n, seed):
    return signal.lfilter([1], [1, -0.9], normal(2, n + 100, seed=seed))[:, 100:]


def people(n, seed, towns=("Lyon", "Nice", "Pau"), shares=(0.5, 0.3, 0.2)):
    rng = np.random.default_rng(seed)
    town = rng.choice(3, n, p=shares)
    return pd.DataFrame({"height": rng.normal(170, 9, n), "town": np.array(towns)[town], "pay": rng.gamma(2 + town)})


def test_far_samples_reach_the_floor_and_say_so():
    result = kw.two_sample_test(normal(100), 10 + normal(100, seed=1))
    assert result.pvalue == 1 / 1000
    assert result.at_floor
    assert "at its floor" in repr(result)
    assert result.effect_size == 1


@pytest.mark.parametrize("test", TESTS)
@pytest.mark.parametrize("linear", [False, True])
def test_null_pvalues_are_uniform(test, linear, monkeypatch):
    for module in (mmd, shifts) if linear else ():
        monkeypatch.setattr(module, "MAX_QUADRATIC_ROWS", 0)
    pvalues = [test(*normal(2, 30, seed=seed), n_resamples=99, rng=seed).pvalue for seed in range(120)]
    assert stats.kstest(pvalues, "uniform").pvalue > 0.01


@pytest.mark.parametrize("test", TESTS)
def test_independent_series_are_not_flagged_beyond_the_level(test):
    draws = [series(300, seed) for seed in range(50)]
    results = [test(*draw, bandwidth="median", n_resamples=99) for draw in draws]
    assert sum(result.pvalue <= 0.05 for result in results) <= 6
    assert all(result.serial and "serial=False" in result.notes[0] for result in results)
    assert (
        sum(test(*draw, "median" if test is TESTS[0] else None, serial=False).pvalue <= 0.05 for draw in draws[:8]) > 4
    )


def test_series_that_do_differ_or_depend_are_found():
    x, noise = series(2000, 0)
    assert kw.two_sample_test(x, noise + 3).pvalue < 0.01
    result = kw.independence_test(x, x + noise)
    assert result.pvalue < 0.01
    assert result.method.endswith("circular shifts")


def test_a_jump_in_one_of_many_short_series_is_found():
    x, y = signal.lfilter([1], [1, -0.9], normal(2, 150, 20), axis=1)
    y[:, 7] += 10
    result = kw.two_sample_test(x, y)
    assert result.method.endswith("rotations among slow waves")
    assert result.columns[0].name == "column8"
    assert max(result.pvalue, result.columns[0].pvalue) <= 0.05


def test_series_only_a_few_memories_long_keep_the_level():
    draws = signal.lfilter([1], [1, -0.95], normal(300, 2, 500))[..., 300:]
    pvalues = np.array([kw.two_sample_test(*draw, 3.0, n_resamples=99).pvalue for draw in draws])
    assert np.mean(pvalues <= 0.05) <= 0.075
    assert kw.two_sample_test(draws[0, 0], draws[0, 1] + 15).pvalue <= 0.05


def test_series_under_two_memories_long_keep_the_level_and_show_a_huge_shift():
    draws = signal.lfilter([1], [1, -0.98], normal(300, 2, 800))[..., 600:]
    assert np.mean([kw.two_sample_test(*draw, n_resamples=99).pvalue <= 0.05 for draw in draws]) <= 0.075
    assert all(kw.two_sample_test(x, y + 60).pvalue <= 0.05 for x, y in draws[:10])


def test_panels_and_series_beside_a_running_total_are_series():
    days = np.tile(np.datetime64("2024-01-01") + np.arange(100).astype("timedelta64[D]"), 4)
    panels = [pd.DataFrame({"station": np.repeat(list("ABCD"), 100), "date": days, "a": a}) for a in series(400, 0)]
    assert kw.two_sample_test(*panels).serial
    total = np.abs(normal(400)).cumsum()
    assert kw.two_sample_test(*(np.column_stack([total, a]) for a in series(400, 0))).serial


@pytest.mark.parametrize("rows", [slice(100, 500), slice(450, 550), slice(700, None)])
@pytest.mark.parametrize("change", [np.nan, 2.0])
def test_an_odd_stretch_is_a_change_and_no_series(rows, change):
    x, y = normal(2, 1000, 3)
    y[rows, 0] += change
    result = kw.two_sample_test(x, y)
    assert not result.serial
    assert result.columns[0].name == "column1"
    assert result.columns[0].pvalue <= 0.05


def test_a_series_after_an_independent_reference_is_still_a_series():
    assert kw.two_sample_test(normal(300), series(300, 1)[0]).serial


def test_a_slow_column_does_not_blind_the_others():
    x, y = normal(2, 1000, 4)
    x[:, 0], y[:, 0], y[:, 1] = x[:, 0].cumsum(), y[:, 0].cumsum(), y[:, 1] + 0.4
    result = kw.two_sample_test(x, y)
    assert result.serial
    assert max(result.pvalue, *(column.pvalue for column in result.columns if column.name == "column2")) < 0.01


def test_sorted_tables_keep_their_power():
    x, y = (people(300, seed).sort_values(["town", "height"]) for seed in (0, 1))
    shifted = kw.two_sample_test(x, y.assign(height=y.height + 4))
    assert not shifted.serial
    assert shifted.pvalue < 0.01
    x, noise = np.sort(normal(300)), normal(300, seed=1)
    result = kw.independence_test(x, x + noise)
    assert not result.serial
    assert result.at_floor


def test_a_category_with_many_levels_is_no_series():
    levels = pd.Series(np.random.default_rng(0).permutation(1200) // 4, dtype=str).radd("shop ")
    assert not kw.independence_test(levels, levels, bandwidth=1.0, n_resamples=9).serial


def test_blobs_need_a_learned_bandwidth():
    rng = np.random.default_rng(0)
    x, y = 14.0 * rng.integers(3, size=(2, 900, 2)) + rng.normal(size=(2, 900, 2))
    y += 0.9 * rng.normal(size=(900, 1))
    assert kw.two_sample_test(x, y, "median").pvalue > 0.05
    for bandwidth in ("bayes", "auto"):
        result = kw.two_sample_test(x, y, bandwidth)
        assert result.pvalue < 0.01
        assert 0.5 < result.bandwidth < 2.5


def test_fine_dependence_needs_several_bandwidths():
    points = np.random.default_rng(0).uniform(-np.pi, np.pi, (1000, 3))
    x, y, _ = points[points[:, 2] < np.pi * np.sin(4 * points[:, 0]) * np.sin(4 * points[:, 1])].T
    assert kw.independence_test(x, y).pvalue < 0.01 < kw.independence_test(x, y, bandwidth="median").pvalue


@pytest.mark.parametrize("test", TESTS)
def test_many_rows_take_the_linear_form_in_bounded_memory(test):
    x, y = normal(2, 20_000, 1)
    before = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    result = test(x, 0.08 + y if test is TESTS[0] else y + 0.05 * x**2)
    # One kernel matrix would multiply the process's peak by five or more.
    assert resource.getrusage(resource.RUSAGE_SELF).ru_maxrss < 2 * before
    assert "linear time" in result.method
    assert result.n_rows in (20_000, (20_000, 20_000))
    assert result.at_floor


@pytest.mark.parametrize(("m", "n"), [(30, 400), (40, 6000)])
def test_every_row_of_unequal_samples_counts(m, n):
    x, y = normal(m), normal(n, seed=1)
    result = kw.two_sample_test(x, y, 1.0)
    assert result.n_rows == (m, n)
    for row in (0, n // 2, -1):
        changed = y.copy()
        changed[row] = 30
        assert abs(kw.two_sample_test(x, changed, 1.0).statistic - result.statistic) > 1e-3 / n


@pytest.mark.parametrize("n", [30, 3000])
@pytest.mark.parametrize("bandwidth", ["auto", "bayes", "median"])
def test_a_constant_gives_no_evidence(n, bandwidth):
    constant = np.full(n, 0.1)
    for result in (
        kw.two_sample_test(constant, constant, bandwidth),
        kw.independence_test(constant, normal(n), bandwidth=bandwidth),
    ):
        assert (result.statistic, result.pvalue, result.effect_size) == pytest.approx((0, 1, 0), abs=1e-12)


@pytest.mark.parametrize("bandwidth", ["auto", "bayes", "median"])
def test_mostly_tied_values(bandwidth):
    x, y, more = 1.0 * (np.random.default_rng(0).random((3, 400)) < [[0.05], [0.05], [0.2]])
    assert kw.two_sample_test(x, y, bandwidth).pvalue > 0.05 > kw.two_sample_test(x, more, bandwidth).pvalue
    results = [kw.independence_test(x, other, bandwidth=bandwidth) for other in (y, np.maximum(x, y))]
    assert results[0].pvalue > 0.05 > results[1].pvalue


@pytest.mark.parametrize("wild", [1e36, 1e300])
def test_one_wild_value_hides_nothing(wild):
    x, noise = normal(2, 200)
    y = x + noise
    x[0] = wild
    assert kw.independence_test(x, y).at_floor
    assert kw.two_sample_test(x, y + 1, "median").at_floor
    assert kw.two_sample_test(x, noise, "median").pvalue > 0.05


def test_conditioning_on_a_constant_changes_nothing():
    x, y = normal(2, 80)
    assert kw.independence_test(x, y, given=np.ones(80)) == kw.independence_test(x, y)


def test_a_common_cause_is_explained_by_given():
    z, a, b = normal(3, 300)
    assert kw.independence_test(z + a, z + b).pvalue < 0.01 < kw.independence_test(z + a, z + b, given=z).pvalue


def test_renaming_categories_changes_nothing():
    results = []
    for towns in (("Lyon", "Nice", "Pau"), ("東京", "b", "a")):
        x, y = people(150, 0, towns), people(150, 1, towns, (0.25, 0.3, 0.45))
        results.append([kw.two_sample_test(x, y), kw.independence_test(x[["town", "height"]], x.pay)])
    for first, second in zip(*results, strict=True):
        assert first.pvalue == second.pvalue < 0.05
        assert first.statistic == pytest.approx(second.statistic)


@pytest.mark.parametrize("bandwidth", ["auto", "bayes", "median"])
def test_units_change_nothing(bandwidth):
    x, y = normal(2, 80, 2)
    plain, scaled = (kw.independence_test(x, unit * y, bandwidth=bandwidth) for unit in (1, 1e6))
    assert scaled.pvalue == plain.pvalue
    assert scaled.bandwidth == pytest.approx((plain.bandwidth[0], 1e6 * plain.bandwidth[1]), rel=1e-4)
    plain, scaled = (kw.two_sample_test(x * unit + 5, y * unit + 5, bandwidth) for unit in (1, np.array([1e-4, 1e6])))
    assert (scaled.pvalue, scaled.effect_size) == pytest.approx((plain.pvalue, plain.effect_size))


@pytest.mark.parametrize("test", TESTS)
@pytest.mark.parametrize("kernel", [None, "deep"])
def test_calls_repeat_and_leave_everything_untouched(test, kernel):
    x, y = normal(2, 40, 2).astype(np.float32)
    x.flags.writeable, state = False, torch.get_rng_state()
    assert test(x, y, kernel=kernel) == test(x.astype(float), torch.tensor(y), kernel=kernel)
    assert torch.equal(state, torch.get_rng_state())


def test_missing_values_are_values_and_their_rate_is_an_effect():
    x, y = people(400, 0), people(300, 1)
    y.loc[y.index % 5 == 0, "height"] = np.nan
    y = y.sample(frac=1, random_state=0)
    result = kw.two_sample_test(x, pl.from_pandas(y[["pay", "town", "height"]]))
    top = result.columns[0]
    assert (result.n_rows, top.name, top.change) == ((400, 300), "height", "missing: 0.0% → 20.0%")
    assert (*top.missing, top.effect_size) == pytest.approx((0, 0.2, 0.2))
    assert [column.pvalue <= 0.05 for column in result.columns] == [True, False, False]
    dependent = kw.independence_test(y.height, y.height.isna())
    assert dependent.n_rows == 300
    assert dependent.at_floor


def test_effect_sizes_do_not_grow_with_the_rows():
    reference, exact = normal(4000, 3), 2 * stats.norm.cdf(0.25) - 1
    for n in (1000, 10_000):
        result = kw.two_sample_test(reference, normal(n, 3, seed=n) + np.array([0, 0.5, 0]))
        assert result.columns[0].name == "column2"
        assert result.effect_size == pytest.approx(exact, abs=0.03)
    effects = [kw.independence_test(x, x + noise).effect_size for x, noise in (normal(2, 600), normal(2, 6000))]
    assert effects[0] == pytest.approx(effects[1], abs=0.06)
    assert kw.independence_test(reference[:99], 3 * reference[:99]).effect_size == pytest.approx(1)


def test_column_effects_are_scipys_distances_between_the_known_values():
    x, y = normal(2, 150, 3).round(1)
    y[:, 1] *= 2
    x[::9, 1] = y[::9, 1] = np.nan
    effects = {column.name: column.effect_size for column in kw.two_sample_test(x, y[:135]).columns}
    expected = stats.ks_2samp(x, y[:135], nan_policy="omit", method="asymp").statistic
    assert [effects[f"column{j}"] for j in (1, 2, 3)] == pytest.approx(expected)


def test_the_effect_size_of_many_rows_is_that_of_an_ample_share(monkeypatch):
    x, noise = normal(2, 8000, 1)
    samples = np.hstack([x, noise]), np.hstack([x, x])
    whole = kw.two_sample_test(*samples)
    monkeypatch.setattr("kernwise.stats.pooled._AMPLE_ROWS", 3000)
    thinned = kw.two_sample_test(*samples)
    assert thinned.statistic == whole.statistic
    assert 0 < abs(thinned.effect_size - whole.effect_size) < 0.02


def test_small_tests_and_graphs_import_nothing_heavy():
    code = """import sys, numpy as np, kernwise as kw
x, y = np.random.default_rng(0).normal(size=(2, 60, 3))
kw.two_sample_test(x, y), kw.independence_test(x, y), kw.discover(x)
print(*sys.modules)"""
    imported = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout.split()
    assert "torch" in imported
    assert not {"sklearn", "networkx", "matplotlib", "scipy.stats", "scipy.optimize", "scipy.spatial"} & set(imported)


def test_a_joint_change_has_an_effect_that_no_column_shows():
    x, noise = normal(2, 500, 1)
    result = kw.two_sample_test(np.hstack([x, noise]), np.hstack([x, x]))
    assert result.at_floor
    assert result.effect_size > 0.15 > result.columns[0].effect_size


def test_dates_are_compared_as_dates():
    days = np.random.default_rng(0).integers(300, size=(2, 200)) + np.array([[0], [150]])
    x, y = (pd.DataFrame({"born": np.datetime64("1990-01-01") + side.astype("timedelta64[D]")}) for side in days)
    assert kw.two_sample_test(x, y).columns[0].change.startswith("after 1990-")


def test_a_deep_kernel_finds_a_mark_in_a_share_of_images():
    x, y = normal(2, 120, 8, 8)
    marked = np.random.default_rng(1).random(120) < 0.5
    y[marked, 2:5, 2:5] += 3
    result = kw.two_sample_test(x, y, kernel="deep")
    assert result.at_floor
    assert "deep kernel" in result.method
    assert kw.independence_test(y, marked, kernel="deep").at_floor


def test_a_fitted_models_kernel_looks_where_the_model_does():
    x, y = normal(2, 120, 4)
    kernel = kw.GPRegressor().fit(x[:60], np.sin(x[:60, 0]) + 0.05 * y[:60, 0]).kernel_
    assert kw.two_sample_test(x, y + np.array([1, 0, 0, 0]), kernel=kernel).pvalue < 0.01
    assert kw.two_sample_test(x, y + np.array([0, 1, 0, 0]), kernel=kernel).pvalue > 0.05
    assert kw.independence_test(y, np.sin(y[:, 0]), kernel=kernel).at_floor


def test_a_network_kernel_is_the_base_kernel_on_its_outputs():
    (x, y), network = normal(2, 50, 3), torch.nn.Linear(3, 2).double()
    outputs = [network(torch.tensor(side)) for side in (x, y)]
    result = kw.two_sample_test(x, y, kernel=kw.kernels.Deep(network, kw.kernels.RBF(0.7)))
    assert result.statistic == pytest.approx(kw.mmd_squared(*outputs, kw.kernels.RBF(0.7)))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: kw.two_sample_test(normal(9, 2), normal(9, 3)), "x has 2 columns and y has 3"),
        (lambda: kw.two_sample_test(people(9, 0), people(9, 0).drop(columns="pay")), "only the first has 'pay'"),
        (lambda: kw.two_sample_test(normal(9), normal(1)), "y has too few rows: 1"),
        (lambda: kw.two_sample_test([], normal(9)), "x has too few rows: 0"),
        (lambda: kw.two_sample_test([1, 2, 3, np.inf], normal(9)), "x contains infinity"),
        (lambda: kw.two_sample_test(normal(9), normal(9), bandwidth=-1), "bandwidth must be"),
        (lambda: kw.two_sample_test(normal(9), normal(9), kernel="rbf"), "kernel must be"),
        (lambda: kw.two_sample_test(normal(9), normal(9), "median", "deep"), "not both"),
        (lambda: kw.two_sample_test(normal(9), normal(9), kernel="deep"), "at least 20 rows"),
        (lambda: kw.two_sample_test(normal(9), normal(9), n_resamples=0), "n_resamples must be"),
        (lambda: kw.two_sample_test(normal(9), normal(9), kernel=kw.kernels.RBF([1, 2])), "2 length-scales"),
        (lambda: kw.independence_test(normal(9), normal(8)), "x has 9 rows and y has 8 rows"),
        (lambda: kw.independence_test(normal(9), normal(9), given=np.ones(8)), "given has 8 rows"),
        (lambda: kw.independence_test(normal(3), normal(3)), "too few rows"),
        (lambda: kw.two_sample_test(1e-200 * normal(9), 1e-200 * normal(9)), "rescale"),
        (lambda: kw.two_sample_test(people(60, 0), people(60, 1).assign(pay="low")), "words in the second"),
        (lambda: kw.hsic(normal(9), normal(8)), "paired row by row"),
    ],
)
def test_bad_input_names_the_cause(call, message):
    with pytest.raises(ValueError, match=message):
        call()


def test_the_last_bits_of_a_float_are_no_change_but_the_next_ones_are():
    rates = np.random.default_rng(0).choice([0.15, 0.3, 0.45, 0.9], (300, 2))
    for same in (rates.astype(np.float32), np.nextafter(rates, 1)):
        assert kw.two_sample_test(rates, same).pvalue > 0.5
        assert kw.two_sample_test(*(pd.DataFrame(side, columns=["a", "b"]) for side in (rates, same))).pvalue > 0.5
    assert kw.two_sample_test(rates, rates + 1e-4).at_floor
    assert kw.two_sample_test(1e9 + rates, 1e9 + rates + 0.05).at_floor


def test_no_column_differs_unless_the_samples_do():
    for seed in range(20):
        x, y = np.random.default_rng(seed).normal(size=(2, 60, 6))
        result = kw.two_sample_test(x, y + 0.45 * np.eye(6)[0], n_resamples=199)
        assert min(column.pvalue for column in result.columns) >= result.pvalue
