"""Many conditional tests among the same variables, which share their bases and regressions."""

from collections import OrderedDict
from collections.abc import Callable, Hashable, Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np

from kernwise.stats.conditional.products import Outcome, compare
from kernwise.stats.conditional.regression import Design, Residuals, regress
from kernwise.stats.conditional.terms import Term

MIN_ROWS = 20
_MAX_SWITCHES = 16
_CACHE_BYTES = 500_000_000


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
    """Tests among named ``terms``. Bases and regressions are shared between tests, in bounded memory."""

    def __init__(self, terms: Mapping[str, Term], bandwidth: Any, lag: int, seed: int = 0) -> None:
        self.terms, self.bandwidth, self.lag, self._seed = terms, bandwidth, lag, seed
        self._designs = _Recent(_CACHE_BYTES // 4, lambda design: design.nbytes)
        self._residuals = _Recent(_CACHE_BYTES, lambda residuals: residuals.values.nbytes + residuals.rows.nbytes)

    def rows(self, tested: Sequence[str], given: Sequence[str]) -> np.ndarray:
        """The rows that have all of these variables."""
        return np.all([self.terms[n].present for n in tested] + [self.terms[n].usable for n in given], axis=0)

    def design(self, given: tuple[str, ...], rows: np.ndarray) -> Design | None:
        terms = [self.terms[name] for name in given if self.terms[name].width]
        key, settings = (given, np.packbits(rows).tobytes()), (self.bandwidth, self.lag > 0, self._seed)
        return self._designs.get(key, lambda: Design(terms, rows, *settings)) if terms else None

    def residuals(self, names: Sequence[str], given: tuple[str, ...]) -> list[Residuals]:
        """Each variable's residuals on the rows that all of them share. On other rows their mean would not be 0."""
        rows = self.rows(names, given)

        def make(name: str) -> Residuals:
            return regress(self.terms[name].features, rows, self.design(given, rows))

        return [self._residuals.get((name, given, np.packbits(rows).tobytes()), partial(make, name)) for name in names]

    def __call__(self, x: str, y: str, given: tuple[str, ...] = ()) -> Outcome | None:
        """The outcome, or ``None`` if too few rows have all of these variables."""
        if np.count_nonzero(self.rows([x, y], given)) < MIN_ROWS:
            return None
        shapes = [self.residuals([name], ())[0].values[:, : 2 * self.terms[name].width] for name in given]
        switches = np.hstack([self.terms[x].features[:, :0], *shapes])[:, :_MAX_SWITCHES]
        first, second = self.residuals([x, y], given)
        return compare(first, second, switches, self.lag)
