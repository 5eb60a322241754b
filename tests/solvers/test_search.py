import numpy as np
import pytest
import torch
from scipy.spatial.distance import cdist

from kernwise.solvers.search import NeighborIndex


@pytest.mark.parametrize(("n", "width"), [(5, 2), (5, 9), (300, 2), (300, 9), (5003, 20)])
def test_finds_the_nearest_points(n, width):
    rng = np.random.default_rng(n)
    points, queries = 100 + rng.normal(size=(n, width)), 100 + rng.normal(size=(70, width))
    found = NeighborIndex(torch.tensor(points)).nearest(torch.tensor(queries), 16)
    assert np.array_equal(np.sort(found), np.sort(cdist(queries, points).argsort()[:, :16]))


def test_ties_fall_the_same_way_in_any_batch():
    points = torch.tensor(np.random.default_rng(0).integers(2, size=(3000, 12)) / 3)
    index = NeighborIndex(points)
    assert torch.equal(index.nearest(points[:90], 16), torch.cat([index.nearest(p, 16) for p in points[:90, None]]))
