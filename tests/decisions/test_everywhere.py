"""Each kind of decision, through every job and the shell."""

import pickle
from functools import cache

import numpy as np
import polars as pl
import pytest

import shiftcert
from shiftcert.cli import main
from tests.decisions.kinds import KINDS, LABELS, draw, unlabelled

SOURCE, LATER = draw(1500, 0), draw(3000, 1, target=True)
TARGET = unlabelled(LATER)
pytestmark = pytest.mark.parametrize("kind", KINDS)


@cache
def certified(kind):
    cert = shiftcert.certify(SOURCE, TARGET, weights="w", features=["x"], **KINDS[kind])
    assert cert.certified, cert.reason
    return cert


def test_saving_and_the_report(kind, tmp_path):
    cert = certified(kind)
    cert.save(tmp_path / "cert.json")
    for again in (shiftcert.load(tmp_path / "cert.json"), pickle.loads(pickle.dumps(cert))):
        assert again == cert
        assert np.array_equal(again.predict(TARGET), cert.predict(TARGET))
    assert len(pl.DataFrame(cert.curve)) == len(cert.candidates)
    assert cert.risks[0].title in cert.report()
    assert cert.risks[0].title in cert._repr_html_()


def test_a_refusal_is_reported(kind):
    cert = shiftcert.certify(draw(12, 0), TARGET, weights="w", features=["x"], **KINDS[kind])
    assert not cert.certified
    assert cert.risks[0].title in cert.report()


def test_the_shell_certifies_and_applies(kind, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    pl.DataFrame(SOURCE).write_parquet("source.parquet")
    pl.DataFrame(TARGET).write_parquet("target.parquet")
    words = ["certify", "source.parquet", "target.parquet", "--weights", "w", "--features", "x"]
    for name, given in KINDS[kind].items():
        parts = [f"{key}={level}" for key, level in given.items()] if name == "at_most" else np.ravel(given)
        words += [f"--{name.replace('_', '-')}", *[",".join(map(str, parts))] * (given is not True)]
    assert main([*words, "--out", "cert.json"]) == 0
    assert certified(kind).verdict in " ".join(capsys.readouterr().out.split())
    assert main(["apply", "cert.json", "target.parquet", "--out", "out.csv"]) == 0
    cert, written = certified(kind), pl.read_csv("out.csv")
    for name, column in cert.rule.as_columns(cert.predict(TARGET)).items():
        assert written[name].to_list() == column.tolist()


@pytest.mark.slow
def test_drift_from_domains_and_sample_weights(kind):
    source = SOURCE | {"month": np.arange(1500) % 4, "stands_for": 1 + SOURCE["label"] / 10}
    options = {"features": ["x", "sd"], "domain": "month", "sample_weight": "stands_for"}
    cert = shiftcert.certify(source, TARGET, **options, **KINDS[kind])
    assert (cert.certified, cert.drift.origin) == (True, "measured")
    assert not shiftcert.monitor(cert, LATER).alarm


@pytest.mark.slow
def test_an_audit_and_its_record(kind, tmp_path):
    audit = shiftcert.audit(SOURCE, TARGET, budget=500, **KINDS[kind])
    audit.save(tmp_path / "audit.json")
    labels = {name: column[audit.rows] for name, column in LATER.items()}
    cert = audit.certify(labels)
    assert cert.certified, cert.reason
    assert shiftcert.load_audit(tmp_path / "audit.json", TARGET).certify(labels).risks == cert.risks
    assert {risk.claim for risk in cert.risks} == {risk.claim for risk in certified(kind).risks}
    assert not shiftcert.monitor(cert, draw(3000, 2, target=True)).alarm


def test_the_monitor_asks_for_rows(kind):
    cert, batch = certified(kind), draw(2000, 2, target=True)
    shown = {name: column for name, column in batch.items() if name not in LABELS}
    state = shiftcert.monitor(cert, shown, budget=400)
    labels = {name: column[list(state.to_label)] for name, column in batch.items()}
    state = shiftcert.monitor(cert, shown, labels=labels, state=state)
    assert not state.alarm
    whole = shiftcert.monitor(cert, batch).risks
    assert [risk.estimate for risk in state.risks] == pytest.approx([r.estimate for r in whole], abs=0.15)


def test_a_backtest_judges_by_the_true_risks(kind):
    options = {"tilt": "x", "strength": 1e-9, "methods": ["ltt"], "sizes": [1200], "draws": 2}
    found = shiftcert.backtest(LATER, n_target=100, features=["x"], **options, **KINDS[kind])
    claims = certified(kind).risks
    assert set(found.risks) == {risk.label for risk in claims}
    record = found.draws[0]
    assert record.certified
    assert not record.violated
    if not isinstance(record.threshold, dict):
        again = shiftcert.certify(LATER, **KINDS[kind] | {"thresholds": np.ravel(record.threshold)})
        assert record.risks == pytest.approx([risk.estimate for risk in again.risks])
