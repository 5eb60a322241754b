"""Rows that stand more than once."""

import numpy as np

from kernwise.arrays import Array, like, to_numpy


def merge_repeats(x: Array, y: Array, noise: Array) -> tuple[Array, Array, Array]:
    """One row for each distinct input, with the weighted mean of its y and that mean's noise.

    The posterior is unchanged, and one often repeated input no longer fills a whole neighbourhood.
    """
    first, group = distinct_rows(x)
    means, noise = merge_groups(group, y[:, None], noise)
    return x[first], means[:, 0], noise


def merge_groups(group: Array, values: Array, noise: Array) -> tuple[Array, Array]:
    """Each group's mean of ``values`` (n, d), weighted by precision, and the noise variance of that mean."""
    labels, weights = to_numpy(group), 1 / to_numpy(noise)
    precision = np.bincount(labels, weights)
    sums = np.column_stack([np.bincount(labels, weights * column) for column in to_numpy(values).T])
    return like(sums / precision[:, None], values), like(1 / precision, values)


def distinct_rows(x: Array) -> tuple[Array, Array]:
    """Where each distinct row first stands, in order of appearance, and which of them each row is."""
    rows = np.ascontiguousarray(to_numpy(x))
    _, first, group = np.unique(rows.view(f"V{rows[0].nbytes}")[:, 0], return_index=True, return_inverse=True)
    order = first.argsort()
    return like(first[order], x), like(order.argsort()[group], x)
