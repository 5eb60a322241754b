"""What a user would write or call without kernwise, for each job in the timing table.

Each function imports what it needs, so that a process which runs one pays for nothing else.
"""

import numpy as np

_BLOCK = 2000


def _gamma(rows: np.ndarray) -> float:
    """1 / 2θ², with θ the median distance."""
    from scipy.spatial.distance import pdist

    return 0.5 / np.median(pdist(rows[:400], "sqeuclidean"))


def _gaussian(x: np.ndarray, y: np.ndarray, gamma: float) -> np.ndarray:
    from sklearn.metrics.pairwise import rbf_kernel

    return rbf_kernel(x, y, gamma)


def _parts(rows: np.ndarray) -> list[np.ndarray]:
    return np.split(rows, range(_BLOCK, len(rows), _BLOCK))


def two_sample(x: np.ndarray, y: np.ndarray) -> bool:
    """MMDAgg, or beyond 1,000 rows its linear-time form, with 999 resamples."""
    import kt

    return kt.two_sample(x, y, "mmdagg" if len(x) <= 1000 else "mmdagginc", B1=500, B2=499).reject


def column_tests(x: np.ndarray, y: np.ndarray) -> np.ndarray:
    from scipy.stats import ks_2samp

    return ks_2samp(x, y).pvalue


def two_sample_and_columns(x: np.ndarray, y: np.ndarray) -> tuple[bool, np.ndarray]:
    return two_sample(x, y), column_tests(x, y)


def independence(x: np.ndarray, y: np.ndarray) -> bool:
    import kt

    return kt.independence(x, y, B1=500, B2=499).reject


def mmd_squared(x: np.ndarray, y: np.ndarray) -> float:
    gamma, m, n = _gamma(x), len(x), len(y)
    xx, yy, xy = (sum(_gaussian(part, b, gamma).sum() for part in _parts(a)) for a, b in ((x, x), (y, y), (x, y)))
    return (xx - m) / (m * (m - 1)) + (yy - n) / (n * (n - 1)) - 2 * xy / (m * n)


def hsic(x: np.ndarray, y: np.ndarray) -> float:
    products, means, gammas = 0.0, [], (_gamma(x), _gamma(y))
    for a, b in zip(_parts(x), _parts(y), strict=True):
        first, second = _gaussian(a, x, gammas[0]), _gaussian(b, y, gammas[1])
        products += np.vdot(first, second) / len(x) ** 2
        means.append([first.mean(1), second.mean(1)])
    first, second = np.hstack(means)
    return products - 2 * np.mean(first * second) + first.mean() * second.mean()


def embedding(x: np.ndarray, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The empirical embedding and its standard error, with the bandwidth that cross-validates best on 600 rows."""
    from sklearn.model_selection import GridSearchCV
    from sklearn.neighbors import KernelDensity

    widths = np.geomspace(0.02, 1, 8) / np.sqrt(2 * _gamma(x))
    width = GridSearchCV(KernelDensity(), {"bandwidth": widths}, cv=3, refit=False).fit(x[:600]).best_params_
    values = _gaussian(points, x, 0.5 / width["bandwidth"] ** 2)
    return values.mean(1), values.std(1) / np.sqrt(len(x))


def witness(x: np.ndarray, y: np.ndarray, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    first, second = embedding(x, points), embedding(y, points)
    return first[0] - second[0], np.hypot(first[1], second[1])


def _pair_scores(phi: np.ndarray, psi: np.ndarray) -> np.ndarray:
    phi, psi = phi - phi.mean(0), psi - psi.mean(0)
    return np.einsum("ij,ij->i", phi @ (phi.T @ psi / len(phi)), psi)


def numeric_pairs(x: np.ndarray, y: np.ndarray) -> np.ndarray:
    from sklearn.kernel_approximation import Nystroem

    maps = (Nystroem(gamma=_gamma(side), n_components=min(200, len(side)), random_state=0) for side in (x, y))
    return _pair_scores(*(features.fit_transform(side) for features, side in zip(maps, (x, y), strict=True)))


def text_pairs(x: list[str], y: list[str]) -> np.ndarray:
    from sklearn.decomposition import TruncatedSVD
    from sklearn.feature_extraction.text import TfidfVectorizer
    from sklearn.preprocessing import normalize

    def embedded(texts: list[str], longest: int) -> np.ndarray:
        counts = TfidfVectorizer(analyzer="char_wb", ngram_range=(1, longest), max_features=30_000).fit_transform(texts)
        return normalize(TruncatedSVD(min(200, 2 + len(texts) // 5), random_state=0).fit_transform(counts))

    return _pair_scores(embedded(x, 4), embedded(y, 2))


def graph(table: np.ndarray) -> object:
    from causallearn.search.ConstraintBased.PC import pc

    return pc(table, 0.05, "rcit", show_progress=False)
