"""kernwise compare"""

import contextlib
import io
from dataclasses import replace
from typing import TYPE_CHECKING, Annotated, Any

from cyclopts import Parameter

from kernwise.cli.options import COLUMNS, READING, Columns, Data, Json, Reading, ReportFile, notes_on, source_name
from kernwise.cli.output import check_outputs, note, show, show_json, show_table
from kernwise.cli.testing import TESTING, Testing, as_json

if TYPE_CHECKING:
    from kernwise.tables import Table

DRIFTED = 3


def compare(
    reference: Data,
    other: Data,
    /,
    *,
    fail_above: float | None = None,
    paired: Annotated[bool, Parameter(show_default=False)] = False,
    quiet: Annotated[bool, Parameter(show_default=False)] = False,
    json: Json = False,
    report: ReportFile = None,
    testing: Testing = TESTING,
    columns: Columns = COLUMNS,
    reading: Reading = READING,
) -> int:
    """Test whether two tables differ, and say where.

    Parameters
    ----------
    fail_above
        Exit with status 3 if the tables differ (p at most 0.05) by more than this effect size, from 0 to 1.
    paired
        The files' rows belong together one by one, or by their IDs in --cluster, as before and after do.
    quiet
        Print the verdict only if --fail-above is exceeded, and no notes but on what that check did not see.
    """
    if fail_above is not None and not 0 <= fail_above < 1:
        raise ValueError(f"--fail-above is an effect size from 0 up to 1, such as 0.1, and not {fail_above:g}")
    if reference == other == "-":
        raise ValueError("only one of the tables can come from standard input")
    check_outputs([report], [reference, other])

    from kernwise.cli.examples import read_inputs
    from kernwise.tables import Table

    names = [source_name(reference), source_name(other)]
    names = names if names[0] != names[1] else [f"the first {names[0]}", f"the second {names[1]}"]
    with contextlib.redirect_stderr(io.StringIO()) if quiet else contextlib.nullcontext():
        x, y = read_inputs(reference, reading), read_inputs(other, reading)
    skipped = [f"{name}: {line}" for name, side in zip(names, (x, y), strict=True) for line in notes_on(side)]
    left_out: dict[str, str] = {}
    if isinstance(x, Table) and isinstance(y, Table):
        x, y, left_out = _choose_with_cluster(
            x, y, columns, testing.cluster if paired else testing.cluster_column(x, y)
        )
    unused = [f"Left out {name} ({reason}); --features keeps it." for name, reason in left_out.items()]
    notes = skipped + unused
    # A check that passes in silence must say what it did not look at.
    is_check = fail_above is not None or json
    for line in unused if not quiet else notes * is_check:
        note(line)

    from kernwise.report.stats import columns_table, comparison_report, difference_verdict, method_line, notes_of
    from kernwise.stats import two_sample_test
    from kernwise.stats.result import LEVEL
    from kernwise.stats.samples import as_sample

    design: dict[str, Any] = {"clusters": testing.cluster or (None if testing.clusters else False), "paired": paired}
    result = two_sample_test(as_sample(x, names[0]), as_sample(y, names[1]), **design, **testing.arguments())
    failed = fail_above is not None and result.pvalue <= LEVEL and result.effect_size > fail_above
    verdict = difference_verdict(result, names)
    if report is not None:
        comparison_report(result, x, y, names, notes).write(report)
    if json:
        show_json(as_json(result, verdict, notes) | {"left_out": left_out, "failed": failed})
    elif failed or not quiet:
        show(verdict)
        if changed := sum(column.pvalue <= LEVEL for column in result.columns):
            show()
            show_table(columns_table(result, min(changed, 20)))
    for line in [method_line(result), *notes_of(result)]:
        if not quiet or (is_check and line.startswith("Left out")):
            note(line)
    return DRIFTED if failed else 0


def _choose_with_cluster(
    x: "Table", y: "Table", columns: Columns, cluster: str | None
) -> tuple["Table", "Table", dict[str, str]]:
    """Return what :func:`_choose_columns` does, but with the clusters' column, which the test needs and leaves out."""
    from kernwise.tables import Table

    first, second, left_out = _choose_columns(x, y, columns)
    if cluster is None or cluster in first:
        return first, second, left_out
    left_out.pop(x[cluster].name, None)
    return Table([*first.columns, x[cluster]]), Table([*second.columns, y[cluster]]), left_out


def _choose_columns(x: "Table", y: "Table", columns: Columns) -> tuple["Table", "Table", dict[str, str]]:
    """Return the columns to compare, and why each of those that nobody asked to drop is left out."""
    from kernwise.stats.drift import trivial_difference
    from kernwise.tables import Table

    if x.shape[1] == y.shape[1] == 1:
        y = Table([replace(y.columns[0], name=x.names[0])])
    if columns.features:
        x, y = (side[side.resolve(columns.features)] for side in (x, y))
    # A column to drop may be in one file only.
    dropped = Table([*x.columns, *(column for column in y.columns if column.name not in x)]).resolve(columns.drop)
    x, y = (side.drop([name for name in dropped if name in side]) for side in (x, y))
    x, y = (side.with_categories(columns.categorical) for side in (x, y))
    if columns.features or x.shape[1] == 1:
        return x, y, {}
    reasons = {name: trivial_difference(x[name], y[name]) for name in x.names if name in y}
    left_out = {name: reason for name, reason in reasons.items() if reason}
    if len(left_out) == x.shape[1]:
        raise ValueError("every column is an ID or tells the time; name those to compare in --features")
    return x.drop(list(left_out)), y.drop(list(left_out)), left_out
