import io
import json

import numpy as np
import pandas as pd
import pytest

import kernwise as kw


def read(text):
    return pd.read_csv(io.StringIO(text), dtype={"id": str})


def test_it_writes_the_chosen_rows_as_predict_would(kernwise, saved, houses):
    pd.concat([houses[140:], houses[140:].assign(id="copy")]).to_csv("pool.csv", index=False)
    chosen = read(kernwise("suggest", saved / "model", "pool.csv", "-n", 3).out)
    predicted = read(kernwise("predict", saved / "model", saved / "test.csv").out)
    assert set(chosen["id"]) <= set(predicted.nlargest(6, "mean")["id"]) and chosen["id"].nunique() == 3
    pd.testing.assert_frame_equal(chosen.set_index("id"), predicted.set_index("id").loc[chosen["id"]])


def test_json_and_a_file_hold_the_same_low_rows(kernwise, saved, houses):
    outcome = kernwise("suggest", saved / "model", saved / "test.csv", "--minimize", "--json", "--out", "next.csv")
    result, written = json.loads(outcome.out), pd.read_csv("next.csv", dtype={"id": str})
    assert [row["id"] for row in result["rows"]] == list(written["id"])
    assert list(houses["id"][140:].iloc[result["positions"]]) == list(written["id"])
    assert [row["mean"] for row in result["rows"]] == pytest.approx(list(written["mean"]))
    assert len(written) == 10 and written["price"].max() < houses["price"].quantile(0.25)
    assert "low price" in outcome.err


def test_images_and_several_targets(kernwise):
    images = np.linspace(0, 1, 20)[:, None, None] * np.ones((2, 2))
    np.save("images.npy", images)
    y = pd.DataFrame({"light": images[:, 0, 0], "dark": 1 - images[:, 0, 0]})
    kw.GPRegressor("rbf").fit(images, y).save("model")
    chosen = read(kernwise("suggest", "model", "images.npy", "-n", 2, "--high", "light", "--low", "dark").out)
    assert list(chosen["image"]) == [19, 18]
    assert list(chosen["light_mean"]) == pytest.approx([1, 18 / 19], abs=0.01)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["-n", 0], "at least 1"),
        (["-n", 101], "only 100 of the candidates"),
        (["--high", "size"], "no target 'size'"),
        (["--high", "price", "--low", "price"], "both"),
        (["--minimize", "--low", "price"], "cannot go with"),
    ],
)
def test_bad_options_are_named(kernwise, saved, options, message):
    assert message in kernwise("suggest", saved / "model", saved / "test.csv", *options, status=1).err
