import json
import subprocess
import sys

import numpy as np
import pytest
import safetensors
import safetensors.numpy

import kernwise as kw
from kernwise.storage import atomic_path, modelfile, read_model, write_model

X = np.linspace(0, 1, 80)[:, None]


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    path = tmp_path_factory.mktemp("saved") / "model.safetensors"
    model = kw.DeepKernelRegressor(solver="kiss", effort="fast").fit(X, np.sign(X[:, 0] - 0.5))
    model.save(path)
    return model, path


def test_a_new_process_predicts_the_same(saved):
    code = (
        "import sys, kernwise; print([a.tolist() for a in kernwise.load(sys.argv[1]).predict([[.3], [.5], [9]], True)])"
    )
    printed = subprocess.run([sys.executable, "-c", code, saved[1]], capture_output=True, check=True).stdout
    np.testing.assert_allclose(json.loads(printed), saved[0].predict([[0.3], [0.5], [9]], True), rtol=1e-9)


def test_plain_values_come_back_as_they_were(tmp_path):
    value = {"a": (1, None, "é"), 2: [float("inf"), 0.1, True]}
    write_model(tmp_path / "file", value)
    assert read_model(tmp_path / "file") == value


def test_any_damage_is_noticed(saved, tmp_path):
    content = saved[1].read_bytes()
    header_end = 8 + int.from_bytes(content[:8], "little")
    rng = np.random.default_rng(0)
    places = [*rng.integers(header_end - 8, size=40), *rng.integers(header_end, len(content), size=10)]
    flipped = [content[:place] + bytes([content[place] ^ 1]) + content[place + 1 :] for place in places]
    for damaged in (b"", content[:100], content[:-1], *flipped):
        (tmp_path / "file").write_bytes(damaged)
        with pytest.raises(kw.ModelFileError):
            kw.load(tmp_path / "file")


@pytest.mark.parametrize(("header", "cause"), [({}, "not a kernwise model"), ({"kernwise_format": "99"}, "upgrade")])
def test_other_and_newer_files_are_named_as_such(tmp_path, header, cause):
    safetensors.numpy.save_file({"x": X}, tmp_path / "file", metadata=header)
    with pytest.raises(kw.ModelFileError, match=cause):
        kw.load(tmp_path / "file")


def test_a_file_over_the_limit_is_refused(saved, monkeypatch):
    monkeypatch.setattr(modelfile, "MAX_BYTES", 100)
    with pytest.raises(kw.ModelFileError, match="limit"):
        kw.load(saved[1])


def test_a_kernel_of_the_users_own_is_refused_and_the_old_file_stays(tmp_path):
    class Cauchy(kw.kernels.Stationary):
        def profile(self, r2):
            return 1 / (1 + r2)

    (tmp_path / "file").write_text("earlier")
    model = kw.GPRegressor(Cauchy()).fit(X, np.sin(5 * X[:, 0]))
    with pytest.raises(ValueError, match="your own Cauchy"):
        model.save(tmp_path / "file")
    assert (tmp_path / "file").read_text() == "earlier"


def test_a_failed_write_leaves_the_old_file_alone(tmp_path):
    (tmp_path / "file").write_text("earlier")
    with pytest.raises(KeyboardInterrupt), atomic_path(tmp_path / "file") as scratch:
        scratch.write_text("half")
        raise KeyboardInterrupt
    assert [path.read_text() for path in tmp_path.iterdir()] == ["earlier"]
