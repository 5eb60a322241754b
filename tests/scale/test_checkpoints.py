import numpy as np
import pytest
import torch

import kernwise as kw
from kernwise.networks.training import _Run
from kernwise.storage import Checkpoint, checkpoint


@pytest.fixture(autouse=True)
def always_write(monkeypatch):
    monkeypatch.setattr(checkpoint, "SECONDS_BETWEEN_WRITES", 0)
    monkeypatch.setattr(checkpoint, "_WRITING_SHARE", np.inf)


def interrupt(monkeypatch, fit, after):
    """Run ``fit`` until it has kept ``after`` states."""
    keep, kept = Checkpoint.keep, []

    def failing(self, state):
        keep(self, state)
        kept.append(state)
        if len(kept) == after:
            raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(Checkpoint, "keep", failing)
        fit()


def count_steps(monkeypatch):
    learn, steps = _Run.learn, []
    monkeypatch.setattr(_Run, "learn", lambda self, batch: steps.append(learn(self, batch)))
    return steps


def with_dropout():
    with torch.random.fork_rng():
        torch.manual_seed(0)
        layers = torch.nn.Linear(2, 16), torch.nn.BatchNorm1d(16), torch.nn.Tanh(), torch.nn.Dropout(0.1)
        return kw.DeepKernelRegressor(network=torch.nn.Sequential(*layers), effort="fast")


@pytest.mark.parametrize("kind", ["streamed", "two targets"])
def test_a_resumed_fit_ends_where_an_unbroken_one_does(table, tmp_path, monkeypatch, small_limits, kind):
    frame = table(16_000 if kind == "streamed" else 300)
    X, y = frame[["a", "b"]], frame.y if kind == "streamed" else frame[["y", "a"]]
    model = kw.DeepKernelRegressor("matern", effort="fast") if kind == "streamed" else with_dropout()
    steps = count_steps(monkeypatch)
    expected = model.fit(X, y).predict(X[:50], return_std=True)
    unbroken, path = len(steps), tmp_path / "fit.checkpoint"
    # The last break falls among the streamed sums, or in the second target's network.
    for after in (1, 9, 16):
        interrupt(monkeypatch, lambda: model.fit(X, y, checkpoint=path), after)
    np.testing.assert_array_equal(model.fit(X, y, checkpoint=path).predict(X[:50], return_std=True), expected)
    assert len(steps) == 2 * unbroken
    assert not list(tmp_path.iterdir())


def test_another_fits_checkpoint_is_not_resumed(table, tmp_path, monkeypatch):
    frame, path = table(300), tmp_path / "fit.checkpoint"
    X, changed = frame[["a", "b"]], frame.y + (frame.index == 7) * 1e-3
    expected = with_dropout().fit(X, changed).predict(X)
    interrupt(monkeypatch, lambda: with_dropout().fit(X, frame.y, checkpoint=path), 10)
    np.testing.assert_array_equal(with_dropout().fit(X, changed, checkpoint=path).predict(X), expected)


def test_no_other_file_is_overwritten(table, tmp_path):
    frame, path = table(30), tmp_path / "notes.txt"
    path.write_text("mine")
    with pytest.raises(ValueError, match="is not a checkpoint"):
        kw.GPRegressor().fit(frame[["a"]], frame.y, checkpoint=path)
    assert path.read_text() == "mine"
    with pytest.raises(ValueError, match="needs a number as random_state"):
        kw.GPRegressor(random_state=None).fit(frame[["a"]], frame.y, checkpoint=tmp_path / "new")
