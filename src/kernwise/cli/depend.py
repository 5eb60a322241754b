"""kernwise depend"""

import contextlib
from dataclasses import replace
from typing import TYPE_CHECKING, Annotated

from cyclopts import Parameter

from kernwise.cli.options import READING, Data, Json, Names, Reading, ReportFile, notes_on, source_name
from kernwise.cli.output import check_outputs, note, show, show_json
from kernwise.cli.testing import TESTING, Testing, as_json

if TYPE_CHECKING:
    from kernwise.stats.variables import Variable
    from kernwise.tables import Table

Required = Annotated[list[str], Parameter(json_list=False)]


def depend(
    data: Data,
    /,
    *,
    x: Required,
    y: Required,
    given: Names = None,
    categorical: Names = None,
    json: Json = False,
    report: ReportFile = None,
    testing: Testing = TESTING,
    reading: Reading = READING,
) -> None:
    """Test whether some columns depend on others, in any way.

    Parameters
    ----------
    x
        One or more columns; repeat the option, or put commas between names.
    y
        The other columns.
    given
        Columns to hold fixed, such as a possible common cause.
    categorical
        Read these columns as categories.
    """
    check_outputs([report], [data])
    table = reading.read(data).with_categories(categorical)
    x, y, given = (table.resolve(names) for names in (x, y, given))
    used = x + y + given
    if repeated := [name for name in used if used.count(name) > 1]:
        raise ValueError(f"column {repeated[0]!r} is in more than one of --x, --y and --given")

    from kernwise.report.stats import dependence_report, dependence_verdict, method_line, notes_of
    from kernwise.stats import independence_test
    from kernwise.stats.clusters import found_note
    from kernwise.stats.independence import unconditional_test
    from kernwise.stats.samples import paired_samples
    from kernwise.tables.inference.kinds import written_kind
    from kernwise.tables.inference.missing import checked_numbers

    # An undeclared code for missing would make two sensors that fail together look related.
    for column in table[used].columns:
        if written_kind(column) == "number":
            checked_numbers(column)
    cluster = testing.cluster_column(table)
    # The conditional test takes no clusters, and IDs that are being tested are a category.
    ids = table[cluster] if cluster and (testing.cluster or not (given or cluster in used)) else None
    if given:
        result = independence_test(table[x], table[y], table[given], clusters=ids, **testing.arguments())
    else:
        others = _variables(table, [name for name in table.names if name not in used])
        result = unconditional_test(paired_samples(table[x], table[y]), others, clusters=ids, **testing.arguments())
        if ids is not None and not testing.cluster:
            result = replace(result, notes=(found_note(ids.name), *result.notes))
    verdict = dependence_verdict(result, x, y, given)
    if report is not None:
        dependence_report(result, source_name(data), table[x], table[y], given).write(report)
    if json:
        show_json(as_json(result, verdict, notes_on(table)) | {"x": x, "y": y, "given": given})
    else:
        show(verdict)
    for line in [method_line(result), *notes_of(result)]:
        note(line)


def _variables(table: "Table", names: list[str]) -> list["Variable"]:
    """Return these columns, but for IDs, free text, and any that cannot be read."""
    from kernwise.stats.variables import column_variable
    from kernwise.tables.inference.kinds import kind_of

    found = []
    for name in names:
        with contextlib.suppress(ValueError):
            if (kind := kind_of(table[name])) not in ("id", "text", "empty", "constant"):
                found.append(column_variable(table[name], kind))
    return found
