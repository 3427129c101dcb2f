import re
from pathlib import Path

import polars as pl

import shiftcert
from shiftcert.synthetic import FraudShift


def test_the_demo_shows_the_truth_and_its_next_steps_run(shell):
    done = shell("demo --out new/demo")
    naive, certified = map(float, re.search(r"Threshold (\S+) (\S+)", done.words).groups())
    rates = FraudShift().true_risk([naive, certified])
    assert done.status == 0
    assert rates[0] > 0.08
    assert 0.035 < rates[1] <= 0.05
    assert f"True false positive rate {100 * rates[0]:.3g}% {100 * rates[1]:.3g}%" in done.words

    steps = re.findall(r"^  shiftcert (.*)", done.out, re.MULTILINE)
    assert [shell(step).status for step in steps] == [0, 0]
    assert shiftcert.load("new/demo/cert.json").threshold == certified
    target, labelled, decided = (pl.read_csv(f"new/demo/{n}.csv") for n in ("target", "labelled", "decided"))
    assert labelled.columns == [*target.columns, "label"]
    assert decided.equals(target.with_columns(decision=pl.col("score") >= certified))
    assert shell("demo --out new/demo").out == done.out


def test_the_demo_never_overwrites_other_data(shell):
    Path("target.csv").write_text("mine")
    assert "already holds other data" in shell("demo --out .").err
    assert "cannot be made a folder" in shell("demo --out target.csv").err
    assert {path.name: path.read_text() for path in Path().iterdir()} == {"target.csv": "mine"}
