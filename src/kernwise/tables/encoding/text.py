"""Free text in any script as a few numbers: TF-IDF of character n-grams, reduced by a truncated SVD.

The n-grams are counted here because scikit-learn's counter would double the time of a whole ``predict`` command: see
the benchmark ``libraries``.
"""

import unicodedata
from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np
import scipy

_MAX_GRAMS = 30_000
_MAX_TRAINING_TEXTS = 50_000
_MAX_CHARACTERS = 5_000
_BLOCK = 2_000
_POWER_STEPS = 4
# An n-gram's key is a polynomial in its characters, modulo 2⁶⁴.
_BASE = np.uint64(0x9E3779B97F4A7C15)


def _words(texts: Sequence[str]) -> tuple[list[str], Any]:
    """The distinct words, each between two spaces, and their sparse (texts, words) counts."""
    split = [unicodedata.normalize("NFKC", text[:_MAX_CHARACTERS]).casefold().split() for text in texts]
    places: dict[str, int] = {}
    found = [places.setdefault(word, len(places)) for words in split for word in words]
    parts = np.ones(len(found), np.float32), np.array(found, int), np.cumsum([0, *map(len, split)])
    return [f" {word} " for word in places], scipy.sparse.csr_array(parts, (len(texts), len(places)))


def _grams(words: list[str], longest: int) -> np.ndarray:
    """(4, n-grams) rows: each one's key, its word, its start in the joined words, and its length."""
    codes = np.frombuffer("".join(words).encode("utf-32-le", "surrogatepass"), np.uint32) + np.uint64(1)
    owners = np.repeat(np.arange(len(words)), np.fromiter(map(len, words), int))
    keys, found = np.zeros(len(codes) + 1, np.uint64), []
    for length in range(1, longest + 1):
        keys = keys[:-1] * _BASE + codes[length - 1 :]
        starts = np.flatnonzero(owners[: len(keys)] == owners[length - 1 :])
        found.append([keys[starts].view(np.int64), owners[starts], starts, np.full(len(starts), length)])
    return np.hstack(found)


def _counts(words: Any, grams: np.ndarray, keys: np.ndarray) -> Any:
    """The sparse (texts, keys) counts of the n-grams that have these keys."""
    order = np.argsort(keys)
    places = order[keys[order].searchsorted(grams[0]) % len(keys)]
    known = keys[places] == grams[0]
    cells = np.ones(known.sum(), np.float32), (grams[1, known], places[known])
    return words @ scipy.sparse.csr_array(cells, (words.shape[1], len(keys)))


def _weighted(counts: Any, idf: np.ndarray) -> Any:
    counts.data = (1 + np.log(counts.data)) * idf[counts.indices]
    counts.data /= np.repeat(np.sqrt(counts.power(2).sum(axis=1)), np.diff(counts.indptr))
    return counts


def _leading_axes(matrix: Any, count: int) -> np.ndarray:
    """About the (columns, at most ``count``) right singular vectors, by subspace iteration on MMᵀ."""
    frame = np.random.default_rng(0).standard_normal((matrix.shape[0], count + 10), np.float32)
    for _ in range(_POWER_STEPS):
        frame = scipy.linalg.qr(matrix @ (matrix.T @ frame), mode="economic", check_finite=False)[0]
    axes = (matrix.T @ frame).astype(np.float64)
    sums, turns = np.linalg.eigh(axes.T @ axes)
    kept = np.flatnonzero(sums > 1e-8 * sums[-1])[::-1][:count]
    return (axes @ (turns[:, kept] / np.sqrt(sums[kept]))).astype(np.float32)


class TextEmbedding:
    """Maps strings to vectors whose dot products approximate the cosine similarity of their TF-IDF vectors."""

    def __init__(self, grams: list[str], idf: np.ndarray, axes: np.ndarray) -> None:
        self.grams = grams
        self.idf = idf
        self.axes = axes

    @classmethod
    def learn(cls, texts: Sequence[str], dimensions: int = 16) -> "TextEmbedding":
        """Learn at most ``dimensions`` axes from the texts, or from an even sample of 50,000 of them."""
        sample = list(texts[:: 1 + len(texts) // _MAX_TRAINING_TEXTS])
        letters = "".join(text[:200] for text in sample[:: 1 + len(sample) // 1000])
        words, by_text = _words(sample)
        if not words:
            raise ValueError("every text is empty")
        # Where one character is a syllable or a word, pairs say as much as four letters do.
        wide = sum(unicodedata.east_asian_width(letter) == "W" for letter in letters) > len(letters) / 2
        grams, joined = _grams(words, 2 if wide else 4), "".join(words)
        _, first, which = np.unique(grams[0], return_index=True, return_inverse=True)
        totals = np.bincount(which, by_text.sum(axis=0)[grams[1]])
        keys, _, starts, lengths = grams[:, first[np.argsort(-totals, kind="stable")[:_MAX_GRAMS]]]
        counts = _counts(by_text, grams, keys)
        idf = (1 + np.log((1 + len(sample)) / (1 + np.bincount(counts.indices)))).astype(np.float32)
        names = [joined[start:end] for start, end in zip(starts.tolist(), (starts + lengths).tolist(), strict=True)]
        return cls(names, idf, _leading_axes(_weighted(counts, idf), dimensions))

    @cached_property
    def _keys(self) -> np.ndarray:
        keys, owners, _, lengths = _grams(self.grams, max(map(len, self.grams)))
        is_whole = lengths == np.fromiter(map(len, self.grams), int)[owners]
        return keys[is_whole][np.argsort(owners[is_whole])]

    def transform(self, texts: Sequence[str]) -> np.ndarray:
        """Return (n, dimensions) float64. A text that shares no n-gram with the training texts gives zeros."""
        vectors, longest = [self.axes[:0]], max(map(len, self.grams))
        for start in range(0, len(texts), _BLOCK):
            words, by_text = _words(texts[start : start + _BLOCK])
            vectors.append(_weighted(_counts(by_text, _grams(words, longest), self._keys), self.idf) @ self.axes)
        return np.concatenate(vectors, dtype=np.float64)
