"""Run benchmark cases, and write each one's tables into its section of docs/benchmarks.md."""

import argparse
import compileall
import importlib
import inspect
import os
import pkgutil
import platform
import re
from pathlib import Path

import kernwise
from benchmarks import cases
from benchmarks.harness import CASES, Case, Skipped
from kernwise.storage import atomic_path

ROOT = Path(__file__).parent.parent
PAGE = ROOT / "docs" / "benchmarks.md"


def _machine() -> str:
    info = Path("/proc/cpuinfo")
    names = re.findall(r"model name\s*: (.*)", info.read_text()) if info.exists() else []
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return f"{cores} core{'s' * (cores != 1)} of {names[0] if names else platform.machine()}"


def _section(case: Case, data: Path) -> str:
    tables = case.run(data)
    parts = [
        f"### {case.title}",
        inspect.getdoc(case.run) or "",
        *(table.markdown() for table in (tables if isinstance(tables, list) else [tables])),
        f"`python -m benchmarks {case.name}`, on {_machine()}.",
    ]
    return "\n\n".join(parts)


def _publish(name: str, section: str) -> None:
    start, end = f"<!-- {name} -->\n", f"\n<!-- /{name} -->\n"
    before, _, rest = PAGE.read_text(encoding="utf-8").partition(start)
    after = rest.split(end.lstrip(), 1)[1] if rest else ""
    with atomic_path(PAGE) as scratch:
        scratch.write_text(before + "\n" * (not rest) + start + section + end + after, "utf-8")


def main() -> None:
    for module in pkgutil.iter_modules(cases.__path__):
        importlib.import_module(f"{cases.__name__}.{module.name}")
    parser = argparse.ArgumentParser("python -m benchmarks", description=__doc__)
    parser.add_argument("cases", nargs="*", help=f"all by default; any of: {', '.join(CASES)}")
    parser.add_argument("--data", type=Path, default=ROOT.parent / "shared" / "data", help="the public data sets")
    parser.add_argument("--dry-run", action="store_true", help="print the tables, and leave the docs alone")
    arguments = parser.parse_args()
    if unknown := [name for name in arguments.cases if name not in CASES]:
        parser.error(f"there is no case named {unknown[0]}")
    # As pip does for an installed package. Under PYTHONDONTWRITEBYTECODE, every timed process would compile it anew.
    compileall.compile_dir(kernwise.__path__[0], quiet=1)
    for name in arguments.cases or CASES:
        try:
            section = _section(CASES[name], arguments.data)
        except Skipped as reason:
            print(f"Skipped {name}: {reason}.", end="\n\n", flush=True)
            continue
        print(section, end="\n\n", flush=True)
        if not arguments.dry_run:
            _publish(name, section)


if __name__ == "__main__":
    main()
