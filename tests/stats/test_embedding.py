"""Mean embeddings and the witness."""

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from scipy import signal
from scipy.spatial.distance import cdist

import kernwise as kw


def normal(*shape, seed=0):
    return np.random.default_rng(seed).normal(size=shape)


def true_embedding(points, mean, lengthscale):
    """That of N(mean, I)."""
    variance = 1 + lengthscale**2
    return np.prod(lengthscale / np.sqrt(variance) * np.exp(-((points - mean) ** 2) / (2 * variance)), axis=1)


def test_posterior_equals_dense_gp_regression():
    x, point = normal(200, 2), np.array([[0.3, -0.8]])
    embedding = kw.MeanEmbedding(0.6).fit(x)
    posterior = embedding.posterior_
    seen = np.vstack([posterior._landmarks, point])
    features = np.exp(-cdist(x, seen, "sqeuclidean") / (2 * 0.6**2))
    prior = float(posterior._amplitude) * np.exp(-cdist(seen, seen, "sqeuclidean") / (4 * 0.6**2))
    weights = np.linalg.solve(prior + np.cov(features.T) / 200 + float(posterior._floor) * np.eye(len(seen)), prior[-1])
    mean, std = embedding.predict(point, return_std=True)
    assert (mean[0], std[0] ** 2) == pytest.approx((weights @ features.mean(0), prior[-1, -1] - weights @ prior[-1]))
    assert embedding.empirical(seen) == pytest.approx(features.mean(0))


@pytest.mark.parametrize("columns", [1, 2, 10])
def test_the_witness_band_covers_the_truth(columns):
    covered = []
    for seed in range(12):
        x, y, points = normal(3, 200, columns, seed=seed)
        found = kw.witness(x, y + 0.5, bandwidth=0.5 * np.sqrt(columns))
        mean, std = found.predict(points[:40], return_std=True)
        truth = true_embedding(points[:40], 0, found.bandwidth_) - true_embedding(points[:40], 0.5, found.bandwidth_)
        covered.append(np.abs(mean - truth) < 1.96 * std)
    assert 0.88 < np.mean(covered) < 0.995


def test_bands_cover_the_truth_on_series():
    points, covered = np.linspace(-2, 2, 9)[:, None], []
    for x, y in signal.lfilter([0.19**0.5], [1, -0.9], normal(25, 2, 1100))[..., 100:]:
        for found, truth in (
            (kw.witness(x, y, bandwidth=0.7), 0),
            (kw.MeanEmbedding(0.7).fit(x), true_embedding(points, 0, 0.7)),
        ):
            mean, std = found.predict(points, return_std=True)
            covered.append(np.abs(mean - truth) < 1.96 * std)
    assert 0.88 < np.mean(covered) < 0.995


@pytest.mark.parametrize("columns", [1, 3, 150])
def test_the_learned_bandwidth_follows_the_unit_in_any_dimension(columns):
    x = normal(120, columns)
    plain, scaled = (kw.MeanEmbedding().fit(unit * x) for unit in (1, 1e-7))
    assert np.isfinite(plain.choice_.curve.values).all()
    assert plain.choice_.curve.bandwidths[0] < plain.bandwidth_ < plain.choice_.curve.bandwidths[-1]
    assert scaled.bandwidth_ == pytest.approx(1e-7 * plain.bandwidth_, rel=1e-3)
    assert scaled.predict(1e-7 * x[:5]) == pytest.approx(plain.predict(x[:5]), rel=1e-2)


def test_the_learned_bandwidth_ignores_wild_values_and_categories():
    x = normal(500, 2)
    plain = kw.MeanEmbedding().fit(x).bandwidth_
    x[::170, 0] = 1e9
    frame = pd.DataFrame({"a": x[:, 0], "b": x[:, 1], "same": 1.0, "kind": ["u", "v"] * 250})
    assert kw.MeanEmbedding().fit(frame).bandwidth_ == pytest.approx(plain, rel=0.25)


def test_a_prediction_does_not_depend_on_its_batch_and_fades_far_away():
    embedding, points = kw.MeanEmbedding().fit(normal(100)), np.append(normal(600, seed=1), 1e6)
    mean, std = embedding.predict(points, return_std=True)
    assert np.ravel(embedding.predict(points[550:551], return_std=True)) == pytest.approx([mean[550], std[550]])
    assert abs(mean[-1]) < 1e-12 < std[-1] < 0.01


def test_an_embedding_is_saved_and_plotted(tmp_path):
    x = normal(90, 2)
    embedding = kw.MeanEmbedding().fit(x)
    embedding.save(tmp_path / "model")
    loaded = kw.load(tmp_path / "model")
    assert np.array_equal(loaded.predict(x, return_std=True), embedding.predict(x, return_std=True))
    _, learned, median = loaded.plot_likelihood(Figure().subplots()).lines
    assert learned.get_xdata()[0] == embedding.bandwidth_
    assert median.get_xdata()[0] == pytest.approx(kw.MeanEmbedding("median").fit(x).bandwidth_)


def test_a_wide_witness_names_the_column_and_the_rows():
    x, y = (pd.DataFrame(side, columns=list("abcdef")) for side in normal(2, 400, 6))
    planted = np.random.default_rng(1).permutation(400)[:80]
    y.loc[planted, "d"] += 5
    found = kw.witness(x, y)
    assert found.columns[0].name == "d"
    assert set(found.rows()[1]) <= set(planted)
    assert found.plot(Figure().subplots()).get_yticklabels()[0].get_text() == "d"


def test_narrow_witnesses_are_drawn_along_their_columns():
    x, y = normal(2, 150, 2)
    points, mean = kw.witness(x[:, 0], y[:, 0] + 2).plot(Figure().subplots()).lines[-1].get_data()
    assert points[mean.argmax()] < 1 < points[mean.argmin()]
    x[3, 0] = np.nan
    frames = (pd.DataFrame(side, columns=["across", "up"]) for side in (x, y + np.array([0, 2])))
    ax = kw.witness(*frames).plot(Figure().subplots())
    values = ax.collections[0].get_array()
    assert (ax.get_xlabel(), ax.get_ylabel()) == ("across", "up")
    assert values[:25].sum() > 0 > values[35:].sum()


def test_misuse_names_the_cause():
    with pytest.raises(ValueError, match="not fitted"):
        kw.MeanEmbedding().predict([1.0])
    with pytest.raises(ValueError, match="no bandwidth was learned"):
        kw.MeanEmbedding("median").fit(normal(9)).plot_likelihood()
    with pytest.raises(ValueError, match="3 features"):
        kw.MeanEmbedding().fit(normal(9, 2)).predict(normal(4, 3))
