"""Sizes past a limit are refused, sizes at it run in little memory, and shortcuts for size change nothing."""

import tracemalloc

import numpy as np
import pytest

import shiftcert
from benchmarks import data
from shiftcert import stats
from shiftcert._search import locate
from shiftcert.jobs.certify.features import MAX_FEATURES
from shiftcert.jobs.certify.groups import MAX_GROUPED_CELLS, MAX_GROUPS
from shiftcert.methods import exact, per_threshold
from shiftcert.methods.sample import Sample
from shiftcert.rules import custom
from shiftcert.rules.base import MAX_CLASSES
from shiftcert.rules.grid import MAX_CANDIDATES
from shiftcert.rules.sets import share_below

FPR, SETS = {"at_most": {"fpr": 0.05}}, {"at_most": {"miscoverage": 0.1}}
KNOWN = {"weights": "weight"}


def peak_of(tables, **options):
    """The certificate, and the most that making it allocated, in MB."""
    tracemalloc.start()
    try:
        return shiftcert.certify(*tables, **options), tracemalloc.get_traced_memory()[1] / 1e6
    finally:
        tracemalloc.stop()


def grouped(rows, groups):
    source = {"score": np.linspace(0, 1, rows), "label": np.zeros(rows), "shop": np.arange(rows) % groups}
    return source, None


def never(rows, candidate):
    raise AssertionError("The loss was called before the size was checked.")


PAST = {
    "candidates": (
        lambda: data.fraud_scores(100),
        FPR | KNOWN | {"thresholds": np.arange(MAX_CANDIDATES + 1)},
        r"thresholds has 100,001 candidates.* 100,000",
    ),
    "classes": (lambda: (data.classes(2, MAX_CLASSES + 1)[0], None), SETS, r"matches 50001 columns.* 50,000"),
    "features": (lambda: data.flags(5, MAX_FEATURES), FPR | KNOWN, r"5,001 features.* 5,000.*features="),
    "groups": (lambda: grouped(2000, MAX_GROUPS + 1), FPR | {"by": "shop"}, r"1,001 groups.* 1,000: bin it"),
    "groups × rows": (
        lambda: grouped(MAX_GROUPED_CELLS // MAX_GROUPS + 1, MAX_GROUPS),
        FPR | {"by": "shop"},
        r"500,001 rows.* 500,000,000: merge groups",
    ),
    "a loss's candidates × rows": (
        lambda: grouped(custom.MAX_CELLS // 10**4 + 1, 1),
        {"at_most": {shiftcert.Loss(never): 0.1}, "thresholds": range(10**4)},
        r"100,001 × 10,000 values.* 1,000,000,000",
    ),
    "fits × rows": (
        lambda: data.fraud_scores(per_threshold.MAX_CELLS // (2 * MAX_CANDIDATES) + 1),
        FPR | KNOWN | {"method": "one-step", "per_threshold": True, "thresholds": np.arange(MAX_CANDIDATES)},
        r"500,000,000 rows × candidates. Give fewer",
    ),
}


@pytest.mark.parametrize("name", PAST)
def test_a_size_past_a_limit_is_refused_by_name(name):
    tables, options, message = PAST[name]
    with pytest.raises(shiftcert.InputError, match=message):
        shiftcert.certify(*tables(), **options)


def test_the_most_candidates_need_no_rows_by_candidates_array():
    """That array would take 800 MB."""
    cert, peak = peak_of(
        data.fraud_scores(1000), thresholds=np.linspace(0, 100, MAX_CANDIDATES), **FPR, **KNOWN
    )
    assert cert.certified
    assert peak < 80


@pytest.mark.slow
def test_thousands_of_classes_need_no_rows_by_classes_by_candidates_array():
    """That array would take 3 GB as booleans."""
    cert, peak = peak_of(data.classes(500, 3000), features=["score_0"], **SETS, **KNOWN)
    assert cert.certified
    assert peak < 60


def test_a_thousand_features_need_no_rows_by_pairs_array():
    """That array would take 1.6 GB. The search of a fixed number of pairs takes about 200 MB."""
    cert, peak = peak_of(data.flags(400, 1000), **FPR, **KNOWN)
    assert len(cert.provenance.features) == 1001
    assert peak < 320


GRIDS = {
    "even": np.linspace(0, 1, 300),
    "rare": np.geomspace(1e-12, 1, 300),
    "crowded": 1 - np.geomspace(1e-3, 1e-15, 40),
    "one": np.array([0.5]),
    "unbounded": np.array([-np.inf, -1e308, -1.0, 0.0, 5e-324, 1e308, np.inf]),
    "infinite": np.array([-np.inf, np.inf]),
}


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("name", GRIDS)
def test_many_values_are_located_as_by_a_plain_search(name, dtype):
    grid, rng = GRIDS[name], np.random.default_rng(0)
    with np.errstate(over="ignore"):
        near = [grid, np.nextafter(grid, np.inf), np.nextafter(grid, -np.inf), [-0.0]]
        values = np.concatenate([*near, rng.random(20_000) ** 8, rng.normal(size=5000)]).astype(dtype)
    assert np.array_equal(locate(grid, values), (grid <= values[:, None]).sum(axis=1))


def test_a_few_thresholds_give_the_same_shares_as_many():
    scores, thresholds = data.classes(200)[0]["score"], np.linspace(0, 0.9, 10)
    thresholds[4] = scores[0, 0]
    many = share_below(scores, scores, thresholds)
    assert np.allclose(share_below(scores, scores, thresholds[4:6]), many[4:6], rtol=0, atol=1e-14)


def test_merged_rows_and_cached_steps_change_no_sum_and_no_term():
    rng = np.random.default_rng(0)
    cuts, label, at = rng.integers(0, 9, 3000), rng.integers(0, 2, 3000), np.arange(8)

    def terms(rows, at):
        return (at[:, None] < cuts[rows]) * (1 + label[rows]) - 0.1, label[rows].astype(float)

    rows = np.flatnonzero(rng.random(3000) < 0.8)
    literal, cached = (
        Sample(terms, rows, 8, skewed=True),
        Sample(terms, rows, 8, cuts, cached=True, skewed=True),
    )
    merged = cached.merged(2 * cuts + label)
    assert len(merged.rows) == 18
    assert np.array_equal(cached.values(at), literal.values(at))
    for sample in (cached, merged):
        assert np.allclose(*(list(vars(each.moments).values()) for each in (sample, literal)), rtol=1e-12)


@pytest.mark.parametrize("test", [stats.wsr, stats.betting])
def test_the_first_values_bound_the_p_value_of_all(test):
    values = np.random.default_rng(0).random((20, 2000))
    assert np.all(test(values[:, :700], 0.53, horizon=2000) >= test(values, 0.53))
    assert test(np.append(values[0, :700], np.ones(1300)), 0.6) == pytest.approx(
        test(values[0, :700], 0.6, horizon=2000), rel=1e-12, abs=0
    )


@pytest.mark.parametrize(
    "options", [{"method": "ltt-iw"}, {"method": "ltt-iw", "control_variate": True}, {"p_value": "betting"}]
)
def test_passing_candidates_early_changes_no_decision(options, monkeypatch):
    source, target = data.fraud_scores(11_000)
    source = {name: values[:5000] for name, values in source.items()}
    options = options | FPR | KNOWN | {"thresholds": np.linspace(0, 0.9, 90)}
    quick = shiftcert.certify(source, target, **options)
    monkeypatch.setattr(exact._Tester, "early_bounds", lambda tester: np.ones(90))
    assert quick.certified
    assert quick == shiftcert.certify(source, target, **options)


@pytest.mark.slow
@pytest.mark.parametrize("with_target", [False, True])
def test_a_group_keeps_no_copy_of_the_rows(with_target):
    rows, rng = 100_000, np.random.default_rng(0)
    scores, served = rng.random((2, rows))

    def peak(groups):
        shops = np.arange(rows) % groups
        source = {"score": scores, "label": rng.random(rows) < scores**4, "shop": shops}
        target = {"score": served, "shop": shops} if with_target else None
        tracemalloc.start()
        try:
            assert shiftcert.certify(
                source, target, at_most={"fpr": 0.2}, by="shop", thresholds=[0.5, 0.9, 0.95]
            ).certified
            return tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()

    peak(25)  # Imports take memory too.
    assert peak(100) - peak(25) < 75 * rows / 2
