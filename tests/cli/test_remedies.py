"""Every remedy that an error or a note offers is tried, in the interface that offered it."""

import ast
import re
import shlex
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import kernwise as kw
from kernwise.cli import run

N = 40
RNG = np.random.default_rng(0)
V, W = RNG.uniform(10, 90, (2, N)).round(2)
Y = (V + W + RNG.normal(size=N)).round(2)
DAYS = pd.date_range("2021-01-13", periods=N, freq="11D")
CLEAN = pd.DataFrame({"v": V.astype(str), "w": W, "y": Y})
DATED = CLEAN.assign(v=DAYS.strftime("%Y-%m-%d"))
TIMED = CLEAN.assign(v=[f"{i % 24}:{i:02}" for i in range(N)])


def starting(frame, *cells, column="v"):
    return frame.assign(**{column: [*cells, *frame[column].astype(str)[len(cells) :]]})


# Each faulty table, and a sound one to train on or to compare with.
CELLS = {
    "a word": (starting(CLEAN, "1", "2", "no reading"), CLEAN),
    "several words": (starting(CLEAN, "1", "2", "it's lost", "-void-"), CLEAN),
    "a word in the target": (starting(CLEAN, "1", "2", "void", column="y"), CLEAN),
    "a bound": (starting(CLEAN, "1", "2", "<5"), CLEAN),
    "a unit": (starting(CLEAN, "1", "2", "5 kg"), CLEAN),
    "infinity": (starting(CLEAN, "1", "inf", "-inf"), CLEAN),
    "a code": (starting(CLEAN, *["-200"] * 4), CLEAN),
    "a code in the target": (starting(CLEAN, *["-9999"] * 4, column="y"), CLEAN),
    "a mark": (CLEAN.assign(v=[f"{v:.3f}".replace(".", ",") for v in V + 0.001]), CLEAN.assign(v=V.round())),
    "another mark": (CLEAN.assign(v=["1,125", *(str(v).replace(".", ",") for v in V[1:])]), CLEAN),
    "an order": (CLEAN.assign(v=[f"{1 + i % 12}/{1 + i // 12}/2021" for i in range(N)]), DATED),
    "three orders": (CLEAN.assign(v=[f"11-{1 + i % 12:02}-{1 + i // 4:02}" for i in range(N)]), DATED),
    "another order": (CLEAN.assign(v=DAYS.strftime("%m/%d/%Y")), CLEAN.assign(v=DAYS.strftime("%d/%m/%Y"))),
    "no date": (starting(DATED, "2021-02-03", "soon"), DATED),
    "a date for none": (starting(DATED, "0001-01-01"), DATED),
    "no time": (starting(TIMED, "8:00", "noon"), TIMED),
}
TEXT = CLEAN.to_csv(index=False)
FILES = {
    "a total": f"{TEXT}{V.sum():.2f},{W.sum():.2f},{Y.sum():.2f}\n".encode(),
    "perhaps a total": f"{TEXT}{V.sum():.2f},5,7\n".encode(),
    "another code page": CLEAN.assign(town="Пермь").to_csv(index=False).encode("cp1251"),
}
COMMANDS = {
    "fit": "fit bad.csv --target y --model gp --kernel rbf --out new",
    "predict": "predict model bad.csv",
    "evaluate": "evaluate model bad.csv",
    "suggest": "suggest model bad.csv -n 2",
    "compare": "compare good.csv bad.csv --resamples 19",
    "depend": "depend bad.csv --x v --y y --resamples 19",
    "given": "depend bad.csv --x w --y y --given v",
    "discover": "discover bad.csv",
    "pairs": "pairs bad.csv --x v --y y",
}
CALLS = {
    "fit": lambda data, good, model, **options: kw.GPRegressor("rbf").fit(inputs(data), data["y"], **options),
    "fit a file": lambda data, good, model, **options: kw.GPRegressor("rbf").fit(chunked(data), "y", **options),
    "predict": lambda data, good, model: model.predict(data),
    "two samples": lambda data, good, model: kw.two_sample_test(good, data, n_resamples=19),
    "given": lambda data, good, model: kw.independence_test(data["w"], data["y"], inputs(data, "w")),
    "discover": lambda data, good, model: kw.discover(data),
}


def inputs(data, *others):
    return data[[name for name in getattr(data, "names", data) if name not in ("y", *others)]]


def chunked(data):
    return iter([data])


@pytest.fixture(scope="module")
def models():
    frames = {id(good): good for _, good in CELLS.values()}
    return {key: kw.GPRegressor("rbf").fit(inputs(good), good["y"]) for key, good in frames.items()}


@pytest.mark.filterwarnings("ignore:.* of the candidates are left out")
@pytest.mark.parametrize("fault", [*CELLS, *FILES])
def test_remedies_work_on_the_command_line(fault, models, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    bad, good = CELLS.get(fault, (None, CLEAN))
    Path("bad.csv").write_bytes(FILES[fault]) if bad is None else bad.to_csv("bad.csv", index=False)
    (good.assign(town="Пермь") if fault == "another code page" else good).to_csv("good.csv", index=False)
    models[id(good)].save("model")
    tried = 0
    for command in map(str.split, COMMANDS.values()):
        run(command)
        said = capsys.readouterr().err
        assert "kw." not in said
        for remedy in re.findall(r", pass (--.*?)\.(?= [A-Z]|\n)", said):
            assert run(command + shlex.split(remedy)) == 0, (command, remedy, capsys.readouterr().err)
            assert f"pass {remedy}" not in capsys.readouterr().err
            tried += 1
    assert tried


@pytest.mark.parametrize("fault", CELLS)
def test_remedies_work_in_python(fault, models):
    bad, good = CELLS[fault]
    tried = 0
    for name, call in CALLS.items():
        with warnings.catch_warnings(action="ignore", category=kw.LeftOutWarning):
            try:
                call(bad, good, models[id(good)])
            except ValueError as error:
                assert " --" not in str(error)
                for remedy in re.findall(r", pass (.*?)\.(?= [A-Z]|$)", str(error)):
                    tried += 1
                    if not remedy.startswith("the data as"):
                        call(bad, good, None, **eval(f"dict({remedy})"))
                    elif not (name == "given" and ".drop" in remedy):  # nothing would be given
                        mend = eval("lambda data: " + remedy.removeprefix("the data as ").replace("...", "data"))
                        call(mend(bad), mend(good), models[id(good)])
    assert tried


def test_remedies_for_a_file_s_layout_work_in_both(tmp_path, kernwise):
    with pd.ExcelWriter(tmp_path / "sheets.xlsx") as book:
        for name in ("first", "the second"):
            CLEAN.to_excel(book, sheet_name=name, index=False)
    rows = CLEAN.to_csv(index=False, header=False)
    files = {"short": f"a,b\n{rows}".encode(), "years": f"2001,2002,2003\n{rows}".encode(), **FILES}
    for name, content in files.items():
        (tmp_path / name).write_bytes(content)
    for name in [*files, "sheets.xlsx"]:
        try:
            said = " ".join(kw.read_table(name).notes)
        except ValueError as error:
            said = str(error)
        remedies = re.findall(r"kw\.read_table\(\.\.\., (.*?)\)\.", said)
        assert remedies, name
        for remedy in remedies:
            assert len(kw.read_table(name, **eval(f"dict({remedy})"))) >= N
    for name, status in (("short", 1), ("years", 0), ("sheets.xlsx", 0)):
        said = kernwise("compare", name, name, "--resamples", 19, status=status).err
        kernwise("compare", name, name, "--resamples", 19, *shlex.split(re.findall(r", pass (--.*)\.", said)[0]))


def test_no_message_below_the_commands_spells_an_option_itself():
    """A remedy that is written into a message would escape the tests above, and suit one interface only."""
    source = Path(kw.__file__).parent
    for path in source.rglob("*.py"):
        if not {"cli", "report"}.intersection(path.relative_to(source).parts):
            for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
                if isinstance(node, ast.Constant) and isinstance(node.value, str):
                    assert not re.search(r"\s--[a-z]{3}", node.value), (path, node.value)
