"""The manual's code runs word for word, and what it says of the source is true."""

import math
import re
import runpy
import shlex
import shutil
import sys
from itertools import takewhile
from pathlib import Path

import gpytorch
import numpy as np
import pytest
import torch
from matplotlib import pyplot
from sklearn.gaussian_process import kernels as sklearn_kernels

import kernwise as kw
from kernwise.cli import run

ROOT = Path(__file__).parent.parent
PAGES = {page.name: page for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]}
# CI itself runs make and pip, and tests/scale runs torchrun.
RUN_ELSEWHERE = ("make", "pip", "torchrun")


def text(page):
    return PAGES[page].read_text(encoding="utf-8")


def code_blocks(page):
    return re.findall(r"^```(python|sh)\n(.*?)^```", text(page), re.DOTALL | re.MULTILINE)


def table_rows(page, heading):
    section = text(page).split(f"\n## {heading}\n")[1].split("\n## ")[0]
    rows = [[cell.strip() for cell in line.split(" |")[:-1]] for line in re.findall(r"^\| (.*)", section, re.MULTILINE)]
    assert len(rows) > 1
    return rows[1:]


def run_line(line):
    """Run a line of shell in this process, which spares its start-up. A comment may give another exit status than 0."""
    program, *arguments = shlex.split(line, comments=True)
    if program == "python":
        runpy.run_path(*arguments)
    elif program not in RUN_ELSEWHERE:
        assert program == "kernwise"
        with pytest.raises(SystemExit) as ending:
            sys.exit(run(list(takewhile(lambda word: word != ">", arguments))))
        assert ending.value.code == int(line.partition("# exits with")[2] or 0), line


@pytest.mark.parametrize("page", [page for page in PAGES if code_blocks(page)])
def test_the_code_runs_word_for_word(page, tmp_path, monkeypatch):
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    monkeypatch.chdir(tmp_path)
    names = {"__name__": "__main__"}
    for language, block in code_blocks(page):
        if language == "python":
            exec(block, names)
        else:
            for line in block.replace("\\\n", "").splitlines():
                run_line(line)
    pyplot.close("all")
    if hasattr(names.get("model"), "score"):
        assert names["model"].score(names["X"], names["y"]) > 0.4


@pytest.mark.parametrize("page", PAGES)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", text(page)):
        target = PAGES[page].parent / path if path else PAGES[page]
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(encoding="utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]


def test_the_readme_lists_every_page():
    assert [page for page in PAGES if f"](docs/{page})" not in text("README.md")] == ["README.md"]


def test_the_reference_is_current_and_complete():
    page = runpy.run_path(str(ROOT / "docs/make_reference.py"))["page"]()
    assert page == text("reference.md"), "a docstring or a signature has changed: run `make reference`"
    assert [name for name in kw.__all__ if f"`kw.{name}" not in page and f"### {name}\n" not in page] == []


def test_the_model_file_page_has_the_whole_schema():
    page = runpy.run_path(str(ROOT / "docs/make_reference.py"))["model_file_page"]()
    assert page == text("model-file.md"), "the schema has changed: run `make reference`"


def test_each_symbol_has_its_name_in_the_source():
    for *_, names, file in table_rows("methods.md", "Symbols"):
        source = (ROOT / "src/kernwise" / file.strip("`")).read_text(encoding="utf-8")
        assert [name for name in re.findall(r"[`.](\w+)", names) if not re.search(rf"\b{name}\b", source)] == [], file


@pytest.mark.parametrize("heading", ["One fit", "One prediction"])
def test_each_step_names_its_files(heading):
    for _, files, _ in table_rows("architecture.md", heading):
        assert [file for file in re.findall(r"`(.*?)`", files) if not (ROOT / "src/kernwise" / file).exists()] == []


def test_the_kernels_in_a_row_agree():
    x = np.linspace(0, 2, 7)[:, None]
    values = {"l": 0.7, "c": 1.5, "a": 2.0, "p": 0.9, "f": 1.2, "s": 0.3, "pi": math.pi}
    for ours, theirs, torchs in ([cell.strip("`") for cell in row] for row in table_rows("migrating.md", "Kernels")):
        matrix = eval(ours, vars(kw.kernels) | values)(x)
        other = eval(torchs, vars(gpytorch.kernels) | values).double()(torch.tensor(x)).to_dense()
        np.testing.assert_allclose(matrix, other.detach(), atol=1e-5, err_msg=torchs)
        if theirs:
            np.testing.assert_allclose(matrix, eval(theirs, vars(sklearn_kernels) | values)(x), atol=1e-12)
