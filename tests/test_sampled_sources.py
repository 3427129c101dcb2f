"""The wrappers and the backtest with sample weights, drift and domains."""

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression

from shiftcert import CertifiedClassifier, backtest, certify
from shiftcert.jobs.backtest import trials

PRECISION = {"at_least": {"precision": 0.6}}


def stratified(seed, n=40_000):
    """Every positive row, and a fifth of the others."""
    rng = np.random.default_rng(seed)
    rows = pd.DataFrame({"x": rng.normal(size=n), "z": rng.normal(size=n), "month": rng.integers(4, size=n)})
    rows["score"] = 1 / (1 + np.exp(3 - 3 * rows.x))
    rows["label"] = (rng.random(n) < rows.score).astype(int)
    return rows.assign(w=np.where(rows.label, 1, 5))[(rows.label == 1) | (rng.random(n) < 0.2)]


@pytest.mark.parametrize("options", [{"drift": 1}, {"drift": 2}, {"domain": "month"}])
def test_a_wrapper_gives_what_certify_gives(options):
    source, target = (
        stratified(0, 8000),
        pd.DataFrame(np.random.default_rng(1).normal(size=(2000, 2)), columns=["x", "z"]),
    )
    model = LogisticRegression().fit(stratified(2)[["x", "z"]], stratified(2).label)
    X = source[["x", "z", *["month"] * ("domain" in options)]]
    wrapper = CertifiedClassifier(model, **PRECISION, **options)
    wrapper.fit(X, source.label, X_target=target, sample_weight=source.w)
    tables = (
        rows.assign(score=model.predict_proba(rows[["x", "z"]])[:, 1])
        for rows in (X.assign(label=source.label, w=source.w), target)
    )
    direct = certify(*tables, sample_weight="w", **PRECISION, **options)
    assert direct.certified
    assert (wrapper.certificate_.threshold, wrapper.certificate_.drift) == (direct.threshold, direct.drift)


@pytest.mark.parametrize("shift", [{"time": "month", "cut": 2}, {"tilt": "z", "strength": 0}])
def test_a_backtest_weighs_its_truth_and_its_targets(shift, monkeypatch):
    rows, targets, run = stratified(0), [], trials.run
    monkeypatch.setattr(trials, "run", lambda *given: targets.append(given[1]) or run(*given))
    design = {"methods": ["augmented"], "sizes": [1500], "n_target": 2000, "draws": 2, "ignore": ["month"]}
    plain, wary = (
        backtest(rows, sample_weight="w", drift=each, **shift, **design, **PRECISION) for each in (1, 2)
    )
    side = rows[rows.month >= shift.get("cut", 0)]
    for record, safer in zip(plain.draws, wary.draws, strict=True):
        flagged = side[side.score >= record.threshold]
        assert record.risks[0] == pytest.approx(np.average(flagged.label, weights=flagged.w))
        assert safer.threshold > record.threshold
    assert abs(targets[0].numbers("x").mean()) < 0.1 < side.x.mean()
    assert not targets[0].find("w")
