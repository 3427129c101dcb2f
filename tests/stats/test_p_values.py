"""Each test against its formula written out slowly, against reference values, and on awkward input."""

import math
from functools import partial

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.optimize import brentq
from scipy.stats import binom, norm

from shiftcert import stats
from shiftcert.errors import InputError

# Every test, as a function of (values, level, upper) for values in [0, upper].
BOUNDED = {
    "gaffke": stats.gaffke,
    "betting": stats.betting,
    "wsr": lambda x, level, upper: stats.wsr(x, level, 0, upper),
    "wsr averaged": lambda x, level, upper: stats.wsr(
        x, level, 0, upper, permutations=3, rng=np.random.default_rng(0)
    ),
    "hoeffding_bentkus": lambda x, level, upper: stats.hoeffding_bentkus(x, level, 0, upper),
    "bernstein": lambda x, level, upper: stats.bernstein(x, level, 0, upper),
}
ALL = BOUNDED | {"normal": lambda x, level, upper: stats.normal(x, level)}


def losses(count, n, dtype=float):
    return (np.arange(n) < count).astype(dtype)


def slow_capital(x, level, delta, mean=0.5, variance=0.25, cap=1.0, first=None):
    capital, total, squares = [1.0], mean, variance
    for i, value in enumerate(x, start=1):
        bet = (
            first
            if i == 1 and first is not None
            else math.sqrt(2 * math.log(1 / delta) / (len(x) * squares / i))
        )
        capital.append(capital[-1] * (1 - min(cap, bet) * (value - level)))
        total += value
        squares += (value - total / (1 + i)) ** 2
    return capital


def test_reference_values():
    i = np.arange(400)
    w, loss = np.array([0.5, 0.5, 1, 2])[i % 4], i % 23 == 0
    close = partial(pytest.approx, rel=1e-10)
    assert stats.gaffke(w * (loss - 0.1), 0, 1.8) == close(0.00160378982599)
    assert stats.wsr(w * loss, 0.1, 0, 2) == close(0.167766135143)
    assert stats.hoeffding_bentkus(w * loss, 0.1, 0, 2) == close(0.0231008393801)
    assert stats.bernstein(w * loss, 0.1, 0, 2) == close(0.202864009677)
    assert stats.normal(w * loss, 0.1) == close(1.01691845919e-05)


@pytest.mark.parametrize("test", [stats.clopper_pearson, stats.gaffke])
@pytest.mark.parametrize(
    ("count", "n", "level", "expected"),
    [(4, 100, 0.085, 0.0658), (7, 100, 0.13, 0.0431), (0, 58, 0.05, 0.0510), (0, 59, 0.05, 0.0485)],
)
def test_counts_do_not_come_from_a_rounded_mean(test, count, n, level, expected):
    assert test(losses(count, n, np.float32), level) == pytest.approx(expected, abs=5e-5)


def test_clopper_pearson_refuses_fractional_losses():
    with pytest.raises(InputError, match=r"0\.5.*only 0 and 1"):
        stats.clopper_pearson([0, 0.5], 0.1)


def test_binomial_tail_and_bounds():
    count, n = np.array([0, 3, 50, 999]), np.array([10, 40, 100, 1000])
    assert stats.binomial_tail(count, n, 0.3) == pytest.approx(binom.cdf(count, n, 0.3), rel=1e-12)
    assert binom.cdf(count, n, stats.binomial_upper(count, n, 0.01)) == pytest.approx(0.01)
    assert binom.sf(count - 1, n, stats.binomial_lower(count, n, 0.01))[1:] == pytest.approx(0.01)
    assert stats.binomial_tail(0, 0, 0.3) == stats.binomial_upper(0, 0, 0.05) == 1
    assert stats.binomial_upper(5, 5, 0.05) == stats.clopper_pearson([], 0.3) == 1
    assert stats.binomial_lower(0, 5, 0.05) == 0


@pytest.mark.parametrize(("count", "n"), [(3, 2), (-1, 2), (0.5, 2), (np.nan, 2)])
def test_impossible_counts(count, n):
    with pytest.raises(InputError, match="count"):
        stats.binomial_tail(count, n, 0.1)


def test_hoeffding_bentkus_gives_a_large_risk_no_credit():
    assert stats.hoeffding_bentkus(losses(5, 100), 0.1) == pytest.approx(0.157, abs=5e-4)
    assert stats.hoeffding_bentkus(losses(30, 100), 0.1) == 1


def test_hoeffding_bentkus_does_not_round_float_noise_up():
    x = np.r_[np.full(5, np.nextafter(0.5, 1)), np.full(5, 0.5 + 4e-16), np.zeros(90)]
    assert x.sum() > 5
    assert stats.hoeffding_bentkus(x, 0.1) == pytest.approx(stats.hoeffding_bentkus(losses(5, 100), 0.1))


@pytest.mark.parametrize("seed", range(5))
def test_moment_tests_follow_their_formulas(seed):
    n, alpha = 500, 0.26
    x = np.random.default_rng(seed).beta(1, 4, n)
    mean, sd = x.mean(), x.std(ddof=1)
    entropy = mean * math.log(mean / alpha) + (1 - mean) * math.log((1 - mean) / (1 - alpha))
    expected = min(math.exp(-n * entropy), math.e * binom.cdf(math.ceil(n * mean), n, alpha))
    assert stats.hoeffding_bentkus(5 * x - 2, 5 * alpha - 2, -2, 3) == pytest.approx(expected)
    log = math.log(2 / stats.bernstein(5 * x - 2, 5 * alpha - 2, -2, 3))
    assert mean + sd * math.sqrt(2 * log / n) + 7 * log / (3 * (n - 1)) == pytest.approx(alpha)
    assert stats.normal(x, 0.21) == pytest.approx(norm.cdf((mean - 0.21) / (sd / math.sqrt(n))))


@pytest.mark.parametrize("y", [None, 1e-3])
def test_self_normalised_follows_its_formula(y):
    n, squares, moment = 50_000, 74_000, 1.5
    offset = y or moment / n

    def risk_bound(x, mean):
        kept = max(n - math.sqrt(2 * x * n * moment), 0)
        v = (squares + n * moment) / kept**2
        width = math.sqrt(2 * (2 * v + offset) * (1 + math.log(math.sqrt(1 + 2 * v / offset))) * x)
        return 1 - kept / n * (1 - mean - width)

    roots = [brentq(lambda x, mean=mean: risk_bound(x, mean) - 0.25, 2, 500) for mean in (0.0, 0.02)]
    p = stats.self_normalised([0.0, 0.02, 0.3], squares, n, 0.25, moment, y)
    assert p == pytest.approx([*((n + 1) * np.exp(-np.array(roots))), 1], rel=1e-8, abs=0)
    assert stats.self_normalised(0.0, 0, 0, 0.5, moment) == stats.self_normalised(0.0, 1, 1, 0.5, moment) == 1


def test_betting_tests_follow_their_formulas_across_pieces():
    rows = np.random.default_rng(0).beta(1, 4, (40, 1000))
    two_sided = [1 / max(slow_capital(row, 0.21, 0.1)) for row in rows]
    assert stats.wsr(5 * rows - 2, 5 * 0.21 - 2, -2, 3, delta=0.1) == pytest.approx(two_sided, rel=1e-9)
    one_sided = [1 / max(slow_capital(row, 0.21, 0.1, 2, 0, cap=0.9 / (2 - 0.21), first=0)) for row in rows]
    assert stats.betting(rows, 0.21, 2, delta=0.1) == pytest.approx(one_sided, rel=1e-9)


def test_averaged_wsr_stops_each_shuffle_first():
    x, rng = losses(20, 300), np.random.default_rng(1)
    paths = [slow_capital(x[rng.permutation(300)], 0.1, 0.05) for _ in range(20)]
    ends = [40 if max(path) >= 40 else path[-1] for path in paths]
    assert 0 < ends.count(40) < 20
    p = stats.wsr(x, 0.1, permutations=20, rng=np.random.default_rng(1))
    assert p == pytest.approx(1 / np.mean(ends))
    with pytest.raises(InputError, match="rng"):
        stats.wsr(x, 0.1, permutations=2)


@pytest.mark.parametrize("test", [stats.wsr, stats.betting])
def test_stopping_early_changes_no_decision(test):
    rows = np.random.default_rng(2).random((60, 3000)) < np.linspace(0.03, 0.12, 60)[:, None]
    full, stopped = test(rows, 0.1), test(rows, 0.1, stop_below=0.05)
    passed = full <= 0.05
    assert stopped[~passed] == pytest.approx(full[~passed])
    assert (stopped[passed] <= 0.05).all()
    assert (stopped >= full * (1 - 1e-9)).all()
    assert stopped[0] > 1e6 * full[0]


@pytest.mark.parametrize("test", ALL.values(), ids=ALL)
def test_shapes(test):
    rows = np.random.default_rng(3).random((4, 200)) ** 4
    singles = [test(row.tolist(), 0.27, 1) for row in rows]
    assert all(type(p) is float for p in singles)
    assert test(rows, 0.27, 1) == pytest.approx(singles)
    assert test([], 0.3, 1) == 1
    assert test(np.empty((3, 0)), 0.3, 1).tolist() == [1, 1, 1]
    assert test(np.empty((0, 3)), 0.3, 1).shape == (0,)


@pytest.mark.parametrize("test", BOUNDED.values(), ids=BOUNDED)
def test_bad_values_are_named_and_rounding_is_forgiven(test):
    for bad in (np.nan, np.inf, -np.inf, 1.001):
        with pytest.raises(InputError, match=rf"values\[1\] is {bad}"):
            test([0, bad], 0.5, 1)
    for values, level in [([[[0]]], 0.5), (["a"], 0.5), ([0], np.nan)]:
        with pytest.raises(InputError):
            test(values, level, 1)
    assert test([0, 0, 0, 1 + 1e-13], 0.9, 1) == test([0, 0, 0, 1], 0.9, 1)


@pytest.mark.parametrize("values", [[0.0], [0.0] * 100, [0.1] * 77, [0.3, 0.1 + 0.2]])
def test_normal_claims_nothing_without_variance(values):
    assert stats.normal(values, 0.5) == 1


@pytest.mark.parametrize("test", ALL.values(), ids=ALL)
@settings(derandomize=True, deadline=None, max_examples=60, database=None)
@given(
    values=st.lists(st.floats(0, 1), max_size=12),
    copies=st.sampled_from([1, 30]),
    levels=st.lists(st.floats(-0.5, 1.5), min_size=4, max_size=4),
    scale=st.sampled_from([1e-300, 1e-150, 1.0, 1e150, 1e300]),
)
def test_a_probability_that_never_rises_with_the_level(test, values, copies, levels, scale):
    x = np.tile(values, copies) * scale
    p = np.array([test(x, level * scale, scale) for level in sorted(levels)])
    assert ((p >= 0) & (p <= 1)).all()
    assert (p[1:] <= p[:-1] * (1 + 1e-9)).all()


@pytest.mark.parametrize("test", ALL.values(), ids=ALL)
def test_fine_steps_of_the_level_and_changes_of_unit(test):
    x = np.random.default_rng(4).random(300) ** 4
    p = np.array([test(x, level, 1) for level in np.linspace(0.15, 0.45, 100)])
    assert (p[1:] <= p[:-1] * (1 + 1e-9)).all()
    for scale in (1e-300, 1e300):
        assert test(x * scale, 0.27 * scale, scale) == pytest.approx(test(x, 0.27, 1), rel=1e-9, abs=0)
