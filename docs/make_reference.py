"""Write reference.md from the public docstrings, and the kinds in model-file.md from the schema."""

import inspect
import re
import textwrap
from functools import cached_property
from pathlib import Path

import kernwise as kw
from kernwise import botorch, causal, stats, tables
from kernwise.decisions.view import TorchView
from kernwise.estimators.regressor import Regressor
from kernwise.prediction.results import Summary, Validation
from kernwise.storage import schema

PATH = Path(__file__).with_name("reference.md")
FORMAT_PATH = PATH.with_name("model-file.md")
KINDS_START = "<!-- make reference writes the rest of this page -->"
INTRODUCTION = """# API reference

`make reference` writes this page from the docstrings. `kw` is `kernwise`, and `kernwise COMMAND --help` lists a
command's options."""

# Of these classes, a user calls only some members. The rest serve the other layers, or subclasses.
MEMBERS = {
    kw.kernels.Kernel: ["on", "fixed", "spectral_density"],
    kw.kernels.Parameter: ["value"],
    tables.Table: ["kinds", "shape", "drop", "concat", "to_arrow", "with_cells"],
    tables.Encoding: ["kinds", "transform"],
}
INTERNAL = {"fit_resident", "stored_state", "restore_state"}


def named(prefix, module, names):
    return [(prefix + name, getattr(module, name)) for name in (names.split() if isinstance(names, str) else names)]


SECTIONS = {
    "Regression": [
        *named("kw.", kw, "DeepKernelRegressor GPRegressor KernelRidge"),
        *((cls.__name__, cls) for cls in (Regressor, Summary, Validation, TorchView)),
        ("kw.load", kw.load),
        ("kernwise.botorch.as_model", botorch.as_model),
    ],
    "Kernels": named("kw.kernels.", kw.kernels, kw.kernels.__all__),
    "Solvers": named("kw.solvers.", kw.solvers, "Exact Kiss Inducing Fourier Neighbors"),
    "Statistics": [
        *named("kw.", kw, "two_sample_test independence_test mmd_squared hsic witness MeanEmbedding PointwiseHSIC"),
        *named("", stats, "Result ColumnEffect Witness"),
    ],
    "Causal discovery": [*named("kw.", kw, "discover causal_direction"), *named("", causal, "Graph Pair Direction")],
    "Tables": [*named("kw.", kw, "read_table read_chunks"), *named("", tables, "Table Encoding")],
    "Plots": named("kw.plots.", kw.plots, kw.plots.__all__),
    "Errors": named("kw.", kw, "FitError ModelFileError LeftOutWarning"),
}


def inline(text):
    """Turn reST's literals and roles into Markdown's code, and keep other marks from being read as Markdown."""
    parts = re.sub(r":\w+:`", "`", text).replace("``", "`").split("`")
    return "`".join(part if index % 2 else re.sub(r"([*<|])", r"\\\1", part) for index, part in enumerate(parts))


def entry(head, body):
    name, _, kind = head.partition(" : ")
    text = f"`{name.strip()}`" + f" ({inline(kind)})" * bool(kind) + f": {inline(body)}" * bool(body)
    return textwrap.fill(
        " ".join(text.split()), 120, initial_indent="- ", subsequent_indent="  ", break_on_hyphens=False
    )


def docstring(name, item):
    """The blocks of Markdown for a numpydoc docstring."""
    if not (item.__doc__ or "").strip():
        raise ValueError(f"{name} has no docstring")
    summary, *sections = re.split(r"^(\w+)\n-{3,}\n", inspect.cleandoc(item.__doc__), flags=re.MULTILINE)
    yield inline(summary.strip())
    for title, content in zip(sections[::2], sections[1::2], strict=True):
        yield f"{title}:"
        yield "\n".join(entry(*found) for found in re.findall(r"^(\S.*)((?:\n +.*)*)", content, re.MULTILINE))


def arguments(function):
    signature = inspect.signature(function)
    bare = [p.replace(annotation=p.empty) for p in signature.parameters.values() if p.name not in ("self", "cls")]
    return str(inspect.Signature(bare))


def members(cls):
    """The names of a class's public members, less those that the entry of a base class shows."""
    if cls in MEMBERS:
        return MEMBERS[cls]
    if issubclass(cls, kw.kernels.Kernel | kw.solvers.Solver):
        return []
    shown_above = Regressor.__mro__ if Regressor in cls.__mro__[1:] else ()
    owners = [base for base in cls.__mro__ if base.__module__.startswith("kernwise") and base not in shown_above]
    found = {
        name: None
        for owner in owners
        for name, value in vars(owner).items()
        if isinstance(value, property | cached_property | classmethod) or inspect.isfunction(value)
    }
    return [
        name for name in found if name == "__call__" or not (name[0] == "_" or name in INTERNAL or "_request" in name)
    ]


def describe(name, item):
    short = name.rpartition(".")[2]
    yield f"### {short}"
    # A bare name is a class that users receive and do not make.
    if short != name and not (inspect.isclass(item) and (issubclass(item, Exception) or item is kw.kernels.Kernel)):
        yield f"`{name}{arguments(item)}`"
    yield from docstring(name, item)
    for member in members(item) if inspect.isclass(item) else []:
        value = getattr(item, member)
        yield f"**`{short}.{member}{arguments(value) if callable(value) else ''}`**"
        yield from docstring(f"{short}.{member}", value)


def page():
    blocks = [INTRODUCTION, " · ".join(f"[{title}](#{title.lower().replace(' ', '-')})" for title in SECTIONS)]
    for title, items in SECTIONS.items():
        blocks += [f"## {title}", *(block for name, item in items for block in describe(name, item))]
    return "\n\n".join(blocks) + "\n"


def model_file_page():
    """model-file.md, with its last section written anew."""
    blocks = [FORMAT_PATH.read_text(encoding="utf-8").partition(KINDS_START)[0] + KINDS_START]
    for title, kinds in schema.SECTIONS.items():
        rows = ["| Kind | Role | Meaning | Fields |", "|---|---|---|---|"]
        for kind in kinds:
            fields = ", ".join(f"`{name}: {wanted}`" for name, wanted in kind.fields.items()).replace("|", "\\|")
            rows.append(f"| `{kind.tag}` | {kind.role if kind.role != kind.tag else ''} | {kind.meaning} | {fields} |")
        blocks += [f"### {title}", "\n".join(rows)]
    return "\n\n".join(blocks) + "\n"


if __name__ == "__main__":
    FORMAT_PATH.write_text(model_file_page(), encoding="utf-8")
    PATH.write_text(page(), encoding="utf-8")
