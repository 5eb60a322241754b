"""Save a small model of each kind in fixtures/, with some inputs and its answers to them.

A saved model must open in every later release. So a fixture that exists is never made again or changed: for a new
kind of model, add a function here and run this script.
"""

import json
import lzma
import tempfile
from pathlib import Path
from unittest import mock

import numpy as np
import pandas as pd
import torch

import kernwise as kw
from kernwise import kernels as k
from kernwise.networks import ConvNetwork, PaperNetwork, TabularNetwork
from kernwise.networks.architectures import SideBySide
from kernwise.storage.modelfile import FORMAT_VERSION
from kernwise.training.streaming import resident, shards

# Format 1's files stand in fixtures/ itself, and each later format's in a folder of its own.
FIXTURES = Path(__file__).with_name("fixtures")
FOLDER = FIXTURES / f"format{FORMAT_VERSION}"
KINDS = {}


def kind(make):
    """``make(rng)`` gives a fitted model, and the arguments to ask it about."""
    KINDS[make.__name__] = make
    return make


def answers(model, inputs):
    """What the model says of inputs that are given as JSON gives them: lists, or dicts of columns."""
    inputs = [pd.DataFrame(part) if isinstance(part, dict) else part for part in inputs]
    if isinstance(model, kw.PointwiseHSIC):
        return {"scores": model.score_pairs(*inputs)}
    found = dict(zip(("mean", "std"), model.predict(*inputs, return_std=True), strict=True))
    return found if isinstance(model, kw.MeanEmbedding) else found | vars(model.predict_summary(*inputs))


def own_network():
    return torch.nn.Sequential(torch.nn.Linear(2, 8), torch.nn.Tanh(), torch.nn.Linear(8, 2))


def wave(rng, n=80, columns=2):
    """Training rows and targets, and new rows of which the last lies far outside."""
    X = rng.uniform(-1, 1, (n + 6, columns))
    X[-1] = 5
    return X[:n], np.sin(3 * X[:n, 0]) + X[:n, -1] ** 2 + 0.1 * rng.normal(size=n), X[n:].tolist()


def on_wave(model, rng, n=80, columns=2):
    X, y, new = wave(rng, n, columns)
    return model.fit(X, y), [new]


def phrases(rng, n):
    words = np.array(["dry", "red", "old", "oak", "sweet", "light", "sharp", "wine"])
    return [" ".join(row) for row in rng.choice(words, (n, 5))]


@kind
def exact_with_every_kernel(rng):
    kernel = k.RBF().on(0) * k.Periodic(2.0).on(1) + k.RationalQuadratic() + k.Linear() + k.Constant()
    return on_wave(kw.GPRegressor(kernel + k.Matern(k.Parameter(1.0, bounds=(0.1, 5)), nu=0.5)), rng, 40)


@kind
def kiss_basis(rng):
    return on_wave(kw.GPRegressor(k.SpectralMixture(2, [0.0, 0.5], [1.0, 1.0]), kw.solvers.Kiss()), rng, columns=1)


@kind
def kiss_conjugate_gradients(rng):
    return on_wave(kw.GPRegressor("matern", "kiss"), rng, columns=1)


@kind
def inducing_after_an_update(rng):
    model, inputs = on_wave(kw.GPRegressor("rbf", kw.solvers.Inducing(30)), rng)
    return model.update([[5.0, 5.1], [4.5, 5.0]], [1.0, 2.0]), inputs


@kind
def fourier(rng):
    return on_wave(kw.GPRegressor("matern", kw.solvers.Fourier(32)), rng)


@kind
def neighbors(rng):
    return on_wave(kw.GPRegressor("matern", kw.solvers.Neighbors(8)), rng)


@kind
def kernel_ridge(rng):
    return on_wave(kw.KernelRidge("rbf", alpha=0.1, solver=kw.solvers.Exact()), rng, 40)


@kind
def growing_season(rng):
    months = np.arange(72.0)
    y = (10 + months) * (1 + 0.3 * np.sin(2 * np.pi * months / 12)) + 0.3 * rng.normal(size=72)
    return kw.GPRegressor().fit(months[:, None], y), [[[5.5], [72.0], [75.0], [90.0]]]


@kind
def several_log_targets_with_known_noise(rng):
    X, y, new = wave(rng, 40)
    return kw.GPRegressor(target_transform="log").fit(X, np.exp([y, -y]).T, noise_std=0.05), [new]


@kind
def raw_table(rng):
    n = 126
    frame = pd.DataFrame(
        {
            "weight": [f"{value:.1f} kg" for value in rng.uniform(1, 9, n)],
            "age": np.where(rng.random(n) < 0.1, np.nan, rng.normal(size=n).round(2)),
            "sealed": rng.choice(["yes", "no"], n),
            "town": rng.choice(["Orléans", "Lyon", "Paris", "Lille", "Nice", "Metz"], n),
            "sold": (np.datetime64("2020-01-01") + rng.integers(900, size=n).astype("timedelta64[D]")).astype(str),
            "opened": [f"{hour:02}:{minute:02}" for hour, minute in rng.integers([24, 60], size=(n, 2))],
            "note": phrases(rng, n),
        }
    )
    y = frame.age.fillna(0) + frame.town.str.len() + frame.note.str.count("oak") + 0.1 * rng.normal(size=n)
    new = frame[-6:].assign(town=["Lyon", "nice", "Paris", "Metz", "Lille", "Brest"], age=[0, 1, None, -1, 2, 0.5])
    # A fixed kernel listens to every column, so that a change to any encoder shows.
    model = kw.GPRegressor(k.RBF(1.0)).fit(frame[:-6], y[:-6])
    lengthscale = 6 * model.encoding_.transform(frame).std(0)
    model = kw.GPRegressor(k.RBF(lengthscale, 4.0).fixed()).fit(frame[:-6], y[:-6])
    return model, [new.astype(object).where(new.notna(), None).to_dict("list")]


@kind
def plain_gp_with_varying_noise(rng):
    x = rng.uniform(0, 1, 200)
    y = x + (0.01 + x**2) * rng.normal(size=200)
    return kw.DeepKernelRegressor(effort="fast").fit(x[:, None], y), [[[0.05], [0.5], [0.95], [3.0]]]


@kind
def deep_kernel_on_several_networks(rng):
    return on_wave(kw.DeepKernelRegressor("matern", effort="best"), rng)


@kind
def trend_that_may_turn(rng):
    years = np.arange(60.0)
    y = np.cumsum(1 + 0.5 * rng.normal(size=60)) + 3 * np.sin(years)
    return kw.GPRegressor().fit(years[:, None], y), [[[-9.0], [30.5], [61.0], [90.0]]]


@kind
def network_with_a_focus(rng):
    return on_wave(kw.DeepKernelRegressor("matern", effort="fast"), rng, columns=33)


@kind
def published_method(rng):
    return on_wave(kw.DeepKernelRegressor("rbf", solver="kiss", effort="fast"), rng)


@kind
def your_own_network(rng):
    return on_wave(kw.DeepKernelRegressor("rbf", own_network(), effort="fast"), rng)


@kind
def images(rng):
    X = rng.integers(256, size=(86, 4, 4), dtype=np.uint8)
    return kw.DeepKernelRegressor(effort="fast").fit(X[:80], X[:80, :2].mean((1, 2))), [X[80:].tolist()]


@kind
def the_papers_networks(rng):
    """Their millions of weights would not compress, so only eight units of each layer are kept, untrained."""
    networks = PaperNetwork(256, deep=True), ConvNetwork((16, 16), paper=True, outputs=2)
    for network in networks:
        for weight in network.double().requires_grad_(False).parameters():
            weight[8:] = 0
            weight[..., 8:] = 0
            weight.copy_((weight * 256).round().abs() / 16)
    X = rng.integers(2, size=(22, 256))
    kernel = k.Deep(networks[0], k.RBF()) + k.Deep(networks[1], k.RBF())
    y = sum(network(torch.tensor(X[:20]).double())[:, 0].numpy() for network in networks)
    return kw.GPRegressor(kernel).fit(X[:20], y + 0.1 * y.std() * rng.normal(size=20)), [X[20:].tolist()]


@kind
def named_columns(rng):
    X, y, new = wave(rng, 40)
    frame = pd.DataFrame({"site": rng.choice(["north", "south", "west"], 40), "a": X[:, 0], "b": X[:, 1]})
    model = kw.GPRegressor(k.RBF().on("a") + k.Matern().on("site", "b")).fit(frame, y)
    return model, [{"site": ["west", "north"] * 3} | dict(zip("ab", np.transpose(new).tolist(), strict=True))]


@kind
def earlier_networks_as_a_setting(rng):
    return on_wave(
        kw.DeepKernelRegressor(network=SideBySide([TabularNetwork(2), TabularNetwork(2)]), effort="fast"), rng
    )


@kind
def streamed(rng):
    X, y, new = wave(rng, 1500)
    chunks = (pd.DataFrame({"a": X[i::3, 0], "b": X[i::3, 1], "y": y[i::3]}) for i in range(3))
    with (
        mock.patch.multiple(shards, WHOLE_CELLS=0, SAMPLE_ROWS=500),
        mock.patch.multiple(resident, PART_CELLS=1500, LEAST_PART_ROWS=1),
    ):
        model = kw.DeepKernelRegressor("matern", solver=kw.solvers.Inducing(32), effort="fast").fit(chunks, "y")
    return model, [dict(zip("ab", np.transpose(new).tolist(), strict=True))]


@kind
def mean_embedding(rng):
    X, _, new = wave(rng)
    return kw.MeanEmbedding().fit(X), [new]


@kind
def pointwise_hsic_of_text_and_numbers(rng):
    texts = phrases(rng, 66)
    numbers = [[text.count("oak") + rng.normal(), rng.normal()] for text in texts]
    return kw.PointwiseHSIC(rank=8).fit(texts[:60], numbers[:60]), [texts[60:], numbers[60:]]


def main():
    FOLDER.mkdir(exist_ok=True)
    for name, make in KINDS.items():
        if (FOLDER / f"{name}.safetensors.xz").exists():
            continue
        torch.manual_seed(0)
        # A file states its networks' sizes, so narrow ones serve as well as the default.
        with mock.patch.object(TabularNetwork.__init__, "__defaults__", (12, 2, None, None, None)):
            model, inputs = make(np.random.default_rng(0))
        expected = {key: values.tolist() for key, values in answers(model, inputs).items()}
        with tempfile.TemporaryDirectory() as scratch:
            model.save(path := Path(scratch, name))
            content = lzma.compress(path.read_bytes())
        (FOLDER / f"{name}.json").write_text(json.dumps({"inputs": inputs, "answers": expected}) + "\n")
        (FOLDER / f"{name}.safetensors.xz").write_bytes(content)
        print(f"{name}: {len(content):,} bytes")


if __name__ == "__main__":
    main()
