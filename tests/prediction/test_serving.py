"""A fitted model in a process that has neither torch nor scikit-learn."""

import json
import lzma
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import kernwise as kw

FIXTURES = Path(__file__).parents[1] / "storage" / "fixtures"
# The packages that docs/serving.md leaves out.
ABSENT = ["torch", "sklearn", "array_api_compat", "pandas", "matplotlib", "jinja2", "networkx"]
NEED_TORCH = {"images", "your_own_network", "the_papers_networks", "earlier_networks_as_a_setting", "mean_embedding"}
NEED_TORCH |= {"pointwise_hsic_of_text_and_numbers"}


START = """
import json, sys

class Absent:
    def find_spec(self, name, path, target=None):
        if name in {}:
            raise ModuleNotFoundError(name=name)

sys.meta_path.insert(0, Absent())
import numpy as np, kernwise as kw
"""


def python(code, *arguments, absent=ABSENT):
    command = [sys.executable, "-W", "error", "-c", START.format(absent) + code, *map(str, arguments)]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout


def unpacked(fixture, folder):
    path = folder / f"{fixture.parent.name}-{fixture.stem}"
    path.write_bytes(lzma.decompress(fixture.with_suffix(".safetensors.xz").read_bytes()))
    return path


EVERY_METHOD = """
import pickle
for path, fixture in zip(sys.argv[1::2], sys.argv[2::2]):
    with open(fixture) as file:
        saved = json.load(file)
    model, X = pickle.loads(pickle.dumps(kw.load(path))), saved["inputs"][0]
    summary = model.predict_summary(X)
    for key, values in saved["answers"].items():
        np.testing.assert_allclose(1.0 * getattr(summary, key), values, rtol=0, atol=1e-6 * np.abs(values).max())
    model.predict(X, return_cov=True), model.sample_y(X), model.sample_function()(X), model.suggest(X, 1)
    model.column_importances(X, summary.mean), repr(model), repr(model.kernel_), model.log_marginal_likelihood_value_
    model.update(X, summary.upper).save(path)
    assert (kw.load(path).predict(X) > summary.mean).mean() > 0.5
    print(path)
"""


def test_every_built_in_model_of_a_table_works_without_torch(tmp_path):
    fixtures = [path for path in FIXTURES.rglob("*.json") if path.stem not in NEED_TORCH]
    fixtures.remove(FIXTURES / "fourier.json")
    printed = python(EVERY_METHOD, *(part for path in fixtures for part in (unpacked(path, tmp_path), path)))
    assert len(printed.splitlines()) == len(fixtures) > 30


@pytest.mark.parametrize("name", ["images", "fourier"])
def test_a_model_that_needs_torch_says_so(name, tmp_path):
    code = "try: kw.load(sys.argv[1])\nexcept kw.ModelFileError as error: print(error)"
    assert "needs torch" in python(code, unpacked(FIXTURES / f"{name}.json", tmp_path))


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    rng, folder = np.random.default_rng(0), tmp_path_factory.mktemp("serving")
    frame = pd.DataFrame({"a": rng.normal(size=80), "site": rng.choice(["north", "south", "west"], 80)})
    frame["y"] = frame["a"] + (frame["site"] == "west") + 0.1 * rng.normal(size=80)
    frame.to_csv(folder / "rows.csv", index=False)
    model = kw.DeepKernelRegressor("matern", effort="fast").fit(frame[["a", "site"]], frame["y"])
    model.save(folder / "model")
    return folder / "model", folder / "rows.csv", model.predict(frame)


def test_the_commands_work_without_torch(files):
    code = "from kernwise.cli import main; main()"
    lines = python(code, "predict", *files[:2]).splitlines()
    np.testing.assert_allclose([float(line.split(",")[3]) for line in lines[1:]], files[2], atol=1e-9)
    assert json.loads(python(code, "evaluate", *files[:2], "--json"))["r2"] > 0.9
    assert len(json.loads(python(code, "suggest", *files[:2], "-n", "2", "--json"))["positions"]) == 2
    with pytest.raises(AssertionError, match="error: this needs the package torch"):
        python(code, "fit", files[1], "--target", "y", "--out", files[0].with_name("other"))


LATER = """
model = kw.load(sys.argv[1])
model.predict({"a": 0.5, "site": "west"}), model.predict([[np.nan, "west"]]), hasattr(model, "anything")
assert not {"torch", "sklearn"} & set(sys.modules)

import pandas as pd
from sklearn.base import BaseEstimator, clone, is_regressor
from sklearn.inspection import permutation_importance
from sklearn.pipeline import make_pipeline

X = pd.read_csv(sys.argv[2])
y = X.pop("y")
assert is_regressor(model) and make_pipeline(model).score(X, y) > 0.9
assert permutation_importance(model, X, y, n_repeats=1, random_state=0).importances_mean.argmax() == 0
assert isinstance(model, kw.DeepKernelRegressor) and not isinstance(model, kw.GPRegressor)
assert isinstance(model.as_scikit_learn(), BaseEstimator)
model.set_params(effort="best")
assert model.effort == "best" and repr(clone(model)) == repr(model) and not hasattr(clone(model), "predictor_")
assert model.set_output(transform="pandas") is model and isinstance(model.transform(X), pd.DataFrame)
"""


def test_a_model_that_was_loaded_first_works_in_scikit_learn_later(files):
    python(LATER, *files[:2], absent=[])
