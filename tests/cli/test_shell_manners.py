"""Bad input, odd terminals and failing disks."""

import io
import os
import subprocess
import sys
import threading
import warnings
from pathlib import Path

import numpy as np
import pytest

import shiftcert
from shiftcert.cli import COMMANDS, console
from shiftcert.cli.flags import in_shell_terms

PLAIN = "certify source.csv --at-most fpr=0.1"


def process(line, before="", **options):
    """Run `python -m shiftcert` in a process of its own, after the statements in `before`."""
    script = f"import runpy, sys\n{before}\nrunpy.run_module('shiftcert', run_name='__main__')"
    options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True} | options
    return subprocess.run([sys.executable, "-c", script, *line.split()], check=False, **options)


def folder():
    return {path.name: path.read_bytes() for path in Path().iterdir()}


@pytest.mark.parametrize("name", COMMANDS)
def test_each_command_is_listed_and_has_help(shell, name):
    done = shell(f"{name} --help")
    assert (done.status, done.err) == (0, "")
    assert f"Usage: shiftcert {name}" in done.out
    assert f" {name} " in shell("--help").out == shell("").out


def test_version(shell):
    assert shell("--version").out == f"{shiftcert.__version__}\n"


@pytest.mark.parametrize(
    ("line", "unloaded"),
    [("--help", {"numpy", "cyclopts", "rich"}), ("certify --help", {"numpy", "pyarrow"})],
)
def test_help_loads_nothing_heavy(line, unloaded):
    done = process(line, "import atexit; atexit.register(lambda: print(*sys.modules, file=sys.stderr))")
    assert done.returncode == 0
    assert "shiftcert.cli" in done.stderr.split()
    assert not unloaded & set(done.stderr.split())


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("certfy", "no command 'certfy'"),
        ("certify", "SOURCE"),
        ("certify source.csv", "as in --at-most fpr=0.05."),
        ("certify absent.csv --at-most fpr=0.1", "'absent.csv' does not exist"),
        ("certify source.csv source.csv --at-most fpr=0.1", "the same rows"),
        ("certify source.csv --atmost fpr=0.1", "--atmost"),
        ("certify source.csv --at-most fpr", "--at-most fpr=0.05"),
        ("certify source.csv --at-most fpr=5%", "'5%'"),
        ("certify source.csv --at-most fpr=0,05", "decimal point"),
        ("certify source.csv --at-most fpr=nan", "strictly between"),
        ("certify source.csv --at-most recall=0.8", "in --at-least."),
        ("certify source.csv --at-most loss=0.1", "--loss 'loss_*'"),
        (f"{PLAIN} --at-most fpr=0.2", "two levels"),
        (f"{PLAIN} --confidence 95", "--confidence is 95"),
        (f"{PLAIN} --seed one", "--seed"),
        (f"{PLAIN} --seed -1", "--seed is -1"),
        (f"{PLAIN} --score scor", "Name the right one with --score."),
        (f"{PLAIN} --per-group", "--per-group has no meaning without --by."),
        (f"{PLAIN} --method ltt-iw", "--method 'ltt-iw' corrects"),
        (f"{PLAIN} --weight-model tree", "--weight-model is 'tree'. It must be one of classifier"),
        (f"{PLAIN} --outcome-model tree", "logistic, boosting, forest"),
        (f"{PLAIN} --thresholds 0:1", "LOW:HIGH:COUNT"),
        (f"{PLAIN} --thresholds 0:1:0.1", "LOW:HIGH:COUNT"),
        (f"{PLAIN} --thresholds 0:1:1e12", "LOW:HIGH:COUNT"),
        (f"{PLAIN} --thresholds nan", "--thresholds holds NaN"),
        (f"{PLAIN} --loss score", "--at-most loss=0.1"),
        (f"{PLAIN} --encoding none", "not 'none' text"),
        ("apply source.csv target.csv --out decided.csv", "not JSON"),
        ("apply cert.json target.csv", "--out"),
        ("demo --seed -1", "--seed is -1"),
    ],
)
def test_bad_input_is_one_line_and_status_2(shell, fraud, line, expected):
    done = shell(line)
    assert (done.status, done.out, done.err.count("\n")) == (2, "", 1)
    assert expected in done.err


@pytest.mark.parametrize(
    ("message", "expected"),
    [
        ("Choose fewer with features=, such as these.", "Choose fewer with --features, such as these."),
        ('Use VFKMM (weight_model="vfkmm"), then.', 'Use VFKMM (--weight-model "vfkmm"), then.'),
        (
            "With weight_bins=3, the source's weights fail.",
            "With --weight-bins 3, the source's weights fail.",
        ),
        ("score='s_*' (--score) matches 0.", "--score 's_*' matches 0."),
        ("method='ltt' has no option folds.", "--method 'ltt' has no option --folds."),
        ("The source's column 'a p_value b' has 'seed=3'.", None),
        ("Cannot read data/label=1/p_value.csv or weight_bins.csv.", None),
    ],
)
def test_messages_name_flags_and_leave_the_users_words(message, expected):
    assert in_shell_terms(message) == (expected or message)


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        (f"{PLAIN} --out ./source.csv", "would overwrite an input"),
        (f"{PLAIN} --report link.html", "would overwrite an input"),
        (f"{PLAIN} --out twin.json", "would overwrite an input"),
        ("certify sou*.csv --at-most fpr=0.1 --out source.csv", "would overwrite an input"),
        (f"{PLAIN} target.csv --out target.csv", "would overwrite an input"),
        (f"{PLAIN} --out a --report ./a", "would overwrite the file of --out"),
        (f"{PLAIN} --report absent/report.html", "cannot be written"),
        (f"{PLAIN} --out source.csv/cert.json", "cannot be written"),
        (f"{PLAIN} --out {'long' * 100}", "cannot be written"),
        (f"{PLAIN} --out .", "is a folder"),
    ],
)
def test_outputs_are_checked_before_the_work(shell, fraud, monkeypatch, line, expected):
    monkeypatch.setattr(shiftcert, "certify", lambda *_, **__: pytest.fail("The work began."))
    os.symlink("source.csv", "link.html")
    os.link("source.csv", "twin.json")
    before, done = folder(), shell(line)
    assert done.status == 2
    assert expected in done.err
    assert folder() == before


def test_a_users_text_is_neither_markup_nor_an_escape(shell, save):
    name, group = "[bold]s[/x]:smile:", "[/red]\x1b[2J"
    save("rows.csv", {name: np.linspace(0, 1, 200), "label": [0] * 190 + [1] * 10, "g": [group] * 200})
    done = shell("certify rows.csv --at-most fpr=0.1 --by g --per-group --score", name)
    assert name in done.out
    assert r"Threshold for [/red]\x1b[2J" in done.out
    assert "\x1b" not in done.out + shell("certify rows.csv --at-most fpr=0.1", f"--{group}").err


def test_a_warning_goes_to_standard_error(shell, fraud, monkeypatch):
    def warn_first(*given, certify=shiftcert.certify, **keywords):
        warnings.warn("The solver\nis slow.", stacklevel=1)
        return certify(*given, **keywords)

    monkeypatch.setattr(shiftcert, "certify", warn_first)
    done = shell(f"{PLAIN} --json")
    assert done.json["certified"]
    assert done.err == "Warning: The solver is slow.\n"


class Terminal(io.StringIO):
    def __init__(self):
        super().__init__()
        self.shown = threading.Event()

    def isatty(self):
        return True

    def write(self, words):
        if "[b]Reading" in words:
            self.shown.set()
        return super().write(words)


def test_progress_shows_on_a_terminal_once_the_work_is_long(monkeypatch):
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setattr(sys, "stderr", terminal := Terminal())
    monkeypatch.setattr(console, "QUIET_SECONDS", 600)
    with console.working() as progress:
        progress("[b]Reading")
    assert terminal.getvalue() == ""
    monkeypatch.setattr(console, "QUIET_SECONDS", 0)
    with console.working() as progress:
        progress("[b]Reading")
        assert terminal.shown.wait(60)


def test_an_ascii_terminal(shell, save):
    save("source.csv", {"scoré": np.linspace(0, 1, 200), "label": [0] * 190 + [1] * 10})
    done = process(f"{PLAIN} --score scoré", env=os.environ | {"PYTHONIOENCODING": "ascii"})
    assert (done.returncode, done.stderr) == (0, "")
    assert r"scor\xe9 >= " in done.stdout


@pytest.mark.parametrize("line", ["--help", "certify --help", f"{PLAIN} --json"])
def test_a_reader_that_has_left(shell, fraud, line):
    reader, writer = os.pipe()
    os.close(reader)
    with open(writer, "wb") as pipe:
        done = process(line, stdout=pipe)
    assert (done.returncode, done.stderr) == (141, "")


@pytest.mark.skipif(not os.path.exists("/dev/full"), reason="needs a device that is always full")
def test_standard_output_on_a_full_disk(shell, fraud):
    with open("/dev/full", "wb") as full:
        done = process(PLAIN, stdout=full)
    assert (done.returncode, done.stderr.count("\n")) == (2, 1)
    assert "No space left" in done.stderr


FULL_DISK = "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (2000, 2000))"
CTRL_C = """import os, signal
signal.signal(signal.SIGINT, signal.default_int_handler)
os.fsync = lambda file: signal.raise_signal(signal.SIGINT)"""


@pytest.mark.slow
@pytest.mark.parametrize("line", [f"{PLAIN} --out cert.json", "apply cert.json target.csv --out decided.csv"])
@pytest.mark.parametrize(("trouble", "status"), [(FULL_DISK, 2), (CTRL_C, 130)], ids=["full disk", "Ctrl-C"])
def test_trouble_while_writing_leaves_earlier_outputs_whole(shell, fraud, line, trouble, status):
    shell("certify source.csv --at-most fpr=0.2 --out cert.json")
    Path("decided.csv").write_text("earlier")
    before, done = folder(), process(line, f"sys.dont_write_bytecode = True\n{trouble}")
    assert (done.returncode, done.stdout, done.stderr.count("\n")) == (status, "", 1)
    assert folder() == before
