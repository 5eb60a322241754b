"""Rows that belong together, such as one patient's visits, and the nulls that move them as a whole.

Each row's cluster is a number from 0. Clusters are taken to be independent of each other, and rows within one are not.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch

from kernwise.stats.bins import Bins, permuted_bins
from kernwise.stats.samples import Sample
from kernwise.tables import Column, Table, as_keys
from kernwise.tables.inference.hints import names_a_subject
from kernwise.tables.inference.kinds import has_fractions

MIN_CLUSTERS = 4
# With fewer values than this, a column such as store_id is a category to compare.
_MANY_IDS = 10
# A permutation moves from 10 to 128 bins of clusters. With more bins, clusters less alike in size share a stratum.
_BINS, _STRATA = (10, 128), 8
# Further rows of a cluster add little that its first ones have not said.
_LONGEST = 200


def repeated_id(tables: Sequence[Sample]) -> str | None:
    """The column of many IDs that repeat within a table, if there is one. Of several, that with the fewest."""
    if not all(isinstance(table, Table) and table.shape[1] > 1 for table in tables):
        return None
    counts = {}
    for name in filter(names_a_subject, tables[0].names):  # type: ignore[union-attr]
        if all(name in table for table in tables):
            columns: list[Column] = [table[name] for table in tables]  # type: ignore[misc]
            distinct = [len(np.unique(as_keys(column))) for column in columns]
            repeats = sum(distinct) < 0.95 * sum(map(len, columns))
            if repeats and not any(map(has_fractions, columns)):
                counts[name] = numbered(columns).max() + 1
    return min((name for name, count in counts.items() if count >= _MANY_IDS), key=counts.__getitem__, default=None)


def found_note(name: str) -> str:
    return f"The IDs in {name!r} repeat, so the null keeps each one's rows together; clusters=False overrules this."


def numbered(ids: Sequence[Any]) -> np.ndarray:
    """The clusters of several samples' rows, end to end. Equal IDs get one number, and each missing ID its own."""
    keys, missing = np.concatenate([as_keys(part) for part in ids]), as_keys([None])[0]
    numbers = np.unique(keys, return_inverse=True)[1]
    is_missing = keys == missing
    numbers[is_missing] = len(keys) + np.arange(is_missing.sum())
    return np.unique(numbers, return_inverse=True)[1]


def check_count(clusters: np.ndarray) -> None:
    if (count := len(np.unique(clusters))) < MIN_CLUSTERS:
        raise ValueError(f"the rows form {count} clusters, and a test needs at least {MIN_CLUSTERS}")


def _places(clusters: np.ndarray) -> np.ndarray:
    """Each row's place among the rows of its cluster, from 0."""
    order, places = np.argsort(clusters, kind="stable"), np.empty(len(clusters), int)
    places[order] = np.arange(len(clusters)) - clusters[order].searchsorted(clusters[order])
    return places


def _sizes(clusters: np.ndarray, m: int) -> np.ndarray:
    """(2, clusters) counts of rows in the first ``m`` and in the rest."""
    return np.array([np.bincount(side, minlength=clusters.max() + 1) for side in np.split(clusters, [m])])


def is_shared(clusters: np.ndarray, m: int) -> bool:
    return bool(_sizes(clusters, m).all(axis=0).any())


def balanced(clusters: np.ndarray, m: int, rng: np.random.Generator) -> np.ndarray:
    """The mask of rows that leaves each cluster that is in both samples with as many rows in each.

    Its two parts can then change sides, and a sample in which some clusters merely have more rows does not differ.
    """
    sizes, order = _sizes(clusters, m), rng.permutation(len(clusters))
    limits, kept = np.where(sizes.all(axis=0), sizes.min(axis=0), sizes.max(axis=0)), np.empty(len(clusters), bool)
    kept[order] = _places((2 * clusters + (np.arange(len(clusters)) >= m))[order]) < limits[clusters[order]]
    return kept


def cluster_bins(clusters: np.ndarray, m: int, resamples: int, rng: np.random.Generator) -> Bins:
    """The two-sample null for :func:`balanced` rows, of which the first ``m`` are the first sample's.

    Clusters that one sample has are permuted between the samples. Those that both have swap their two parts.
    """
    first, second = _sizes(clusters, m) > 0
    own, shared = [np.flatnonzero(first & ~second), np.flatnonzero(second & ~first)], np.flatnonzero(first & second)
    # The bin of each cluster's rows in each sample.
    index, nulls = np.zeros((2, len(first)), int), []
    labels: Any = np.empty((1 + resamples, 0))
    if sum(map(len, own)):
        bins = permuted_bins(len(own[0]), len(own[1]), 0, resamples, rng)
        index[:, np.concatenate(own)[bins.order.numpy()]], labels = bins.index.numpy(), bins.labels.numpy()
        nulls.append(f"permutations of {sum(map(len, own)):,} clusters")
    if count := min(len(shared), _BINS[1]):
        index[:, rng.permutation(shared)] = labels.shape[1] + np.arange(len(shared)) % count + [[0], [count]]
        stays = np.vstack([np.ones(count), rng.integers(2, size=(resamples, count))])
        labels = np.hstack([labels, stays, 1 - stays])
        nulls.append(f"swaps within {len(shared):,} {'pairs' if 2 * len(shared) == len(clusters) else 'clusters'}")
    by_row = index[(np.arange(len(clusters)) >= m).astype(int), clusters]
    parts = np.argsort(by_row, kind="stable"), np.bincount(by_row), labels
    order, sizes, labels = map(torch.tensor, parts)
    return Bins(order, sizes, labels, 0, " and ".join(nulls), is_clustered=True)


def aligned_bins(clusters: np.ndarray, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """Rows as (bins, size), so that any bin's y can be paired with any bin's x, and the rows of the clusters left over.

    Clusters of like size form a stratum, and are cut to its shortest. Each bin takes one cluster from each stratum, so
    the bins are exchangeable. Rows keep their order within a cluster, where they may be a series.
    """
    sizes = np.bincount(clusters)
    present = rng.permutation(np.flatnonzero(sizes))
    strata = max(1, round(len(present) / np.clip(len(present) / _STRATA, *_BINS)))
    moving, left_over = np.split(present, [len(present) // strata * strata])
    grid = rng.permuted(moving[np.argsort(sizes[moving], kind="stable")].reshape(strata, -1), axis=1)
    order, starts = np.argsort(clusters, kind="stable"), np.cumsum(sizes) - sizes
    places = [starts[stratum, None] + np.arange(min(sizes[stratum].min(), _LONGEST)) for stratum in grid]
    rest = np.isin(clusters, left_over) & (_places(clusters) < places[0].shape[1])
    return order[np.hstack(places)], np.flatnonzero(rest)


def training_half(clusters: np.ndarray, rng: np.random.Generator, m: int = 0) -> np.ndarray:
    """The mask of the rows of a random half of the clusters, and of each sample's own if the first has ``m`` rows."""
    sides = (_sizes(clusters, m) > 0).T @ [1, 2]
    order = rng.permutation(len(sides))
    chosen = np.empty(len(sides), bool)
    chosen[order] = _places(sides[order]) % 2 == 0
    return chosen[clusters]
