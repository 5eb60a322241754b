"""Two samples as one, and the null under which their rows may change sides."""

from collections.abc import Sized
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from torch import Tensor

from kernwise.stats.bins import Bins, has_few_blocks, permuted_bins
from kernwise.stats.clusters import balanced, check_count, cluster_bins, found_note, is_shared, numbered, repeated_id
from kernwise.stats.rotations import rotated_bins
from kernwise.stats.samples import Sample, as_sample, check_paired, pool
from kernwise.stats.serial import is_stepwise, least_memory, memory
from kernwise.stats.space import Space
from kernwise.stats.variables import Variable, variables
from kernwise.tables import Table
from kernwise.tables.inference.kinds import written_kind

# So many rows a side give a kernel's effect size to within about 0.003.
_AMPLE_ROWS = 50_000


@dataclass(frozen=True)
class Pooled:
    """The first ``m`` of the encoded ``rows`` are the first sample's. ``serial`` overrules the check for series.

    ``clusters`` holds each row's, if they have any, and ``notes`` says how they came about.
    """

    sample: Sample
    space: Space
    rows: Tensor
    variables: list[Variable]
    m: int
    dates: list[str]
    serial: bool | None
    clusters: np.ndarray | None = None
    notes: tuple[str, ...] = ()

    @classmethod
    def of(cls, x: Any, y: Any, rng: np.random.Generator, serial: bool | None = None) -> "Pooled":
        first = as_sample(x, "x")
        sample = pool(first, as_sample(y, "y"))
        space, rows = Space.learn(sample, rng)
        dates = [c.name for c in first.columns if written_kind(c) == "date"] if isinstance(first, Table) else []
        return cls(sample, space, rows, variables(sample, space.encoding, rows), len(first), dates, serial)

    @classmethod
    def designed(
        cls, x: Any, y: Any, rng: np.random.Generator, serial: bool | None, clusters: Any, paired: bool
    ) -> "Pooled":
        """:meth:`of`, for ``clusters`` and ``paired`` as :func:`kernwise.two_sample_test` takes them."""
        sides: list[Any] = [as_sample(x, "x"), as_sample(y, "y")]
        is_given = paired or not (clusters is None or clusters is False)
        if is_given and serial:
            raise ValueError("rows are either a series, or in clusters or pairs: give one of the two")
        name = repeated_id(sides) if clusters is None and not (paired or serial) else None
        if not (is_given or name):
            return cls.of(sides[0], sides[1], rng, serial)
        sides, numbers = _with_clusters(sides, name or clusters, paired)
        # Where the same stores follow each other through time, the stores share their good and bad days.
        if name and is_shared(numbers, len(sides[0])) and (whole := cls.of(x, y, rng, serial)).lag:
            return whole
        kept = balanced(numbers, len(sides[0]), rng)
        notes: list[str] = [found_note(name)] if name else []
        if surplus := np.count_nonzero(~kept):
            sides = [side[rows] for side, rows in zip(sides, np.split(kept, [len(sides[0])]), strict=True)]
            notes.append(f"Left out {surplus:,} random rows, so that a cluster in both samples has as many in each.")
        return replace(cls.of(sides[0], sides[1], rng, serial=False), clusters=numbers[kept], notes=tuple(notes))

    @property
    def n(self) -> int:
        return len(self.rows) - self.m

    @cached_property
    def lag(self) -> int:
        """Over how many rows either sample is autocorrelated; 0 for independent rows."""
        return self._memory(self.variables)

    @cached_property
    def groups(self) -> tuple[list[Variable], list[Variable]]:
        """The columns that :meth:`bins` serves, and those that are to be permuted instead.

        Rotations have little power, and a slow column would drown those that have no memory.
        """
        if not has_few_blocks(self.m, self.n, self.lag):
            return self.variables, []
        slow: list[Variable] = []
        free: list[Variable] = []
        for variable in self.variables:
            (slow if self._memory([variable]) else free).append(variable)
        return (slow, free) if slow else (free, slow)

    def bins(self, resamples: int, rng: np.random.Generator) -> Bins:
        if self.clusters is not None:
            return cluster_bins(self.clusters, self.m, resamples, rng)
        return null_bins(self.groups[0], self.m, self.lag, resamples, rng)

    def thinned(self) -> "Pooled":
        """Enough of the rows, in their order, for what need not see them all. ``sample`` stays whole."""
        if max(self.m, self.n) <= _AMPLE_ROWS:
            return self
        rng = np.random.default_rng(0)
        first, second = (np.sort(rng.choice(n, min(n, _AMPLE_ROWS), replace=False)) for n in (self.m, self.n))
        kept = np.append(first, self.m + second)
        columns, clusters = [v[kept] for v in self.variables], None if self.clusters is None else self.clusters[kept]
        return replace(self, rows=self.rows[kept], variables=columns, m=len(first), clusters=clusters)

    def _memory(self, columns: list[Variable]) -> int:
        if self.serial is not None and not self.serial:
            return 0
        first, second = _sides(columns, self.m)
        found, later = memory(first), memory(second)
        # One odd stretch in the second sample, after a reference of independent rows, is a change and no series.
        if later and (found or not all(is_stepwise(variable, len(second)) for variable in second)):
            found = max(found, later)
        return max(found, least_memory(min(self.m, self.n))) if self.serial else found


def _with_clusters(sides: list[Any], clusters: Any, paired: bool) -> tuple[list[Any], np.ndarray]:
    """The samples without a column that names their clusters, and each pooled row's cluster."""
    if clusters is None or clusters is False:
        check_paired(x=len(sides[0]), y=len(sides[1]))
        return sides, np.tile(np.arange(len(sides[0])), 2)
    if isinstance(clusters, str):
        if not all(isinstance(side, Table) for side in sides):
            raise ValueError("clusters can name a column only of tables. For arrays, give the IDs of x and those of y")
        clusters, sides = [side[clusters] for side in sides], [side.drop([clusters]) for side in sides]
    elif paired and len(clusters) == len(sides[0]):
        clusters = clusters, clusters
    if len(clusters) != 2 or [len(ids) if isinstance(ids, Sized) else 0 for ids in clusters] != list(map(len, sides)):
        raise ValueError("clusters must be a column's name, or a pair: an ID for each row of x, and one for each of y")
    numbers = numbered(clusters)
    check_count(numbers)
    if paired and not is_shared(numbers, len(sides[0])):
        raise ValueError("the samples are paired, but no ID is in both")
    return sides, numbers


def _sides(columns: list[Variable], m: int) -> list[list[Variable]]:
    return [[column[side] for column in columns] for side in (slice(m), slice(m, None))]


def null_bins(columns: list[Variable], m: int, lag: int, resamples: int, rng: np.random.Generator) -> Bins:
    """The null for pooled columns with this memory, of which the first ``m`` rows are the first sample's."""
    n = len(columns[0].values) - m
    if has_few_blocks(m, n, lag):
        return rotated_bins(_sides(columns, m), lag, resamples, rng)
    return permuted_bins(m, n, lag, resamples, rng)
