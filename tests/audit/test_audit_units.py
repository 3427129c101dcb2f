"""The two facts that the guarantee rests on, against literal formulas: the units' mean, and their ceiling."""

from itertools import product

import numpy as np
import pytest

from shiftcert.methods.audit.forecast import Forecast
from shiftcert.methods.audit.units import Blocks, block_units, under_ceiling
from shiftcert.rules import constraints
from shiftcert.rules.flags import ScoredFlags

SCORES, SHARES, POSITIVE, SIZES = np.array(
    [[0.1, 0.5, 0.9], [0.5, 0.3, 0.2], [0.6, 0.1, 0.3], [1.0, 9.0, 3.0]]
)
GRID, BLOCK = np.array([0.3, 0.7]), 4


@pytest.mark.parametrize("risk", ["fpr", "fnr", "fdr"])
@pytest.mark.parametrize("ceiling", [0.8, 1.7, 3.0, 50.0])
def test_over_every_block_draw_and_label_the_mean_is_walds_and_the_ceiling_holds(risk, ceiling):
    (constraint,) = constraints({risk: 0.2}, None)
    cases = list(product(product(range(3), repeat=BLOCK), range(BLOCK), (0, 1)))
    kinds, drawn, labels = (np.array(each) for each in zip(*cases, strict=True))
    blocks, at = Blocks(kinds, SIZES[kinds], drawn), np.arange(2)
    own = POSITIVE[blocks.asked]
    chance = SHARES[kinds].prod(axis=1) * blocks.of_drawn(blocks.chances) * np.where(labels, own, 1 - own)

    def z_of(kind, label):
        return ScoredFlags(SCORES[kind], label == 1, True).losses(constraint, GRID).observed(slice(None), at)

    losses = ScoredFlags(SCORES, None, True).losses(constraint, GRID)
    units, masses = block_units(
        losses, Forecast(1.5, 2.0), blocks, np.full(2, ceiling), z_of(blocks.asked, labels)
    )

    worst = losses.worst(np.arange(3), at)
    counted = [
        [
            next((i for i in range(BLOCK) if row[kind[:i]].sum() + 0.8 > ceiling + 1e-9), BLOCK)
            for kind in kinds
        ]
        for row in worst
    ]
    for found, part in ((units, 0), (masses, 1)):
        negative, positive = (z_of(np.arange(3), np.full(3, label))[part] for label in (0, 1))
        truth = (negative * (1 - POSITIVE) + positive * POSITIVE) @ SHARES
        assert found @ chance == pytest.approx(counted @ chance * truth / BLOCK, abs=1e-12)
    assert units.max() <= ceiling / BLOCK


def test_the_forecast_is_raised_just_as_far_as_bisection_finds():
    rng = np.random.default_rng(0)
    worst = rng.choice([0.0, 0.9], (3, 40, 12), p=[0.7, 0.3])
    mean, chances = worst - rng.random(worst.shape), rng.dirichlet(np.ones(12), 40)
    ceilings = np.array([1.0, 4.0, 30.0])
    counted, q = under_ceiling(mean, worst, chances, ceilings, 0.9)
    low, high = np.zeros((3, 40, 1)), np.full((3, 40, 1), 1e6)
    for _ in range(80):
        middle = (low + high) / 2
        raised = np.maximum(mean, worst - middle * chances) * counted
        fits = raised.sum(axis=-1, keepdims=True) + middle <= ceilings[:, None, None] + 1e-11
        low, high = np.where(fits, middle, low), np.where(fits, high, middle)
    assert q == pytest.approx(np.maximum(mean, worst - low * chances) * counted, abs=1e-7)


def test_rows_are_drawn_with_the_chances_that_the_units_assume():
    sizes = np.tile([1.0, 2.0, 7.0], (20_000, 1))
    drawn = Blocks.draw(np.zeros(sizes.shape, int), sizes, np.random.default_rng(0)).drawn
    assert np.bincount(drawn) / len(drawn) == pytest.approx([0.1, 0.2, 0.7], abs=0.01)
