"""Where two samples differ."""

from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import torch
from torch import Tensor

from kernwise.stats.embedding import Embedded, EmbeddingPosterior
from kernwise.stats.families import choose_bandwidth, is_auto
from kernwise.stats.pooled import Pooled
from kernwise.stats.result import ColumnEffect, Result
from kernwise.stats.samples import as_sample, like_pooled
from kernwise.stats.two_sample import clearest_bandwidth, compare

if TYPE_CHECKING:
    from matplotlib.axes import Axes

# Ranking rows evaluates the kernel between candidates and all rows, at most this often.
_RANKING_PAIRS = 10**8
_GRID = {1: 300, 2: 60}


class Witness(Embedded):
    """The posterior of μ_P − μ_Q: positive where x has more of its rows than y, and negative where it has fewer.

    :func:`kernwise.witness` makes one.
    """

    @torch.no_grad()
    def __init__(self, pooled: Pooled, bandwidth: Any, rng: np.random.Generator) -> None:
        self._pooled, self._seed = pooled, int(rng.integers(2**31))
        rule = "median" if is_auto(bandwidth) else bandwidth
        self.space_, self.choice_ = choose_bandwidth(rule, pooled.space, pooled.rows, rng)
        if is_auto(bandwidth):
            # Where the samples do not differ, the strongest kernel is the one that best fits their noise.
            self.choice_ = replace(self.choice_, value=clearest_bandwidth(pooled, rng) or self.choice_.median / 2)
        self._first, self._second = (
            EmbeddingPosterior(self.space_, self.bandwidth_, rows, pooled.lag)
            for rows in pooled.rows.tensor_split([pooled.m])
        )

    def _rows(self, points: Any) -> Tensor:
        return super()._rows(like_pooled(as_sample(points, "points", least=1), self._pooled.sample))

    def _moments(self, points: Tensor) -> Tensor:
        first, second = self._first.moments(points), self._second.moments(points)
        return torch.stack([first[0] - second[0], first[1] + second[1]])

    @cached_property
    def test(self) -> Result:
        """The default two-sample test of the same samples."""
        return compare(self._pooled, "auto", None, 999, np.random.default_rng(self._seed), torch.device("cpu"))

    @property
    def columns(self) -> tuple[ColumnEffect, ...]:
        """Every column with its effect size and p-value, the most changed first."""
        return self.test.columns

    @torch.no_grad()
    def rows(self, count: int = 10) -> tuple[np.ndarray, np.ndarray]:
        """The positions of the rows of x that are least like y, and of those of y that are least like x.

        Rows are ranked by the witness over its standard deviation. Beyond 10,000 rows, a random share is ranked.

        Returns
        -------
        in_x, in_y : int arrays of at most ``count`` positions
            The most extreme first.
        """
        rng, found = np.random.default_rng(0), []
        for sign, side in ((1, self._first), (-1, self._second)):
            size = min(len(side.rows), max(_RANKING_PAIRS // (2 * len(self._pooled.rows)), 20 * count))
            candidates = rng.choice(len(side.rows), size, replace=False)
            mean, variance = self._moments(side.rows[candidates]).numpy()
            found.append(candidates[np.argsort(-sign * mean / np.sqrt(variance + 1e-300))[:count]])
        return found[0], found[1]

    def plot(self, ax: "Axes | None" = None, labels: tuple[str, str] = ("x", "y")) -> "Axes":
        """Draw the witness along one or two columns of numbers. For other tables, draw each column's effect size."""
        from kernwise import plots

        variables = self._pooled.variables
        if self.space_.encoding.image_shape is not None:
            raise ValueError("the witness of images cannot be drawn; rows() lists those that differ most")
        if len(variables) > 2 or not all(variable.varies_in_number for variable in variables):
            effects = {column.name: column.effect_size for column in self.columns}
            return plots.column_importances(effects, xlabel="effect size", ax=ax)
        axes = []
        for variable in variables:
            low, high = np.nanquantile(variable.values, [0.002, 0.998])
            axes.append(np.linspace(low - (high - low) / 20, high + (high - low) / 20, _GRID[len(variables)]))
        grid = np.meshgrid(*axes)
        mean, std = (
            part.reshape(grid[0].shape) for part in self.predict(np.stack(grid, -1).reshape(-1, len(axes)), True)
        )
        names = [variable.name for variable in variables]
        if len(axes) == 1:
            return plots.witness_curve(axes[0], mean, std, name=names[0], labels=labels, ax=ax)
        return plots.witness_map(axes[0], axes[1], mean, std, names=names, labels=labels, ax=ax)

    def __repr__(self) -> str:
        rows = f"{len(self._first.rows):,} + {len(self._second.rows):,}"
        return f"Witness({rows} rows, bandwidth {self.bandwidth_:.4g})"


def witness(x: Any, y: Any, bandwidth: str | float = "auto", rng: Any = 0) -> Witness:
    """The function that shows where two samples differ, with a pointwise band.

    Parameters
    ----------
    x, y : arrays of shape (m, d) and (n, d), data frames, or images
    bandwidth : "auto", "bayes", "median" or float
        "auto" takes the kernel of the two-sample test that shows the clearest difference. The others are as
        for :class:`MeanEmbedding`, on the pooled rows.
    rng : int, numpy Generator or None
        Draws the rows that the bandwidth is chosen from, and the test's resamples.

    Returns
    -------
    Witness
    """
    rng = np.random.default_rng(rng)
    return Witness(Pooled.of(x, y, rng), bandwidth, rng)
