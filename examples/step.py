"""A step function, under an RBF GP, a spectral mixture GP and a deep kernel."""

import matplotlib.pyplot as plt
import numpy as np

import kernwise as kw


def steps(x):
    return np.array([0.0, 1.0, 0.3, 0.8, 0.1])[np.searchsorted([-0.7, -0.15, 0.1, 0.65], x)]


def sample(n, seed):
    rng = np.random.default_rng(seed)
    x = rng.uniform(-1, 1, n)
    return x[:, None], steps(x) + 0.02 * rng.normal(size=n)


def models():
    return {
        "RBF GP": kw.GPRegressor("rbf"),
        "Spectral mixture GP": kw.GPRegressor("spectral_mixture"),
        "Deep kernel": kw.DeepKernelRegressor("matern"),
    }


if __name__ == "__main__":
    X, y = sample(300, seed=0)
    grid = np.linspace(-1, 1, 2000)
    figure, axes = plt.subplots(1, 3, figsize=(12, 3.4), sharey=True, layout="constrained")
    for ax, (name, model) in zip(axes, models().items(), strict=True):
        result = model.fit(X, y).predict_summary(grid[:, None])
        kw.plots.fit_with_band(grid, result.mean, result.lower, result.upper, data=(X[:, 0], y), ax=ax)
        ax.set(title=name, ylim=(-0.4, 1.7))
    figure.savefig("step.png", dpi=90)
