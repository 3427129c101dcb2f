"""What a rule tells the methods about its losses agrees with trying every label."""

import itertools

import numpy as np
import pytest

from shiftcert.jobs.certify.reading import read_job
from shiftcert.jobs.certify.weighing import assume_shift
from shiftcert.settings import Settings
from tests.certify.tables import RULES, draw

ROWS, GRID = draw(15, 0), np.linspace(0.05, 0.95, 7)
ALL, AT = np.arange(15), np.arange(7)
LABELS = {
    "label": [0, 1],
    "class": [0, 1, 2],
    "y": [-50.0, 1.0, 50.0],
    "has_*": list(itertools.product([False, True], repeat=3)),
}
NAMES = [name for name, options in RULES.items() if "thresholds" not in options]


def losses_of(rows, options, like=None):
    job = read_job(rows, None, Settings.of(options))
    return job.losses(job.source, like or job.goals[0], GRID, assume_shift(job).adjusted), job.goals[0]


@pytest.mark.parametrize("margin", [0, 0.1])
@pytest.mark.parametrize("rule", NAMES)
def test_no_label_exceeds_the_worst_case_or_the_spread(rule, margin):
    options = RULES[rule] | {"label_margin": margin}
    losses, goal = losses_of(ROWS, options)
    label, found = options.get("label", "label"), []
    for value in LABELS[label]:
        # A second copy keeps its labels, so that every group still occurs.
        relabelled = {name: np.concatenate([column, column]) for name, column in ROWS.items()}
        relabelled[label.removesuffix("_*")][:15] = value
        found.append(losses_of(relabelled, options, goal)[0].observed(ALL, AT)[0])
    assert np.all(np.max(found, axis=0) <= losses.worst(ALL, AT) + 1e-12)
    assert np.all(np.ptp(found, axis=0) <= losses.spread(ALL, AT) + 1e-12)
    assert losses.low - losses.alpha - 1e-12 <= np.min(found)
    assert np.all(losses.worst(ALL, AT) <= losses.high - losses.alpha + 1e-12)


@pytest.mark.parametrize("rule", [name for name in NAMES if name != "multilabel"])
def test_a_loss_changes_only_at_its_cut(rule):
    losses = losses_of(ROWS, RULES[rule])[0]
    z = losses.observed(ALL, AT)[0]
    assert np.ptp(z, axis=0).any()
    assert np.array_equal(z, np.where(AT[:, None] < losses.cuts, z[0], z[-1]))


@pytest.mark.parametrize("rule", NAMES)
def test_a_perfect_forecast_gives_the_observed_loss(rule):
    losses = losses_of(ROWS, RULES[rule])[0]
    response, counts = losses.response(ALL, AT)
    assert losses.expected(ALL, AT, response, counts)[0] == pytest.approx(losses.observed(ALL, AT)[0])
