"""The tests give the CPU's results on a CUDA GPU.

Each check runs on a real GPU, or is skipped, and on a pretend one that computes on the CPU but refuses what CUDA would.
"""

import numpy as np
import pytest
import torch
from scipy import signal
from torch.overrides import TorchFunctionMode
from torch.utils._pytree import tree_leaves, tree_map

import kernwise as kw
from kernwise.kernels import RBF, Deep, Matern
from kernwise.stats import mmd, shifts

CPU, CUDA = torch.device("cpu"), torch.device("cuda")


def is_moved(tensor):
    return getattr(tensor.untyped_storage(), "is_moved", False)


class PretendGPU(TorchFunctionMode):
    """Marks the memory of tensors that are sent to "cuda" and of their results, and counts their matrix products."""

    products = 0

    def __torch_function__(self, function, types, args=(), kwargs=None):
        name, kwargs = function.__name__, kwargs or {}
        leaves = tree_leaves((args, kwargs))
        tensors = [leaf for leaf in leaves if isinstance(leaf, torch.Tensor)]
        devices = [leaf for leaf in leaves if isinstance(leaf, torch.device)]
        if function == torch.Tensor.device.__get__:
            return CUDA if is_moved(args[0]) else CPU
        if name in (
            "device",
            "_parse_to",
            "__get__",
            "__set__",
            "_has_compatible_shallow_copy_type",
            "untyped_storage",
        ):
            return function(*args, **kwargs)
        moved = any(map(is_moved, tensors))
        if name in ("numpy", "__array__"):
            assert not moved or kwargs.get("force"), "a tensor on the GPU became an array"
        elif name in ("to", "cpu"):
            moved = CUDA in devices if devices else name == "to" and is_moved(tensors[-1])
        elif name == "__getitem__":
            assert is_moved(args[0]) or not moved, "a tensor on the CPU was indexed from the GPU"
        else:
            assert not moved or all(is_moved(t) or t.ndim == 0 for t in tensors), f"{name} mixed two devices"
            moved = CUDA in devices if devices else moved
        self.products += moved and "matmul" in name
        args, kwargs = tree_map(lambda leaf: CPU if isinstance(leaf, torch.device) else leaf, (args, kwargs))
        result = function(*args, **kwargs)
        if name in ("to", "cpu") and is_moved(result) != moved:
            result = result.clone()
        for part in result if isinstance(result, tuple) else [result]:
            if isinstance(part, torch.Tensor) and moved:
                part.untyped_storage().is_moved = True
        return result


@pytest.fixture(params=["real", "pretend"])
def on_gpu(request, monkeypatch):
    """Calls a function with device="cuda", and checks that it computed there."""
    if request.param == "real" and not torch.cuda.is_available():
        pytest.skip("there is no CUDA GPU")

    def real(function, *args, **options):
        torch.cuda.reset_peak_memory_stats()
        result = function(*args, **options, device="cuda")
        assert torch.cuda.max_memory_allocated() > torch.cuda.memory_allocated()
        return result

    def pretend(function, *args, **options):
        monkeypatch.setattr(torch.cuda, "device_count", lambda: 1)
        with PretendGPU() as gpu:
            result = function(*args, **options, device="cuda")
        assert gpu.products
        return result

    return real if request.param == "real" else pretend


def samples():
    x, noise = np.random.default_rng(0).normal(size=(2, 90, 2))
    return x, noise + 0.2 * x + 0.1


def network_kernel():
    layer = torch.nn.Linear(2, 2).double()
    layer.load_state_dict({"weight": torch.tensor([[1.0, 0.5], [-0.3, 0.8]]), "bias": torch.zeros(2)})
    return Deep(layer, RBF())


def test_the_pretend_gpu_notices_a_mix_up():
    with PretendGPU():
        there, here = torch.ones(3).to(CUDA), torch.ones(3)
        for mistake in (lambda: there[1:] + here[1:], there.exp().numpy, lambda: here[there.long()]):
            with pytest.raises(AssertionError):
                mistake()


@pytest.mark.parametrize("test", [kw.two_sample_test, kw.independence_test])
@pytest.mark.parametrize("form", ["all pairs", "linear time"])
@pytest.mark.parametrize("kernel", [None, Matern() + network_kernel(), network_kernel()], ids=["auto", "sum", "deep"])
def test_the_tests_give_the_cpus_result(on_gpu, test, form, kernel, monkeypatch):
    for module in (mmd, shifts) if form == "linear time" else ():
        monkeypatch.setattr(module, "MAX_QUADRATIC_ROWS", 0)
    cpu, gpu = test(*samples(), kernel=kernel, device="cpu"), on_gpu(test, *samples(), kernel=kernel)
    # The two-sample test's linear form sums in single precision, whose rounding can move a resample past the data.
    slack = 0.0015 if form == "linear time" and test is kw.two_sample_test else 0
    assert gpu.pvalue == pytest.approx(cpu.pvalue, abs=slack)
    assert gpu.statistic == pytest.approx(cpu.statistic, rel=1e-6, abs=slack / 100)
    assert gpu.effect_size == pytest.approx(cpu.effect_size, rel=1e-6, abs=slack)
    assert (gpu.bandwidth, gpu.method, gpu.columns) == (cpu.bandwidth, cpu.method, cpu.columns)


@pytest.mark.parametrize("test", [kw.two_sample_test, kw.independence_test])
@pytest.mark.parametrize("n", [100, 900])
def test_series_give_the_cpus_pvalue(on_gpu, test, n):
    series = signal.lfilter([1], [1, -0.8], np.random.default_rng(0).normal(size=(2, n)))
    assert on_gpu(test, *series, bandwidth="median").pvalue == test(*series, bandwidth="median", device="cpu").pvalue


@pytest.mark.parametrize("statistic", [kw.mmd_squared, kw.hsic])
@pytest.mark.parametrize("kernel", [None, Matern()], ids=["median", "given"])
def test_the_bare_statistics_give_the_cpus_value(on_gpu, statistic, kernel):
    assert on_gpu(statistic, *samples(), kernel) == pytest.approx(statistic(*samples(), kernel, device="cpu"), rel=1e-9)


@pytest.mark.parametrize("function", [kw.two_sample_test, kw.independence_test, kw.mmd_squared, kw.hsic])
def test_an_unknown_device_is_refused(function):
    with pytest.raises(ValueError, match="device must be"):
        function(*samples(), device="abacus")
