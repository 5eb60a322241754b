"""Many conditional tests among the same variables, which share their bases and regressions."""

from collections import OrderedDict
from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from kernwise.stats.conditional.counts import count_test
from kernwise.stats.conditional.products import Outcome, compare, serial_inflation
from kernwise.stats.conditional.regression import Design, Residuals, regress
from kernwise.stats.conditional.shift import ShiftDesign
from kernwise.stats.conditional.terms import LEARNED, Term

MIN_ROWS = 20
_MAX_SWITCHES = 16
_CACHE_BYTES = 500_000_000
# Causes that are recorded with some error leave a trace in all of their effects, which thousands of rows would turn
# into edges. An error of 5% against noise of 25% correlates two effects by about this much, so a graph allows for it.
_LEAK = 0.04


class _Recent:
    """A cache that drops what was used longest ago once it holds ``limit`` bytes."""

    def __init__(self, limit: int, size: Callable[[Any], int]) -> None:
        self._room, self._size = limit, size
        self._items: OrderedDict[Hashable, Any] = OrderedDict()

    def get(self, key: Hashable, make: Callable[[], Any]) -> Any:
        if key not in self._items:
            self._items[key] = make()
            self._room -= self._size(self._items[key])
        self._items.move_to_end(key)
        while self._room < 0 and len(self._items) > 1:
            self._room += self._size(self._items.popitem(last=False)[1])
        return self._items[key]


class Tester:
    """Tests among named ``terms``. Bases and regressions are shared between tests, in bounded memory.

    Discrete variables are counted, and one that is linear in the given ones is shifted. The others get learned
    kernels, but a tester that ``is_hasty``, for the hundreds of tests of a graph, learns them only given one column.
    """

    def __init__(
        self, terms: Mapping[str, Term], bandwidth: Any, lag: int, seed: int = 0, is_hasty: bool = False
    ) -> None:
        self.terms, self.bandwidth, self.lag, self._seed, self._is_hasty = terms, bandwidth, lag, seed, is_hasty
        self._designs = _Recent(_CACHE_BYTES // 4, lambda design: design.nbytes)
        self._residuals = _Recent(_CACHE_BYTES, lambda residuals: residuals.values.nbytes + residuals.rows.nbytes)

    def rows(self, tested: Sequence[str], given: Sequence[str]) -> np.ndarray:
        """The rows that have all of these variables."""
        return np.all([self.terms[n].present for n in tested] + [self.terms[n].usable for n in given], axis=0)

    def residuals(self, names: Sequence[str], given: tuple[str, ...]) -> list[Residuals]:
        """Each variable's residuals on the rows that all of them share. On other rows their mean would not be 0."""
        rows = self.rows(names, given)
        key = given, np.packbits(rows).tobytes()
        return [self._residuals.get((name, key), partial(self._regress, name, given, rows, key)) for name in names]

    def _regress(self, name: str, given: tuple[str, ...], rows: np.ndarray, key: Hashable) -> Residuals:
        term, terms = self.terms[name], [self.terms[other] for other in given if self.terms[other].width]
        if not terms:
            return regress(term.features, rows, None)
        if self.bandwidth in LEARNED:
            design = self._designs.get(("shift", key), partial(ShiftDesign, terms, rows, self.lag > 0, self._seed))
            shifted = design.residuals(term, rows)
            if self._is_hasty and sum(other.width for other in terms) > 1:
                return replace(shifted.residuals, misfit=shifted.residuals.misfit.clip(_LEAK * shifted.explained))
            if shifted.is_linear:
                return shifted.residuals
        design = self._designs.get(key, partial(Design, terms, rows, self.bandwidth, self.lag > 0, self._seed))
        return regress(term.features, rows, design)

    def __call__(self, x: str, y: str, given: tuple[str, ...] = ()) -> Outcome | None:
        """The outcome, or ``None`` if too few rows have all of these variables."""
        if np.count_nonzero(rows := self.rows([x, y], given)) < MIN_ROWS:
            return None
        terms = [self.terms[name] for name in given]
        if (counted := count_test(self.terms[x], self.terms[y], terms, rows)) and not self._share_memory(x, y):
            return counted
        ordered = sorted(given, key=lambda name: self.terms[name].signature)
        shapes = [self.residuals([name], ())[0].values[:, : 2 * self.terms[name].width] for name in ordered]
        switches = np.hstack([self.terms[x].features[:, :0], *shapes])[:, :_MAX_SWITCHES]
        first, second = self.residuals([x, y], given)
        return compare(first, second, switches, self.lag)

    def _share_memory(self, x: str, y: str) -> bool:
        """Whether both are autocorrelated, so that their rows may not be counted as independent ones."""
        if not self.lag:
            return False
        first, second = self.residuals([x, y], ())
        return first.is_empty or second.is_empty or serial_inflation(first.values, second.values, self.lag).max() > 1.05
