"""Pointwise HSIC (Yokoi, Kobayashi, Fukumizu, Suzuki and Inui 2018)."""

import copy
import os
from collections.abc import Iterable, Iterator
from functools import lru_cache
from numbers import Integral
from typing import Any, Self

import numpy as np
import torch
from torch import Tensor

from kernwise.stats.families import for_each_side
from kernwise.stats.features import Encoder, Features, Side, as_side
from kernwise.stats.samples import MIN_ROWS, check_paired
from kernwise.storage import write_model

MAX_RANK = 4096
# Up to this many pairs, fit_score keeps their features and saves a pass.
_KEPT_ROWS = 100_000


@lru_cache(maxsize=2)
def _sentence_encoder(name: str) -> Encoder:
    try:
        from sentence_transformers import SentenceTransformer
    except ImportError as error:
        raise ValueError(f"the encoder {name!r} needs sentence-transformers: pip install 'kernwise[text]'") from error
    return SentenceTransformer(name).encode


class PointwiseHSIC:
    """Scores how well x and y belong together: (φ(x) − φ̄)ᵀ C (ψ(y) − ψ̄), with C the features' cross-covariance.

    A pair that follows the pattern of the training pairs scores high, and a random pairing about 0. The mean score
    of the training pairs is ``hsic_``. Time is linear in the pairs. X and Y are arrays, data frames or lists of
    strings. ``kernel``, ``bandwidth`` and ``encoder`` may each be a pair, for X and for Y.

    Parameters
    ----------
    kernel : "auto", "gaussian", "linear", "cosine", "whitened" or Kernel
        "gaussian" and a Kernel are factorised by pivoted Cholesky, and the others have explicit features.
        "whitened" is the cosine after whitening. "auto" takes it for text and beyond 64 columns, else "gaussian".
    bandwidth : "bayes", "median" or float
        That of the Gaussian kernel.
    rank : int
        The most pivots, or axes of the built-in text embedding.
    encoder : str or callable, optional
        The name of a sentence-transformers model, or a function from a list of strings to their vectors. By
        default text is embedded by the TF-IDF of its character n-grams, which needs no download.
    random_state : int
        Draws the rows that the features are learned from.

    Attributes
    ----------
    hsic_ : float
        ‖C‖², in the units of the scores.
    n_pairs_ : int
    bandwidth_ : (float or None, float or None)
    """

    features_: list[Features]
    sums_: Tensor

    def __init__(
        self,
        kernel: Any = "auto",
        bandwidth: Any = "bayes",
        rank: int = 200,
        encoder: Any = None,
        random_state: int = 0,
    ) -> None:
        self.kernel, self.bandwidth, self.rank = kernel, bandwidth, rank
        self.encoder, self.random_state = encoder, random_state

    @torch.no_grad()
    def fit(self, X: Any, Y: Any) -> Self:
        """Learn the features from a sample of the rows, and their cross-covariance from all of them.

        Parameters
        ----------
        X, Y : arrays of shape (n, d) and (n, e), data frames, or lists of n strings

        Returns
        -------
        self
        """
        sides = _sides(X, Y, MIN_ROWS)
        self._learn(sides)
        return self._add(self._chunks(sides))

    @torch.no_grad()
    def partial_fit(self, X: Any, Y: Any) -> Self:
        """Add pairs, given as for :meth:`fit`. The first call fixes the features, so its pairs should be typical."""
        return self._add(self._chunks(_sides(X, Y, 1))) if hasattr(self, "sums_") else self.fit(X, Y)

    @torch.no_grad()
    def score_pairs(self, X: Any, Y: Any) -> np.ndarray:
        """Score training pairs or new ones.

        Parameters
        ----------
        X, Y : n rows each, of the kinds that :meth:`fit` saw

        Returns
        -------
        (n,) array
            About 0 for a random pairing. Scores have no unit, and compare only within one fitted model.
        """
        self._check_fitted()
        sides = _sides(X, Y, 1)
        return self._scores(self._chunks(sides), len(sides[0]), leave_out=False)

    @torch.no_grad()
    def fit_score(self, X: Any, Y: Any) -> np.ndarray:
        """Fit, and score each pair by all the other pairs, so that a rare mismatch cannot vouch for itself.

        Parameters
        ----------
        X, Y : as for :meth:`fit`

        Returns
        -------
        (n,) array
            On the scale of :meth:`score_pairs`.
        """
        sides = _sides(X, Y, MIN_ROWS)
        self._learn(sides)
        kept = list(self._chunks(sides)) if len(sides[0]) <= _KEPT_ROWS else []
        self._add(kept or self._chunks(sides))
        return self._scores(kept or self._chunks(sides), len(sides[0]), leave_out=True)

    @property
    def n_pairs_(self) -> int:
        """The pairs seen so far."""
        return round(float(self.sums_[0, 0]))

    @property
    def hsic_(self) -> float:
        """The HSIC of the pairs seen so far, which is the mean of their scores."""
        return float(self._moments()[2].square().sum())

    @property
    def bandwidth_(self) -> tuple[float | None, float | None]:
        """The Gaussian kernels' bandwidths for X and for Y, with ``None`` for any other kernel."""
        return self.features_[0].bandwidth, self.features_[1].bandwidth

    def _check_fitted(self) -> None:
        if not hasattr(self, "sums_"):
            raise ValueError("this PointwiseHSIC is not fitted yet: call fit first")

    def _encoders(self) -> list[Encoder | None]:
        encoders = [_sentence_encoder(e) if isinstance(e, str) else e for e in for_each_side(self.encoder, "encoder")]
        if not all(encoder is None or callable(encoder) for encoder in encoders):
            raise ValueError(f"encoder must be a model's name or a function, not {self.encoder!r}")
        return [getattr(encoder, "encode", encoder) for encoder in encoders]

    def _learn(self, sides: list[Side]) -> None:
        if not (isinstance(self.rank, Integral) and 1 <= self.rank <= MAX_RANK):
            raise ValueError(f"rank must be a whole number from 1 to {MAX_RANK:,}, not {self.rank!r}")
        rng = np.random.default_rng(self.random_state)
        settings = for_each_side(self.kernel, "kernel"), for_each_side(self.bandwidth, "bandwidth"), self._encoders()
        self.features_ = [
            Features.learn(side, kernel, bandwidth, self.rank, encoder, rng)
            for side, kernel, bandwidth, encoder in zip(sides, *settings, strict=True)
        ]
        vars(self).pop("sums_", None)

    def _chunks(self, sides: list[Side]) -> Iterator[tuple[Tensor, ...]]:
        return zip(*map(Features.chunks, self.features_, sides, self._encoders(), "XY"), strict=True)

    def _add(self, chunks: Iterable[tuple[Tensor, ...]]) -> Self:
        """Add to [1, Φ]ᵀ[1, Ψ], which holds the count, both sums and ΦᵀΨ."""
        sums = (_bordered(phi, psi) for phi, psi in chunks)
        self.sums_ = sum(sums, next(sums)) + getattr(self, "sums_", 0)
        return self

    def _moments(self) -> tuple[Tensor, Tensor, Tensor]:
        """φ̄, ψ̄ and C."""
        means = self.sums_ / self.sums_[0, 0]
        return means[1:, 0], means[0, 1:], means[1:, 1:] - torch.outer(means[1:, 0], means[0, 1:])

    def _scores(self, chunks: Iterable[tuple[Tensor, ...]], count: int, leave_out: bool) -> np.ndarray:
        (x_mean, y_mean, covariance), n = self._moments(), self.n_pairs_
        # Small results kept between the chunks' large arrays would fragment the heap.
        result, done = np.empty(count), 0
        for phi, psi in chunks:
            phi, psi = phi - x_mean, psi - y_mean
            scores = (phi @ covariance).mul_(psi).sum(1)
            if leave_out:
                scores = (n / (n - 1)) ** 3 * (scores - phi.square_().sum(1) * psi.square_().sum(1) / (n - 1))
            result[done : done + len(scores)] = scores.numpy()
            done += len(scores)
        return result

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write a file that ``kw.load`` opens. An encoder that is a function must be set again after loading."""
        self._check_fitted()
        stored = copy.copy(self)
        stored.encoder = tuple(e if isinstance(e, str) else None for e in for_each_side(self.encoder, "encoder"))
        write_model(path, stored)

    def stored_state(self) -> dict[str, Any]:
        return {"features_": self.features_, "sums_": self.sums_}

    def restore_state(self, state: dict[str, Any]) -> None:
        vars(self).update(state)

    def __repr__(self) -> str:
        return f"PointwiseHSIC(kernel={self.kernel!r}, bandwidth={self.bandwidth!r}, rank={self.rank})"


def _bordered(phi: Tensor, psi: Tensor) -> Tensor:
    sums = phi.new_empty(1 + phi.shape[1], 1 + psi.shape[1])
    sums[0, 0], sums[1:, 0], sums[0, 1:], sums[1:, 1:] = len(phi), phi.sum(0), psi.sum(0), phi.T @ psi
    return sums


def _sides(X: Any, Y: Any, least: int) -> list[Side]:
    sides = [as_side(X, "X", least), as_side(Y, "Y", least)]
    check_paired(X=len(sides[0]), Y=len(sides[1]))
    return sides
