"""Properties that must hold for any input."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.linear_model import LinearRegression

from shiftcert import InputError, certify
from tests.certify.tables import METHODS, RULES, tables

GRID = np.linspace(0.05, 0.95, 19)


def seeded(examples):
    return settings(max_examples=examples, derandomize=True, deadline=None, database=None)


@seeded(30)
@given(
    seed=st.integers(0, 99),
    method=st.sampled_from(["augmented", "ltt", "ltt-rs"]),
    risk=st.sampled_from(["fpr", "fnr", "fdr"]),
    level=st.floats(0.05, 0.4),
    confidence=st.floats(0.7, 0.99),
    step=st.floats(0, 0.2),
)
def test_asking_for_less_never_loses_a_threshold(seed, method, risk, level, confidence, step):
    def passed(level, confidence):
        options = {"weights": "w", "method": method, "thresholds": GRID, "confidence": confidence}
        return certify(tables(seed=seed)[0], at_most={risk: level}, **options).curve["certified"]

    strict = passed(level, confidence)
    assert np.all(passed(level + step, confidence) >= strict)
    assert np.all(passed(level, max(confidence - step, 0.5)) >= strict)


SPOILERS = {
    "as drawn": lambda values: values,
    "constant": lambda values: 0 * values + 0.3,
    "tied": np.round,
    "huge": lambda values: 1e300 * values,
    "minute": lambda values: 1e-300 * values,
}


@seeded(150)
@given(
    sizes=st.tuples(st.sampled_from([1, 2, 3, 5, 80]), st.sampled_from([1, 2, 5, 80])),
    method=st.sampled_from(METHODS),
    rule=st.sampled_from([name for name, options in RULES.items() if "thresholds" not in options]),
    spoiler=st.sampled_from(list(SPOILERS)),
    weight=st.sampled_from([None, 1.0, 0.0, 1e-300, 1e150, 1e300]),
    side=st.sampled_from([0, 1]),
    bound=st.sampled_from([None, 1e300]),
)
def test_odd_input_gives_sound_figures_or_a_message(sizes, method, rule, spoiler, weight, side, bound):
    both = tables(*sizes)
    for rows in both:
        for name in rows.keys() & {"x", "score", "p", "tag", "mid", "low", "high", "y"}:
            rows[name] = SPOILERS[spoiler](rows[name])
    options = {"method": method, "features": ["x", "score"], "weight_bound": bound, **RULES[rule]}
    if weight is not None:
        both[side]["w"][0], options["weights"] = weight, "w"
    try:
        cert = certify(*both, **options)
    except InputError as error:
        expected = ("'w' has mean", "'w' reaches", "needs at least 3", "same scale")
        assert any(words in str(error) for words in expected)  # noqa: PT017
        return
    assert all(0 <= risk.p_value <= 1 for risk in cert.risks)
    assert '"nan"' not in cert.to_json()
    assert not cert.certified or sizes[0] > 5


@pytest.mark.parametrize("method", ["augmented", "ltt-iw", "one-step"])
@pytest.mark.parametrize("model", ["classifier", "kmm"])
def test_renaming_and_reordering_columns_changes_nothing(method, model):
    both = [
        {name: rows[name] for name in ("x", "group", "score", "label") if name in rows}
        for rows in tables(300, 300)
    ]
    names = {"x": "a", "group": "z", "score": "risk", "label": "fraud"}
    renamed = [{names[name]: rows[name] for name in reversed(rows)} for rows in both]
    options = {"method": method, "weight_model": model, **RULES["fpr"]}
    first, second = certify(*both, **options), certify(*renamed, score="risk", label="fraud", **options)
    assert first.certified
    assert (first.threshold, first.risks) == (second.threshold, second.risks)
    assert first.provenance.source.digest == second.provenance.source.digest


def test_threads_do_not_interfere_and_inputs_are_left_alone():
    both = tables(300, 400)
    for rows in both:
        for values in rows.values():
            values.flags.writeable = False
    jobs = [{"method": method, "seed": seed} for seed, method in enumerate(METHODS)]
    jobs.append({"method": "one-step", "outcome_model": LinearRegression()})

    def run(options):
        return certify(*both, features=["x", "group"], **RULES["sets"], **options)

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(run, jobs)) == [run(options) for options in jobs]
