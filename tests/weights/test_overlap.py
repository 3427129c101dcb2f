"""The overlap check finds large gaps, names their columns, and leaves ordinary tables alone."""

import numpy as np
import pandas as pd
import pytest

import shiftcert
from shiftcert.cli import main
from shiftcert.weights.overlap import beyond_limit


def rows(rng, n, hole=None):
    x = rng.normal(size=(5, n))
    x = x if hole is None else x[:, ~hole(x)]
    return dict(zip("abcde", x, strict=True))


HOLES = {
    "band": (lambda x: np.abs(x[1] - 0.5) < 0.15, {"b"}),
    "tail": (lambda x: x[2] < -1.3, {"c"}),
    "corner": (lambda x: (x[3:] > 0.2).all(axis=0), {"d", "e"}),
}


@pytest.mark.parametrize("name", HOLES)
def test_a_large_hole_is_found_in_any_order_of_rows_and_columns(name):
    (hole, columns), rng = HOLES[name], np.random.default_rng(0)
    source, target = (pd.DataFrame(each) for each in (rows(rng, 3000, hole), rows(rng, 6000)))
    reordered = [each.sort_values(list(columns)).iloc[:, ::-1] for each in (source, target)]
    for first, second in ((source, target), reordered):
        found, inside = shiftcert.estimate_weights(first, second), hole(second[list("abcde")].to_numpy().T)
        assert inside[found.uncovered_rows].mean() > 0.95
        assert 0.6 * inside.mean() < found.uncovered < 1.1 * inside.mean()
        assert set(found.columns) == columns
        assert np.array_equal(np.flatnonzero(np.isinf(found.target)), found.uncovered_rows)
        assert found.source.mean() == pytest.approx(1 - found.uncovered)


@pytest.mark.parametrize("seed", range(5))
def test_the_uncovered_mass_is_that_of_a_literal_search(seed):
    rng = np.random.default_rng(seed)
    source, target, shares = rng.normal(size=200), rng.normal(2, 1, 300), rng.dirichlet(np.full(200, 5))
    excess = max(np.mean(target >= cut) - 10 * shares[source >= cut].sum() for cut in target)
    assert beyond_limit(source, target, shares, 1 / 300, 10, 0).mean() == pytest.approx(excess, abs=1 / 300)


def recurring(rng, n, kind):
    """Each table has values of its own, from one range."""
    if kind == "rounded":
        return {"x": rng.normal(size=n).round(1 if n > 4000 else 6), "z": rng.normal(size=n)}
    count, width = (60, 1) if kind == "repeated" else (150, 5)
    values = rng.integers(5000, size=(width, count))[:, rng.integers(count, size=n)]
    return dict(zip("abcde", values, strict=False)) | {"z": rng.normal(size=n)}


@pytest.mark.parametrize("kind", ["repeated", "rounded", "clustered"])
def test_recurring_values_are_no_hole(kind):
    for seed in range(4):
        rng = np.random.default_rng(seed)
        assert (
            shiftcert.estimate_weights(recurring(rng, 3000, kind), recurring(rng, 6000, kind)).uncovered == 0
        )


def test_clusters_in_another_range_are_a_hole():
    source, target = (recurring(np.random.default_rng(n), n, "repeated") for n in (3000, 6000))
    found = shiftcert.estimate_weights(source, target | {"a": target["a"] + 5000})
    assert (found.uncovered > 0.9, found.columns) == (True, ("a",))


def test_the_shell_marks_the_uncovered_rows(tmp_path):
    rng = np.random.default_rng(0)
    source, target = (
        pd.DataFrame({"score": rng.random(900), "region": np.resize(names, 900)})
        for names in (["n", "s"], ["n", "s", "w"])
    )
    paths = [str(tmp_path / f"{name}.csv") for name in ("source", "target", "marked")]
    source.assign(label=rng.random(900) < source["score"]).to_csv(paths[0], index=False)
    target.to_csv(paths[1], index=False)
    main(["certify", *paths[:2], "--at-most", "fpr=0.1", "--uncovered", paths[2]])
    marked = pd.read_csv(paths[2])
    assert marked["uncovered"].tolist() == (target["region"] == "w").tolist()
    assert marked.drop(columns="uncovered").equals(pd.read_csv(paths[1]))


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
