"""How much a set of parents tells of a variable: the log likelihood that they gain, less a charge for their freedom.

Variables are numbered here. Gaps count as the mean or as the commonest level; the tests that follow leave them out.
"""

from collections.abc import Sequence
from functools import cache, lru_cache, reduce
from typing import Protocol

import numpy as np
import scipy

from kernwise.stats.conditional import Term, further_weights, interactions, joint_cells, normal_scores, smooth_values
from kernwise.stats.entropy import negentropy, untied

Parents = tuple[int, ...]

# The charge, in nats, for each function of a parent after its first. With log(n)/2, as BIC has it, few curves show.
_CURVE = 1.5
# The least share of the variance that a regression is taken to leave, so that a derived column gains a finite amount.
_FLOOR = 1e-6
# Where a sum of curves leaves less of the variance than this, interactions can make up much of the rest.
_PRECISE = 0.5
_MAX_LEVELS = 16
# The imagined rows that BDeu's prior spreads over a table.
_PRIOR_ROWS = 2.0


class Score(Protocol):
    def gains(self, child: int, parents: Parents) -> np.ndarray:
        """What each variable would gain as a further parent."""

    def settle(self, child: int, parents: Parents) -> tuple[float, Parents]:
        """The score, once the parents that the others make needless are dropped, and those that stay."""


class RegressionScore:
    """An additive regression, rated by the entropy of its noise on whichever scale of the child does best.

    The noise's variance alone would favour whichever direction makes it the most Gaussian and the most even.
    """

    def __init__(self, terms: Sequence[Term], edge_cost: float) -> None:
        self._terms, self._n = terms, len(terms[0].present)
        rank = int(np.clip(0.8 * self._n ** (1 / 3), 3, 10))
        bases = [_orthonormal(_functions(term, rank), term.present) for term in terms]
        self._width = max(2, *map(len, bases))
        self._basis = np.zeros((len(terms) * self._width, self._n))
        self._columns = [self._width * i + np.arange(len(basis)) for i, basis in enumerate(bases)]
        self._basis[np.concatenate(self._columns)] = np.vstack(bases)
        self._gram = self._basis @ self._basis.T + 1e-9 * np.eye(len(self._basis))
        self._edge_cost = edge_cost + np.log(self._n) / 2
        self._targets = cache(self._read_targets)
        self._rate = cache(self._entropy_gain)

    def _read_targets(self, child: int) -> tuple[np.ndarray, np.ndarray]:
        """A number's (v, n) scales, or another variable's functions, of length 1, and their products with Φ."""
        term = self._terms[child]
        if term.scales is None:
            targets = self._basis[self._columns[child]]
        else:
            values = np.array([untied(column) for column in term.values[term.present].T])
            scales = [*values, normal_scores(values[0])]
            targets = np.vstack([_orthonormal(scale[:, None], term.present) for scale in scales])
        return targets, self._basis @ targets.T

    def _likelihoods(self, child: int, left: np.ndarray) -> np.ndarray:
        """Gaussian log likelihoods from the share of each target that is ``left``: one for each scale, or their sum."""
        gains, term = -self._n / 2 * np.log(left.clip(_FLOOR)), self._terms[child]
        return gains.sum(-1, keepdims=True) if term.scales is None else gains - self._n * term.negentropies

    def _charges(self, child: int) -> np.ndarray:
        """The charge for a parent with its first function, its first two, and so on."""
        count = len(self._columns[child]) if self._terms[child].scales is None else 1
        return self._edge_cost + _CURVE * (count * np.arange(1, self._width + 1) - 1)

    def gains(self, child: int, parents: Parents) -> np.ndarray:
        moments, width = self._targets(child)[1], self._width
        used = np.concatenate([np.arange(0), *(self._columns[parent] for parent in parents)])
        if not moments.size or 2 * (len(used) + width) > self._n:
            return np.zeros(len(self._terms))
        root = _inverse_root(self._gram[used][:, used])
        overlap, explained = root @ self._gram[used], root @ moments[used]
        blocks = overlap.reshape(len(used), len(self._terms), width).transpose(1, 0, 2)
        factors = np.linalg.cholesky((1 + 1e-6) * np.eye(width) - blocks.mT @ blocks)
        further = np.linalg.solve(factors, (moments - overlap.T @ explained).reshape(len(blocks), width, -1))
        left = 1 - np.square(explained).sum(0)
        after = self._likelihoods(child, left - np.square(further).cumsum(1)).max(2)
        gains = (after - self._likelihoods(child, left).max()) * (1 - len(used) / self._n)
        return (gains - self._charges(child)).max(1)

    def settle(self, child: int, parents: Parents) -> tuple[float, Parents]:
        moments, charges = self._targets(child)[1], self._charges(child)
        while parents:
            # Each parent's last function comes first.
            slots = np.add.outer(self._width * np.array(parents), np.arange(self._width)[::-1]).ravel()
            root = _inverse_root(self._gram[slots][:, slots])
            explained = root @ moments[slots]
            left = 1 - np.square(explained).sum(0)
            shares = root.T.reshape(len(parents), self._width, -1)
            lost = np.linalg.solve(np.linalg.cholesky(shares @ shares.mT), shares @ explained) ** 2
            # The likelihood with none of a parent's functions, with its first, its first two, and so on.
            without = left + np.concatenate([lost.cumsum(1)[:, ::-1], np.zeros_like(lost[:, :1])], axis=1)
            likelihoods = self._likelihoods(child, without).max(2)
            freedom = 1 - sum(len(self._columns[parent]) for parent in parents) / self._n
            worths = (likelihoods[:, 1:] - likelihoods[:, :1]) * freedom - charges
            if worths.max(1).min() > 0:
                return self._rate(child, parents, tuple(worths.argmax(1).tolist())), parents
            weakest = int(worths.max(1).argmin())
            parents = parents[:weakest] + parents[weakest + 1 :]
        return 0.0, ()

    def _entropy_gain(self, child: int, parents: Parents, lasts: tuple[int, ...]) -> float:
        """The score of the regression on each parent's functions up to its ``last``."""
        (targets, moments), term = self._targets(child), self._terms[child]
        used = np.concatenate([self._columns[parent][: last + 1] for parent, last in zip(parents, lasts, strict=True)])
        root = _inverse_root(self._gram[used][:, used])
        explained = root @ moments[used]
        left = 1 - np.square(explained).sum(0)
        gains, charge = self._likelihoods(child, left), self._charges(child)[list(lasts)].sum()
        if term.cells is not None:
            # Parents can tell no more than all of it. Where all are discrete too, counting is exact.
            is_counted = all(self._terms[parent].cells is not None for parent in parents)
            most = self._n * scipy.special.entr(np.bincount(term.cells) / self._n).sum()
            return -np.inf if is_counted else float(min(gains[0], most) - charge)
        if term.scales is None or left.min() <= _FLOOR:
            return float(gains.max() - charge)
        basis, firsts, scores = self._basis[used], self._width * np.array(parents), []
        for scale in sorted({0, int(gains.argmax())}):
            noise, further = targets[scale] - (explained[:, scale] @ root) @ basis, 0.0
            if not scale and len(parents) > 1 and left[0] < _PRECISE:
                noise, further = self._interacting(child, firsts, root, basis, noise)
            fit = targets[scale] - noise
            scores.append(
                gains[scale]
                + further
                + _shape_gain(noise[term.present], fit[term.present], self._basis[firsts][:, term.present])
            )
        return float(max(scores) - charge)

    def _interacting(
        self, child: int, firsts: np.ndarray, root: np.ndarray, basis: np.ndarray, noise: np.ndarray
    ) -> tuple[np.ndarray, float]:
        """The noise on the child's own scale once the fit may saturate and each parent may amplify it, and the gain."""
        (targets, moments), basis = self._targets(child), basis.astype(np.float32)
        line = np.linalg.solve(self._gram[firsts][:, firsts], moments[firsts, 0]) @ self._basis[firsts]
        further = interactions(line, targets[0] - noise, self._basis[np.append(firsts, firsts + 1)].astype(np.float32))
        between = root @ (basis @ further.T)
        weights = further_weights(further, between, noise)
        finer = noise - weights @ further + (between @ weights @ root).astype(np.float32) @ basis
        gain = self._n / 2 * np.log((noise @ noise) / max(finer @ finer, _FLOOR)) - _CURVE * len(further)
        return (finer, gain) if gain > 0 else (noise, 0.0)


def _shape_gain(noise: np.ndarray, fit: np.ndarray, lines: np.ndarray) -> float:
    """What the noise gains over a Gaussian of one width, if it has any shape and a width that follows the parents."""
    n, sizes = len(noise), np.abs(noise, dtype=np.float32)
    drawn_in = np.tanh(np.vstack([fit, lines], dtype=np.float32) * np.float32(np.sqrt(n) / 2))
    drawn_in[0] = np.tanh(fit / (2 * fit.std() + 1e-30))
    basis = np.vstack([drawn_in, drawn_in[0] ** 2, drawn_in[0] ** 2 * drawn_in[0]])
    basis -= basis.mean(1, keepdims=True)
    gram, scaled = basis @ basis.T + np.float32(1e-6 * n) * np.eye(len(basis), dtype=np.float32), sizes
    # Fisher's scoring for Laplace's distribution, with the largest values capped so that outliers do not steer it.
    log_widths = np.zeros(n, np.float32)
    for _ in range(2):
        pulls = np.minimum(scaled / (scaled.mean() + 1e-30), 5)
        log_widths += np.linalg.solve(gram, basis @ pulls) @ basis
        scaled = sizes * np.exp(-log_widths)
    even = noise * np.exp(-log_widths)
    gain = n / 2 * np.log((noise @ noise + 1e-300) / (even @ even + 1e-300)) - _CURVE * len(basis)
    return n * negentropy(noise) if gain <= 0 else gain + n * negentropy(even)


def _inverse_root(gram: np.ndarray) -> np.ndarray:
    return scipy.linalg.lapack.dtrtri(np.linalg.cholesky(gram), lower=True)[0] if len(gram) else gram


def _functions(term: Term, rank: int) -> np.ndarray:
    """A parent's functions on its present rows, the plainest first."""
    if term.scales is None:
        return term.features[term.present]
    return np.column_stack([term.values, smooth_values(term.coordinates[:, 0], rank)])[term.present, :rank]


def _orthonormal(functions: np.ndarray, present: np.ndarray) -> np.ndarray:
    """(k, n) orthonormal rows with mean 0, of which the first j span the first j ``functions``."""
    basis = np.zeros((functions.shape[1], len(present)))
    if functions.size:
        basis[:, present] = np.linalg.qr(functions - functions.mean(0, dtype=np.float64))[0].T
    return basis


class CountScore:
    """BDeu (Heckerman, Geiger and Chickering 1995), among the discrete variables."""

    def __init__(self, terms: Sequence[Term], edge_cost: float) -> None:
        # Any other variable gets one level, and so gains nothing.
        cells = [np.zeros(len(term.present), np.intp) if term.cells is None else term.cells for term in terms]
        cells = [np.minimum(codes, _MAX_LEVELS - 1) for codes in cells]
        # Equal rows are kept once, with their count.
        _, first, repeats = np.unique(reduce(joint_cells, cells), return_index=True, return_counts=True)
        self._codes, self._repeats, self._edge_cost = (
            [codes[first] for codes in cells],
            repeats.astype(np.float32),
            edge_cost,
        )
        self._sizes = np.array([codes.max() + 1 for codes in self._codes])
        self._indicators = np.hstack([np.eye(codes.max() + 1, dtype=np.float32)[codes] for codes in self._codes])
        self._owners = np.repeat(np.arange(len(terms)), self._sizes)
        self._score, self._cells = cache(self._evidence), lru_cache(1000)(self._combine)

    def _combine(self, parents: Parents) -> tuple[np.ndarray, float]:
        if not parents:
            return np.zeros_like(self._codes[0]), _PRIOR_ROWS
        cells, prior = self._cells(parents[:-1])
        return joint_cells(cells, self._codes[parents[-1]]), prior / self._sizes[parents[-1]]

    def _table(self, child: int, parents: Parents) -> tuple[np.ndarray, int, float]:
        """Each row's entry in the table of the parents' cells by the child's levels, its size, and a cell's prior."""
        cells, prior = self._cells(parents)
        return cells * self._sizes[child] + self._codes[child], (cells.max() + 1) * self._sizes[child], prior

    def _evidence(self, child: int, parents: Parents) -> float:
        entries, size, prior = self._table(child, parents)
        counts = np.bincount(entries, self._repeats, size).reshape(-1, self._sizes[child], 1)
        return _dirichlet(counts, np.array([prior])).item() - self._edge_cost * len(parents)

    def gains(self, child: int, parents: Parents) -> np.ndarray:
        entries, size, prior = self._table(child, parents)
        n = len(entries)
        gather = scipy.sparse.csc_array((self._repeats, entries, np.arange(n + 1)), (size, n))
        counts = (gather @ self._indicators).reshape(-1, self._sizes[child], len(self._owners))
        evidence = np.bincount(self._owners, _dirichlet(counts, prior / self._sizes[self._owners]))
        return evidence - self._edge_cost * (len(parents) + 1) - self._score(child, parents)

    def settle(self, child: int, parents: Parents) -> tuple[float, Parents]:
        fewer = [parents[:i] + parents[i + 1 :] for i in range(len(parents))]
        best = max([parents, *fewer], key=lambda some: self._score(child, some))
        if best != parents:
            return self.settle(child, best)
        return self._score(child, parents) - self._score(child, ()), parents


def _dirichlet(counts: np.ndarray, priors: np.ndarray) -> np.ndarray:
    """The log evidence of each of k tables, from (cells, levels, k) ``counts`` and the prior rows of a cell in each."""

    def rising(table: np.ndarray, prior: np.ndarray) -> np.ndarray:
        entry, column = np.nonzero(table)
        logs = scipy.special.gammaln(table[entry, column] + prior[column]) - scipy.special.gammaln(prior)[column]
        return np.bincount(column, logs, len(prior))

    return rising(counts.reshape(-1, len(priors)), priors / counts.shape[1]) - rising(counts.sum(1), priors)
