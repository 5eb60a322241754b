"""The conditional independence test."""

from collections import OrderedDict
from collections.abc import Callable, Hashable, Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np

from kernwise.solvers.optimize import one_blas_thread
from kernwise.stats.conditional_products import Outcome, compare
from kernwise.stats.conditional_regression import Design, Residuals, regress
from kernwise.stats.conditional_sources import Source, serial_lag
from kernwise.stats.conditional_terms import Term, check_bandwidth, make_term
from kernwise.stats.result import Result
from kernwise.stats.samples import as_sample
from kernwise.stats.serial import SERIAL_NOTE

MIN_ROWS = 20
_MAX_SWITCHES = 16
# Misfit that widens the null by more than this many variances gets a note.
_BLIND = 10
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
        self._designs = _Recent(_CACHE_BYTES // 4, lambda design: design.basis.nbytes + design.gram.nbytes)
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


def is_constant(given: Any) -> bool:
    """Whether every column has one value in all rows, so that conditioning on it changes nothing."""
    columns = Source.read(as_sample(given, "given"), "given").columns
    return all(len(np.unique(column.values)) == 1 for column in columns)


def conditional_test(
    x: Any, y: Any, given: Any, *, bandwidth: Any = "auto", rng: Any = 0, serial: bool | None = None, kernel: Any = None
) -> Result:
    """Test whether x and y are independent once ``given`` is known, on the rows that have no gap.

    This is what :func:`kernwise.independence_test` runs with ``given``, and it takes the same arguments. A number as
    ``bandwidth`` is in normal scores, and ``rng`` draws the inducing points.
    """
    check_bandwidth(bandwidth)
    samples = {name: as_sample(data, name, MIN_ROWS) for name, data in (("x", x), ("y", y), ("given", given))}
    if len({len(sample) for sample in samples.values()}) > 1:
        counts = ", ".join(f"{name} has {len(sample):,}" for name, sample in samples.items())
        raise ValueError(f"x, y and given must have the same number of rows, but {counts}")
    if not isinstance(kernel, tuple | list):
        kernel = kernel, kernel if samples["x"].shape == samples["y"].shape else None
    if len(kernel) != 2:
        raise ValueError(f"give one kernel, or one for x and one for y, and not {len(kernel)}")
    read = [Source.read(samples[name], name, own) for name, own in zip(samples, (*kernel, None), strict=True)]
    complete = np.all([source.present for source in read], axis=0)
    read = read if complete.all() else [source.take(complete) for source in read]
    sources = {"x": read[0], "y": read[1]} | {str(i): Source([axis], [axis]) for i, axis in enumerate(read[2].axes)}
    with one_blas_thread():
        terms = {name: make_term(source, bandwidth) for name, source in sources.items()}
        lag = serial_lag(read, serial) if complete.any() else 0
        seed = int(np.random.default_rng(rng).integers(2**31))
        tester = Tester(terms, bandwidth, lag, seed)
        outcome = tester("x", "y", tuple(terms)[2:])
    if outcome is None:
        raise ValueError(f"too few rows have x, y and all of given: {complete.sum()}, where {MIN_ROWS} are needed")
    notes = [SERIAL_NOTE] * (lag > 0 and serial is None)
    first, second = tester.residuals(["x", "y"], tuple(terms)[2:])
    if first.is_empty or second.is_empty or outcome.n_rows * first.misfit[0] * second.misfit[0] > _BLIND:
        notes.append("What is given leaves too little of x or y beyond the regression's error: the test has low power.")
    if gaps := np.count_nonzero(~complete):
        notes.append(f"Rows with a missing value were left out: {gaps:,} of them.")
    if rare := np.count_nonzero(complete) - outcome.n_rows:
        notes.append(f"Rows in the rarest levels of a given category were left out: {rare:,} of them.")
    kernels = {"auto": "learned kernels", "bayes": "learned kernels", "median": "median bandwidths"}
    return Result(
        statistic=outcome.statistic,
        pvalue=outcome.pvalue,
        effect_size=outcome.effect_size,
        method=f"Conditional HSIC (linear time), {kernels.get(bandwidth, 'Gaussian kernels')}, weighted χ² null",
        bandwidth=None if isinstance(bandwidth, str) else float(bandwidth),
        n_rows=outcome.n_rows,
        n_resamples=0,
        serial=lag > 0,
        notes=tuple(notes),
    )
