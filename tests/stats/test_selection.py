"""The procedures against literal versions, with p-values given in full and computed lazily."""

import numpy as np
import pytest

from shiftcert.errors import InputError
from shiftcert.stats import PValues, binomial_tail, bonferroni, fixed_sequence, holm, pareto_order


def slow_fallback(p, delta, order, starts):
    rejected, level = np.zeros(len(p), dtype=bool), 0.0
    for position, candidate in enumerate(order):
        level += delta / len(starts) * (position in starts)
        rejected[candidate] = level > 0 and p[candidate] <= level
        level *= rejected[candidate]
    return rejected


def slow_holm(p, delta):
    rejected = np.zeros(len(p), dtype=bool)
    for rank, candidate in enumerate(np.argsort(p)):
        if p[candidate] > delta / (len(p) - rank):
            break
        rejected[candidate] = True
    return rejected


def lazy(p, low, high, calls, batch=4):
    """Stops early as unhelpfully as it may: a passing p-value is reported as the level itself."""

    def exact(indices, level):
        calls.append(indices.tolist())
        return np.maximum(p[indices], level)

    return PValues(exact, low, high, batch)


def test_four_ordered_candidates():
    p = binomial_tail([0, 2, 8, 3], 100, 0.1)
    assert fixed_sequence(p, 0.05).tolist() == [True, True, False, False]
    assert bonferroni(p, 0.05).tolist() == [True, True, False, True]


def test_only_an_unbroken_sequence_hands_its_level_on():
    assert fixed_sequence([0.02, 0.02, 0.04], 0.05, starts=[0, 2]).all()
    assert fixed_sequence([0.02, 0.03, 0.04], 0.05, starts=[0, 2]).tolist() == [True, False, False]


@pytest.mark.parametrize("risks", [1, 3])
@pytest.mark.parametrize("seed", range(40))
def test_lazy_decisions_equal_literal_ones(seed, risks):
    rng = np.random.default_rng(seed)
    m = rng.integers(1, 40)
    parts = 10 ** rng.uniform(-5, rng.uniform(-2.5, 0), (risks, m))
    low, high = parts * rng.random((risks, m)), np.minimum(parts / rng.random((risks, m)) ** 3, 1)
    p, order = parts.max(axis=0), rng.permutation(m)[: rng.integers(1, m + 1)]
    starts = rng.permutation(len(order))[:3].tolist()
    for select, expected in [
        (lambda q: fixed_sequence(q, 0.05), slow_fallback(p, 0.05, range(m), [0])),
        (lambda q: fixed_sequence(q, 0.05, order, starts), slow_fallback(p, 0.05, order, starts)),
        (lambda q: bonferroni(q, 0.05), p <= 0.05 / m),
        (lambda q: holm(q, 0.05), slow_holm(p, 0.05)),
    ]:
        calls = [[] for _ in range(risks)]
        each = [lazy(*arguments) for arguments in zip(parts, low, high, calls, strict=True)]
        assert select(p).tolist() == expected.tolist()
        assert select(each[0] if risks == 1 else PValues.largest(each)).tolist() == expected.tolist()
        for batches in calls:
            asked = [index for batch in batches for index in batch]
            assert len(asked) == len(set(asked))
            assert all(0 < len(batch) <= 4 for batch in batches)


def test_a_sequence_computes_only_what_is_open_in_growing_batches():
    index, calls = np.arange(1000), []
    p = np.where(index < 509, 0.01, 0.5)
    values = lazy(p, np.where(index < 600, 0, 0.3), np.where(index < 500, 0.02, 1), calls)
    assert fixed_sequence(values, 0.05).sum() == fixed_sequence(values, 0.05).sum() == 509
    assert calls == [[500], [501, 502], [503, 504, 505, 506], [507, 508, 509, 510]]


def test_an_early_stop_is_not_mistaken_for_the_p_value():
    values = lazy(np.array([0.001]), [0], [1], [])
    assert [values.at_most([0], level).item() for level in (0.05, 0.01, 0.0005)] == [True, True, False]


@pytest.mark.parametrize("select", [fixed_sequence, bonferroni, holm])
def test_empty_and_bad_input(select):
    assert select([], 0.05).shape == (0,)
    broken = PValues(lambda indices, level: np.full(len(indices), np.nan), [0], [1])
    for p, delta in [([np.nan], 0.05), ([-0.1], 0.05), ([[0.1]], 0.05), ([0.1], 95), (broken, 0.05)]:
        with pytest.raises(InputError):
            select(p, delta)


@pytest.mark.parametrize(
    "options", [{"order": [2]}, {"order": [True, False]}, {"starts": [-1]}, {"starts": []}]
)
def test_bad_positions(options):
    with pytest.raises(InputError, match=next(iter(options))):
        fixed_sequence([0.1, 0.1], 0.05, **options)


@pytest.mark.parametrize("k", [1, 2, 4])
def test_pareto_order(k):
    rng = np.random.default_rng(k)
    costs, p = rng.integers(0, 40, (700, k)), rng.random(700)
    front = [i for i, c in enumerate(costs) if not ((costs <= c).all(1) & (costs < c).any(1)).any()]
    assert pareto_order(costs, p).tolist() == sorted(front, key=lambda i: p[i])


def test_pareto_order_keeps_a_large_front():
    t = np.linspace(0, 1, 10_000)
    assert pareto_order(np.c_[t, -t], 1 - t).tolist() == list(range(9999, -1, -1))
