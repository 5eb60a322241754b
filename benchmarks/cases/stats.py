"""The level and the power of the kernel tests."""

import sys
from collections.abc import Callable, Iterable
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import Any
from unittest import mock

import numpy as np
from scipy.spatial.distance import cdist

import kernwise as kw
from benchmarks import stats_peers as peers
from benchmarks import stats_problems as problems
from benchmarks.harness import Table, case
from benchmarks.stats_problems import Problem, draw


def _rate(rejects: Callable[..., bool], problem: Problem, runs: Iterable[int]) -> float:
    return float(np.mean([rejects(*draw(problem, run)) for run in runs]))


def _ours(test: Callable[..., Any], problem: Problem, runs: range, linear: bool = False, **options: Any) -> float:
    with ExitStack() as stack:
        for module in ("mmd", "shifts") if linear else ():
            stack.enter_context(mock.patch(f"kernwise.stats.{module}.MAX_QUADRATIC_ROWS", 0))
        return float(np.mean([test(*draw(problem, run), rng=run, **options).pvalue <= 0.05 for run in runs]))


def _false_alarms(test: Callable[..., Any], problem: Problem, limit: float, **options: Any) -> str:
    rate = _ours(test, problem, range(1000), n_resamples=99, **options)
    if rate <= limit:
        return f"{rate:.1%}"
    return f"{rate:.1%} ({_ours(test, problem, range(1000, 5000), n_resamples=99, **options):.1%})"


def _level(test: Callable[..., Any], kinds: list[str], series: list[str]) -> Table:
    nulls: dict[str, Problem] = {kind: partial(problems.null, kind=kind) for kind in kinds}
    nulls |= {"AR(1)": problems.autoregressive, "all kinds": lambda rng: problems.null(rng, rng.choice(kinds))}
    linear = {"bandwidth": "median", "linear": True}
    plan: list[tuple[str, dict[str, Any], list[str]]] = [
        ("Default", {}, [*kinds, *series]),
        ('`"median"`, linear time', linear, ["all kinds", *series]),
        ('`"median"`', {"bandwidth": "median"}, ["all kinds"]),
        ('`"bayes"`', {"bandwidth": "bayes"}, ["all kinds"]),
        ('`kernel="deep"`', {"kernel": "deep"}, ["all kinds"]),
    ]
    rows = []
    for method, options, names in plan:
        for name in names:
            rows.append([method, name, _false_alarms(test, nulls[name], 0.08 if name == "AR(1)" else 0.065, **options)])
            print(*rows[-1], file=sys.stderr)
    return Table(["Method", "Data", "False alarms"], rows)


@case("two-sample-level", "False alarms of the two-sample test")
def two_sample_level(data: Path) -> Table:
    """The share of 1,000 null runs that reject at level 0.05, with 99 resamples. Samples have 67 rows and two
    columns, or 25 and 150 rows; mixed ones hold a category and skewed numbers with gaps. With "all kinds", each run
    draws one of the kinds. The linear-time form is forced at these sizes. A rate above 6.5% is followed, in brackets,
    by that of 4,000 further runs."""
    return _level(kw.two_sample_test, ["continuous", "tied", "mixed", "unequal"], [])


@case("two-sample-series", "The two-sample test on series")
def two_sample_series(data: Path) -> Table:
    """The default test of two independent AR(1) series, at level 0.05 with 99 resamples. The memory is the lag at which
    the autocorrelation is 0.1. For power, over 100 runs, the first column of one series is shifted by two or five
    standard deviations. The last series is shorter than half of its memory, and so cannot be told from a trend."""
    rows = []
    plan = (0.9, 500, 1), (0.95, 200, 1), (0.95, 200, 5), (0.98, 200, 1), (0.995, 200, 1)
    for (rho, n, columns), runs in zip(plan, (1000, 1000, 300, 1000, 500), strict=True):
        null = partial(problems.autoregressive, rho=rho, n=n, columns=columns)
        level = _ours(kw.two_sample_test, null, range(runs), n_resamples=99)
        powers = (_ours(kw.two_sample_test, partial(null, shift=s), range(100), n_resamples=99) for s in (2, 5))
        memory = round(np.log(0.1) / np.log(rho))
        rows.append([f"{rho:g}", memory, n, columns, f"{level:.1%} of {runs:,}", *(f"{p:.2f}" for p in powers)])
    return Table(["ρ", "Memory", "Rows a side", "Columns", "False alarms", "Power, 2 sd", "Power, 5 sd"], rows)


@case("independence-level", "False alarms of the independence test")
def independence_level(data: Path) -> Table:
    """As for the two-sample test, with the two samples as x and y. The series have ρ = 0.9 and 500 rows, and are rerun
    above 8%."""
    return _level(kw.independence_test, ["continuous", "tied", "mixed"], ["AR(1)"])


@case("clusters-level", "False alarms with clusters and pairs")
def clusters_level(data: Path) -> Table:
    """The share of 1,000 null runs that reject at level 0.05, with 99 resamples. Each run has 5 to 50 clusters of 1 to
    about 40 rows, in random order; most of a value's variance is its cluster's. The last row splits the 312 patients of
    the Mayo Clinic's PBC trial into random halves, and lets the test find their IDs."""
    visits = kw.read_table(data / "studies" / "pbc_visits.csv")[["id", "age", "sex", "bili", "albumin", "stage"]]

    def halves(rng: np.random.Generator, /, **options: Any) -> Any:
        rows = visits[rng.permutation(len(visits))]
        first = (rng.random(313) < 0.5)[rows["id"].numbers().astype(int)]
        return kw.two_sample_test(rows[first], rows[~first], **options)

    rows = []
    for name, test in {**problems.CLUSTERED, "Halves of the PBC patients": halves}.items():
        rates = []
        for runs, options in ((1000, {}), (100, {"clusters": False})):
            results = (test(np.random.default_rng([5, run]), n_resamples=99, rng=run, **options) for run in range(runs))
            rates.append(f"{np.mean([result.pvalue <= 0.05 for result in results]):.1%}")
        rows.append([name, *rates])
    return Table(["Null", "False alarms", "Taking the rows as independent, 100 runs"], rows)


def _power(test: Callable[..., Any], named: dict[str, Problem], others: dict[str, Callable[..., bool]]) -> Table:
    rows, runs = [], range(100)
    for name, problem in named.items():
        ours = [_ours(test, problem, runs, n_resamples=299, bandwidth=rule) for rule in ("auto", "median")]
        rows.append([name.replace("_", " "), *ours, *(_rate(peer, problem, runs) for peer in others.values())])
    means = np.mean([row[1:] for row in rows], axis=0)
    shown = [[name, *(f"{rate:.2f}" for rate in rates)] for name, *rates in [*rows, ["**Mean**", *means]]]
    return Table(["Problem", "kernwise", '`"median"`', *others], shown)


@case("two-sample-power", "Power of the two-sample test")
def two_sample_power(data: Path) -> Table:
    """The share of 100 draws, the same for every method, that reject at level 0.05; its standard error is up to 0.05.
    Samples have 500 rows, and blobs 900. kernwise and FUSE make 299 resamples, and MMDAgg 999 + 499. The peers are
    those of the package kerneltests, with their 20 default kernels."""
    return _power(kw.two_sample_test, problems.TWO_SAMPLE, {"FUSE": peers.fuse, "MMDAgg": peers.mmdagg})


@case("independence-power", "Power of the independence test")
def independence_power(data: Path) -> Table:
    """The share of 100 draws that reject at level 0.05. Sinusoids have 300 rows, and hyppo's 19 dependent simulations
    50 rows in one dimension, with noise. kernwise makes 299 resamples. The peers run with their defaults: HSICAggInc
    in kerneltests, and a χ² approximation in hyppo."""
    others = {"kerneltests": peers.hsicagg, "hyppo `Hsic`": peers.hyppo_hsic}
    return _power(kw.independence_test, problems.SINUSOIDS | problems.SIMULATIONS, others)


@case("blobs", "The learned bandwidth on blobs")
def blobs(data: Path) -> Table:
    """Power at level 0.05 over 200 draws of 900 + 900 points from a 3 × 3 grid of Gaussians, whose covariances in the
    second sample have the eigenvalue ratio ε = 2."""
    rows = []
    for rule in ("bayes", "auto", "median"):
        results = [kw.two_sample_test(*draw(problems.blobs, run), rule, rng=run) for run in range(200)]
        power, width = np.mean([r.pvalue <= 0.05 for r in results]), np.median([r.bandwidth for r in results])
        rows.append([f'`"{rule}"`', f"{power:.3f}", width])
    return Table(["Bandwidth", "Power", "Median bandwidth chosen"], rows)


@case("deep-test", "A deep kernel on images")
def deep_test(data: Path) -> Table:
    """Power at level 0.05 over 50 draws from MNIST: 500 images of one digit against 500 more, of which a tenth are
    swapped for a similar digit. Each draw takes one of the pairs 3–5, 3–8, 4–9, 7–9 and 5–8, in either order."""
    with np.load(data / "images" / "mnist.npz") as mnist:
        problem = partial(problems.swapped_digits, images=mnist["X_train"], digits=mnist["y_train"])
    rates = [_ours(kw.two_sample_test, problem, range(50), kernel=kernel) for kernel in ("deep", None)]
    return Table(['`kernel="deep"`', "Default"], [[f"{rate:.2f}" for rate in rates]])


def _band(rng: np.random.Generator, columns: int, n: int, bandwidth: str) -> tuple[float, float]:
    """The share of points at which the band holds the true witness, and its width over a bootstrap band's."""
    centres, spreads = 2 * rng.normal(size=(3, columns)), rng.uniform(0.5, 1.5, (2, 3, 1))
    weights = rng.dirichlet(np.full(3, 4.0), 2)
    parts = [rng.choice(3, n + 50, p=shares) for shares in weights]
    sides = [
        centres[part] + spread[part] * rng.normal(size=(n + 50, columns))
        for part, spread in zip(parts, spreads, strict=True)
    ]
    points, found = np.vstack([side[n:] for side in sides]), kw.witness(sides[0][:n], sides[1][:n], bandwidth)
    mean, std = found.predict(points, return_std=True)
    scale = found.kernel_.lengthscale().numpy(force=True)
    truth, resampled = 0, 0
    for sign, side, shares, spread in zip((1, -1), sides, weights, spreads, strict=True):
        variance = scale**2 + spread**2
        bumps = scale / np.sqrt(variance) * np.exp(-((points[:, None] - centres) ** 2) / (2 * variance))
        truth += sign * bumps.prod(2) @ shares
        counts = rng.multinomial(n, np.full(n, 1 / n), 400)
        resampled += sign * counts @ np.exp(-cdist(side[:n] / scale, points / scale, "sqeuclidean") / 2) / n
    bootstrap = np.ptp(np.quantile(resampled, [0.025, 0.975], axis=0), axis=0)
    return np.mean(np.abs(mean - truth) <= 1.96 * std), np.mean(2 * 1.96 * std) / np.mean(bootstrap)


@case("witness", "The witness's band")
def witness(data: Path) -> Table:
    """Each of 40 runs draws two mixtures of three Gaussians that differ in their weights and spreads. The 95% band
    is compared with the exact witness at 100 new points from them, and its mean width with that of a percentile
    bootstrap band."""
    rows = []
    for columns, n in ((1, 100), (1, 1000), (2, 300), (10, 300)):
        cells = []
        for bandwidth in ("auto", "bayes"):
            runs = [_band(np.random.default_rng([1, run]), columns, n, bandwidth) for run in range(40)]
            covered, width = np.mean(runs, axis=0)
            cells += [f"{covered:.1%}", f"{width:.2f}×"]
        rows.append([columns, n, *cells])
    return Table(["Columns", "Rows a side", "Coverage", "Width", 'Coverage, `"bayes"`', 'Width, `"bayes"`'], rows)
