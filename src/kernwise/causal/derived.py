"""Columns that are functions of others, such as a total, a ratio, a band or the same quantity in other units."""

from collections.abc import Iterable, Mapping, Sequence
from functools import reduce
from itertools import combinations, combinations_with_replacement

import numpy as np
import scipy

from kernwise.causal.edges.skeleton import Given, Skeleton
from kernwise.causal.knowledge import edge
from kernwise.stats.conditional import MIN_ROWS, Term

# A fit that leaves less of a number's spread than this has left only its rounding.
_EXACT = 0.004
_ROWS = 2000
_PLACES = 24
# Any function is sought of up to _INPUTS of a column's _CANDIDATES closest neighbours; a linear one, of any number.
_INPUTS = 3
_CANDIDATES = 4
_REPEATS = 5


def find_copies(terms: Mapping[str, Term], pairs: Iterable[tuple[str, str]]) -> dict[str, set[str]]:
    """For each variable, those that it determines and is determined by, as far as these ``pairs`` link them."""
    copies: dict[str, set[str]] = {}
    for a, b in pairs:
        if is_function(terms[a], [terms[b]]) and is_function(terms[b], [terms[a]]):
            together = {a, b} | copies.get(a, set()) | copies.get(b, set())
            copies |= {name: together - {name} for name in together}
    return copies


def find_inputs(terms: Mapping[str, Term], name: str, neighbours: Sequence[str]) -> Given | None:
    """A smallest set of the ``neighbours``, which are listed closest first, of which the variable is a function."""
    if _is_linear(terms[name], [terms[other] for other in neighbours]):
        needed = list(neighbours)
        for other in reversed(neighbours):
            if _is_linear(terms[name], [terms[kept] for kept in needed if kept != other]):
                needed.remove(other)
        return tuple(sorted(needed))
    for size in range(1, _INPUTS + 1):
        for inputs in combinations(neighbours[:_CANDIDATES], size):
            if is_function(terms[name], [terms[other] for other in inputs]):
                return tuple(sorted(inputs))
    return None


def reclaim_edges(skeleton: Skeleton, name: str, inputs: Given) -> None:
    """Give a derived variable each edge of its inputs that it explains by itself.

    Its inputs separate it from everything, so no test of its own could show that such an edge is its.
    """
    for other in sorted(set.intersection(*(skeleton.neighbours[one] for one in inputs)) - {name}):
        if other in skeleton.neighbours[name] or not set(inputs) <= set(
            parting := skeleton.separator(name, other) or ()
        ):
            continue
        rest = set(parting) - set(inputs)
        own, *others = skeleton.test(name, other, rest), *(skeleton.test(one, other, rest | {name}) for one in inputs)
        if (
            own
            and own.pvalue <= skeleton.alpha
            and all(t and not t.is_void and t.pvalue > skeleton.alpha for t in others)
        ):
            skeleton.join(name, other)
            skeleton.separated.remove(edge(name, other))
            skeleton.evidence[edge(name, other)] = tuple(sorted(rest)), own
            for one in inputs:
                skeleton.prune(one, other, [rest | {name}], skeleton.alpha)


def _shared_rows(terms: Sequence[Term]) -> np.ndarray:
    rows = np.flatnonzero(np.all([term.present for term in terms], axis=0))
    return rows[:: 1 + len(rows) // _ROWS]


def _is_linear(target: Term, inputs: Sequence[Term]) -> bool:
    """Whether the number or its logarithm is linear in the inputs and their logarithms, as a sum or a product is."""
    if target.scales is None:
        return False
    rows = _shared_rows([target, *inputs])
    basis = np.column_stack([np.ones(len(rows)), *(term.values[rows] for term in inputs)])
    if len(rows) < max(MIN_ROWS, 3 * basis.shape[1]):
        return False
    values = target.values[rows]
    left = values - basis @ np.linalg.lstsq(basis.T @ basis, basis.T @ values)[0]
    return any(noise.std() < _EXACT * _spread(column) for noise, column in zip(left.T, values.T, strict=True))


def _spread(values: np.ndarray) -> float:
    """The standard deviation of a Gaussian with the quartiles of the distinct values, which outliers do not move."""
    return float(np.ptp(np.quantile(np.unique(values), [0.25, 0.75])) / 1.35)


def is_function(target: Term, inputs: Sequence[Term]) -> bool:
    """Whether the rows leave no doubt of the target's value, once those of the inputs are known."""
    rows = _shared_rows([target, *inputs])
    if len(rows) < MIN_ROWS or any(term.cells is None and term.scales is None for term in (target, *inputs)):
        return False
    *columns, values = ((term.values[:, 0] if term.cells is None else term.cells)[rows] for term in (*inputs, target))
    if not np.ptp(values):
        return False
    codes = (
        np.unique(column, return_inverse=True)[1] if term.cells is None else column
        for term, column in zip(inputs, columns, strict=True)
    )
    point = reduce(_paired, codes, np.zeros(len(rows), np.intp))
    # One row for each point that the inputs take. All others at that point must agree with it.
    first = np.empty(point.max() + 1, np.intp)
    first[point] = np.arange(len(rows))
    if np.abs(values - values[first][point]).max() > (_EXACT * _spread(values) if target.cells is None else 0):
        return False
    is_number = np.array([term.cells is None for term in inputs])
    # Between measured numbers, repeats may be copies of whole rows, and so prove nothing.
    if _REPEATS * len(first) <= len(rows) and not (target.cells is None and is_number.any()):
        return True
    if not is_number.any() or len(first) < MIN_ROWS:
        return False
    # Levels lie far apart, so that a row's neighbours share them. Numbers are near by rank, whatever their tails.
    places = np.column_stack([t.coordinates[:, 0] if t.cells is None else 100.0 * t.cells for t in inputs])[rows[first]]
    if target.cells is not None:
        return _has_sharp_borders(places, values[first], int(is_number.sum()))
    return _is_smooth(places, np.column_stack(columns)[first][:, is_number], values[first])


def _paired(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    both = first * (second.max() + 1) + second
    return np.searchsorted(np.unique(both), both)


def _has_sharp_borders(places: np.ndarray, levels: np.ndarray, dimensions: int) -> bool:
    """Whether nearest neighbours differ in level no more often than those that face each other across a border."""
    nearest = scipy.spatial.KDTree(places).query(places, 2)[1][:, 1]
    counts = np.bincount(levels)
    by_chance, crowding = 1 - np.square(counts / len(levels)).sum(), np.count_nonzero(counts) / len(levels)
    # In more dimensions so many rows lie at a border that noise would pass too.
    allowed = {1: 2 * crowding, 2: min(crowding**0.5, 0.1)}.get(dimensions, -1)
    return bool(np.mean(levels != levels[nearest]) <= allowed * by_chance)


def _is_smooth(places: np.ndarray, numbers: np.ndarray, values: np.ndarray) -> bool:
    """Whether a cubic fits the rows around most places exactly. A kink or a jump spoils only the places near it."""
    powers = [list(some) for size in range(4) for some in combinations_with_replacement(range(numbers.shape[1]), size)]
    size = 2 * len(powers)
    # Where the target is mostly zero, a place among the zeros shows nothing.
    distinct, counts = np.unique(values, return_counts=True)
    centres = np.flatnonzero(values != distinct[counts.argmax()])
    if len(values) < 2 * size or not len(centres):
        return False
    centres = centres[:: 1 + len(centres) // (2 * _PLACES)]
    distances = np.sum([np.square(axis[centres, None] - axis) for axis in places.T], axis=0)
    around = np.argpartition(distances, (0, size - 1))[:, :size]
    around = around[np.argsort(np.take_along_axis(distances, around, 1)[:, -1], kind="stable")[:_PLACES]]
    offsets = numbers[around] - numbers[around[:, :1]]
    offsets /= np.abs(offsets).max(1, keepdims=True) + 1e-300
    basis = np.stack([offsets[..., some].prod(2) for some in powers], axis=2)
    local = values[around, None] - values[around[:, :1], None]
    left = local - basis @ np.linalg.solve(basis.mT @ basis + 1e-9 * np.eye(len(powers)), basis.mT @ local)
    return bool(np.median(np.sqrt(2 * np.square(left).mean((1, 2)))) < _EXACT * _spread(values))
