"""Rows that stand more than once."""

import numpy as np
import torch
from torch import Tensor


def merge_repeats(x: Tensor, y: Tensor, noise: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """One row for each distinct input, with the weighted mean of its y and that mean's noise.

    The posterior is unchanged, and one often repeated input no longer fills a whole neighbourhood.
    """
    first, group = distinct_rows(x)
    means, noise = merge_groups(group, y[:, None], noise)
    return x[first], means[:, 0], noise


def merge_groups(group: Tensor, values: Tensor, noise: Tensor) -> tuple[Tensor, Tensor]:
    """Each group's mean of ``values`` (n, d), weighted by precision, and the noise variance of that mean."""
    precision = torch.bincount(group, 1 / noise)
    sums = values.new_zeros(len(precision), values.shape[1]).index_add(0, group, values / noise[:, None])
    return sums / precision[:, None], 1 / precision


def distinct_rows(x: Tensor) -> tuple[Tensor, Tensor]:
    """Where each distinct row first stands, in order of appearance, and which of them each row is."""
    rows = np.ascontiguousarray(x.numpy(force=True))
    _, first, group = np.unique(rows.view(f"V{rows[0].nbytes}")[:, 0], return_index=True, return_inverse=True)
    order = first.argsort()
    return torch.as_tensor(first[order], device=x.device), torch.as_tensor(order.argsort()[group], device=x.device)
