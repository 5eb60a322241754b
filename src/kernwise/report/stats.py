"""Tests and pair scores as verdicts in plain words, and as reports."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from kernwise.report.page import Picture, Report, Section
from kernwise.stats import PointwiseHSIC, Result, Witness, witness
from kernwise.stats.features import Side
from kernwise.stats.result import LEVEL
from kernwise.stats.samples import Sample, measure
from kernwise.tables import Column, Table
from kernwise.tables.inference.kinds import written_kind

_SIZES = ((0.05, "very small"), (0.1, "small"), (0.25, "moderate"), (np.inf, "large"))
_STRENGTHS = ((0.1, "very weak"), (0.3, "weak"), (0.6, "moderate"), (np.inf, "strong"))
_DRAWN_ROWS = 5000
_LISTED = 10
_PVALUE = (
    "The p-value is the chance of a result at least this extreme if there were nothing to find. With many rows even "
    "a trifle has a small p-value, so judge by the effect size."
)


def _pvalue(result: Result) -> str:
    return f"p {'≤' if result.at_floor else '='} {result.pvalue:.2g}"


def _word(effect: float, scale: Sequence[tuple[float, str]]) -> str:
    return next(word for limit, word in scale if effect < limit)


def difference_verdict(result: Result, names: Sequence[str]) -> str:
    if result.pvalue > LEVEL:
        return f"No evidence that {names[0]} and {names[1]} differ ({_pvalue(result)})."
    changed = [column.name for column in result.columns if column.pvalue <= LEVEL]
    claim, effect = f"{names[0]} and {names[1]} differ ({_pvalue(result)})", f"effect size {result.effect_size:.3f}"
    if result.columns and not changed:
        return f"{claim}, in fine detail or in how columns combine: none stands out alone ({effect})."
    where = f", most of all in {changed[0]}" if len(result.columns) > 1 else ""
    return f"{claim}{where}. The difference is {_word(result.effect_size, _SIZES)}: {effect}."


def _named(names: Sequence[str]) -> str:
    more = f" and {len(names) - _LISTED:,} more" * (len(names) > _LISTED)
    return names[0] if len(names) == 1 else f"({', '.join(names[:_LISTED])}{more})"


def dependence_verdict(result: Result, x: Sequence[str], y: Sequence[str], given: Sequence[str]) -> str:
    first, second, known = map(_named, (x, y, given))
    claim = f"{first} and {second} are dependent" + f" given {known}" * bool(given) + f" ({_pvalue(result)})."
    if result.pvalue > LEVEL:
        return f"No evidence that {claim}"
    return f"{claim} The dependence is {_word(result.effect_size, _STRENGTHS)}: effect size {result.effect_size:.3f}."


def method_line(result: Result) -> str:
    rows = " + ".join(f"{count:,}" for count in np.atleast_1d(result.n_rows))
    return f"{result.method}; {rows} rows" + f"; {result.n_resamples:,} resamples" * (result.n_resamples > 0) + "."


def notes_of(result: Result) -> list[str]:
    """The result's notes, with options as the command line spells them."""
    return [
        line.replace("serial=False", "--no-serial").replace("clusters=False", "--no-clusters") for line in result.notes
    ]


def columns_table(result: Result, most: int) -> list[Sequence[str]]:
    """The most changed columns, those that are significant first."""
    columns = sorted(result.columns, key=lambda column: column.pvalue > LEVEL)[:most]
    rows = [(column.name, f"{column.effect_size:.3f}", f"{column.pvalue:.2g}", column.change) for column in columns]
    return [("column", "effect", "p", "largest change"), *rows]


def _method_section(result: Result, effect: str, notes: Sequence[str]) -> Section:
    return Section("How this was computed", [method_line(result), *notes, *notes_of(result), _PVALUE, effect])


def _is_numbers(*columns: Column) -> bool:
    return all(written_kind(column) == "number" for column in columns)


def _some(count: int) -> np.ndarray:
    return np.sort(np.random.default_rng(0).choice(count, min(count, _DRAWN_ROWS), replace=False))


def _cells(table: Table, rows: np.ndarray) -> list[list[str]]:
    return [
        [str(cell)[:200] if cell is not None else "" for cell in row.values()]
        for row in table[rows].to_arrow().to_pylist()
    ]


def comparison_report(result: Result, x: Sample, y: Sample, names: Sequence[str], notes: Sequence[str]) -> Report:
    from kernwise import plots

    sections = []
    if isinstance(x, Table) and isinstance(y, Table):
        changed = [column.name for column in result.columns if column.pvalue <= LEVEL]
        pictures = [
            Picture(
                partial(_on_axes, plots.two_histograms, measure(x[name]), measure(y[name]), name=name, labels=names),
                f"{name} in the two files.",
            )
            for name in [name for name in changed if _is_numbers(x[name], y[name])][:4]
        ]
        explanation = f"Changes read from {names[0]} to {names[1]}. The p-values allow for the number of columns."
        sections.append(Section("The columns", [explanation], columns_table(result, 50), pictures))
        if result.pvalue <= LEVEL:
            sections.append(_witness_section(x[changed[:2] or x.names], y[changed[:2] or x.names], names))
    effect = (
        "The effect size, from 0 to 1, estimates the least share of rows that would have to change to turn one file "
        "into the other. It can be compared between runs against the same first file."
    )
    sections.append(_method_section(result, effect, notes))
    return Report(f"{names[0]} against {names[1]}", difference_verdict(result, names), sections)


def _on_axes(plot: Any, *arguments: Any, **options: Any) -> Any:
    return plot(*arguments[:-1], ax=arguments[-1], **options)


def _witness_section(x: Table, y: Table, names: Sequence[str]) -> Section:
    drawn = _some(len(x)), _some(len(y))
    found: Witness = witness(x[drawn[0]], y[drawn[1]])
    table = [["file", "data row", *x.names[:_LISTED]]]
    for name, side, rows, extreme in zip(names, (x, y), drawn, found.rows(_LISTED // 2), strict=True):
        cells = _cells(side[x.names[:_LISTED]], rows[extreme])
        table += [[name, f"{row + 1:,}", *values] for row, values in zip(rows[extreme], cells, strict=True)]
    caption = "Where each file has the larger share of its rows. The marked regions are beyond the 95% band."
    picture = Picture(lambda ax: found.plot(ax, (names[0], names[1])), caption, wide=len(x.names) == 1)
    is_drawn = len(x.names) <= 2 and _is_numbers(*x.columns, *y.columns)
    return Section("Where they differ", ["The rows that are least like the other file:"], table, [picture] * is_drawn)


def dependence_report(result: Result, source: str, x: Table, y: Table, given: Sequence[str]) -> Report:
    from kernwise import plots

    rows, pictures = _some(len(x)), []
    for first, second in [(a, b) for a in x.columns[:4] for b in y.columns[:4] if _is_numbers(a, b)][:4]:
        across, up = measure(first)[rows], measure(second)[rows]
        known = ~np.isnan(across + up)
        if known.sum() >= _LISTED:
            scores = PointwiseHSIC(bandwidth="median").fit_score(across[known], up[known])
            draw = partial(
                _on_axes, plots.dependence, across[known], up[known], scores, names=(first.name, second.name)
            )
            pictures.append(Picture(draw, "Blue pairs follow the broad pattern, and orange ones go against it."))
    ignored = ["These pictures take no account of the given columns."] * bool(given)
    effect = "The effect size is a kernel correlation: 0 for independence, and 1 for a perfect match."
    sections = [Section("The pairs", ignored, pictures=pictures)] * bool(pictures)
    verdict = dependence_verdict(result, x.names, y.names, given)
    return Report(f"Dependence in {source}", verdict, [*sections, _method_section(result, effect, ())])


@dataclass(frozen=True)
class ScoredPairs:
    """Each pair's score by the other pairs, and the scores of random pairings to read them against."""

    x: Side
    y: Side
    scores: np.ndarray
    random: np.ndarray

    @classmethod
    def of(cls, model: PointwiseHSIC, x: Side, y: Side) -> "ScoredPairs":
        scores, rng = model.fit_score(x, y), np.random.default_rng(0)
        first = rng.integers(len(x), size=_DRAWN_ROWS)
        second = (first + rng.integers(1, len(x), size=_DRAWN_ROWS)) % len(x)
        return cls(x, y, scores, model.score_pairs(_take(x, first), _take(y, second)))

    @property
    def threshold(self) -> float:
        """The score that only 5% of random pairings exceed."""
        return float(np.quantile(self.random, 1 - LEVEL))

    @property
    def mismatched(self) -> float:
        """The share of pairs that are random: twice the share below the median of random pairings."""
        return min(1.0, 2 * float(np.mean(self.scores <= np.median(self.random))))

    def verdict(self) -> str:
        n, low = len(self.scores), np.count_nonzero(self.scores <= self.threshold)
        if self.mismatched > 1 - max(0.1, 2 / np.sqrt(n)):
            return f"The {n:,} pairs fit together little better than random pairings do, so the scores say little."
        return (
            f"About {self.mismatched:.0%} of the {n:,} pairs look mismatched. {low:,} pairs score at most "
            f"{self.threshold:.3g}, as 95% of random pairings do."
        )

    def report(self, names: Sequence[str]) -> Report:
        from kernwise import plots

        labels = "your pairs", "random pairings"
        draw = partial(_on_axes, plots.two_histograms, self.scores, self.random, name="score", labels=labels)
        picture = Picture(draw, "Pairs that score like the random pairings are likely to be mismatched.", wide=True)
        order, sections = np.argsort(self.scores, kind="stable"), [Section("The scores", pictures=[picture])]
        for title, rows in (("The pairs that fit worst", order[: 2 * _LISTED]), ("And best", order[::-1][:_LISTED])):
            shown = zip(rows, self.scores[rows], _shown(self.x, rows), _shown(self.y, rows), strict=True)
            table = [(f"{row + 1:,}", f"{score:.3g}", first, second) for row, score, first, second in shown]
            sections.append(Section(title, table=[("pair", "score", *names), *table]))
        method = (
            "Pointwise HSIC compares each pair with all the others. It scores high if pairs that are similar on one "
            "side are similar on the other too, so a correct pair that resembles no other also scores low."
        )
        sections.append(Section("How this was computed", [method]))
        return Report(f"Pairs of {names[0]} and {names[1]}", self.verdict(), sections)


def _take(side: Side, rows: np.ndarray) -> Side:
    return [side[row] for row in rows] if isinstance(side, list) else side[rows]


def _shown(side: Side, rows: np.ndarray) -> list[str]:
    if isinstance(side, Table):
        return [", ".join(cells[:_LISTED])[:200] for cells in _cells(side, rows)]
    return [side[row][:200] if isinstance(side, list) else "(image)" for row in rows]
