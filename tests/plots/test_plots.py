import io

import matplotlib
import numpy as np
import pytest
from matplotlib.figure import Figure
from scipy import stats

from kernwise import plots


@pytest.fixture
def ax():
    return Figure().subplots()


def test_band_is_drawn_in_the_order_of_x(ax):
    x = np.array([[3.0], [1.0], [2.0]])
    assert plots.fit_with_band(x, [30, 10, 20], [29, 9, 19], [31, 11, 21], data=([1], [12]), ax=ax) is ax
    assert ax.lines[0].get_xydata().tolist() == [[1, 10], [2, 20], [3, 30]]
    assert ax.collections[1].get_offsets().tolist() == [[1, 12]]


def test_rows_outside_their_interval_are_set_apart(ax):
    plots.predicted_against_actual([1, 2, 9], [1, 2, 3], [0, 1, 2], [2, 3, 4], ax=ax)
    assert [dots.get_offsets().tolist() for dots in ax.collections] == [[[1, 1], [2, 2]], [[9, 3]]]


def test_many_rows_are_sampled(ax):
    plots.predicted_against_actual(np.arange(10**5), np.arange(10**5), ax=ax)
    assert len(ax.collections[0].get_offsets()) == 5000


@pytest.mark.parametrize("std", [0.5, 1, 2])
def test_calibration_follows_the_normal_distribution(ax, std):
    y = np.random.default_rng(0).normal(size=20_000)
    levels, inside = plots.calibration(y, 0 * y, 0 * y + std, ax=ax).lines[0].get_data()
    np.testing.assert_allclose(inside, 2 * stats.norm.cdf(std * stats.norm.interval(levels)[1]) - 1, atol=0.015)


def test_wide_features_are_shown_on_their_principal_axes(ax):
    rng = np.random.default_rng(0)
    features = rng.normal(size=(500, 5)) * [0.1, 0.1, 9, 0.1, 3]
    points = plots.learned_features(features, features[:, 0], ax=ax).collections[0].get_offsets()
    assert abs(np.corrcoef(points[:, 0], features[:, 2])[0, 1]) > 0.99
    assert abs(np.corrcoef(points[:, 1], features[:, 4])[0, 1]) > 0.99


def test_spectral_densities_share_axes_that_show_both_peaks(ax):
    frequencies = np.linspace(0, 50, 200)
    for scale in (1, 1000):
        plots.spectral_density(frequencies, scale * np.exp(-(frequencies**2)), label=str(scale), ax=ax)
    low, high = ax.get_ylim()
    assert 1e-9 < low < 1 < 1000 < high


def test_kernel_matrix_is_sorted_on_both_sides(ax):
    keys = np.array([3.0, 1.0, 2.0])
    image = plots.kernel_matrix(np.outer(keys, keys), sort_by=keys, ax=ax).images[0].get_array()
    np.testing.assert_array_equal(image, np.outer([1, 2, 3], [1, 2, 3]))


def test_names_stay_text_and_bars_are_ranked(ax):
    plots.column_importances({"small": 1, r"$\frac{$": 3, "US$ or A$": 2}, ax=ax)
    assert [bar.get_width() for bar in ax.patches] == [3, 2, 1]
    svg = io.StringIO()
    with matplotlib.rc_context({"svg.fonttype": "none"}):
        ax.figure.savefig(svg, format="svg")
    assert r">$\frac{$<" in svg.getvalue()
    assert ">US$ or A$<" in svg.getvalue()


def test_mismatched_lengths_are_named(ax):
    with pytest.raises(ValueError, match=r"y \(2,\), mean \(3,\)"):
        plots.predicted_against_actual([1, 2], [1, 2, 3], ax=ax)
