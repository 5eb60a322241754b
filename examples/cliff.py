"""Bayesian optimisation, through BoTorch, of a function whose best point lies at the edge of a cliff."""

import matplotlib.pyplot as plt
import torch
from botorch.acquisition import qLogExpectedImprovement
from botorch.optim import optimize_acqf
from botorch.sampling import SobolQMCNormalSampler

import kernwise as kw
from kernwise.botorch import as_model

BEST = torch.tensor([0.65, 0.55], dtype=torch.float64)


def cliff(x):
    """Two hills on the unit square. The higher one breaks off along x₁ + x₂ = 1.2, short of its top."""
    high = torch.exp(-(x - x.new_tensor([0.8, 0.7])).square().sum(-1) / 0.18)
    low = 0.5 * torch.exp(-(x - x.new_tensor([0.15, 0.2])).square().sum(-1) / 0.02)
    return high + low - 0.8 * (x.sum(-1) > 1.2 + 1e-12)


def surrogate(x, y):
    return as_model(kw.DeepKernelRegressor("matern", effort="fast").fit(x, y))


def optimise(function, x, fit=surrogate, rounds=8, q=4):
    """The points ``x`` in the unit cube, followed by ``rounds`` batches of ``q`` that expected improvement chose."""
    bounds = torch.stack([torch.zeros_like(x[0]), torch.ones_like(x[0])])
    for _ in range(rounds):
        y = function(x)
        acquisition = qLogExpectedImprovement(fit(x, y), y.max(), SobolQMCNormalSampler(torch.Size([128])))
        batch, _ = optimize_acqf(
            acquisition, bounds, q, 4, 256, options={"maxiter": 50}, retry_on_optimization_warning=False
        )
        x = torch.cat([x, batch])
    return x


if __name__ == "__main__":
    torch.manual_seed(0)
    x = optimise(cliff, torch.rand(8, 2, dtype=torch.float64))
    axis = torch.linspace(0, 1, 201, dtype=torch.float64)
    grid = torch.cartesian_prod(axis, axis)
    with torch.no_grad():
        mean = surrogate(x, cliff(x)).posterior(grid[:, None]).mean
    figure, (truth, model, progress) = plt.subplots(1, 3, figsize=(12, 3.7), layout="constrained")
    for ax, title, values in ((truth, "The function", cliff(grid)), (model, "The final model's mean", mean)):
        image = ax.imshow(values.view(201, 201).T, origin="lower", extent=(0, 1, 0, 1), vmin=-0.4, vmax=0.8)
        ax.set(title=title, xlabel="x₁", ylabel="x₂")
    figure.colorbar(image, ax=model)
    truth.scatter(*BEST, c="red", marker="*", s=120, label="Best point")
    model.scatter(*x[:8].T, c="white", marker="x", s=25, label="Random start", clip_on=False)
    model.scatter(*x[8:].T, c="white", edgecolors="black", s=20, label="Chosen", clip_on=False)
    progress.step(range(1, len(x) + 1), cliff(BEST) - cliff(x).cummax(0).values, where="post")
    progress.set(title="Regret", xlabel="Evaluations", ylim=(0, None))
    figure.legend(loc="outside lower left", ncols=3, facecolor="0.7")
    figure.savefig("cliff.png", dpi=90)
