"""The guarantee at its boundary. With 250 draws, a true rate of 15% fails nearly always."""

import numpy as np
import pytest
from scipy.stats import binom

import shiftcert

DRAWS = 250
MOST = binom.isf(0.01, DRAWS, 0.05)
# With P(positive) = s²/2, the true risks at the threshold 0.7. Each level is a little less.
CUT = 0.7
NEGATIVES_ABOVE, POSITIVES_ABOVE = 0.3 - (1 - CUT**3) / 6, (1 - CUT**3) / 6
TRUE = {"fpr": NEGATIVES_ABOVE / (5 / 6), "fnr": CUT**3, "fdr": NEGATIVES_ABOVE / 0.3}


def at_the_boundary(risk):
    return {"at_most": {risk: TRUE[risk] - 1e-4}, "thresholds": [CUT]}


@pytest.mark.slow
@pytest.mark.parametrize(("risk", "source"), [("fpr", "drifted"), ("fnr", None), ("fdr", "flipped")])
def test_whatever_the_source_says(risk, source, flags, hide):
    rows = flags(500, 10**6)
    source = source and (rows | {"label": 1 - rows["label"]} if source == "flipped" else rows)
    false = naive = 0
    for seed in range(DRAWS):
        target = flags(2000, seed, drift=0.5)
        audit = shiftcert.audit(source, hide(target), budget=150, seed=seed, **at_the_boundary(risk))
        false += audit.certify(target["label"][audit.rows]).certified
        if (
            risk == "fnr"
        ):  # The control: labellers skip the positives that score low, and those rows are dropped.
            asked = {name: values[audit.rows] for name, values in target.items()}
            kept = (asked["label"] == 0) | (asked["score"] > 0.65)
            naive += shiftcert.certify(
                {k: v[kept] for k, v in asked.items()}, **at_the_boundary(risk)
            ).certified
    assert 0 < false <= MOST
    assert naive > MOST or risk != "fnr"


@pytest.mark.slow
def test_extended_until_it_passes(flags, hide):
    """The control starts a new audit for each try."""
    false = restarted = 0
    for seed in range(DRAWS):
        target, goal = flags(1500, seed, drift=0.5), at_the_boundary("fpr")
        audit = shiftcert.audit(None, hide(target), budget=400, rounds=4, seed=seed, **goal)
        while not (cert := audit.certify(target["label"][audit.rows])).certified and audit.rounds_left:
            audit = audit.extend(target["label"][audit.rows])
        false += cert.certified
        tries = (flags(100, (seed, each), drift=0.5) for each in range(5))
        restarted += any(shiftcert.certify(each, **goal).certified for each in tries)
    assert 0 < false <= MOST < restarted


@pytest.mark.slow
def test_labels_in_hand_on_a_grid(flags, hide):
    source, false = flags(500, 10**6), 0
    goal = at_the_boundary("fpr") | {"thresholds": [0.6, 0.65, CUT, 0.75, 0.8]}
    for seed in range(DRAWS):
        target = flags(800, seed, drift=0.5)
        audit = shiftcert.audit(source, hide(target), labelled=np.arange(150), seed=seed, **goal)
        false += (audit.certify(target["label"][:150]).threshold or 1) <= CUT
    assert 0 < false <= MOST


@pytest.mark.parametrize("source", [True, False])
def test_no_tested_row_sways_the_design_of_another_block(source, flags, hide):
    target, options = flags(3000, 1), {"at_most": {"fpr": 0.1}, "by": "region", "budget": 100}
    source = flags(500, 0) if source else None
    before = shiftcert.audit(source, target, **options).record
    changed = before.rounds[0].blocks.rows[:50].ravel()
    target["score"][changed], target["label"] = target["score"][changed] ** 2, 1 - target["label"]
    after = shiftcert.audit(source, target, **options).record
    (old,), (new,) = before.rounds, after.rounds
    assert (before.grid, old.goals, old.rows) == (after.grid, new.goals, new.rows)
    assert np.array_equal(old.blocks.sizes[50:], new.blocks.sizes[50:])
    assert not np.array_equal(old.blocks.sizes[:50], new.blocks.sizes[:50])


@pytest.mark.parametrize("rounds", [1, 2])
def test_a_blank_is_no_better_than_either_label(rounds, flags, hide):
    target = flags(3000, 2)
    options = {"at_most": {"fpr": 0.3}, "thresholds": [0.55], "budget": 60, "rounds": rounds}
    audit = shiftcert.audit(flags(500, 0), hide(target), **options)
    labels = target["label"][audit.rows].astype(float)

    def p_value(place, label):
        return audit.certify(np.where(np.arange(len(labels)) == place, label, labels)).risks[0].p_value

    for place in range(0, len(labels), 4):
        assert p_value(place, np.nan) == pytest.approx(max(p_value(place, 0), p_value(place, 1)))


def test_a_single_round_without_useful_scores_is_the_exact_binomial_test():
    rng = np.random.default_rng(0)
    source, target = ({"score": rng.normal(size=n), "label": rng.normal(size=n)} for n in (500, 5000))
    audit = shiftcert.audit(source, target, at_most={"interval_miscoverage": 0.1}, thresholds=[2.6])
    misses = np.sum(np.abs(target["label"] - target["score"])[audit.rows] > 2.6)
    assert audit.certify(target["label"][audit.rows]).risks[0].p_value == pytest.approx(
        binom.cdf(misses, 300, 0.1)
    )


@pytest.mark.slow
def test_chosen_labels_beat_ten_times_as_many_uniform_ones_where_positives_are_rare(flags, hide):
    chosen, uniform = [], []
    for seed in range(4):
        target, goal = flags(15_000, seed, drift=0.1), {"at_most": {"fpr": 0.05}}
        audit = shiftcert.audit(flags(2000, 99, drift=0.1), hide(target), budget=100, seed=seed, **goal)
        chosen.append(audit.certify(target["label"][audit.rows]).threshold)
        uniform.append(shiftcert.certify({k: v[:1000] for k, v in target.items()}, **goal).threshold)
    assert 0.946 < np.mean(chosen) < np.mean(uniform)


def test_later_rounds_learn_and_never_lose_a_certificate(flags, hide):
    target = flags(9000, 3, drift=0.2)
    audit = shiftcert.audit(flags(1000, 0), hide(target), at_most={"fpr": 0.1}, budget=301, rounds=3)
    thresholds = [audit.certify(target["label"][audit.rows]).threshold]
    while audit.rounds_left:
        earlier, audit = audit.rows, audit.extend(target["label"][audit.rows])
        assert np.array_equal(audit.rows, [*earlier, *audit.new_rows])
        thresholds.append(audit.certify(target["label"][audit.rows]).threshold)
    first, _, last = (each.goals[0].forecast for each in audit.record.rounds)
    assert last.intercept < first.intercept - 1
    assert thresholds == sorted(thresholds, reverse=True)
    assert thresholds[-1] < thresholds[0]
    assert len(set(audit.rows)) == 301
    with pytest.raises(shiftcert.InputError, match="spent its budget"):
        audit.extend(target["label"][audit.rows])
