import numpy as np
import pandas as pd
import pytest

import kernwise as kw
from kernwise.training.dataset import Dataset
from kernwise.training.holdout import split_sample


def split(X, y):
    return split_sample(Dataset.check(X, y), len(y), np.random.default_rng(0), {})[0]


@pytest.mark.parametrize("form", [np.asarray, lambda X: pd.DataFrame(X).add_prefix("x").assign(town="Lyon")])
def test_partly_copied_rows_stay_on_one_side(wave, form):
    X, y, _ = wave(400)
    rows = np.r_[:400, :150]
    found = split(form(X[rows]), y[rows].round(1))
    assert not set(rows[found.train]) & set(rows[found.held])


@pytest.mark.parametrize("seed", range(10))
def test_rows_that_repeat_by_chance_are_held_out_at_random(wave, seed):
    X, y, _ = wave(300, seed=seed)
    rows = np.random.default_rng(seed).integers(300, size=100 * (1 + seed))
    assert split(X[rows], y[rows]).is_random


def test_partly_copied_rows_leave_the_intervals_honest(wave):
    X, y, _ = wave(2300, 4, noise=0.5)
    rows = np.r_[:300, :200]
    lower, upper = kw.DeepKernelRegressor(effort="fast").fit(X[rows], y[rows]).predict_interval(X[300:])
    assert np.mean((lower < y[300:]) & (y[300:] < upper)) > 0.9


def shops(rng, days=100):
    """Shops that open on different days, so the rows for each day grow from 1 to 30."""
    rows = [(shop, day) for shop in range(30) for day in range(3 * shop, days)]
    frame = pd.DataFrame(rows, columns=["shop", "date"])
    y = np.cumsum(rng.normal(size=days))[frame.date] + rng.normal(size=len(frame))
    return frame.assign(date=pd.Timestamp("2020-01-01") + pd.to_timedelta(frame.date, "D")), y


def test_an_unbalanced_panel_holds_out_its_latest_rows():
    frame, y = shops(np.random.default_rng(0))
    found = split(frame, y)
    assert frame.date[found.train].max() <= frame.date[found.held].min()


def test_dated_events_with_no_units_are_held_out_at_random():
    rng = np.random.default_rng(0)
    frame, y = shops(rng)
    assert split(frame.assign(shop=rng.integers(30, size=len(y)), size=rng.normal(size=len(y))), y).is_random


def test_a_balanced_target_is_no_copied_table(wave):
    assert split(wave(400)[0], np.tile(np.arange(20.0), 20)).is_random


def test_a_table_that_was_copied_and_numbered_anew_is_seen_through(wave):
    X, y, _ = wave(100)
    assert not split(np.column_stack([np.arange(200), np.tile(X, (2, 1))]), np.tile(y, 2)).is_random
