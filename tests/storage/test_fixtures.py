"""Models that earlier code saved still open, and predict the same. If one fails, mend the code and not the fixture."""

import json
import lzma
import re
import runpy
from importlib import import_module
from pathlib import Path
from pkgutil import walk_packages

import numpy as np
import pytest

import kernwise as kw
from kernwise.storage import objects

SCRIPT = runpy.run_path(str(Path(__file__).with_name("make_fixtures.py")))
FOLDER = SCRIPT["FOLDER"]
NAMES = sorted({*SCRIPT["KINDS"], *(path.stem for path in FOLDER.glob("*.json"))})
# These networks compute in float32, whose rounding differs between processors.
TOLERANCES = {"images": 1e-3, "your_own_network": 1e-3}


def content(name):
    return lzma.decompress((FOLDER / f"{name}.safetensors.xz").read_bytes())


@pytest.mark.parametrize("name", NAMES)
def test_it_loads_and_predicts_the_same(name, tmp_path):
    (tmp_path / "model").write_bytes(content(name))
    model = kw.load(tmp_path / "model", network=SCRIPT["own_network"]() if name == "your_own_network" else None)
    saved = json.loads((FOLDER / f"{name}.json").read_text())
    found = SCRIPT["answers"](model, saved["inputs"])
    for key, values in saved["answers"].items():
        tolerance = TOLERANCES.get(name, 1e-6) * np.abs(values).max()
        np.testing.assert_allclose(np.array(found[key], float), values, rtol=0, atol=tolerance, err_msg=key)


def test_every_storable_class_is_in_a_fixture():
    for module in walk_packages(kw.__path__, "kernwise."):
        if "@storable" in Path(module.module_finder.find_spec(module.name).origin).read_text(encoding="utf-8"):
            import_module(module.name)
    # The description is JSON inside a JSON string, so its quotes are escaped.
    covered = {found.decode() for name in NAMES for found in re.findall(rb'class\\":\\"(\w+)', content(name))}
    assert covered == set(objects._CLASSES)
