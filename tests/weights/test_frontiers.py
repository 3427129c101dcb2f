"""Cuts that show only when pooled: limits by category, and trimmed outliers."""

import numpy as np
import pytest

import shiftcert
from shiftcert.weights.design import Column, Design
from shiftcert.weights.overlap.frontiers import INNER, Frontier, surprising_frontiers


@pytest.mark.parametrize("side", [1, -1])
def test_steps_are_those_of_a_literal_count(side):
    rng, n_source = np.random.default_rng(0), 150
    values, groups = rng.integers(60, size=500).astype(float), rng.geometric(0.3, 500).astype(float)
    values[rng.random(500) < 0.1] = np.nan
    signed = np.nan_to_num(side * values, nan=-np.inf)
    expected = []
    for value, group in zip(signed[n_source:], groups[n_source:], strict=True):
        own = signed[:n_source][groups[:n_source] == group]
        expected.append(min(np.sum(own >= value), INNER + 1) if len(own) > 2 * INNER else INNER + 1)
    frontier = Frontier(Column.of("x", values, False), side, Column.of("kind", groups, True))
    steps, cuts = frontier.steps(np.arange(500), n_source)
    assert steps.tolist() == expected
    assert cuts == np.sum(np.unique(groups[:n_source], return_counts=True)[1] > 2 * INNER)


def spending(rng, n, limit=np.inf):
    merchant, size = rng.integers(20, size=n), rng.normal(size=n)
    rows = {"merchant": np.char.add("m", merchant.astype(str)), "amount": np.exp(merchant % 7 + size / 2)}
    return {name: values[size < limit] for name, values in rows.items()}


def test_a_limit_within_each_category_is_a_hole():
    rng = np.random.default_rng(1)
    found = shiftcert.estimate_weights(spending(rng, 2000, 1.645), spending(rng, 6000))
    assert 0.05 < found.uncovered < 0.08
    assert set(found.columns) == {"merchant", "amount"}


def test_trimmed_outliers_are_a_hole():
    source, target = np.random.default_rng(2).normal(size=(2, 8, 2500))
    source = source[:, np.abs(source).max(axis=0) < 2.7]
    found = shiftcert.estimate_weights(*(dict(zip("abcdefgh", x, strict=True)) for x in (source, target)))
    assert np.isinf(found.target[np.abs(target).max(axis=0) > 2.7]).mean() > 0.8
    assert found.uncovered < 0.09


def test_chance_and_smooth_tails_seldom_pass_the_bar():
    rng, passed = np.random.default_rng(3), 0
    for _ in range(100):
        numbers = rng.normal(size=(3, 3000)) + 0.3 * (np.arange(3000) >= 1000)
        columns = [Column.of("x", values, False) for values in numbers]
        design = Design((*columns, Column.of("kind", rng.integers(12, size=3000), True)), 1000, 3000)
        passed += bool(surprising_frontiers(design, np.arange(3000), np.full(3000, 1 / 3)))
    assert passed <= 10
