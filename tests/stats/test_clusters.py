import json

import numpy as np
import pandas as pd
import pytest

import kernwise as kw
from kernwise.cli import run
from kernwise.stats.clusters import aligned_bins, balanced, cluster_bins


def visits(seed, patients=24, shift=0.0):
    """Shuffled visits, of uneven number, whose values are mostly their patient's."""
    rng = np.random.default_rng(seed)
    ids = rng.permutation(np.repeat(np.arange(patients), rng.integers(2, 14, patients)))
    a, b = (rng.normal(size=(patients, 2))[ids] + 0.3 * rng.normal(size=(len(ids), 2))).T
    return pd.DataFrame({"patient_id": ids, "a": a + shift * (ids % 2), "b": b})


def halves(frame):
    return frame[frame.patient_id % 2 == 0], frame[frame.patient_id % 2 == 1]


def alarms(test):
    return sum(test(seed).pvalue <= 0.05 for seed in range(40))


def test_halves_of_the_patients_keep_the_level_and_a_real_difference_shows():
    assert alarms(lambda seed: kw.two_sample_test(*halves(visits(seed)), n_resamples=99)) <= 5
    free = kw.two_sample_test(*(half[["a", "b"]] for half in halves(visits(0))))
    found = kw.two_sample_test(*halves(visits(0, shift=3)))
    assert free.pvalue <= 0.05 and found.pvalue <= 0.05
    assert [column.name for column in found.columns] == ["a", "b"]
    assert "'patient_id' repeat" in found.notes[0] and "24 clusters" in found.method


def test_unrelated_values_of_the_same_patients_keep_the_level_and_related_ones_show():
    def test(seed, slope=0):
        frame = visits(seed)
        return kw.independence_test(frame.a, frame.b + slope * frame.a**2, n_resamples=99, clusters=frame.patient_id)

    assert alarms(test) <= 5
    assert test(0, slope=2).pvalue <= 0.05


def test_pairs_show_a_shift_that_their_spread_hides_in_any_order():
    rng = np.random.default_rng(0)
    before = rng.normal(size=30)
    after, order = before + 0.3 + 0.1 * rng.normal(size=30), rng.permutation(30)
    assert kw.two_sample_test(before, after).pvalue > 0.2
    assert kw.two_sample_test(before, after, paired=True).pvalue <= 0.01
    assert kw.two_sample_test(before, after[order], clusters=(np.arange(30), order)).pvalue <= 0.01


def test_a_few_stores_stay_a_category():
    x, y = (visits(seed).eval("patient_id = patient_id % 3") for seed in (0, 1))
    assert "patient_id" in [column.name for column in kw.two_sample_test(x, y, n_resamples=19).columns]


@pytest.mark.parametrize("seed", range(10))
def test_no_resample_parts_a_cluster_or_unbalances_one(seed):
    rng = np.random.default_rng(seed)
    count, m = rng.integers(8, 600), 700
    clusters = np.unique(
        np.append(rng.integers(count, size=m), count // 2 + rng.integers(count, size=500)), return_inverse=True
    )[1]
    kept = balanced(clusters, m, rng)
    clusters, m = clusters[kept], kept[:m].sum()
    bins = cluster_bins(clusters, m, 20, rng)
    labels = np.empty((21, len(clusters)))
    labels[:, bins.order] = bins.labels[:, bins.index]
    np.testing.assert_array_equal(labels[0], np.arange(len(clusters)) < m)
    shares = np.array([np.bincount(clusters, own) / np.bincount(clusters) for own in labels])
    is_shared = np.isin(np.arange(shares.shape[1]), np.intersect1d(clusters[:m], clusters[m:]))
    assert (shares[:, is_shared] == 0.5).all() and np.isin(shares[:, ~is_shared], [0, 1]).all()
    assert len(np.unique(labels, axis=0)) > 10

    moving, rest = aligned_bins(clusters, rng)
    owners = [set(clusters[rows]) for rows in (*moving, rest)]
    assert sum(map(len, owners)) == len(set.union(*owners)) == len(set(clusters))
    assert len(np.unique(np.diff(clusters[moving]) != 0, axis=0)) == 1


def test_a_deep_kernel_is_trained_on_other_clusters_than_it_tests():
    result = kw.two_sample_test(*halves(visits(0, 60, shift=3)), kernel="deep")
    assert result.pvalue <= 0.05 and "30 clusters" in result.method
    frame = visits(0, 60)
    assert "30 clusters" in kw.independence_test(frame.a, frame.b, kernel="deep", clusters=frame.patient_id).method


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"clusters": "id"}, "only of tables"),
        ({"clusters": np.arange(8)}, "an ID for each row"),
        ({"clusters": ([1] * 8, [2] * 8)}, "2 clusters"),
        ({"paired": True, "serial": True}, "one of the two"),
        ({"paired": True, "clusters": (np.arange(8), np.arange(8, 16))}, "no ID is in both"),
    ],
)
def test_bad_designs_name_their_cause(options, cause):
    with pytest.raises(ValueError, match=cause):
        kw.two_sample_test(np.arange(8.0), np.arange(8.0), **options)


def test_the_commands(tmp_path, monkeypatch, capsys):
    def method(command):
        assert run([*command.split(), "--json", "--resamples", "19"]) == 0
        return json.loads(capsys.readouterr().out)["method"]

    monkeypatch.chdir(tmp_path)
    for name, frame in zip("abt", (*halves(visits(0)), visits(0)), strict=True):
        frame.to_csv(name, index=False)
        frame.rename(columns={"patient_id": "who"}).to_csv(f"{name}2", index=False)
    for command in ("compare a b", "compare a b --features a", "depend t --x a --y b"):
        assert "24 clusters" in method(command)
        assert "clusters" not in method(f"{command} --no-clusters")
    assert "24 clusters" in method("compare a2 b2 --cluster who --report r.html")
    assert "24 clusters" in method("depend t2 --x a --y b --cluster who")
    assert "pairs" in method("compare t2 t2 --paired").split(", ")[-1]
