import dataclasses
import pickle

import numpy as np

from shiftcert import certify, load
from shiftcert.certificate import AuditFacts, DomainMiss, Drift
from shiftcert.cli.console import show
from shiftcert.cli.summary import summary

CERT = dataclasses.replace(
    certify({"score": np.linspace(0, 1, 200), "label": np.arange(200) > 180}, at_most={"fpr": 0.1}),
    warnings=("Recall is <1%.",),
    drift=Drift(1.5, "measured", 2.0, (DomainMiss("<May>", 1200, 1.25, 0.1),), ((1.0, 3), (9.0, None))),
    caveat="if the odds move by at most 1.5",
)


def test_warnings_come_first(capsys):
    show(*summary(CERT))
    assert capsys.readouterr().out.strip().startswith("Warning. Recall is <1%.")
    for page in (CERT.report(), CERT._repr_html_()):
        assert page.index("Recall is &lt;1%.") < page.index("Flag the rows")


def test_drift_is_stated_shown_and_kept(tmp_path):
    assert CERT.verdict.endswith("with 95% confidence, if the odds move by at most 1.5.")
    assert "&lt;May&gt;</th><td>1,200</td><td>1.25</td><td>1.03 to 1.52</td>" in CERT.report()
    CERT.save(tmp_path / "cert.json")
    assert load(tmp_path / "cert.json") == pickle.loads(pickle.dumps(CERT)) == CERT


def test_an_audit_is_not_described_as_a_source(capsys):
    facts = AuditFacts("a", 300, 210, 200, 1, 2, in_hand=False, source=None)
    cert = dataclasses.replace(CERT, audit=facts, drift=None, population="target", assumptions=())
    show(*summary(cert))
    for text in (capsys.readouterr().out, cert.report()):
        assert "asked for 210 target rows" in (flat := " ".join(text.split()))
        assert "200 were labelled" in flat
        assert not any(words in text for words in ("source rows", "source’s", "corrected"))
