"""The KISS solver, and the published deep kernel method on top of it."""

import warnings
from pathlib import Path

import numpy as np
import torch

import kernwise as kw
from benchmarks.data import FOLDS, LARGE, PAPER, uci
from benchmarks.harness import Table, case, in_fresh_process, memory_of, resident, timed
from benchmarks.internals import problem_of
from kernwise.kernels import RBF, SpectralMixture
from kernwise.prediction.networks import run_in_blocks
from kernwise.solvers import Exact, Kiss
from kernwise.training.effort import EFFORTS
from kernwise.training.members.published import pretrain, train_jointly


def _surface(n: int) -> tuple[torch.Tensor, torch.Tensor, torch.Tensor]:
    generator = torch.Generator().manual_seed(0)
    x = torch.rand(n, 2, generator=generator, dtype=torch.float64)
    y = torch.sin(6 * x[:, 0]) * torch.cos(4 * x[:, 1]) + 0.1 * torch.randn(n, generator=generator)
    return x, y, torch.full_like(y, 0.01)


def _our_step(x, y, noise, lengthscales):
    kernel, x = RBF(lengthscales, 1.0), x.detach().requires_grad_()
    return lambda: Kiss(100).log_likelihood(kernel, x, y, noise).backward()


def _gpytorch_model(x, y, lengthscales, size, noise=0.01):
    import gpytorch

    class Model(gpytorch.models.ExactGP):
        def __init__(self):
            super().__init__(x, y, gpytorch.likelihoods.GaussianLikelihood())
            base = gpytorch.kernels.RBFKernel(ard_num_dims=x.shape[1])
            base.lengthscale, self.likelihood.noise = torch.tensor(lengthscales), noise
            self.kernel = gpytorch.kernels.GridInterpolationKernel(base, size, grid_bounds=[(0, 1)] * x.shape[1])

        def forward(self, rows):
            return gpytorch.distributions.MultivariateNormal(rows.new_zeros(len(rows)), self.kernel(rows))

    return Model()


def _gpytorch_step(x, y, lengthscales, toeplitz):
    import gpytorch

    x, y = x.float().requires_grad_(), y.float()
    model = _gpytorch_model(x, y, lengthscales, 100)
    likelihood = gpytorch.mlls.ExactMarginalLogLikelihood(model.likelihood, model)
    with gpytorch.settings.use_toeplitz(toeplitz), warnings.catch_warnings(action="ignore"):
        likelihood(model(x), y).backward()


def _scaling(n: int) -> tuple:
    _our_step(*_surface(1000), [0.25, 0.25])()
    step = _our_step(*_surface(n), [0.25, 0.25])
    memory, (seconds, _) = memory_of(lambda: timed(step, 2))
    return n, seconds, 1000 * memory


@case("kiss", "KISS likelihood and gradient")
def kiss(_: Path) -> list[Table]:
    """An RBF on a 100×100 grid over the unit square, with the gradient in the inputs and the kernel's parameters.
    GPyTorch runs in float32, with the faster of its two `use_toeplitz` settings; kernwise runs in float64."""
    x, y, noise = _surface(13_500)
    speeds = []
    for scales in ([0.15, 0.15], [0.2, 0.3], [0.35, 0.35]):
        ours = timed(_our_step(x, y, noise, scales), 5)[0]
        theirs = min(timed(lambda t=t, s=scales: _gpytorch_step(x, y, s, t))[0] for t in (True, False))
        speeds.append((f"{scales[0]}, {scales[1]}", ours, theirs, f"{theirs / ours:.0f}×"))
    x, y, noise = _surface(3000)
    errors, points = [], _surface(3500)[0][3000:]
    for kernel in (
        RBF([0.15, 0.25], 1.0),
        SpectralMixture(2, [[0, 0], [1.0, 0.7]], [[0.3, 0.3], [0.4, 0.5]], [0.5, 0.5]),
    ):
        with torch.no_grad():
            both = [solver.condition(kernel, x, y, noise) for solver in (Kiss(100), Exact())]
            (m0, v0), (m1, v1) = (posterior.predict(points) for posterior in both)
        gaps = (
            abs(both[0].log_likelihood() - both[1].log_likelihood()) / 3000,
            *(g.abs().max() / y.std() for g in (m0 - m1, v0.sqrt() - v1.sqrt())),
        )
        errors.append((type(kernel).__name__, *(f"{gap:.0e}" for gap in gaps)))
    return [
        Table(("Length-scales, 13,500 rows", "kernwise, s", "GPyTorch, s", "Faster by"), speeds),
        Table(("Rows", "Seconds", "MB beyond the data"), [in_fresh_process(_scaling, n) for n in (100_000, 1_000_000)]),
        Table(
            ("Against exact, 3,000 rows", "Log likelihood a row", "Worst mean ÷ y's std", "Worst std ÷ y's std"), errors
        ),
    ]


@case("paper", "The published method")
@torch.no_grad()
def paper(data: Path) -> Table:
    """`network="paper", solver="kiss"` on fold 3, by stage. Both kernels start from the same pretrained network. Time
    is that of the whole fit over that of pretraining, which the paper puts at about 1.1 for the RBF."""
    rows, effort = [], EFFORTS["balanced"]
    for name in LARGE:
        fold = uci(data, name, FOLDS[0])
        problem, test = problem_of(fold.X, fold.y), torch.tensor(fold.X_test)
        first, (pretraining, model) = timed(lambda problem=problem: pretrain(problem, "paper", "kiss", effort))
        alone = (
            run_in_blocks(lambda x, m=model.module, p=pretraining: m(p.scaler(x).float())[1], test).numpy()
            * problem.scale
        )
        for kernel in ("rbf", "spectral_mixture"):
            errors = []
            for steps in (0, effort.joint_steps):
                arguments = pretraining, model, kernel, "kiss", steps
                seconds, validated = timed(lambda a=arguments, problem=problem: train_jointly(*a).finish(problem))
                errors.append(fold.rmse(validated.member.mean(test).numpy() + fold.y.mean()))
            rows.append(
                (
                    name,
                    kernel,
                    str(PAPER[name][1]),
                    fold.rmse(alone + fold.y.mean()),
                    *errors,
                    first,
                    f"{1 + seconds / first:.2f}×",
                )
            )
    header = ("Set", "Kernel", "Paper's network", "Our network", "+ GP", "+ joint training", "Pretraining, s", "Time")
    return Table(header, rows)


def _short_kernel_data(n: int, columns: int, lengthscale: float) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Rows and test points in the unit box, and a sum of waves from an RBF's spectrum with noise of std 0.1."""
    rng = np.random.default_rng(0)
    X, y = rng.uniform(size=(n, columns)), 0.1 * rng.normal(size=n)
    for _ in range(64):
        y += np.cos(X @ rng.normal(size=columns) / lengthscale + rng.uniform(0, 2 * np.pi)) / np.sqrt(32)
    return X, y, rng.uniform(size=(1000, columns))


def _large(n: int, columns: int, lengthscale: float, size: int | None) -> tuple:
    X, y, points = _short_kernel_data(n, columns, lengthscale)
    fit, model = timed(lambda: kw.GPRegressor("rbf", Kiss(size), mean=0).fit(X, y))
    predict, _ = timed(lambda: model.predict(points, return_std=True))
    memory = resident()
    distance = np.abs(X - 0.5).max(1)
    window = distance.argsort()[:10_000]
    inner = 0.5 + 0.3 * distance[window].max() * (2 * points[:200] - 1)
    exact = kw.GPRegressor(model.kernel_.fixed(), "exact", noise=model.noise_, mean=0).fit(X[window], y[window])
    (m0, s0), (m1, s1) = (gp.predict(inner, return_std=True, noise=False) for gp in (model, exact))
    learned = float(np.mean(model.kernel_.lengthscale.value) / lengthscale)
    return (
        f"{n:,} × {columns}",
        fit,
        predict,
        memory,
        learned,
        f"{np.abs(m0 - m1).max() / y.std():.0e}",
        f"{np.abs(s0 / s1 - 1).max():.1%}",
    )


def _beside_gpytorch(n: int, columns: int, lengthscale: float, size: int) -> tuple:
    import gpytorch

    X, y, points = _short_kernel_data(n, columns, lengthscale)
    gp = kw.GPRegressor(RBF(lengthscale, 1.0).fixed(), Kiss(size), noise=0.01, mean=0)
    ours, (mean, std) = timed(lambda: gp.fit(X, y).predict(points, return_std=True, noise=False))

    def peer():
        model = _gpytorch_model(torch.tensor(X).float(), torch.tensor(y).float(), [lengthscale] * columns, size).eval()
        toeplitz = gpytorch.settings.use_toeplitz(columns == 1)
        with torch.no_grad(), toeplitz, gpytorch.settings.fast_pred_var(), warnings.catch_warnings(action="ignore"):
            predicted = model(torch.tensor(points).float())
            return predicted.mean.numpy(), predicted.stddev.numpy()

    theirs, (their_mean, their_std) = timed(peer)
    gaps = float(np.sqrt(np.mean((their_mean - mean) ** 2))), float(np.median(their_std / std))
    return f"{n:,} × {columns}", ours, theirs, f"{theirs / ours:.1f}×", *gaps


@case("kiss-large", "KISS with conjugate gradients")
def kiss_large(_: Path) -> list[Table]:
    """A million 1-D rows with a length-scale of 1e-4 of their range, and 400,000 2-D rows with one of 0.012 on a
    500×500 grid. The fit learns the kernel and the noise, and 1,000 points are predicted with their std. The errors
    are against an exact GP on a window of 10,000 rows. The second table has sizes that GPyTorch's KISS finishes in
    under a minute, in float32 with `fast_pred_var`; there both get the true parameters."""
    problems = ((1_000_000, 1, 1e-4, None), (400_000, 2, 0.012, 500))
    header = (
        "Rows",
        "Fit, s",
        "Predict, s",
        "Peak GB",
        "Length-scale ÷ true",
        "Worst mean ÷ y's std",
        "Worst std error",
    )
    beside = ((100_000, 1, 1e-3, 6000), (30_000, 2, 0.04, 150))
    return [
        Table(header, [in_fresh_process(_large, *problem) for problem in problems]),
        Table(
            ("Rows", "kernwise, s", "GPyTorch, s", "Faster by", "RMS gap of the means", "GPyTorch's std ÷ ours"),
            [in_fresh_process(_beside_gpytorch, *problem) for problem in beside],
        ),
    ]
