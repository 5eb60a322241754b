import itertools
import json

import numpy as np
import pandas as pd
import pytest
import torch

import kernwise as kw
from kernwise.cli.app import run
from kernwise.kernels import RBF
from kernwise.networks import Batches
from kernwise.tables import as_table
from kernwise.tables.reading.shuffled import Shuffled
from kernwise.team import Team
from kernwise.training.members import pretraining

pytestmark = pytest.mark.usefixtures("small_limits")


def fixed_gp():
    return kw.GPRegressor(RBF(0.8, 1.0).fixed(), noise=0.01, mean=0)


@pytest.mark.parametrize("sizes", [[1], [1000], [3] * 200, [500, 1, 77]])
def test_shares_divide_the_rows(sizes):
    starts = np.cumsum([0, *sizes])
    shuffled = Shuffled(as_table(pd.DataFrame({"row": range(*pair)})) for pair in itertools.pairwise(starts))
    shares = [shuffled.share(*pair) for pair in itertools.pairwise([0, 0.1, 0.55, 1])]
    assert sorted(np.concatenate([positions for _, positions in shares])) == list(range(starts[-1]))
    for rows, positions in shares:
        assert rows["row"].numbers().tolist() == sorted(positions)
    assert abs(len(shares[0][1]) - 0.1 * starts[-1]) <= 15


def test_batches_visit_each_row_once_an_epoch_and_can_skip():
    rows = torch.arange(60.0).split([20, 30, 10])
    batches = Batches([(len(part), lambda part=part: (part,) * 3) for part in rows], 60, Team(torch.device("cpu")))
    drawn = torch.stack([batch[0] for batch in itertools.islice(batches.draw(5, 0, 0), 24)])
    assert drawn.view(2, 60).sort().values.tolist() == [list(range(60))] * 2
    assert not torch.equal(drawn[:12], drawn[12:])
    for skip in range(24):
        assert torch.equal(next(batches.draw(5, 0, skip))[0], drawn[skip])


@pytest.mark.parametrize("form", ["memory", "csv", "parquet", "frames"])
def test_streamed_gp_equals_the_dense_basis_solve(table, tmp_path, form):
    frame = table().drop(columns="kind").assign(noise=np.linspace(0.01, 1, 16_000))
    frame.to_csv(tmp_path / "csv", index=False, sep=";", decimal=",")
    frame.to_parquet(tmp_path / "parquet")
    inputs = frame[["a", "b"]]
    if form == "memory":
        model = fixed_gp().fit(inputs, frame.y, frame.noise)
    else:
        X = (frame[start : start + 900] for start in range(0, 16_000, 900)) if form == "frames" else tmp_path / form
        model = fixed_gp().fit(X, "y", "noise")
    posterior = model.predictor_.outputs[0].model.posterior
    assert posterior.sums.count == 16_000
    phi, noise = posterior.basis.features(inputs.to_numpy()), 0.01 + frame.noise.to_numpy() ** 2
    weights = np.linalg.solve(np.eye(phi.shape[1]) + phi.T / noise @ phi, phi.T @ (frame.y / noise))
    np.testing.assert_allclose(model.predict(inputs[:50]), phi[:50] @ weights, atol=1e-7)
    np.testing.assert_allclose(model.validation_.y, frame.y[model.validation_.rows])


def test_a_file_sorted_by_its_target_fits_to_the_noise(table, tmp_path):
    frame, new = table().sort_values("y"), table(3000, seed=1)
    frame.iloc[::1000, -1] = np.nan
    frame.to_csv(tmp_path / "sorted.csv", index=False)
    with pytest.warns(kw.LeftOutWarning, match="16 rows without a target"):
        model = kw.DeepKernelRegressor("matern", effort="fast").fit(tmp_path / "sorted.csv", "y")
    summary = model.predict_summary(new)
    assert model.solver_ == "inducing"
    assert model.predictor_.outputs[0].model.posterior.sums.count == 16_000 - 16
    assert np.sqrt(np.mean((summary.mean - new.y) ** 2)) < 0.108
    assert 0.92 < np.mean((summary.lower < new.y) & (new.y < summary.upper)) < 0.98


@pytest.mark.parametrize("rule", ["groups", "time"])
def test_rows_that_would_give_the_held_out_ones_away_are_not_trained_on(table, monkeypatch, rule):
    frame, trained = table().assign(mark=np.arange(16_000.0)), []
    if rule == "groups":
        frame = frame.assign(mark=frame.mark % 400, patient=[f"p{row % 400}" for row in range(16_000)])
    else:
        frame = frame.assign(when=pd.date_range("2020", periods=16_000, freq="h"), y=frame.y + frame.mark / 1000)
        frame = frame.sample(frac=1, random_state=0).reset_index(drop=True)
    original = pretraining.Pretraining.batches

    def spy(self):
        problem = self.problem
        parts = [problem.rows[problem.train], *(load() for count, load in problem.streamed.training if count)]
        trained.extend(torch.cat([part.x[:, 0] for part in parts]).tolist())
        return original(self)

    monkeypatch.setattr(pretraining.Pretraining, "batches", spy)
    model = kw.DeepKernelRegressor("matern", effort="fast")
    model.fit(iter([frame]), "y", groups="patient" if rule == "groups" else None, features=["mark"])
    held = frame.mark[model.validation_.rows]
    expected = frame.mark[~frame.mark.isin(held) if rule == "groups" else frame.mark < held.min()]
    assert set(trained) == set(expected)
    assert model.predictor_.outputs[0].model.posterior.sums.count == 16_000


def test_several_logged_targets_have_the_likelihood_of_all_rows(table):
    frame = table().drop(columns="kind")
    frame = frame.assign(y=np.exp(frame.y), z=np.exp(frame.a + 2))
    logged = fixed_gp().set_params(target_transform="log").fit(iter([frame]), ["y", "z"])
    plain = fixed_gp().fit(iter([frame.assign(y=np.log(frame.y), z=np.log(frame.z))]), ["y", "z"])
    jacobian = np.log(frame[["y", "z"]]).sum().sum()
    assert logged.log_marginal_likelihood_value_ == pytest.approx(plain.log_marginal_likelihood_value_ - jacobian)


def test_a_solver_that_keeps_its_rows_reads_the_file_whole(table):
    model = fixed_gp().set_params(solver="neighbors").fit(iter([table()]), "y", drop="kind")
    assert len(model.predictor_.outputs[0].model.posterior.x) == 16_000


def test_a_row_number_is_left_out_though_the_sample_skips_most_of_it(table, tmp_path):
    table(20_000).sort_values("y", ignore_index=True).to_csv(path := tmp_path / "data.csv")
    with pytest.warns(kw.LeftOutWarning, match="column1"):
        model = fixed_gp().set_params(solver=kw.solvers.Fourier(8)).fit(path, "y")
    assert model.encoding_.left_out == {"column1": "a row number or ID"}


def test_the_latest_rows_of_a_series_fit_as_well_as_the_others():
    rng, time = np.random.default_rng(0), np.linspace(0, 100, 30_000)
    frame = pd.DataFrame({"time": time, "y": np.sin(time) + 0.1 * rng.normal(size=len(time))})
    model = kw.GPRegressor(RBF(1.5, 1.0).fixed(), noise=0.01, mean=0).fit(frame[["time"]], frame.y)
    assert model.validation_.rule == "the latest rows in time"
    errors = model.predict(frame[["time"]][::10]) - np.sin(time[::10])
    assert np.sqrt(np.mean(errors[-300:] ** 2)) < 0.01


@pytest.mark.parametrize("rows", [3000, 9000])
def test_frames_may_disagree_on_a_columns_type(table, tmp_path, rows):
    frame = table(rows).astype({"kind": object})
    frame.loc[:999, "a"], frame.loc[:999, "kind"] = frame.a[:1000].round(), None
    frame.to_csv(path := tmp_path / "data.csv", index=False, float_format="%.10g")
    with pd.read_csv(path, chunksize=1000) as chunks:
        predictions = fixed_gp().set_params(solver=kw.solvers.Fourier(64)).fit(chunks, "y").predict(frame[-50:])
    model = fixed_gp().set_params(solver=kw.solvers.Fourier(64)).fit(path, "y")
    assert np.abs(predictions - model.predict(frame[-50:])).mean() < 0.05


def test_a_target_that_has_no_log_is_refused_before_training(table, monkeypatch):
    frame = table().assign(y=lambda frame: np.exp(frame.y))
    frame.loc[np.random.default_rng(0).permutation(len(frame))[-1], "y"] = 0
    monkeypatch.setattr("kernwise.training.fitting.fit_target", None)
    with pytest.raises(ValueError, match="needs positive targets"):
        kw.DeepKernelRegressor(target_transform="log").fit(frame[["a", "b"]], frame.y)


def test_bad_input_names_its_cause(table, tmp_path):
    frame = table().astype({"b": object})
    frame.loc[12_345, "b"], frame.loc[:9, "y"] = "twelve", np.nan
    frame.to_csv(path := tmp_path / "data.csv", index=False)
    with pytest.raises(ValueError, match="'twelve' in data row 12346"), pytest.warns(kw.LeftOutWarning):
        fixed_gp().fit(path, "y")
    with pytest.raises(ValueError, match="name its columns"):
        fixed_gp().fit(path, frame.y)
    with pytest.raises(ValueError, match="no row has a value"):
        fixed_gp().fit(iter([frame.assign(y=np.nan)]), "y")


def test_the_command_streams_and_counts_every_row(table, tmp_path, capsys):
    frame = table().assign(site=np.arange(16_000) // 40)
    frame.loc[::1000, "y"] = np.nan
    frame.to_csv(data := tmp_path / "data.csv", index=False)
    options = "--target", "y", "--group", "site", "--kernel", "matern", "--effort", "fast", "--json"
    assert run(["fit", str(data), "--out", str(tmp_path / "model"), *options]) == 0
    result = json.loads(capsys.readouterr().out)
    assert (result["rows"], result["skipped"]) == (15_984, 16)
    assert result["rmse"] < 0.115
    assert list(result["importances"]) == ["a", "b", "kind"]
    assert "inducing" in result["model"]


def test_predicting_a_file_equals_predicting_its_rows(table, tmp_path):
    frame = table(4000)
    frame.to_parquet(path := tmp_path / "new")
    model = fixed_gp().fit(frame[["a", "b"]][:50], frame[["y", "a"]][:50])
    np.testing.assert_allclose(model.predict(path, True), model.predict(frame, True))
    np.testing.assert_allclose(model.predict_interval(path, level=0.5), model.predict_interval(frame, level=0.5))
    np.testing.assert_array_equal(model.predict_summary(path).outside, model.predict_summary(frame).outside)
    with pytest.raises(ValueError, match="in one piece"):
        model.predict(path, False, True)
    with pytest.raises(ValueError, match="in one piece"):
        model.suggest(path)
