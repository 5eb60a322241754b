"""What a test returns."""

from dataclasses import dataclass
from numbers import Integral

MAX_RESAMPLES = 100_000
# The level at which verdicts and lists of columns call a difference real.
LEVEL = 0.05
_SHOWN_COLUMNS = 5


def check_resamples(n_resamples: int) -> None:
    if not (isinstance(n_resamples, Integral) and 1 <= n_resamples <= MAX_RESAMPLES):
        raise ValueError(f"n_resamples must be a whole number from 1 to {MAX_RESAMPLES:,}, not {n_resamples!r}")


@dataclass(frozen=True)
class ColumnEffect:
    """How one column differs between two samples.

    Attributes
    ----------
    name : str
    effect_size : float
        From 0 to 1, the least share of rows that would have to change: the Kolmogorov–Smirnov distance of numbers,
        the total variation distance of categories, or the change in the missing rate if that is larger.
    pvalue : float
        Adjusted for the number of columns.
    missing : (float, float)
        The share of missing values in each sample.
    change : str
        The largest change, in words.
    """

    name: str
    effect_size: float
    pvalue: float
    missing: tuple[float, float]
    change: str


@dataclass(frozen=True, repr=False)
class Result:
    """The outcome of a two-sample or independence test.

    Attributes
    ----------
    statistic : float
        The unbiased MMD², or the HSIC, under the kernel that gave the strongest evidence.
    pvalue : float
        (b + 1) / (``n_resamples`` + 1), where b resamples were at least as extreme as the data.
    effect_size : float
        From 0 to 1, and not growing with the rows. See the test's own description.
    method : str
        The kernels, the form of the statistic and the null that ran.
    bandwidth : float, (float, float) or None
        That of the strongest kernel; for independence one for x and one for y; ``None`` for a kernel of your own.
    n_rows : (int, int) or int
        The rows used.
    n_resamples : int
        The resamples made: fewer than asked where a short series has fewer shifts, and 0 for an analytic null.
    serial : bool
        Whether the null respected the order of the rows.
    columns : tuple of ColumnEffect
        For two samples, every column, the most changed first.
    notes : tuple of str
        What to know about this run.
    """

    statistic: float
    pvalue: float
    effect_size: float
    method: str
    bandwidth: float | tuple[float | None, float | None] | None
    n_rows: int | tuple[int, int]
    n_resamples: int
    serial: bool = False
    columns: tuple[ColumnEffect, ...] = ()
    notes: tuple[str, ...] = ()

    @property
    def at_floor(self) -> bool:
        """Whether no resample was as extreme as the data, so that more resamples might give a smaller p-value."""
        return self.n_resamples > 0 and self.pvalue * (self.n_resamples + 1) < 1.5

    def __repr__(self) -> str:
        rows = self.n_rows if isinstance(self.n_rows, tuple) else (self.n_rows,)
        widths = self.bandwidth if isinstance(self.bandwidth, tuple) else (self.bandwidth,)
        changed = [column for column in self.columns if column.pvalue <= LEVEL][:_SHOWN_COLUMNS]
        lines = [
            ("pvalue", f"{self.pvalue:.3g}" + f" (at its floor for {self.n_resamples:,} resamples)" * self.at_floor),
            ("statistic", f"{self.statistic:.4g}"),
            ("effect_size", f"{self.effect_size:.3f}"),
            ("method", self.method),
            ("bandwidth", ", ".join(f"{width:.4g}" for width in widths if width is not None)),
            ("n_rows", " + ".join(f"{count:,}" for count in rows)),
            *(("column", f"{column.name}, {column.effect_size:.3f} ({column.change})") for column in changed),
            *(("note", note) for note in self.notes),
        ]
        return "\n".join(f"{name:<12}{text}" for name, text in lines if text)
