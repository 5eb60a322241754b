"""One conditional test, from the user's data to its result."""

from typing import Any

import numpy as np

from kernwise.solvers.optimize import one_blas_thread
from kernwise.stats.conditional.sources import Source, serial_lag
from kernwise.stats.conditional.terms import check_bandwidth, make_term
from kernwise.stats.conditional.tester import MIN_ROWS, Tester
from kernwise.stats.families import paired_kernels
from kernwise.stats.result import Result
from kernwise.stats.samples import as_sample, check_paired
from kernwise.stats.serial import SERIAL_NOTE

# Misfit that widens the null by more than this many variances gets a note.
_BLIND = 10


def is_constant(given: Any) -> bool:
    """Whether every column has one value in all rows, so that conditioning on it changes nothing."""
    columns = Source.read(as_sample(given, "given"), "given").columns
    return all(np.isnan(column.values).all() or np.ptp(column.values) == 0 for column in columns)


def conditional_test(
    x: Any, y: Any, given: Any, *, bandwidth: Any = "auto", rng: Any = 0, serial: bool | None = None, kernel: Any = None
) -> Result:
    """Test whether x and y are independent once ``given`` is known, on the rows that have no gap.

    This is what :func:`kernwise.independence_test` runs with ``given``, and it takes the same arguments. A number as
    ``bandwidth`` is in normal scores, and ``rng`` draws the inducing points.
    """
    check_bandwidth(bandwidth)
    samples = {name: as_sample(data, name, MIN_ROWS) for name, data in (("x", x), ("y", y), ("given", given))}
    check_paired(**{name: len(sample) for name, sample in samples.items()})
    kernel = paired_kernels(kernel, samples["x"].shape, samples["y"].shape)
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
    if outcome.is_void or outcome.widening > _BLIND:
        notes.append("What is given leaves little of x or y beyond the regression's error: the test has low power.")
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
