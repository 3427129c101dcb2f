"""`shiftcert certify` gives what `shiftcert.certify` gives, and says it plainly."""

import re
from dataclasses import fields
from pathlib import Path

import numpy as np
import pytest
from scipy.special import softmax
from sklearn.linear_model import LogisticRegression

import shiftcert
from shiftcert.cli.options import CertifyOptions
from shiftcert.methods import METHODS
from shiftcert.methods.p_values import P_VALUES
from shiftcert.rules.risks import AT_LEAST, AT_MOST
from shiftcert.settings import SELECTIONS, Settings

KNOWN = "certify source.csv target.csv --at-most fpr=0.1 --weights weight --weight-bound 3"


def test_every_setting_has_a_flag_with_the_same_default(shell):
    words = set(re.findall(r"[\w-]+", shell("certify --help").out))
    assert {f"--{field.name.replace('_', '-')}" for field in fields(Settings)} <= words
    assert {*METHODS, *P_VALUES, *SELECTIONS, *AT_MOST, *AT_LEAST} <= words
    assert CertifyOptions().keywords() == {}


@pytest.mark.parametrize(
    ("flags", "keywords"),
    [
        ("--at-most fpr=0.05,fnr=.5 --at-most=fdr=0.3", {"at_most": {"fpr": 0.05, "fnr": 0.5, "fdr": 0.3}}),
        ("--at-least recall=0.8 --confidence 0.9", {"at_least": {"recall": 0.8}, "confidence": 0.9}),
        (r"--features a,b --features c\,d --ignore e", {"features": ["a", "b", "c,d"], "ignore": ("e",)}),
        ("--thresholds 0.1,0.2 --thresholds -1:1:3", {"thresholds": [0.1, 0.2, -1, 0, 1]}),
        ("--thresholds 0:1:11", {"thresholds": [i / 10 for i in range(11)]}),
        ("--score p,q --positive -1", {"score": "p,q", "positive": "-1"}),
        ("--score lo --score hi", {"score": ("lo", "hi")}),
        ("--features [x] --by g --per-group", {"features": ["[x]"], "by": "g", "per_group": True}),
    ],
)
def test_flags_become_arguments(shell, monkeypatch, flags, keywords):
    seen = {}

    def record(source, target, progress, **given):
        seen.update(given)
        raise shiftcert.InputError("Seen.")

    monkeypatch.setattr(shiftcert, "certify", record)
    assert shell(f"certify source.csv {flags}").err == "Error: Seen.\n"
    assert seen == keywords


@pytest.mark.parametrize("method", METHODS)
def test_each_method_prints_the_librarys_certificate_alone(shell, fraud, method):
    done = shell(f"{KNOWN} --method {method} --json --out cert.json")
    expected = shiftcert.certify(
        *fraud, at_most={"fpr": 0.1}, weights="weight", weight_bound=3, method=method
    )
    assert (done.status, done.err) == (0, "")
    assert done.json["certified"]
    assert done.json["threshold"] == expected.threshold == shiftcert.load("cert.json").threshold
    assert done.out == Path("cert.json").read_text()


@pytest.mark.parametrize(
    ("flag", "name", "recorded"),
    [
        ("weight_model", "vfkmm", "vfkmm"),
        ("weight_model", "boosting", "HistGradientBoostingClassifier"),
        ("outcome_model", "forest", "RandomForestClassifier"),
    ],
)
def test_models_by_their_short_names(shell, fraud, flag, name, recorded):
    line = "certify source.csv target.csv --at-most fpr=0.1 --features score,age --folds 2 --json"
    done = shell(line, f"--{flag.replace('_', '-')}", name)
    assert done.status == 0
    assert dict(done.json["provenance"]["settings"])[flag].startswith(recorded)


def test_a_short_name_is_the_scikit_learn_model(shell, fraud):
    done = shell(
        "certify source.csv target.csv --at-most fpr=0.1 --ignore weight --weight-model logistic --json"
    )
    model = LogisticRegression(max_iter=1000)
    expected = shiftcert.certify(*fraud, at_most={"fpr": 0.1}, ignore="weight", weight_model=model)
    assert done.json["threshold"] == expected.threshold


@pytest.fixture
def every_rule(save):
    rng, n = np.random.default_rng(0), 600
    chances, middle = softmax(3 * rng.normal(size=(n, 3)), axis=1), rng.normal(size=n)
    rows = {f"score_{name}": chances[:, j] for j, name in enumerate("abc")}
    rows |= {f"has_{name}": rng.random(n) < chances[:, j] for j, name in enumerate("abc")}
    rows |= {
        "label": np.array(list("abc"))[(rng.random((n, 1)) > chances.cumsum(axis=1)[:, :2]).sum(axis=1)],
        "y": middle + rng.normal(size=n),
        **{"mid": middle, "lo": middle - 1, "hi": middle + 1, "sd": rng.uniform(1, 2, n)},
        "group": rng.choice(["north", "south"], n),
    }
    save("rows.parquet", rows)
    return rows


@pytest.mark.parametrize(
    ("risk", "flags", "keywords"),
    [
        ("fnr", "--score score_a --label has_a", {"score": "score_a", "label": "has_a"}),
        ("miscoverage", "--score score_*", {"score": "score_*"}),
        ("miscoverage", "--by group --per-group", {"by": "group", "per_group": True}),
        ("miscoverage", "--by label", {"by": "label"}),
        ("multilabel_fnr", "--label has_*", {"label": "has_*"}),
        ("selective_error", "", {}),
        ("interval_miscoverage", "--label y --score lo --score hi", {"label": "y", "score": ["lo", "hi"]}),
        (
            "interval_miscoverage",
            "--label y --score mid --spread sd",
            {"label": "y", "score": "mid", "spread": "sd"},
        ),
    ],
)
def test_each_rule_is_certified_and_applied(shell, every_rule, risk, flags, keywords):
    done = shell(f"certify rows.parquet --at-most {risk}=0.15 {flags} --out cert.json")
    expected = shiftcert.certify(every_rule, at_most={risk: 0.15}, **keywords)
    assert done.status == 0
    assert shiftcert.load("cert.json").threshold == expected.threshold
    assert expected.verdict in done.words
    assert shell("apply cert.json rows.parquet --out decided.csv").status == 0
    assert len(Path("decided.csv").read_text().splitlines()) == 601


def test_own_loss_from_columns(shell, save):
    counts = np.arange(400) < 300
    losses = {f"loss_{k}": np.where(counts, 2.0 * (np.arange(400) < 30 * k) - 1, 1) for k in (1, 2, 5)}
    save("rows.csv", losses | {"counts": counts})
    line = "certify rows.csv --loss loss_* --loss-bounds -1 1 --monotone --at-most loss=-0.4"
    done = shell(f"{line} --event counts --out cert.json")
    assert done.status == 0
    assert shiftcert.load("cert.json").threshold == "2"
    assert "loss at most -0.4 -0.6" in done.words
    assert shell(line).status == 3
    assert "within --loss-bounds (0.0, 1.0)" in shell("certify rows.csv --loss loss_* --at-most loss=0.3").err
    assert "your own loss cannot decide" in shell("apply cert.json rows.csv --out decided.csv").err


def test_the_summary_holds_each_figure(shell, fraud):
    done, cert = shell(f"{KNOWN} --max-target-rows 800 --out cert.json"), shiftcert.load("cert.json")
    (risk,), at = cert.risks, cert.chosen[0][1]
    assert f"\nThreshold  {cert.threshold!r}\n" in done.out
    for expected in (
        f"Certified. {cert.verdict}",
        f"false positive rate at most 10% {100 * risk.estimate:.3g}% at most {100 * risk.bound:.3g}%",
        f"Flag rate {100 * cert.prices[0].values[at]:.3g}%",
        f"Would have chosen {cert.candidates[cert.shift.naive]!r}",
        "1,500 of 1,500 source rows, 800 of 1,000 target rows",
        f"Effective sample size {cert.effective_sample_size:,.0f}",
        "Not covered",
        cert.guarantee.capitalize(),
        *cert.assumptions,
    ):
        assert expected in done.words


def test_a_refusal_is_status_3_and_is_saved(shell, save):
    save("few.csv", {"score": np.linspace(0, 1, 41), "label": [0] * 40 + [1]})
    done = shell("certify few.csv --at-most fpr=0.05 --json --out cert.json")
    assert (done.status, done.err) == (3, "")
    assert (done.json["certified"], done.json["threshold"]) == (False, None)
    assert done.json["reason"] in shell("certify few.csv --at-most fpr=0.05").words
    applied = shell("apply cert.json few.csv --out decided.csv")
    assert applied.status == 3
    assert done.json["reason"] in applied.err
    assert not Path("decided.csv").exists()


def test_report(shell, fraud):
    assert shell(f"{KNOWN} --json --report report.html").json["certified"]
    assert "<html" in Path("report.html").read_text(encoding="utf-8")


@pytest.mark.slow
def test_a_cluster_gives_the_serial_result(shell, fraud, dask_cluster):
    line = "certify source.csv target.csv --at-most fpr=0.1 --features age --weight-model logistic --json"
    assert shell(line, "--scheduler", dask_cluster.scheduler_address).out == shell(line).out
    assert dask_cluster.scheduler.n_tasks > 0
