"""What a rule tells the methods about its losses agrees with trying every label."""

import itertools

import numpy as np
import pytest

from shiftcert.jobs.certify.reading import read_job
from shiftcert.records import Drift
from shiftcert.settings import Settings
from shiftcert.shift import Shift
from shiftcert.shift.recalibration import Guesses
from shiftcert.weights import Weights
from tests.certify import tables
from tests.certify.tables import draw

RULES = tables.RULES | {
    "value": tables.RULES["recall"] | {"value": "sd", "value_cap": 1.2},
    "sets by value": tables.RULES["classes"] | {"value": "sd", "value_cap": 2},
    "nonempty": tables.RULES["sets"] | {"nonempty": True},
    "nonempty classes": tables.RULES["classes"] | {"nonempty": True},
}
ROWS, GRID = draw(15, 0), np.linspace(0.05, 0.95, 7)
ALL, AT = np.arange(15), np.arange(7)
LABELS = {
    "label": [0, 1],
    "class": [0, 1, 2],
    "y": [-50.0, 1.0, 50.0],
    "has_*": list(itertools.product([False, True], repeat=3)),
}
NAMES = [name for name, options in RULES.items() if "thresholds" not in options]


def losses_of(rows, options, like=None, margin=0, drift=None, common=None, event_share=1.0):
    """Under the last of the shift's scenarios. The guesses are poor on purpose, since any must do."""
    job = read_job(rows, None, Settings.of(options))
    goal = like or job.goals[0]
    plain = job.plain_losses(job.source, goal, GRID)
    shift = Shift(Weights(np.ones(15)), 1, margin, drift and Drift(drift, "stated"), guarded=True)
    guesses = Guesses((0.05 + 0.9 * rows["x"] if plain.two_class else None,), event_share, common)
    return job.within_group(shift.scenarios((plain,), guesses)[-1][0], job.source, goal), goal


def under_each_label(options, **shift):
    """z as labels × candidates × rows."""
    goal, label, found = losses_of(ROWS, options)[1], options.get("label", "label"), []
    for value in LABELS[label]:
        # A second copy keeps its labels, so that every group still occurs.
        relabelled = {name: np.concatenate([column, column]) for name, column in ROWS.items()}
        relabelled[label.removesuffix("_*")][:15] = value
        found.append(losses_of(relabelled, options, goal, **shift)[0].observed(ALL, AT)[0])
    return np.array(found)


DRIFTS = [{"drift": 1.7}, {"drift": 1.7, "event_share": 0.1}]


@pytest.mark.parametrize("shift", [{}, {"margin": 0.1}, *DRIFTS, {"drift": 1.2, "common": 0.4}], ids=str)
@pytest.mark.parametrize("rule", NAMES)
def test_no_label_exceeds_the_worst_case_or_the_spread(rule, shift):
    losses, found = losses_of(ROWS, RULES[rule], **shift)[0], under_each_label(RULES[rule], **shift)
    assert np.all(np.max(found, axis=0) <= losses.worst(ALL, AT) + 1e-12)
    # The spread is what a margin in total variation multiplies, so it is that of the losses before any drift.
    assert np.all(np.ptp(under_each_label(RULES[rule]), axis=0) <= losses.spread(ALL, AT) + 1e-12)
    assert losses.low - losses.alpha - 1e-12 <= np.min(found)
    assert np.all(losses.worst(ALL, AT) <= losses.high - losses.alpha + 1e-12)


@pytest.mark.parametrize("shift", DRIFTS, ids=str)
@pytest.mark.parametrize("rule", NAMES)
def test_a_drifted_loss_covers_every_law_within_the_factor(rule, shift):
    """Multiplying each label's chance by a number from 1 to Λ moves no odds by more than Λ."""
    plain, drifted = under_each_label(RULES[rule]), under_each_label(RULES[rule], **shift)
    laws = np.random.default_rng(0).dirichlet(np.full(len(plain), 0.5), 30)
    moved = laws[:, None] * np.array(list(itertools.product([1, shift["drift"]], repeat=len(plain))))
    worst = np.tensordot(moved / moved.sum(axis=-1, keepdims=True), plain, 1).max(axis=1)
    assert np.all(worst <= np.tensordot(laws, drifted, 1) + 1e-12)
    assert np.any(worst > np.tensordot(laws, plain, 1) + 1e-3)


@pytest.mark.parametrize("shift", [{}, *DRIFTS], ids=str)
@pytest.mark.parametrize("rule", [name for name in NAMES if name != "multilabel"])
def test_a_loss_changes_only_at_its_cut(rule, shift):
    losses = losses_of(ROWS, RULES[rule], **shift)[0]
    z = losses.observed(ALL, AT)[0]
    assert np.ptp(z, axis=0).any()
    assert np.array_equal(z, np.where(AT[:, None] < losses.cuts, z[0], z[-1]))


@pytest.mark.parametrize("shift", [{}, DRIFTS[0]], ids=str)
@pytest.mark.parametrize("rule", NAMES)
def test_a_perfect_forecast_gives_the_observed_loss(rule, shift):
    losses = losses_of(ROWS, RULES[rule], **shift)[0]
    response, counts = losses.response(ALL, AT)
    assert losses.expected(ALL, AT, response, counts)[0] == pytest.approx(losses.observed(ALL, AT)[0])
