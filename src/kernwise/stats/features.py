"""One side of a set of pairs as finite features: text or rows in, φ out."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import normalize

from kernwise.arrays.cholesky import cholesky, invert_factor_
from kernwise.bases import InducingBasis, choose_pivots, gram
from kernwise.kernels import Kernel
from kernwise.stats.families import Given, choose_bandwidth
from kernwise.stats.samples import Sample, as_sample
from kernwise.stats.space import Space, some_rows
from kernwise.tables import Table
from kernwise.tables.encoding.text import TextEmbedding
from kernwise.tables.inference.kinds import written_kind

Side = Sample | list[str]
Encoder = Callable[[list[str]], Any]

_KERNELS = ("auto", "gaussian", "linear", "cosine", "whitened")
_CHUNK = 4096
_LEARNING_ROWS = 10_000
_ENCODED_LEARNING_ROWS = 4096
# A few hundred pivots cannot span a Gaussian kernel in more dimensions than this.
_WIDE = 64
_RIDGE = 0.1


def as_side(data: Any, name: str, least: int) -> Side:
    """Strings, if the data is a sequence or one column of words; otherwise a sample."""
    is_flat = isinstance(data, list | tuple) or (isinstance(data, np.ndarray) and data.ndim == 1)
    if is_flat and len(data) >= least and any(isinstance(cell, str) for cell in data[:100]):
        return ["" if cell is None or cell != cell else str(cell) for cell in data]
    sample = as_sample(data, name, least)
    if isinstance(sample, Table) and sample.shape[1] == 1 and written_kind(sample.columns[0]) == "words":
        return sample.columns[0].as_text.to_arrow().fill_null("").to_pylist()
    return sample


def _vectors(texts: list[str], embedding: TextEmbedding | None, encoder: Encoder | None) -> np.ndarray:
    if embedding is not None:
        return embedding.transform(texts)
    if encoder is None:
        raise ValueError("the model was fitted with your own encoder, which no file holds: set model.encoder to it")
    vectors = encoder(texts)
    vectors = as_sample(vectors.toarray() if hasattr(vectors, "toarray") else vectors, "the encoder's result", least=1)
    if not isinstance(vectors, np.ndarray) or len(vectors) != len(texts):
        raise ValueError(f"the encoder must give one vector of numbers for each of the {len(texts):,} texts")
    return vectors


@dataclass(eq=False)
class Features:
    """φ: text is embedded, rows are encoded in a ``space``, and then one kind of kernel is applied.

    It is a ``basis`` of pivots for a Gaussian or given kernel. Otherwise the features are explicit: the rows less
    ``centre``, times ``whitening``, and scaled to length 1 if ``unit``.
    """

    is_text: bool
    embedding: TextEmbedding | None
    space: Space
    bandwidth: float | None = None
    basis: InducingBasis | None = None
    centre: Tensor | None = None
    whitening: Tensor | None = None
    unit: bool = False

    @classmethod
    def learn(
        cls, side: Side, kernel: Any, bandwidth: Any, rank: int, encoder: Encoder | None, rng: np.random.Generator
    ) -> "Features":
        if not (isinstance(kernel, Kernel) or (isinstance(kernel, str) and kernel in _KERNELS)):
            raise ValueError(f"kernel must be {', '.join(map(repr, _KERNELS))} or a kw.kernels object, not {kernel!r}")
        is_text, embedding = isinstance(side, list), None
        if isinstance(side, list):
            count = min(len(side), _LEARNING_ROWS if encoder is None else _ENCODED_LEARNING_ROWS)
            texts = [side[row] for row in rng.choice(len(side), count, replace=False)]
            # With nearly as many axes as texts, whitening would leave all texts equally unlike.
            embedding = TextEmbedding.learn(texts, min(rank, 2 + count // 5)) if encoder is None else None
            side = _vectors(texts, embedding, encoder)
        space, rows = Space.learn(side, rng)
        rows = some_rows(rows, _LEARNING_ROWS, rng)
        features = cls(is_text, embedding, space)
        if kernel == "auto":
            is_explicit = bandwidth == "bayes" and (is_text or rows.shape[1] > _WIDE)
            kernel = "whitened" if is_explicit else "gaussian"
        if kernel == "gaussian":
            features.space, chosen = choose_bandwidth(bandwidth, space, rows, rng)
            features.bandwidth = chosen.value
            features._span(features.space.gaussian(chosen.value), rows, rank)
        elif isinstance(kernel, Kernel):
            features._span(Given(kernel, rows).whole, rows, rank)
        else:
            mean = rows.mean(0)
            features.centre, features.unit = None if kernel == "cosine" else mean, kernel != "linear"
            if kernel == "whitened":
                features._whiten(rows.sub_(mean))
        return features

    def _span(self, kernel: Kernel, rows: Tensor, rank: int) -> None:
        self.basis = InducingBasis(kernel, rows[choose_pivots(kernel, rows, rank, tolerance=1e-7)])

    def _whiten(self, centred: Tensor) -> None:
        # A text's axes share one unit, and a table's columns do not.
        scale = torch.tensor(np.ones_like(self.space.scale) if self.is_text else self.space.scale)
        centred = centred.div_(scale)
        ridge = _RIDGE * centred.norm().square() / min(centred.shape) + 1e-30
        if len(centred) < centred.shape[1]:
            # The rows span few of the directions, and only those are kept.
            variances, mixtures = torch.linalg.eigh(centred @ centred.T)
            kept = variances >= 1e-12 * variances[-1]
            axes = normalize(centred.T @ mixtures[:, kept], dim=0, eps=1e-300) * (variances[kept] + ridge).rsqrt()
        else:
            covariance = gram([centred])
            covariance.diagonal().add_(ridge)
            axes = invert_factor_(cholesky(covariance)).T
        self.whitening = axes / scale[:, None]

    def chunks(self, side: Side, encoder: Encoder | None, name: str) -> Iterator[Tensor]:
        """(rows, rank) features, a fixed number of rows at a time."""
        if isinstance(side, Table) and self.is_text and side.shape[1] == 1:
            side = side.columns[0].as_text.to_arrow().fill_null("").to_pylist()
        if not self.is_text:
            return map(self._of_rows, self.space.rows(side, name).split(_CHUNK))
        if not isinstance(side, list):
            raise ValueError(f"the model was fitted on text, and {name} is not text")
        parts = (_vectors(side[at : at + _CHUNK], self.embedding, encoder) for at in range(0, len(side), _CHUNK))
        return (self._of_rows(self.space.rows(part, name)) for part in parts)

    def _of_rows(self, rows: Tensor) -> Tensor:
        if self.basis is not None:
            return torch.cat([self.basis.features(part) for part in rows.split(_CHUNK // 4)])
        rows = rows if self.centre is None else rows - self.centre
        rows = rows if self.whitening is None else rows @ self.whitening
        return normalize(rows, dim=1) if self.unit else rows
