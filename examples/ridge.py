"""Kernel ridge is a GP's mean, and the GP's evidence chooses its penalty."""

import matplotlib.pyplot as plt
import numpy as np

import kernwise as kw

rng = np.random.default_rng(0)
x = np.concatenate([rng.uniform(0, 4, 30), rng.uniform(7, 10, 25)])
y = np.sin(1.5 * x) + 0.2 * rng.normal(size=len(x))
grid = np.linspace(0, 10, 400)

ridge = kw.KernelRidge("rbf").fit(x[:, None], y)
gp = kw.GPRegressor("rbf").fit(x[:, None], y).predict_summary(grid[:, None])

figure, ax = plt.subplots(figsize=(8, 3.6), layout="constrained")
ax.plot(grid, ridge.predict(grid[:, None]), color="orange", linewidth=5, label=f"kernel ridge, α = {ridge.alpha_:.3f}")
stiff = kw.KernelRidge(ridge.kernel_, alpha=10.0).fit(x[:, None], y)
ax.plot(grid, stiff.predict(grid[:, None]), color="grey", linestyle="--", label="kernel ridge, α = 10")
kw.plots.fit_with_band(grid, gp.mean, gp.lower, gp.upper, data=(x, y), ax=ax)
ax.legend(frameon=False, loc="center left", bbox_to_anchor=(1, 0.5))
figure.savefig("ridge.png", dpi=90)
