"""Each guarantee by simulation at its boundary. Each test also catches a control that breaks it."""

import numpy as np
import pytest
from scipy.special import expit
from sklearn.linear_model import LinearRegression

from shiftcert import Loss, certify, stats
from tests.certify.tables import BOUND, RULES, examined, holds, tables

# A large δ shows a fault in few draws.
DELTA, DRAWS = 0.2, 120
LEVELS = np.linspace(0.5, 0.95, 46)


def draw(rng, n, target=False):
    """The risky group is 25% of the source and 50% of the target, and scores three times higher."""
    risky = rng.random(n) < (0.5 if target else 0.25)
    score = rng.random(n) * np.where(risky, 1, 1 / 3)
    return {"risky": risky, "w": np.where(risky, 2, 2 / 3), "score": score, "label": rng.random(n) < 0.2}


def violations(broken, sample, draws=DRAWS, **options):
    """In each draw, whether any certified threshold breaks its constraint."""
    found, certified = [], 0
    for seed in range(draws):
        cert = certify(*sample(np.random.default_rng(seed)), confidence=1 - DELTA, **options)
        found.append(np.any(broken(cert.curve["threshold"][cert.curve["certified"]])))
        certified += cert.certified
    assert certified > draws / 3
    return found


def too_many_flagged(thresholds):
    """The target's false positive rate is (1 − t)/2 above t = 1/3."""
    return thresholds < 0.7


def sorted_source(rng):
    source = draw(rng, 300)
    order = np.argsort(source["score"])
    return ({name: values[order] for name, values in source.items()},)


SHIFTED = {"at_most": {"fpr": 0.15}, "weights": "w", "features": []}


@pytest.mark.slow
@pytest.mark.parametrize(
    "options",
    [
        {},
        {"p_value": "betting"},
        {"method": "ltt-rs"},
        {"method": "ltt-rs", "selection": "split", "thresholds": LEVELS},
        {"method": "ltt-iw"},
        {"method": "ltt-iw", "permutations": 2, "thresholds": LEVELS},
        {"method": "ltt-iw", "control_variate": True, "thresholds": LEVELS},
    ],
    ids=str,
)
def test_known_weights_on_rows_sorted_by_loss(options):
    assert holds(violations(too_many_flagged, sorted_source, weight_bound=2, **SHIFTED, **options), DELTA)


@pytest.mark.slow
@pytest.mark.parametrize("method", ["augmented", "one-step", "tmle"])
def test_known_weights_on_both_tables(method):
    def both(rng):
        return draw(rng, 500), draw(rng, 500, target=True)

    options = {} if method == "augmented" else {"outcome_model": LinearRegression(), "folds": 2}
    options |= {"method": method, "thresholds": [0.699, 0.75, 0.8]}
    assert holds(violations(too_many_flagged, both, **SHIFTED, **options), DELTA)


def test_ignoring_the_shift_is_caught():
    assert not holds(violations(too_many_flagged, sorted_source, 20, method="ltt", **SHIFTED), DELTA)


@pytest.mark.slow
@pytest.mark.parametrize("selection", ["fixed-sequence", "split", "bonferroni", "holm"])
def test_two_independent_candidates_at_the_boundary(selection):
    def passed(confidence):
        options = {"at_most": {Loss("loss_*"): 0.1}, "selection": selection, "confidence": confidence}
        samples = ({"loss": np.random.default_rng(seed).random((1000, 2)) < 0.1001} for seed in range(300))
        return [certify(rows, **options).certified for rows in samples]

    assert holds(passed(1 - DELTA), DELTA)
    assert not holds(passed(1 - 2 * DELTA), DELTA)


def calibrated(rng, n=400):
    score = rng.random(n)
    return ({"score": score, "label": rng.random(n) < score, "group": np.arange(n) % 4},)


@pytest.mark.slow
def test_precision():
    """The precision is (1 + t)/2."""
    for level, valid in ((0.75, True), (0.68, False)):
        assert holds(violations(lambda t: t < 0.5, calibrated, at_least={"precision": level}), DELTA) == valid


@pytest.mark.slow
def test_opposite_constraints_share_delta():
    """The rates are (1 − t)² and t², so both hold from 0.35 to 0.65."""
    levels = {"fpr": 0.65**2, "fnr": 0.65**2}
    assert holds(violations(lambda t: np.abs(t - 0.5) > 0.15, calibrated, 250, at_most=levels), DELTA)
    alone = [
        violations(lambda t, sign=sign: sign * (t - 0.5) > 0.15, calibrated, 250, at_most={name: 0.65**2})
        for name, sign in (("fpr", -1), ("fnr", 1))
    ]
    assert not holds(np.any(alone, axis=0), DELTA)


def test_a_threshold_for_each_group_holds_jointly():
    def broken(confidence):
        options = {"at_most": {"fpr": 0.25}, "by": "group", "per_group": True, "confidence": confidence}
        found = (certify(*calibrated(np.random.default_rng(seed), 800), **options) for seed in range(60))
        return [min(cert.threshold.values()) < 0.5 for cert in found]

    assert holds(broken(0.875), 0.125)
    assert not holds(broken(0.5), 0.125)


@pytest.mark.slow
def test_a_unit_keeps_repeated_rows_from_counting_twice():
    def repeated(rng):
        rows = calibrated(rng, 100)[0] | {"customer": np.arange(100)}
        rows = {name: np.repeat(values, 30) for name, values in rows.items()}
        return (rows | {"score": rows["score"] + 1e-6 * rng.random(3000)},)

    for unit in ("customer", None):
        found = violations(lambda t: t < 0.5, repeated, at_most={"fpr": 0.25}, unit=unit)
        assert holds(found, DELTA) == (unit is not None)


MARGIN_METHODS = [
    ({"method": "augmented", "weight_bound": 1}, 1),
    ({"method": "ltt-iw", "weight_bound": 1}, 1),
    ({"method": "ltt-rs", "weight_bound": 1}, 1),
    ({"method": "augmented"}, 2),
    ({"method": "one-step", "outcome_model": LinearRegression(), "folds": 2}, 2),
]


@pytest.mark.slow
@pytest.mark.parametrize(("options", "n_tables"), MARGIN_METHODS, ids=str)
def test_a_weight_margin_covers_weights_that_are_that_far_off(options, n_tables):
    """The stated weights are 1, and the true ones 2 and 2/3. Only the label shows the group."""

    def flat(rng):
        stated = {"score": np.zeros(800), "w": np.ones(800)}
        return (stated | {"label": draw(rng, 800)["score"]}, stated)[:n_tables]

    options = SHIFTED | options | {"at_most": {"interval_miscoverage": 0.15}, "thresholds": LEVELS}
    assert holds(violations(too_many_flagged, flat, 60, weight_margin=2, **options), DELTA)
    assert not holds(violations(too_many_flagged, flat, 15, **options), DELTA)


@pytest.mark.slow
@pytest.mark.parametrize(("options", "n_tables"), MARGIN_METHODS, ids=str)
def test_a_label_margin_covers_the_worst_change_of_that_size(options, n_tables):
    """Flagged rows become negative, and the others positive, with a chance that is higher by 0.05."""
    x = np.linspace(0, 1, 2001)

    def chance(score):
        return 0.1 + 0.8 * expit(8 * score - 4)

    def sample(rng):
        scores = rng.random((n_tables, 600))
        return [
            {"score": each, "label": rng.random(600) < chance(each), "w": np.ones(600)} for each in scores
        ]

    def broken(thresholds):
        flagged = x >= thresholds[:, None]
        negative = 1 - chance(x) + np.where(flagged, 0.05, -0.05)
        return (negative * flagged).sum(axis=1) > 0.15 * negative.sum(axis=1)

    options = SHIFTED | options | {"thresholds": LEVELS}
    assert holds(violations(broken, sample, 80, label_margin=0.05, **options), DELTA)
    assert not holds(violations(broken, sample, 20, **options), DELTA)


@pytest.mark.parametrize("method", ["augmented", "ltt-iw", "ltt-rs", "one-step", "tmle"])
@pytest.mark.parametrize(("rule", "threshold"), [("fpr", 0.65), ("intervals", 2.0)])
def test_the_reported_margins_are_about_where_the_threshold_stops_passing(method, rule, threshold):
    options = {"weights": "w", "features": ["x"], "method": method, "thresholds": [threshold], **RULES[rule]}
    both = tables(1500, 1500)
    risk = certify(*both, **options).risks[0]
    for factor, passes in ((0.75, True), (1.35, False)):
        assert certify(*both, weight_margin=risk.weight_margin**factor, **options).certified == passes
        assert certify(*both, label_margin=risk.label_margin * factor, **options).certified == passes


@pytest.mark.parametrize("method", ["augmented", "ltt-iw", "ltt-rs", "one-step", "tmle"])
@pytest.mark.parametrize("usual", [1, 0.9])
def test_uncovered_rows_count_as_the_worst_case(method, usual):
    """With 10% uncovered and a loss of 0.1 elsewhere, the risk can reach 0.19."""
    source = {"score": np.zeros(4000), "label": np.arange(4000) % 10 == 0, "w": np.full(4000, usual)}
    new = np.arange(4000) < 400
    source["new"], target = (
        np.zeros(4000),
        {"score": np.zeros(4000), "new": new, "w": np.where(new, np.inf, usual)},
    )
    for level, passes in ((0.19, False), (0.25, True)):
        options = {"at_most": {"interval_miscoverage": level}, "thresholds": [0.5], "method": method}
        assert certify(source, target, weights="w", **options).certified == passes


def test_a_stated_bound_does_not_cut_estimated_weights():
    source, target = tables()
    options = {"method": "ltt-iw", "features": ["x"], **RULES["intervals"]}
    assert (
        certify(source, target, weight_bound=0.5, **options).risks == certify(source, target, **options).risks
    )


@pytest.mark.parametrize("method", ["augmented", "ltt", "ltt-iw", "ltt-rs"])
def test_the_normal_test_cannot_certify_from_a_few_rows_without_a_loss(method):
    rows = {"score": np.zeros(20), "label": np.zeros(20), "w": np.ones(20)}
    options = {"method": method, "p_value": "normal", "weights": "w", "thresholds": [0.5]}
    assert certify(rows, at_most={"interval_miscoverage": 0.05}, **options).refusal.rows_needed == 59


@pytest.mark.parametrize("method", ["augmented", "ltt", "ltt-iw", "ltt-rs"])
def test_the_rows_needed_are_about_enough(method):
    def ask(copies):
        rows = {
            "label": np.arange(100) % 25 < 2,
            "w": np.resize([0.5, 0.5, 1, 2], 100),
            "score": np.zeros(100),
        }
        options = {"weights": "w", "weight_bound": 2, "thresholds": [0.5], "method": method}
        rows = {name: np.tile(values, round(copies)) for name, values in rows.items()}
        return certify(rows, at_most={"interval_miscoverage": 0.1}, **options)

    copies = ask(2).refusal.rows_needed / 100
    assert method == "ltt-rs" or not ask(copies / 2).certified
    assert ask(copies * (8 if method == "ltt-rs" else 2)).certified


@pytest.mark.parametrize(
    ("rule", "options"),
    [
        *((rule, {}) for rule in ("fpr", "precision", "sets", "intervals", "multilabel")),
        *((rule, {"selection": "split"}) for rule in ("precision", "intervals")),
        *((rule, {"drift": 1.5}) for rule in ("fpr", "intervals", "multilabel")),
        ("fpr", {"method": "ltt-iw", "drift": 1.5, "thresholds": np.linspace(0, 1, 99)}),
        ("intervals", {"method": "ltt-iw"}),
        ("intervals", {"method": "ltt-iw", "control_variate": True}),
        ("intervals", {"method": "ltt", "selection": "holm"}),
        ("precision", {"method": "ltt", "selection": "split"}),
    ],
    ids=str,
)
def test_nothing_that_tunes_a_finite_sample_test_sees_its_rows(rule, options, monkeypatch):
    """Redraw every tested row but the first. The grid, the order and the first row's terms must stay."""
    orders, walk = [], stats.fixed_sequence
    monkeypatch.setattr(
        stats, "fixed_sequence", lambda *given: orders.append(given[2].tolist()) or walk(*given)
    )
    options = {"weights": "w", "features": [], "weight_bound": 100 * BOUND, **RULES[rule], **options}
    first, layout = examined(*tables(), **options)
    mixed = tables()
    for rows, other, split in zip(
        mixed, tables(seed=1), (layout.source_rows, layout.target_rows), strict=True
    ):
        for name in rows:
            rows[name][split.tested[1:]] = other[name][split.tested[1:]]
    second, again = examined(*mixed, **options)
    assert np.array_equal(layout.grid, again.grid)
    assert orders[: len(orders) // 2] == orders[len(orders) // 2 :]
    at = np.arange(0, len(layout.grid), 17)
    before, after = (finding.evidence[0].samples["source"].values(at) for finding in (first, second))
    assert before[:, 0] == pytest.approx(after[:, 0], abs=1e-12)
    assert not np.array_equal(before, after)
