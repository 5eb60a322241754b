"""How the columns of a table were read, in words."""

from collections.abc import Mapping

from kernwise.report.page import Section
from kernwise.tables import Encoding

_PLURALS = {
    "number": "numbers",
    "boolean": "yes or no",
    "category": "categories",
    "date": "dates",
    "time": "times of day",
    "text": "free text",
    "image": "images",
}


def column_groups(kinds: Mapping[str, str], left_out: Mapping[str, str]) -> dict[str, list[str]]:
    """Return the columns' names under what was decided about them."""
    groups: dict[str, list[str]] = {}
    for name, kind in kinds.items():
        groups.setdefault(_PLURALS[kind], []).append(name)
    for name, reason in left_out.items():
        groups.setdefault(f"left out ({reason})", []).append(name)
    return groups


def columns_section(encoding: Encoding) -> Section:
    rows = [(group, ", ".join(names)) for group, names in column_groups(encoding.kinds, encoding.left_out).items()]
    return Section("How the columns were read", table=[("Read as", "Columns"), *rows])
