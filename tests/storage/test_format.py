"""Format 2's schema, what it refuses, and who may read a file."""

import json
import lzma
import os
import stat
import tracemalloc
from pathlib import Path

import numpy as np
import pytest
import safetensors.numpy
import torch
from numpy.testing import assert_allclose

import kernwise as kw
from kernwise.solvers import exact
from kernwise.storage import Checkpoint, checkpoint, modelfile, storable

FIXTURES = Path(__file__).with_name("fixtures")
X = np.linspace(0, 1, 40)[:, None]
Y = np.sin(5 * X[:, 0])


@storable
class Bumpy(kw.kernels.Kernel):
    """A kernel as a user writes one: in torch, with a built-in kernel, a parameter and both kinds of array."""

    def __init__(self, base, height, shift, powers):
        super().__init__()
        self.base, self.height, self.shift, self.powers = base, height, shift, powers

    def forward(self, x, z):
        features = [(rows + self.shift) ** torch.from_numpy(self.powers) for rows in (x, z)]
        return self.base.forward(x, z) + self.height() * features[0] @ features[1].mT


@storable
class Stretched(kw.kernels.Kernel):
    def __init__(self, factor):
        super().__init__()
        self.register_buffer("factor", factor)

    def forward(self, x, z):
        return torch.exp(-((self.factor * (x - z.mT)) ** 2))


@storable
class Renamed(kw.GPRegressor):
    pass


def fixture(name, folder):
    (path := folder / "model").write_bytes(lzma.decompress((FIXTURES / f"{name}.safetensors.xz").read_bytes()))
    return path


def rewrite(path, *changes, arrays=None):
    """Replace pieces of a file's description, and give it the checksum that goes with them."""
    with safetensors.safe_open(path, framework="numpy") as file:
        header = file.metadata()
    arrays = safetensors.numpy.load_file(path) | (arrays or {})
    for old, new in changes:
        assert old in header["model"]
        header["model"] = header["model"].replace(old, new, 1)
    safetensors.numpy.save_file(arrays, path, header | {"crc32": modelfile._checksum(header["model"], arrays)})
    return path


def test_the_file_has_the_weights_and_a_mean_needs_no_factorisation(tmp_path, monkeypatch):
    kw.GPRegressor(kw.kernels.RBF(0.3, 2.0).fixed(), noise=0.1, mean=0).fit(X, Y).save(tmp_path / "model")
    tensors = safetensors.numpy.load_file(tmp_path / "model")
    x, weights = (tensors[f"predictor.outputs.0.model.posterior.{name}"] for name in ("x", "weights"))
    matrix = 2 * np.exp(-0.5 * (x - x.T) ** 2 / 0.3**2)
    assert_allclose(weights, np.linalg.solve(matrix + 0.1 * np.eye(40), np.sin(5 * x[:, 0])), atol=1e-10)
    monkeypatch.setattr(exact, "_factorise", None)
    assert_allclose(kw.load(tmp_path / "model").predict(x), matrix @ weights, atol=1e-10)


@pytest.mark.parametrize(
    ("name", "old", "new", "cause"),
    [
        ("format2/images", '"shape":{"tuple":[4,4]},"paper"', '"shape":{"tuple":[9999999,4,4]},"paper"', "mismatch"),
        ("format2/earlier_networks_as_a_setting", '"depth":2', '"depth":1000000000', "cannot hold"),
        ("format2/earlier_networks_as_a_setting", '"width":12', '"width":100000', "mismatch"),
        ("the_papers_networks", '"columns":256', '"columns":100000000', "mismatch"),
        ("format2/fourier", '"rank":32,"seed"', '"rank":1000000000,"seed"', "1,000,000,000 functions"),
        ("format2/raw_table", '"indicators":1', '"indicators":1000000000', "there are 2 levels"),
        ("format2/kiss_conjugate_gradients", '"sizes":[', '"sizes":[1000000,', "nodes"),
        ("format2/neighbors", "posterior.y", "posterior.x", r"posterior\.y has the shape \[80, 2\]"),
        ("format2/neighbors", "posterior.y", "posterior.z", "which the file lacks"),
        ("format2/neighbors", '"count":8,"tree', '"count":"8","tree', "count is not of the type int"),
        ("format2/neighbors", '"kind":"matern"', '"kind":"system"', "unknown kind, 'system'"),
        ("format2/neighbors", '"nu":', '"mu":', "unknown field, 'mu'"),
        ("format2/neighbors", '"embedding":null', '"embedding":{"kind":"exact_solver"}', "not of the type embedding"),
        ("format2/neighbors", ',"nu":2.5', "", "lacks the field 'nu'"),
        ("format2/raw_table", '"weights":[', '"weights":[0.5,', "one encoder and one weight"),
        ("format2/neighbors", '"target_names":null', '"target_names":["a","b"]', "do not match the targets"),
        ("format2/deep_kernel_on_several_networks", '"column":2', '"column":1000', "do not fit together"),
        ("neighbors", '"class":"Matern"', '"class":"Popen"', "holds a Popen: import that class"),
    ],
)
def test_a_header_that_does_not_fit_its_tensors_is_refused_in_little_memory(name, old, new, cause, tmp_path):
    kw.load(path := fixture(name, tmp_path))
    rewrite(path, (old, new))
    tracemalloc.start()
    with pytest.raises(kw.ModelFileError, match=cause):
        kw.load(path)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 2**22 + 3 * path.stat().st_size


@pytest.mark.parametrize(
    ("name", "tensor"),
    [
        ("exact_with_every_kernel", "posterior.x"),
        ("neighbors", "posterior.x"),
        ("fourier", "posterior.weights"),
        ("inducing_after_an_update", "basis.points"),
        ("deep_kernel_on_several_networks", "layers.0.weight"),
        ("deep_kernel_on_several_networks", "feature_map.matrix"),
    ],
)
def test_tensors_that_do_not_fit_each_other_are_refused(name, tensor, tmp_path):
    path = fixture(f"format2/{name}", tmp_path)
    key, array = next(pair for pair in safetensors.numpy.load_file(path).items() if pair[0].endswith(tensor))
    with pytest.raises(kw.ModelFileError, match="damaged"):
        kw.load(rewrite(path, arrays={key: array[..., :-1].copy()}))


def test_a_dtype_that_numpy_lacks_is_damage(tmp_path):
    path = fixture("format2/neighbors", tmp_path)
    content = rewrite(path, arrays={"half": np.ones(1, np.float16)}).read_bytes()
    size = (int.from_bytes(content[:8], "little") + 1).to_bytes(8, "little")
    path.write_bytes(size + content[8:].replace(b'"F16"', b'"BF16"'))
    with pytest.raises(kw.ModelFileError, match="damaged"):
        kw.load(path)


def test_a_kernel_that_keeps_a_buffer_loads_and_a_changed_class_is_named(tmp_path, monkeypatch):
    (model := kw.GPRegressor(Stretched(torch.tensor([3.0])), noise=0.01).fit(X, Y)).save(tmp_path / "model")
    assert_allclose(kw.load(tmp_path / "model").predict(X), model.predict(X), atol=1e-9)
    monkeypatch.setattr(Stretched, "__init__", lambda self, renamed: None)
    with pytest.raises(kw.ModelFileError, match=r"your class Stretched .* 'factor'"):
        kw.load(tmp_path / "model")


def test_format_1_takes_a_networks_sizes_from_its_tensors(tmp_path):
    expected = kw.load(path := fixture("published_method", tmp_path)).predict([[0.1, 0.2]])
    assert kw.load(rewrite(path, ('"width":12', '"width":1000000000'))).predict([[0.1, 0.2]]) == expected


def test_classes_of_the_users_own_are_saved_and_loaded(tmp_path):
    kernel = Bumpy(kw.kernels.RBF(0.3), kw.kernels.Parameter(0.5), torch.tensor([1.0]), np.array([1.0, 2.0]))
    (model := Renamed(kernel, noise=0.01).fit(X, Y)).save(tmp_path / "model")
    loaded = kw.load(tmp_path / "model")
    assert type(loaded) is Renamed and type(loaded.kernel_) is Bumpy
    assert_allclose(loaded.update(X, Y).predict(X, return_std=True), model.update(X, Y).predict(X, True), atol=1e-9)
    assert_allclose(loaded.torch_view()(torch.tensor(X))[0], model.predict(X), atol=1e-9)


def test_classes_of_the_users_own_open_from_format_1(tmp_path):
    path = fixture("neighbors", tmp_path)
    with safetensors.safe_open(path, framework="numpy") as file:
        description = file.metadata()["model"]
    start = description.rindex('{"id":', 0, description.index('"class":"Matern"'))
    matern, end = json.JSONDecoder().raw_decode(description, start)
    # The same kernel, inside a wrapper that adds next to nothing.
    height = {"id": 901, "class": "Parameter", "arguments": {"value": {"array": "tiny"}}}
    arguments = {"base": matern | {"id": 900}, "height": height, "shift": {"tensor": "one"}, "powers": {"array": "one"}}
    wrapper = json.dumps({"id": matern["id"], "class": "Bumpy", "arguments": arguments})
    expected = kw.load(path).kernel_([[0.1, 0.2]], [[0.3, 0.1]])
    arrays = {"tiny": np.array(1e-30), "one": np.ones(1)}
    loaded = kw.load(rewrite(path, (description[start:end], wrapper), ('"GPRegressor"', '"Renamed"'), arrays=arrays))
    assert type(loaded) is Renamed and type(loaded.kernel_) is Bumpy
    assert_allclose(loaded.kernel_([[0.1, 0.2]], [[0.3, 0.1]]), expected)


@pytest.mark.skipif(os.name != "posix", reason="modes are POSIX's")
def test_a_new_file_is_its_owners_alone_and_a_replaced_one_keeps_its_mode(tmp_path, monkeypatch):
    monkeypatch.setattr(checkpoint, "SECONDS_BETWEEN_WRITES", 0)
    progress = Checkpoint.open(tmp_path / "checkpoint", "a fit", "cpu")
    progress.begin(), progress.keep([1])
    (model := kw.GPRegressor("rbf").fit(X, Y)).save(tmp_path / "model")
    kw.MeanEmbedding().fit(X).save(tmp_path / "embedding")
    assert [stat.S_IMODE(path.stat().st_mode) for path in tmp_path.iterdir()] == [0o600] * 3
    (tmp_path / "model").chmod(0o640)
    model.save(tmp_path / "model")
    assert stat.S_IMODE((tmp_path / "model").stat().st_mode) == 0o640
