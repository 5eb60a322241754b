import numpy as np
import pandas as pd
import pytest

from kernwise.training.streaming import resident, shards


def table(n=16_000, seed=0):
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame({"a": rng.uniform(-1, 1, n), "b": rng.uniform(-1, 1, n), "kind": rng.choice(list("uvw"), n)})
    return frame.assign(y=np.sin(3 * frame.a) + frame.b**2 + (frame.kind == "u") + 0.1 * rng.normal(size=n))


@pytest.fixture(scope="session", name="table")
def table_fixture():
    return table


@pytest.fixture
def small_limits(monkeypatch):
    """Data of over 7,000 rows counts as large, and a file is read in many chunks."""
    monkeypatch.setattr(shards, "WHOLE_CELLS", 0)
    monkeypatch.setattr(shards, "SAMPLE_ROWS", 7000)
    monkeypatch.setattr(resident, "PART_CELLS", 12_000)
    monkeypatch.setattr(resident, "LEAST_PART_ROWS", 1)
    monkeypatch.setattr("kernwise.tables.limits.CHUNK_CELLS", 6000)
