import numpy as np
import pandas as pd
import pytest

import kernwise as kw

EFFECTS = {
    "a curve": lambda x, noise: x + x**3 / 3 + noise,
    "noise that grows": lambda x, noise: x + np.exp(x / 2) * noise,
    "only the noise changes": lambda x, noise: (0.2 + x**2) * noise,
    "a line with skewed noise": lambda x, noise: x + np.exp(noise),
}


@pytest.mark.parametrize("name", EFFECTS)
def test_it_finds_the_cause_on_either_side(name):
    for seed in range(3):
        x, noise = np.random.default_rng(seed).normal(size=(2, 1000))
        y = EFFECTS[name](x, noise)
        found, turned = kw.causal_direction(x, y), kw.causal_direction(y, x)
        assert (found.direction, turned.direction) == ("x->y", "y->x")
        assert found.score == pytest.approx(-turned.score)
        assert found.score > 0
        assert kw.causal_direction(1e200 * x, 3 - y).score == pytest.approx(found.score, abs=0.01)


def test_it_abstains_where_nothing_can_be_known():
    decided = 0
    for seed in range(20):
        rng = np.random.default_rng(seed)
        x, noise = rng.normal(size=(2, 500))
        decided += kw.causal_direction(x, x + noise).direction is not None
        assert kw.causal_direction(rng.random(500), np.exp(noise)).direction is None
    assert decided <= 1
    assert "too few values" in kw.causal_direction(x, x > noise).reason
    assert kw.causal_direction(x, np.ones(500)).score == 0


def test_one_wild_value_does_not_decide():
    x, noise = np.random.default_rng(0).normal(size=(2, 300))
    assert kw.causal_direction(x, np.append(1e30, (x**2 + noise)[1:])).direction == "x->y"


def test_gaps_are_left_out():
    x, noise = np.random.default_rng(0).normal(size=(2, 300))
    y = x**2 + noise
    assert kw.causal_direction(pd.Series(x).mask(np.arange(300) < 50), y) == kw.causal_direction(x[50:], y[50:])


@pytest.mark.parametrize(
    ("x", "message"),
    [
        (np.ones((40, 2)), "2 columns"),
        (["red", "blue"] * 20, "categories or text"),
        (np.arange(30.0), "paired row by row"),
        (np.where(np.arange(40) < 10, np.arange(40.0), np.nan), "too few rows have both"),
    ],
)
def test_bad_input_is_named(x, message):
    with pytest.raises(ValueError, match=message):
        kw.causal_direction(x, np.random.default_rng(0).normal(size=40))
