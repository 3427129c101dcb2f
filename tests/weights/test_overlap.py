"""The overlap check finds holes, names their columns, and leaves smooth shifts alone."""

import numpy as np
import pytest

import shiftcert
from shiftcert.weights.design import Column
from shiftcert.weights.overlap.scan import THIN, Scan


def rows(rng, n, hole=None):
    x = rng.normal(size=(5, n))
    x = x if hole is None else x[:, ~hole(x)]
    return dict(zip("abcde", x, strict=True))


HOLES = {
    "band": (lambda x: np.abs(x[1] - 0.5) < 0.06, {"b"}),
    "tail": (lambda x: x[2] < -1.7, {"c"}),
    "box": (lambda x: np.abs(x[3:]).max(axis=0) < 0.27, {"d", "e"}),
    "cube": (lambda x: (x[:3] > 0.35).all(axis=0), {"a", "b", "c"}),
}


@pytest.mark.parametrize("name", HOLES)
def test_a_hole_is_found(name):
    (hole, columns), rng = HOLES[name], np.random.default_rng(0)
    source, target = rows(rng, 3000, hole), rows(rng, 6000)
    found = shiftcert.estimate_weights(source, target)
    inside = hole(np.array(list(target.values())))
    assert np.isinf(found.target[inside]).mean() > 0.7
    assert found.uncovered < 1.4 * inside.mean()
    assert set(found.columns) == columns
    assert found.source.mean() == pytest.approx(1 - found.uncovered)


ROUGH = {
    "diagonal": lambda x: np.abs(x[0] + x[4]) < 0.08,
    "slanted band": lambda x: np.abs(x[0] - 0.4 * x[4] - 0.3) < 0.06,
    "half-space": lambda x: np.array([1, -0.7, 0.5, 0.8, -0.4]) @ x > 2.8,
    "shell": lambda x: (x[:4] ** 2).sum(axis=0) > 10,
    "ball": lambda x: ((x[:3] - 0.4) ** 2).sum(axis=0) < 0.35,
    "four corners": lambda x: np.abs(x[:2]).min(axis=0) > 1.28,
    "corner in four columns": lambda x: x[:4].min(axis=0) > 0.13,
}


@pytest.mark.parametrize("name", ROUGH)
def test_a_hole_that_no_box_fits_counts_in_full(name):
    hole, rng = ROUGH[name], np.random.default_rng(0)
    source, target = rows(rng, 3000, hole), rows(rng, 6000)
    found, inside = shiftcert.estimate_weights(source, target), hole(np.array(list(target.values())))
    assert np.median(found.target[inside]) > 10
    assert 0.9 * inside.mean() < found.uncovered < 1.5 * inside.mean()


def test_a_scorecard_over_many_columns_leaves_a_hole():
    source, target = np.random.default_rng(6).normal(size=(2, 20, 3000))
    tables = (source[:, source.sum(axis=0) < 4.6], target)
    found = shiftcert.estimate_weights(*({f"x{at}": x for at, x in enumerate(table)} for table in tables))
    inside = target.sum(axis=0) >= 4.6
    assert np.isinf(found.target[inside]).mean() > 0.9
    assert inside.mean() < found.uncovered < 1.4 * inside.mean()


def test_false_holes_cost_less_than_the_allowance_for_a_hidden_one():
    rng = np.random.default_rng(4)
    found = [shiftcert.estimate_weights(rows(rng, 1000), rows(rng, 3000)) for _ in range(20)]
    assert sum(each.uncovered for each in found) < sum(each.hidden for each in found)


def test_a_steep_shift_that_is_not_linear_is_weighed():
    def leaning(n, sign):
        x = rng.normal(size=(5, n))
        kept = rng.random(n) < 0.5 + sign * 0.38 * np.tanh(x.sum(axis=0) ** 2 / 3 - 1)
        return dict(zip("abcde", x[:, kept], strict=True))

    rng = np.random.default_rng(5)
    found = shiftcert.estimate_weights(leaning(4000, -1), leaning(12_000, 1))
    assert found.uncovered < 0.02
    assert found.source.max() > 4


def test_a_smooth_shift_is_weighed_and_not_taken_for_a_hole():
    rng = np.random.default_rng(1)
    source, target = rows(rng, 3000), rows(rng, 6000)
    target["a"] += 0.5
    found = shiftcert.estimate_weights(source, target)
    assert found.uncovered < 0.01
    assert np.corrcoef(found.source, np.exp(0.5 * source["a"]))[0, 1] > 0.85
    assert np.average(source["a"], weights=found.source) == pytest.approx(target["a"].mean(), abs=0.03)


def test_rare_categories_are_a_hole_only_beyond_what_the_source_predicts():
    rng = np.random.default_rng(2)
    source, target = (
        {"shop": rng.integers(1000, size=n).astype(str).astype(object) + "x"} for n in (2000, 6000)
    )
    assert np.isin(target["shop"], source["shop"], invert=True).mean() > 0.1
    assert shiftcert.estimate_weights(source, target).uncovered < 0.03
    target["shop"][:900] = rng.integers(1000, size=900).astype(str).astype(object) + "new"
    assert shiftcert.estimate_weights(source, target).uncovered > 0.1


@pytest.mark.parametrize("seed", range(5))
def test_the_best_empty_stretch_is_that_of_a_literal_search(seed):
    rng = np.random.default_rng(seed)
    values = np.concatenate([rng.choice([*range(20), *range(26, 60)], 150), rng.integers(60, size=400)])
    is_source, chance = np.arange(550) < 150, rng.uniform(0.2, 0.35, 550)
    column, best = Column.of("x", values.astype(float), False), 0
    for first in range(60):
        for last in range(first, 60):
            inside = (values >= first) & (values <= last)
            n, seen, expected = inside.sum(), is_source[inside].sum(), chance[inside].sum()
            if seen == 0 < THIN * expected and expected > 1:
                best = max(best, -n * np.log(1 - expected / n))
    [box] = Scan((column,), is_source, chance).boxes()
    assert box.surprise >= best - 1e-9
    assert not box.empty or box.surprise == pytest.approx(best)


def test_very_many_class_scores_are_summarised_and_still_show_the_shift():
    """The model is unsure of classes below 20, which the target has five times as often."""

    def images(n, lean):
        chances = np.where(np.arange(120) < 20, lean, 1.0)
        top = rng.choice(120, n, p=chances / chances.sum())
        scores = rng.random((n, 120)) * 0.001
        scores[np.arange(n), top], scores[np.arange(n), (top + 1) % 120] = 0.8, 0.1
        return {"score": scores, "label": np.where((top < 20) & (rng.random(n) < 0.4), top + 1, top)}

    rng = np.random.default_rng(3)
    source, target = images(4000, 1), {"score": images(4000, 5)["score"]}
    options = {"at_most": {"miscoverage": 0.1}, "score": "score_*", "thresholds": [0.05, 0.5]}
    cert = shiftcert.certify(source, target, **options)
    assert "(top class)" in cert.provenance.features
    assert len(cert.provenance.features) < 10
    assert (cert.threshold, shiftcert.certify(source, **options).threshold) == (0.05, 0.5)
