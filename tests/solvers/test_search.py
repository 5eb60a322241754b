import numpy as np
import pytest
import torch
from scipy.spatial.distance import cdist

from kernwise.solvers.search import index_points


@pytest.mark.parametrize(("n", "width"), [(5, 2), (5, 9), (300, 2), (300, 9), (5003, 20)])
def test_finds_the_nearest_points(n, width):
    rng = np.random.default_rng(n)
    points, queries = 100 + rng.normal(size=(n, width)), 100 + rng.normal(size=(70, width))
    found = index_points(torch.tensor(points)).nearest(torch.tensor(queries), 16)
    assert np.array_equal(np.sort(found), np.sort(cdist(queries, points).argsort()[:, :16]))


def test_ties_fall_the_same_way_in_any_batch():
    points = torch.tensor(np.random.default_rng(0).integers(2, size=(3000, 12)) / 3)
    index = index_points(points)
    assert torch.equal(index.nearest(points[:90], 16), torch.cat([index.nearest(p, 16) for p in points[:90, None]]))


def flat_cloud(rng, n):
    """Points near six of forty axes, which is where a tree takes over."""
    return rng.normal(size=(n, 6)) @ np.random.default_rng(1).normal(size=(6, 40)) + 0.01 * rng.normal(size=(n, 40))


def test_near_a_few_axes_it_finds_nearly_all_and_none_much_farther():
    rng = np.random.default_rng(0)
    points, queries = flat_cloud(rng, 6000), flat_cloud(rng, 200)
    distances = cdist(queries, points)
    found = np.take_along_axis(
        distances, index_points(torch.tensor(points), 3000).nearest(torch.tensor(queries), 16).numpy(), 1
    )
    nearest = np.sort(distances)[:, :16]
    assert (np.diff(found) > -1e-5).all() and (found <= 1.75 * nearest).all()
    assert 0.9 < np.mean(found <= nearest[:, -1:]) < 1


@pytest.mark.parametrize("tree_rows", [3000, 20_000])
def test_a_training_row_is_its_own_nearest(tree_rows):
    points = torch.tensor(flat_cloud(np.random.default_rng(0), 4000))
    assert torch.equal(index_points(points, tree_rows).nearest(points, 8)[:, 0], torch.arange(4000))
