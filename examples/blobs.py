"""Two grids of Gaussians that the median heuristic cannot tell apart, and a learned bandwidth can."""

import matplotlib.pyplot as plt
import numpy as np

import kernwise as kw

RATIOS = (1, 1.5, 2, 3, 6)
RUNS = 20


def blobs(ratio, seed, n=900):
    """In the second sample, each blob's variance along the diagonal is ``ratio`` times that across it."""
    rng = np.random.default_rng(seed)
    x, y = 14.0 * rng.integers(3, size=(2, n, 2)) + rng.normal(size=(2, n, 2))
    return x, y + np.sqrt((ratio - 1) / 2) * rng.normal(size=(n, 1))


if __name__ == "__main__":
    x, y = blobs(6, seed=0)
    figure, ((data, likelihood), (errors, where)) = plt.subplots(2, 2, figsize=(10, 8), layout="constrained")
    data.scatter(*x.T, s=4, label="x")
    data.scatter(*y.T, s=4, label="y")
    data.set(title="The data at ε = 6")
    data.legend(markerscale=3, loc=(0.23, 0.23))

    witness = kw.witness(x, y, bandwidth="bayes")
    witness.plot_likelihood(likelihood).set(title="Learning the bandwidth")
    witness.plot(where).set(title="The witness, outlined where its band excludes 0")

    for bandwidth in ("bayes", "median", "auto"):
        pvalues = [
            [kw.two_sample_test(*blobs(ratio, run), bandwidth).pvalue for run in range(RUNS)] for ratio in RATIOS
        ]
        errors.plot(RATIOS, np.mean(np.array(pvalues) > 0.05, axis=1), "o-", label=bandwidth)
    errors.set(title=f"Missed differences in {RUNS} runs", xlabel="ε", ylabel="type II error")
    errors.legend()
    figure.savefig("blobs.png", dpi=80)
