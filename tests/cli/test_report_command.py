import json
from pathlib import Path


def test_saved_evidence_reaches_the_report(shell, fraud, save):
    source = fraud[0]
    save("batch.csv", {"score": [0.999 - k / 1e5 for k in range(40)], "label": [0] * 40})
    options = "--at-most fpr=0.05 --weights weight --model-name Cards"
    assert "Model Cards" in shell(f"certify source.csv target.csv {options} --out cert.json").words
    assert shell("monitor cert.json batch.csv --state state.json --no-check-scale").status == 4
    save("rows.csv", {name: source[name] for name in ("score", "label")})
    backtest = shell(
        "backtest rows.csv --at-most fpr=0.05 --tilt score --known-weights --sizes 200 --draws 3 --json"
    ).json
    for row in backtest["summaries"]:
        row["holds"] = False
    Path("backtest.json").write_text(json.dumps(backtest))

    assert shell("report cert.json --out page.html --monitor state.json --backtest backtest.json").status == 0
    page = Path("page.html").read_text(encoding="utf-8")
    for expected in ("Refuted by monitoring", "Cards", "repeated on 3 draws", "wrong more often than"):
        assert expected in page

    for wrong, cause in (
        ("--out state.json --monitor state.json", "would overwrite an input"),
        ("--out page.html --monitor none.json", "does not exist"),
        ("--out page.html --backtest cert.json", "not a backtest's result"),
        ("--out page.html --backtest rows.csv", "not a backtest's result"),
        ("--out page.html --audit cert.json", "not one from an audit"),
    ):
        outcome = shell(f"report cert.json {wrong}")
        assert (outcome.status, cause in " ".join(outcome.err.split())) == (2, True)
    assert Path("page.html").read_text(encoding="utf-8") == page


def test_a_threshold_alone_shows_the_usual_metrics(shell, fraud):
    outcome = shell("certify source.csv target.csv --weights weight --thresholds 0.3")
    assert outcome.status == 3
    assert "Metric On the source Estimate on the target Interval False positive rate" in outcome.words
