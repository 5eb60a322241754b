"""What only a real process shows: imports, pipes, signals and a full disk."""

import signal
import subprocess
import sys

import pytest

COMMAND = [sys.executable, "-m", "kernwise"]
PIPES = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "encoding": "utf-8"}


def after(setup):
    """Return the command line, with some Python run before it."""
    return [sys.executable, "-c", f"{setup}\nfrom kernwise.cli import main\nmain()"]


@pytest.mark.parametrize("arguments", [["--help"], ["fit", "--help"]])
def test_help_imports_nothing_heavy(arguments):
    done = subprocess.run(
        [sys.executable, "-X", "importtime", *COMMAND[1:], *arguments], capture_output=True, text=True
    )
    imported = {line.split("|")[-1].strip() for line in done.stderr.splitlines()}
    assert "Usage: kernwise" in done.stdout
    assert "cyclopts" in imported
    assert not imported & {"torch", "numpy", "pyarrow", "matplotlib"}


def test_standard_input_and_a_closed_pipe(saved):
    with subprocess.Popen([*COMMAND, "predict", saved / "model", "-"], **PIPES) as process:
        process.stdin.write("area,town,dust\n" + "80,Lyon,0\n" * 5000)
        process.stdin.close()
        assert process.stdout.readline() == "area,town,dust,mean,std,lower,upper,outside\n"
        process.stdout.close()
        assert process.stderr.read() == "Read 5,000 rows and 3 columns from standard input.\n"
    assert process.returncode == 141


@pytest.mark.parametrize(
    ("setup", "status", "message"),
    [
        ("import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (8000, 8000))", 1, "out.csv: File too large"),
        ("import os, signal; os.fsync = lambda _: signal.raise_signal(signal.SIGINT)", 128 + signal.SIGINT, ""),
    ],
    ids=["full disk", "ctrl-c"],
)
def test_interrupted_write_leaves_the_old_file_and_no_traceback(saved, tmp_path, setup, status, message):
    out = tmp_path / "out.csv"
    out.write_text("earlier")
    command = [*after(setup), "predict", saved / "model", saved / "test.csv", "--out", out]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == status
    assert message in done.stderr
    assert "Traceback" not in done.stderr
    assert (list(tmp_path.iterdir()), out.read_text()) == ([out], "earlier")


@pytest.mark.parametrize(
    ("arguments", "needless"),
    [
        ("evaluate model test.csv", {"torch", "narwhals", "scipy.linalg", "scipy.special", "rich"}),
        ("fit train.csv --target price --model gp --out {}", {"scipy.stats", "scipy.signal"}),
    ],
)
def test_a_command_imports_only_what_it_needs(saved, tmp_path, arguments, needless):
    code = "import sys; from kernwise.cli import run; assert run(sys.argv[1:]) == 0; print(*sys.modules)"
    words = [word.format(tmp_path / "model") for word in arguments.split()]
    done = subprocess.run([sys.executable, "-c", code, *words], capture_output=True, text=True, check=True, cwd=saved)
    imported = set(done.stdout.splitlines()[-1].split())
    assert "kernwise.prediction" in imported
    assert not imported & {"sklearn", "matplotlib", "torch._dynamo", "kernwise.stats", *needless}
