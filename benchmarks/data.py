"""The public data sets that several cases share."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

# Table 1 of Wilson et al. (2016): the RMSE of the best deep kernel as printed, and of its network alone.
PAPER = {
    "gas": ("0.09", 0.11),
    "skillcraft": ("0.25", 0.25),
    "sml": ("0.23", 0.25),
    "parkinsons": ("0.29", 0.31),
    "pumadyn32nm": ("0.23", 0.25),
    "pol": ("3.11", 3.42),
    "elevators": ("0.084", 0.099),
    "kin40k": ("0.03", 0.11),
    "protein": ("0.43", 0.49),
    "keggdirected": ("0.10", 0.12),
    "keggundirected": ("0.11", 0.12),
}
LARGE = ("pol", "elevators", "kin40k", "protein")
SMALL = ("airfoil", "concrete", "energy", "yacht", "autompg")
# Folds 0 to 2 are for tuning, and are never reported.
FOLDS = (3, 4, 5, 6, 7)


@dataclass(frozen=True)
class Fold:
    X: np.ndarray
    y: np.ndarray
    X_test: np.ndarray
    y_test: np.ndarray

    def rmse(self, mean: np.ndarray) -> float:
        return float(np.sqrt(np.mean((mean - self.y_test) ** 2)))

    def nll(self, mean: np.ndarray, std: np.ndarray) -> float:
        """The Gaussian negative log likelihood per row, with y standardised."""
        return float(np.mean(0.5 * ((self.y_test - mean) / std) ** 2 + np.log(np.sqrt(2 * np.pi) * std / self.y.std())))

    def coverage(self, lower: np.ndarray, upper: np.ndarray) -> float:
        return float(np.mean((lower <= self.y_test) & (self.y_test <= upper)))


def uci(data: Path, name: str, fold: int) -> Fold:
    with np.load(data / "uci" / f"{name}.npz") as file:
        X, y, test = file["X"].astype(float), file["y"].astype(float).ravel(), file["fold"] == fold
    return Fold(X[~test], y[~test], X[test], y[test])


def geometric_mean(values: list[float]) -> float:
    return float(np.exp(np.mean(np.log(values))))
