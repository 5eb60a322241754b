"""Models that earlier code saved still open, and predict the same. If one fails, mend the code and not the fixture."""

import json
import lzma
import re
import runpy
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import kernwise as kw
from kernwise.storage.schema import KINDS

SCRIPT = runpy.run_path(str(Path(__file__).with_name("make_fixtures.py")))
FIXTURES = SCRIPT["FIXTURES"]
NEWEST = [f"{SCRIPT['FOLDER'].name}/{name}" for name in SCRIPT["KINDS"]]
NAMES = sorted({*NEWEST, *(path.relative_to(FIXTURES).with_suffix("").as_posix() for path in FIXTURES.rglob("*.json"))})
# These networks compute in float32, whose rounding differs between processors.
TOLERANCES = {"images": 1e-3, "your_own_network": 1e-3}


def content(name):
    return lzma.decompress((FIXTURES / f"{name}.safetensors.xz").read_bytes())


def opened(path, name):
    return kw.load(path, network=SCRIPT["own_network"]() if name.endswith("your_own_network") else None)


def assert_answers(model, name, saved):
    found = SCRIPT["answers"](model, saved["inputs"])
    for key, values in saved["answers"].items():
        tolerance = TOLERANCES.get(Path(name).name, 1e-6) * np.abs(values).max()
        np.testing.assert_allclose(np.array(found[key], float), values, rtol=0, atol=tolerance, err_msg=key)


@pytest.mark.parametrize("name", NAMES)
def test_it_predicts_the_same_and_can_be_updated_and_saved_again(name, tmp_path):
    (path := tmp_path / "model").write_bytes(content(name))
    saved = json.loads((FIXTURES / f"{name}.json").read_text())
    assert_answers(model := opened(path, name), name, saved)
    model.save(path)
    assert_answers(model := opened(path, name), name, saved)
    if hasattr(model, "update"):
        X = pd.DataFrame(inputs) if isinstance(inputs := saved["inputs"][0], dict) else inputs
        mean, std = model.predict(X, return_std=True)
        model.update(X, y := mean + std).save(path)
        after = model.predict(X)
        assert ((after - y) ** 2 / std**2).mean() < 0.99
        np.testing.assert_allclose(opened(path, name).predict(X), after, rtol=0, atol=1e-6 * np.abs(after).max())


def test_every_kind_is_in_a_fixture_of_the_newest_format():
    # The description is JSON inside a JSON string, so its quotes are escaped.
    covered = {found.decode() for name in NEWEST for found in re.findall(rb'kind\\":\\"(\w+)', content(name))}
    assert covered == set(KINDS)
