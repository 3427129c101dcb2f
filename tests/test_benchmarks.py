"""The benchmarks run from end to end on a few rows. No test depends on a time."""

import sys
from contextlib import redirect_stdout
from dataclasses import dataclass
from io import StringIO

import pytest

from benchmarks import data, interfaces, scaling, targets
from benchmarks.__main__ import GROUPS, show
from benchmarks.measure import Bench, Run
from shiftcert.cli import main

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="the benchmarks read Linux's /proc")

NATURAL = """
from types import SimpleNamespace
import polars, shiftcert
STUDIES = {"fraud": None}
def draw(*arguments):
    return [polars.DataFrame(each) for each in shiftcert.synthetic.FraudShift().draw(*arguments[:2])]
def cases(studies):
    return [SimpleNamespace(draw=draw, options={"at_most": {"fpr": 0.05}})]
"""


@dataclass(frozen=True)
class InThisProcess(Bench):
    """Does all the work once, without a process for each case."""

    def apart(self, function, *arguments):
        return function(*arguments)

    def time(self, case, rows, warm_up=None):
        return Run(1.0, 100.0, 50.0, case(rows)())

    def shell(self, *arguments):
        with redirect_stdout(StringIO()) as printed:
            assert main(list(map(str, arguments))) in (0, 3)
        return Run(1.0, 100.0, answer=printed.getvalue())


@pytest.mark.slow
@pytest.mark.parametrize("name", GROUPS)
def test_every_group_prints_a_whole_table(name, capsys, monkeypatch, tmp_path):
    monkeypatch.setitem(interfaces.BACKTEST, "draws", 1)
    (tmp_path / "natural.py").write_text(NATURAL)
    show(InThisProcess(scale=0, peers=False, natural=tmp_path), [name])
    table = [line for line in capsys.readouterr().out.splitlines() if line.startswith("|")]
    assert len(table) >= 3
    assert len({line.count("|") for line in table}) == 1


def test_a_case_in_its_own_process_gives_the_same_answer_and_shows_its_memory():
    case = data.Certify(data.fraud_scores, {"at_most": data.FPR}, target=False)
    run = Bench().time(case, 200_000)
    assert run.answer == case(200_000)()
    assert run.peak - run.idle > 3 * 8 * 200_000 / 1e6


@pytest.mark.parametrize(
    ("theirs", "peak", "result"),
    [
        (Run(100.0, 0, answer=0.3), 499, "met, same threshold"),
        (Run(99.0, 0, answer=0.3), 499, "**short**, same threshold"),
        (Run(100.0, 0, answer=0.3), 501, "**short**, same threshold"),
        (Run(100.0, 0, answer=0.4), 499, "met, **0.3 against 0.4**"),
    ],
)
def test_a_shortfall_or_a_disagreement_is_shown(theirs, peak, result):
    entry = targets.Entry("work", scaling.paths()[0][1], 100, megabytes=500, same=True)
    assert targets.compared(entry, Run(1.0, peak, answer=0.3), theirs)[-1] == result
