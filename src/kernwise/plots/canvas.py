"""What the plots share: axes, colours and labels that stay text."""

import numpy as np
from matplotlib.axes import Axes
from numpy.typing import ArrayLike

BLUE, ORANGE, GREY = "#1f6fb2", "#d9730d", "#555555"
MAX_POINTS = 5000


def plain(text: object, longest: int = 60) -> str:
    """Return a label that matplotlib draws as it is written: on one line, shortened, and with no $maths$."""
    line = "".join(letter if letter.isprintable() else " " for letter in str(text))
    return (line if len(line) <= longest else line[: longest - 1] + "…").replace("$", r"\$")


def labelled_axes(ax: Axes | None, xlabel: str, ylabel: str) -> Axes:
    if ax is None:
        import matplotlib.pyplot as plt

        ax = plt.subplots(layout="constrained")[1]
    ax.set_xlabel(plain(xlabel))
    ax.set_ylabel(plain(ylabel))
    ax.spines[["top", "right"]].set_visible(False)
    return ax


def vectors(**arrays: ArrayLike) -> list[np.ndarray]:
    """Return the arguments as 1-D arrays of one length; an (n, 1) array counts as 1-D."""
    found = {name: np.asarray(array) for name, array in arrays.items()}
    found = {name: array[:, 0] if array.shape[1:] == (1,) else array for name, array in found.items()}
    if len({array.shape for array in found.values()}) > 1 or any(array.ndim != 1 for array in found.values()):
        shapes = ", ".join(f"{name} {array.shape}" for name, array in found.items())
        raise ValueError(f"expected one value for each row, and got the shapes {shapes}")
    return list(found.values())


def some_rows(count: int) -> np.ndarray:
    """Return every row, or a fixed sample where more points would only hide each other."""
    if count <= MAX_POINTS:
        return np.arange(count)
    return np.sort(np.random.default_rng(0).choice(count, MAX_POINTS, replace=False))


def dots(count: int) -> dict:
    """Return scatter settings that suit this many points."""
    crowded = count > 500
    return {"s": 7 if crowded else 16, "alpha": 0.5 if crowded else 0.8, "linewidths": 0, "rasterized": crowded}
