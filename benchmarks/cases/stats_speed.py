"""The time and memory of the kernel tests and of pointwise HSIC."""

import csv
import warnings
from functools import partial
from pathlib import Path

import numpy as np
from scipy.spatial.distance import pdist
from sklearn.metrics import roc_auc_score

import kernwise as kw
from benchmarks.harness import Table, case, in_fresh_process, memory_of, timed


def _normal(n: int, columns: int, seed: int = 1) -> np.ndarray:
    return np.random.default_rng(seed).normal(size=(2, n, columns))


@case("test-speed", "Speed of the tests")
def test_speed(data: Path) -> Table:
    """Seconds for one test of standard normal rows in 10 columns, at equal resamples. MMDAgg's are split between its
    two stages. hyppo runs its permutation tests on all cores, after a first call that compiles them. kernwise's time
    includes its effect sizes, and is the best of three."""
    import kt
    from hyppo.independence import Hsic
    from hyppo.ksample import MMD

    warnings.filterwarnings("ignore", "The number of replications")
    large, small, rows = _normal(2000, 10), _normal(500, 10), []
    ours = timed(lambda: kw.two_sample_test(*large), 3)[0]
    for name, peer in (
        ("kerneltests FUSE", lambda: kt.two_sample(*large, "mmdfuse", number_permutations=999)),
        ("kerneltests MMDAgg", lambda: kt.two_sample(*large, "mmdagg", B1=500, B2=499)),
    ):
        rows.append(["Default two-sample test, 2,000 + 2,000", 999, ours, name, timed(peer)[0]])
    for name, test, peer in (("MMD, 500 + 500", kw.two_sample_test, MMD), ("HSIC, 500", kw.independence_test, Hsic)):
        permuting = partial(peer().test, auto=False, workers=-1)
        permuting(*small[:, :30], reps=8)
        ours = timed(partial(test, *small, bandwidth="median"), 3)[0]
        rows.append([f"One kernel, {name}", 999, ours, "hyppo", timed(partial(permuting, *small, reps=999))[0]])
    shown = [[*row, f"{row[4] / row[2]:,.0f}×"] for row in rows]
    return Table(["Test", "Resamples", "kernwise", "Peer", "Its time", "Ratio"], shown)


def _at_scale(task: str, n: int) -> tuple[float, float]:
    x, y = _normal(n, 10)
    run = {
        "Two-sample test": kw.two_sample_test,
        "Independence test": kw.independence_test,
        "Pointwise HSIC, fit and score": lambda x, y: kw.PointwiseHSIC().fit(x, y).score_pairs(x, y),
    }[task]
    run(x[:200], y[:200])
    memory, (seconds, _) = memory_of(lambda: timed(lambda: run(x, y)))
    return seconds, memory


@case("test-scale", "A million rows")
def test_scale(data: Path) -> Table:
    """Seconds with default settings for standard normal rows in 10 columns a side, and the peak memory beyond the
    data, each in a new process."""
    rows = []
    for task in ("Two-sample test", "Independence test", "Pointwise HSIC, fit and score"):
        (small, _), (large, memory) = (in_fresh_process(_at_scale, task, n) for n in (10**5, 10**6))
        rows.append([task, small, large, f"{large / small:.1f}×", memory])
    return Table(["", "100,000 a side", "1,000,000 a side", "Ratio", "GB"], rows)


@case("test-ctt", "Power for time on large samples")
def test_ctt(data: Path) -> Table:
    """Power at level 0.05 and mean seconds over 30 draws of 16,384 + 16,384 standard normal rows in 10 columns, of
    which one is shifted by 0.04. goodpoints' Compress Then Test gets the median bandwidth for free, and 199
    permutations like kernwise; its g trades time for power."""
    from goodpoints.ctt import ctt

    width = float(np.sqrt(2) * np.median(pdist(_normal(500, 10)[0])))
    methods = {
        "kernwise": lambda x, y: kw.two_sample_test(x, y, n_resamples=199).pvalue <= 0.05,
        'kernwise, `"median"`': lambda x, y: kw.two_sample_test(x, y, "median", n_resamples=199).pvalue <= 0.05,
    } | {
        f"CTT, g = {g}": lambda x, y, g=g: ctt(x, y, g, B=199, lam=width, null_seed=0, statistic_seed=1).rejects
        for g in (0, 2, 3)
    }
    rows = []
    for name, method in methods.items():
        draws = (_normal(16_384, 10, seed) for seed in range(30))
        seconds, power = np.mean([timed(partial(method, x, y + 0.04 * np.eye(10)[0])) for x, y in draws], axis=0)
        rows.append([name, f"{power:.2f}", seconds])
    return Table(["Method", "Power", "Seconds"], rows)


def shuffled_fifth(rng: np.random.Generator, rows: np.ndarray) -> np.ndarray:
    shuffled, moved = rows.copy(), rng.random(len(rows)) < 0.2
    shuffled[moved] = rng.permutation(rows[moved])
    return shuffled


def translations(data: Path, n: int | None) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """``n`` pairs, or all of them, with a fifth shuffled, and which are intact."""
    with (data / "text" / "tatoeba_en_zh.tsv").open(encoding="utf-8", newline="") as file:
        english, chinese, _ = np.array(list(csv.reader(file, delimiter="\t", quoting=csv.QUOTE_NONE))[1:], object).T
    rng = np.random.default_rng(1)
    first = np.resize(rng.permutation(len(english)), n or len(english))
    second = shuffled_fifth(rng, first)
    return english[first], chinese[second], first == second


@case("pairs", "Finding mismatched translations")
def pairs(data: Path) -> Table:
    """Tatoeba's English and Chinese pairs, with a random fifth of the Chinese sentences shuffled among themselves.
    `PointwiseHSIC().fit_score` sees no labels and downloads nothing. The AUC is that of the scores for telling the
    intact pairs from the shuffled ones, and the time includes embedding the text."""
    rows = []
    for n in (3000, None):
        english, chinese, intact = translations(data, n)
        seconds, scores = timed(partial(kw.PointwiseHSIC().fit_score, english, chinese))
        rows.append([len(intact), f"{roc_auc_score(intact, scores):.3f}", seconds])
    return Table(["Pairs", "AUC", "Seconds"], rows)
