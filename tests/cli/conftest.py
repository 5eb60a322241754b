from dataclasses import dataclass

import numpy as np
import pandas as pd
import pytest

from kernwise.cli import run


@dataclass
class Outcome:
    status: int
    out: str
    err: str


@pytest.fixture
def kernwise(capsys, tmp_path, monkeypatch):
    """Run a command in an empty folder, and check its exit status."""
    monkeypatch.chdir(tmp_path)

    def command(*arguments, status=0):
        capsys.readouterr()
        outcome = Outcome(run([str(argument) for argument in arguments]), *capsys.readouterr())
        assert outcome.status == status, outcome.err
        return outcome

    return command


@pytest.fixture(scope="session")
def houses():
    """Prices that depend on area and town, with noise of std 5."""
    rng = np.random.default_rng(0)
    area, town = rng.uniform(30, 150, 240).round(1), rng.integers(3, size=240)
    return pd.DataFrame(
        {
            "id": [f"{number:05}" for number in range(240)],
            "area": area,
            "town": np.array(["Orléans", "Lyon", "Paris"])[town],
            "dust": rng.normal(size=240).round(2),
            "price": (2 * area + 40 * town + 5 * rng.normal(size=240)).round(2),
        }
    )


@pytest.fixture(scope="session")
def saved(houses, tmp_path_factory):
    """A folder with train.csv, test.csv and a model fitted to the first."""
    folder = tmp_path_factory.mktemp("houses")
    houses[:140].to_csv(folder / "train.csv", index=False)
    houses[140:].to_csv(folder / "test.csv", index=False)
    assert run(["fit", f"{folder}/train.csv", "--target", "price", "--model", "gp", "--out", f"{folder}/model"]) == 0
    return folder
