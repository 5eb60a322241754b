"""A fitted regressor as a BoTorch model. It needs the ``botorch`` extra."""

from typing import Any

import torch
from torch import Tensor

try:
    from botorch.acquisition.objective import PosteriorTransform
    from botorch.models.model import Model
    from botorch.posteriors import GPyTorchPosterior, Posterior
    from gpytorch.distributions import MultitaskMultivariateNormal, MultivariateNormal
    from linear_operator import to_linear_operator
except ModuleNotFoundError as error:
    raise ModuleNotFoundError("kernwise.botorch needs BoTorch: pip install 'kernwise[botorch]'") from error

from kernwise.decisions.view import TorchView
from kernwise.estimators.predictions import Predictions

# A share of the target's variance, so that a batch with a repeated point has a Cholesky factor in any units.
_JITTER = 1e-9


def as_model(model: Any) -> Model:
    """The fitted ``model`` as it is now, for BoTorch's acquisition functions. Inputs and targets keep their units."""
    if not isinstance(model, Predictions):
        raise ValueError(f"as_model takes a fitted kernwise regressor, not a {type(model).__name__}")
    return _Surrogate(model.torch_view())


class _Surrogate(Model):
    def __init__(self, view: TorchView) -> None:
        super().__init__()
        self.view = view

    @property
    def num_outputs(self) -> int:
        return len(self.view.scales)

    @property
    def batch_shape(self) -> torch.Size:
        return torch.Size()

    def posterior(
        self,
        X: Tensor,
        output_indices: list[int] | None = None,
        observation_noise: bool | Tensor = False,
        posterior_transform: PosteriorTransform | None = None,
    ) -> Posterior:
        """The joint Gaussian at ``X`` (..., q, d). A tensor of ``observation_noise`` holds variances (..., q, m)."""
        means, covariances = self.view(X, noise=observation_noise is True)
        means = means.reshape(*X.shape[:-1], self.num_outputs)
        covariances = covariances.reshape(*X.shape[:-1], *means.shape[-2:])
        added = _JITTER * means.new_tensor(self.view.scales).square().expand_as(means)
        if isinstance(observation_noise, Tensor):
            added = added + observation_noise
        parts = [
            MultivariateNormal(means[..., i], to_linear_operator(covariances[..., i] + added[..., i].diag_embed()))
            for i in output_indices or range(self.num_outputs)
        ]
        joint = MultitaskMultivariateNormal.from_independent_mvns(parts) if len(parts) > 1 else parts[0]
        posterior = GPyTorchPosterior(joint)
        return posterior if posterior_transform is None else posterior_transform(posterior=posterior, X=X)
