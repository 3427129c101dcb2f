"""Simulation just inside the null: every finite-sample claim holds δ, and an invalid control is caught."""

import numpy as np
import pytest
from scipy.stats import binomtest

from shiftcert import stats

DELTA, DRAWS = 0.05, 4000


def holds(errors):
    return binomtest(int(np.sum(errors)), len(errors), DELTA, alternative="greater").pvalue > 1e-3


@pytest.fixture(scope="module")
def bernoulli():
    return np.random.default_rng(0).random((DRAWS, 1000)) < 0.1001


TESTS = {
    "clopper_pearson": stats.clopper_pearson,
    "gaffke": stats.gaffke,
    "wsr": stats.wsr,
    "wsr averaged": lambda x, level: stats.wsr(x, level, permutations=4, rng=np.random.default_rng(1)),
    "betting": stats.betting,
    "hoeffding_bentkus": stats.hoeffding_bentkus,
    "bernstein": stats.bernstein,
    "self_normalised": lambda x, level: stats.self_normalised(x.mean(axis=1), 1000, 1000, level, 1),
}


@pytest.mark.parametrize("test", TESTS.values(), ids=TESTS)
def test_bernoulli_losses(test, bernoulli):
    assert holds(test(bernoulli, 0.1) <= DELTA)


def test_control_peeking_at_an_exact_test_is_caught(bernoulli):
    looks = [stats.clopper_pearson(bernoulli[:, :n], 0.1) for n in (250, 500, 1000)]
    assert not holds(np.min(looks, axis=0) <= DELTA)


def test_shuffling_protects_against_sorted_rows(bernoulli):
    rows = np.sort(bernoulli[:1000], axis=1)
    assert holds(stats.wsr(rows, 0.1, rng=np.random.default_rng(2)) <= DELTA)
    assert not holds(stats.wsr(rows, 0.1) <= DELTA)


@pytest.mark.parametrize("test", [stats.gaffke, stats.betting])
def test_rare_large_values_without_a_lower_bound(test):
    rng = np.random.default_rng(3)
    units = np.where(rng.random((2000, 100)) < 0.03, 1, -rng.exponential(0.03 / 0.97, (2000, 100)))
    assert holds(test(units, 0, 1) <= DELTA)
    assert not holds(stats.normal(units, 0) <= DELTA)


def test_self_normalised_with_unbounded_weights():
    rng = np.random.default_rng(4)
    x = rng.normal(size=(500, 4000))
    w, loss = np.exp(0.5 * x - 0.125), x > 0.5  # the target is N(0.5, 1), so its risk is one half

    def errors(means):
        rows = zip(means, (w**2).sum(axis=1), strict=True)
        return [stats.self_normalised(m, squares, 4000, 0.4999, np.exp(0.25)) <= DELTA for m, squares in rows]

    assert holds(errors((w * loss).sum(axis=1) / w.sum(axis=1)))
    assert not holds(errors((loss / w**2).sum(axis=1) / (1 / w**2).sum(axis=1)))


@pytest.fixture(scope="module")
def two_nulls_and_a_safe_candidate():
    counts = np.random.default_rng(5).binomial(1000, [0.1001, 0.02, 0.1001], (DRAWS, 3))
    return stats.binomial_tail(counts, 1000, 0.1)


PROCEDURES = {
    "fixed_sequence": stats.fixed_sequence,
    "several starts": lambda p, delta: stats.fixed_sequence(p, delta, starts=[0, 1]),
    "handed on": lambda p, delta: stats.fixed_sequence(p, delta, order=[1, 0, 2], starts=[0, 1, 2]),
    "bonferroni": stats.bonferroni,
    "holm": stats.holm,
}


@pytest.mark.parametrize("select", PROCEDURES.values(), ids=PROCEDURES)
def test_selection(select, two_nulls_and_a_safe_candidate):
    assert holds([select(p, DELTA)[[0, 2]].any() for p in two_nulls_and_a_safe_candidate])


def test_split_fixed_sequence_needs_held_out_rows(two_nulls_and_a_safe_candidate):
    tested = two_nulls_and_a_safe_candidate[:2000, [0, 2]]
    held_out = two_nulls_and_a_safe_candidate[2000:, [0, 2]]

    def errors(ordering):
        orders = (stats.pareto_order([[0, 1], [1, 0]], p) for p in ordering)
        return [stats.fixed_sequence(p, DELTA, order).any() for p, order in zip(tested, orders, strict=True)]

    assert holds(errors(held_out))
    assert not holds(errors(tested))


def test_control_no_correction_is_caught(two_nulls_and_a_safe_candidate):
    assert not holds((two_nulls_and_a_safe_candidate[:, [0, 2]] <= DELTA).any(axis=1))


def test_boundary_on_a_continuum_of_thresholds():
    def threshold(scores, discount):
        return stats.boundary(lambda t: p_values[(scores >= t).sum()] * discount, DELTA, 1.0, 0.0, 1e-4)

    p_values = stats.binomial_tail(np.arange(201), 200, 0.1)
    samples = np.random.default_rng(6).random((1000, 200))  # the risk of a threshold t is 1 − t
    assert holds([threshold(scores, 1) < 0.9 for scores in samples])
    assert not holds([threshold(scores, 0.3) < 0.9 for scores in samples])
