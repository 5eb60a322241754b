"""Free text in any script as a few numbers: TF-IDF of character n-grams, reduced by a truncated SVD."""

import unicodedata
from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from kernwise.storage import storable

if TYPE_CHECKING:
    from scipy.sparse import csr_matrix
    from sklearn.feature_extraction.text import CountVectorizer

_MAX_GRAMS = 30_000
_MAX_TRAINING_TEXTS = 50_000
_MAX_CHARACTERS = 5_000


def _plain(text: str) -> str:
    return unicodedata.normalize("NFKC", text[:_MAX_CHARACTERS]).casefold()


def _counter(longest: int, **settings: object) -> "CountVectorizer":
    from sklearn.feature_extraction.text import CountVectorizer

    return CountVectorizer(
        analyzer="char_wb", ngram_range=(1, longest), preprocessor=_plain, dtype=np.float32, **settings
    )


def _weighted(counts: "csr_matrix", idf: np.ndarray) -> "csr_matrix":
    from sklearn.preprocessing import normalize

    counts.data = (1 + np.log(counts.data)) * idf[counts.indices]
    return normalize(counts, copy=False)


@storable
class TextEmbedding:
    """Maps strings to vectors whose dot products approximate the cosine similarity of their TF-IDF vectors."""

    def __init__(self, grams: list[str], idf: np.ndarray, axes: np.ndarray) -> None:
        self.grams = grams
        self.idf = idf
        self.axes = axes

    @classmethod
    def learn(cls, texts: Sequence[str], dimensions: int = 16) -> "TextEmbedding":
        """Learn at most ``dimensions`` axes from the texts, or from an even sample of 50,000 of them."""
        from sklearn.utils.extmath import randomized_svd

        sample = list(texts[:: 1 + len(texts) // _MAX_TRAINING_TEXTS])
        letters = "".join(text[:200] for text in sample[:: 1 + len(sample) // 1000])
        if not any(text.strip() for text in sample):
            raise ValueError("every text is empty")
        # Where one character is a syllable or a word, pairs say as much as four letters do.
        wide = sum(unicodedata.east_asian_width(letter) == "W" for letter in letters) > len(letters) / 2
        counter = _counter(2 if wide else 4, max_features=_MAX_GRAMS)
        counts = counter.fit_transform(sample)
        idf = (1 + np.log((1 + len(sample)) / (1 + np.bincount(counts.indices)))).astype(np.float32)
        _, strengths, axes = randomized_svd(_weighted(counts, idf), min(dimensions, *counts.shape), random_state=0)
        kept = strengths > 1e-4 * strengths[0]
        return cls(counter.get_feature_names_out().tolist(), idf, np.ascontiguousarray(axes[kept].T))

    def transform(self, texts: Sequence[str]) -> np.ndarray:
        """Return (n, dimensions) float64. A text that shares no n-gram with the training texts gives zeros."""
        counter = _counter(max(map(len, self.grams)), vocabulary=self.grams)
        blocks = [counter.transform(texts[start : start + 10_000]) for start in range(0, len(texts), 10_000)]
        vectors = [_weighted(counts, self.idf) @ self.axes for counts in blocks]
        return np.concatenate([self.axes[:0], *vectors], dtype=np.float64)
