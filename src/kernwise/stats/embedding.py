"""The Bayesian kernel mean embedding (Flaxman, Sejdinovic, Cunningham and Filippi 2016)."""

import math
import os
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import torch
from torch import Tensor

from kernwise.arrays.cholesky import cholesky, half_solve
from kernwise.bases import blocks, choose_pivots
from kernwise.kernels import RBF
from kernwise.stats.families import Bandwidth, choose_bandwidth
from kernwise.stats.samples import as_sample
from kernwise.stats.serial import memory
from kernwise.stats.space import Space
from kernwise.stats.variables import variables
from kernwise.storage import write_model

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_LANDMARKS = 64
# Beyond so many rows μ̂ is too precise for the prior to move it, and fewer landmarks serve.
_MANY_ROWS = 50_000
_POINTS_A_BLOCK = 512
_BATCH_MEMORIES = 4
_BATCHES = 3, 200


@dataclass(eq=False)
class EmbeddingPosterior:
    """The posterior of μ = E k(·, X) under the prior GP(0, a·r), where r is k with √2 times the bandwidth.

    At a point t it is conditioned on μ̂ at some landmarks and at t itself. The errors of μ̂ have the empirical
    covariance of k(X, ·), divided by n. The amplitude a is the mean of μ̂² at the landmarks, so no unit matters.
    Rows that are autocorrelated over a ``memory`` of so many rows count as fewer.
    """

    space: Space
    bandwidth: float
    rows: Tensor
    memory: int = 0

    @torch.no_grad()
    def __post_init__(self) -> None:
        self.kernel, self._prior = (self.space.gaussian(factor * self.bandwidth) for factor in (1, math.sqrt(2)))
        count = _LANDMARKS if len(self.rows) <= _MANY_ROWS else _LANDMARKS // 4
        self._landmarks = self.rows[choose_pivots(self._prior, self.rows, count, tolerance=1e-4)]
        self._at_landmarks, _, errors = self._errors(self._landmarks[:0])
        self._inflation = self._serial_inflation(errors) if self.memory else 1.0
        self._amplitude = self._at_landmarks.square().mean()
        # Where no row is near, the empirical variance is 0, though a next row could fall there. The floor allows
        # for half of one, as close as a row's nearest neighbour typically is.
        nearest = self.kernel(self._landmarks, self.rows[:: 1 + len(self.rows) // 5000]).topk(2).values[:, 1].median()
        self._floor = (0.5 * nearest / len(self.rows)).square() + 1e-12 * self._amplitude
        covariance = self._amplitude * self._prior(self._landmarks) + self._inflation * errors
        covariance.diagonal().add_(self._floor)
        self._factor = cholesky(covariance)

    def empirical(self, points: Tensor, rows: Tensor) -> Tensor:
        """(1/n) Σ k(·, xᵢ) over these rows, at the points."""
        parts = blocks(len(rows), _POINTS_A_BLOCK)
        sums = [
            torch.stack([self.kernel(some, rows[part]).sum(1) for part in parts]).sum(0)
            for some in points.split(_POINTS_A_BLOCK)
        ]
        return torch.cat(sums) / len(rows)

    def _serial_inflation(self, errors: Tensor) -> float:
        """How much more μ̂ varies at the landmarks than the ``errors`` of independent rows say, by batch means."""
        count = int(np.clip(len(self.rows) // (_BATCH_MEMORIES * self.memory), *_BATCHES))
        means = torch.stack([self.empirical(self._landmarks, batch) for batch in self.rows.tensor_split(count)])
        # A few batches give a rough variance, and are still correlated.
        allowance = (count + 1) / (count - 1)
        return max(allowance * float(means.var(0).sum() / count / (errors.trace() + 1e-300)), 1.0)

    def _errors(self, points: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """At the landmarks and then the points: μ̂, and its error's variance and covariance with the landmarks'."""
        n, count, points = len(self.rows), len(self._landmarks), torch.cat([self._landmarks, points])
        sums, centre = points.new_zeros(2 + count, len(points)), points.new_zeros(len(points))
        for part in blocks(n, 2 * len(points)):
            values = self.kernel(points, self.rows[part])
            # Sums about a rough mean lose no digits, and need no second pass.
            centre = centre if part.start else values.mean(1)
            values -= centre[:, None]
            sums[2:].addmm_(values[:count], values.T)
            sums[0] += values.sum(1)
            sums[1] += values.square_().sum(1)
        sums /= n
        variance, covariance = (sums[1] - sums[0].square()).clamp(min=0), sums[2:] - sums[0, :count, None] * sums[0]
        return sums[0] + centre, variance / (n - 1), covariance / (n - 1)

    def _moments(self, points: Tensor) -> Tensor:
        # It is the small error μ̂(t) − μ(t) that is conditioned, so nothing cancels against the wide prior.
        empirical, variance, cross = (part[..., len(self._landmarks) :] for part in self._errors(points))
        variance, cross = self._inflation * variance + self._floor, self._inflation * cross
        seen, error = half_solve(self._factor, self._at_landmarks[:, None]), half_solve(self._factor, cross)
        link = error + half_solve(self._factor, self._amplitude * self._prior(self._landmarks, points))
        news = (self._amplitude + variance - link.square().sum(0)).clamp(min=self._floor).sqrt()
        own_seen, own_error = (empirical - (link * seen).sum(0)) / news, (variance - (link * error).sum(0)) / news
        mean = empirical - (error * seen).sum(0) - own_error * own_seen
        return torch.stack([mean, (variance - error.square().sum(0) - own_error.square()).clamp(min=0)])

    def moments(self, points: Tensor) -> Tensor:
        """The (2, points) posterior mean and variance."""
        return torch.cat([self._moments(some) for some in points.split(_POINTS_A_BLOCK)], 1)


class Embedded:
    """A function with a posterior, under a Gaussian kernel whose bandwidth was chosen from the data."""

    space_: Space
    choice_: Bandwidth

    def _moments(self, points: Tensor) -> Tensor:
        raise NotImplementedError

    def _fitted_space(self) -> Space:
        if not hasattr(self, "space_"):
            raise ValueError(f"this {type(self).__name__} is not fitted yet: call fit first")
        return self.space_

    @property
    def bandwidth_(self) -> float:
        """θ, in the columns' own units if these have like spreads. ``kernel_`` has each column's length-scale."""
        return self.choice_.value

    @property
    def kernel_(self) -> RBF:
        """The Gaussian kernel, with a length-scale for each encoded column in that column's units."""
        return self.space_.gaussian(self.bandwidth_)

    @torch.no_grad()
    def predict(self, points: Any, return_std: bool = False) -> Any:
        """The function's posterior at some points. Its 95% band is mean ± 1.96 std.

        Parameters
        ----------
        points : array of shape (p, d), data frame, or images
            Of the same kind as the data.
        return_std : bool

        Returns
        -------
        mean : (p,) array
            In the kernel's units: about 0 to 1 for an embedding, and −1 to 1 for a witness.
        std : (p,) array
            Only with ``return_std``.
        """
        mean, variance = self._moments(self._rows(points)).numpy()
        return (mean, np.sqrt(variance)) if return_std else mean

    def _rows(self, points: Any) -> Tensor:
        return self._fitted_space().rows(points)

    def plot_likelihood(self, ax: "Axes | None" = None) -> "Axes":
        """Draw the pseudolikelihood against the bandwidth, beside the median heuristic."""
        from kernwise import plots

        self._fitted_space()
        if (curve := self.choice_.curve) is None:
            raise ValueError("no bandwidth was learned: that takes bandwidth='bayes' and a continuous column")
        return plots.likelihood_curve(curve.bandwidths, curve.values, curve.best, self.choice_.median, ax=ax)


class MeanEmbedding(Embedded):
    """A distribution as the function μ(t) = E k(t, X), with k(t, x) = exp(−‖t − x‖² / 2θ²).

    It keeps the rows, in memory and in its file. Predicting takes time in proportion to rows × points.

    Parameters
    ----------
    bandwidth : "bayes", "median" or float
        θ: learned by the marginal pseudolikelihood, from the median heuristic, or as given in the data's own units.
    random_state : int
        Draws the rows that the bandwidth is chosen from.

    Attributes
    ----------
    bandwidth_ : float
        θ, in the columns' own units if these have like spreads.
    kernel_ : RBF
    """

    def __init__(self, bandwidth: str | float = "bayes", random_state: int = 0) -> None:
        self.bandwidth, self.random_state = bandwidth, random_state

    @torch.no_grad()
    def fit(self, x: Any) -> Self:
        """Embed the rows of an (n, d) array, a data frame or images, and return the embedding."""
        rng = np.random.default_rng(self.random_state)
        space, rows = Space.learn(sample := as_sample(x, "x"), rng)
        lag = memory(variables(sample, space.encoding, rows))
        self.space_, self.choice_ = choose_bandwidth(self.bandwidth, space, rows, rng)
        self.posterior_ = EmbeddingPosterior(self.space_, self.bandwidth_, rows.clone(), lag)
        return self

    def _moments(self, points: Tensor) -> Tensor:
        return self.posterior_.moments(points)

    @torch.no_grad()
    def empirical(self, points: Any) -> np.ndarray:
        """The empirical embedding (1/n) Σ k(t, xᵢ) at (p, d) points t, as a (p,) array from 0 to 1."""
        rows = self._rows(points)
        return self.posterior_.empirical(rows, self.posterior_.rows).numpy()

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write a file that ``kw.load`` opens."""
        self._fitted_space()
        write_model(path, self)

    def stored_state(self) -> dict[str, Any]:
        return {"space_": self.space_, "choice_": self.choice_, "posterior_": self.posterior_}

    def restore_state(self, state: dict[str, Any]) -> None:
        vars(self).update(state)

    def __repr__(self) -> str:
        return f"MeanEmbedding(bandwidth={self.bandwidth!r})"
