"""Other regressors. Each fits a fold, and returns its test means, with stds where it has them."""

import warnings
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import torch
from sklearn.exceptions import ConvergenceWarning
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import Matern, WhiteKernel
from sklearn.preprocessing import StandardScaler

from benchmarks.data import Fold


def catboost(fold: Fold, uncertainty: bool, **options) -> tuple[np.ndarray, np.ndarray | None]:
    from catboost import CatBoostRegressor

    loss = "RMSEWithUncertainty" if uncertainty else "RMSE"
    model = CatBoostRegressor(loss_function=loss, verbose=False, allow_writing_files=False, **options)
    predicted = model.fit(fold.X, fold.y).predict(fold.X_test)
    return (predicted[:, 0], predicted[:, 1] ** 0.5) if uncertainty else (predicted, None)


def scikit_learn_matern(fold: Fold) -> tuple[np.ndarray, np.ndarray]:
    scaler = StandardScaler().fit(fold.X)
    kernel = 1.0 * Matern(np.ones(fold.X.shape[1]), nu=2.5) + WhiteKernel(0.1)
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        model = GaussianProcessRegressor(kernel, normalize_y=True).fit(scaler.transform(fold.X), fold.y)
    return model.predict(scaler.transform(fold.X_test), return_std=True)


class Variational(NamedTuple):
    """A fitted GPyTorch deep kernel, in standardised units. ``inputs`` turns an array into what ``network`` takes."""

    inputs: Callable[[np.ndarray], torch.Tensor]
    network: torch.nn.Module
    head: torch.nn.Module
    likelihood: torch.nn.Module

    def posterior(self, X: np.ndarray) -> Any:
        return self.head(self.network(self.inputs(X)))


def gpytorch_variational(fold: Fold, epochs: int = 30, device: str = "cpu") -> tuple[np.ndarray, np.ndarray]:
    model = fit_variational(fold, epochs, device)
    with torch.no_grad():
        predicted = model.likelihood(model.posterior(fold.X_test))
        mean, std = predicted.mean.numpy(force=True), predicted.stddev.numpy(force=True)
    return mean * fold.y.std() + fold.y.mean(), std * fold.y.std()


def fit_variational(fold: Fold, epochs: int = 30, device: str = "cpu") -> Variational:
    """d-1000-500-50-2, an RBF on 64 inducing points, the ELBO, batches of 256, and Adam with cosine decay."""
    import gpytorch

    class Head(gpytorch.models.ApproximateGP):
        def __init__(self, points):
            distribution = gpytorch.variational.CholeskyVariationalDistribution(len(points))
            super().__init__(gpytorch.variational.VariationalStrategy(self, points, distribution))
            self.mean = gpytorch.means.ConstantMean()
            self.kernel = gpytorch.kernels.ScaleKernel(gpytorch.kernels.RBFKernel(ard_num_dims=2))

        def forward(self, features):
            return gpytorch.distributions.MultivariateNormal(self.mean(features), self.kernel(features))

    torch.manual_seed(0)
    scaler = StandardScaler().fit(fold.X)

    def inputs(rows: np.ndarray) -> torch.Tensor:
        return torch.tensor(scaler.transform(rows)).float().to(device)

    x = inputs(fold.X)
    y = torch.tensor((fold.y - fold.y.mean()) / fold.y.std()).float().to(device)
    layers = [torch.nn.Linear(*pair) for pair in ((x.shape[1], 1000), (1000, 500), (500, 50), (50, 2))]
    network = torch.nn.Sequential(*[part for layer in layers for part in (layer, torch.nn.ReLU())][:-1]).to(device)
    head, likelihood = Head(torch.randn(64, 2)), gpytorch.likelihoods.GaussianLikelihood()
    elbo = gpytorch.mlls.VariationalELBO(likelihood, head, len(y)).to(device)
    groups = [{"params": network.parameters(), "lr": 2e-3}, {"params": elbo.parameters(), "lr": 2e-2}]
    optimizer = torch.optim.Adam(groups, fused=True)
    batches = [rows for _ in range(epochs) for rows in torch.randperm(len(y)).to(device).split(256)]
    decay = torch.optim.lr_scheduler.CosineAnnealingLR(optimizer, len(batches))
    # Adam's moments for dead ReLUs decay into denormal numbers, which would slow the peer down for no reason.
    torch.set_flush_denormal(True)
    for rows in batches:
        optimizer.zero_grad()
        (-elbo(head(network(x[rows])), y[rows])).backward()
        optimizer.step()
        decay.step()
    torch.set_flush_denormal(False)
    elbo.eval().requires_grad_(False)
    return Variational(inputs, network.requires_grad_(False), head, likelihood)
