"""The contour integral and the cheap bounds, against the exact race."""

import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from shiftcert.stats import bayesian_bootstrap, binomial_tail, gaffke, gaffke_bounds, normal


def race(units, upper):
    """Positive and negative terms run down exponential clocks. How often do the negative ones end first?"""
    ups, downs = [float(v) for v in (*units, upper) if v > 0], [-float(v) for v in units if v < 0]
    wins = [1.0] * len(ups) + [0.0]
    for g in downs:
        for i in reversed(range(len(ups))):
            wins[i] = ups[i] / (ups[i] + g) * wins[i] + g / (ups[i] + g) * wins[i + 1]
    return wins[0]


LAWS = {
    "normal": lambda rng, n: rng.normal(size=n),
    "cauchy": lambda rng, n: rng.standard_cauchy(n),
    "ties and zeros": lambda rng, n: rng.choice([-0.05, 0, 0.95], n, p=[0.5, 0.47, 0.03]),
    "many scales": lambda rng, n: rng.choice([-1, 1], n) * 10 ** rng.uniform(-12, 12, n),
    "all negative": lambda rng, n: -rng.lognormal(0, 3, n),
    "all positive": lambda rng, n: rng.random(n),
    "negative outlier": lambda rng, n: np.r_[rng.random(n - 1), -(10 ** rng.uniform(0, 100))],
}


@pytest.mark.parametrize("law", LAWS.values(), ids=LAWS)
@pytest.mark.parametrize("n", [1, 2, 3, 10, 127, 128, 600])
def test_equals_the_race(law, n):
    rng = np.random.default_rng(n)
    for headroom in (1, 3, 1e3, 1e8):
        x = law(rng, n)
        for units in (x, x - x.mean() - rng.normal(2, 4) * x.std() / math.sqrt(n)):
            upper = headroom * (units.max() if units.max() > 0 else 1e-3)
            expected = race(units, upper)
            assert gaffke(units, 0, upper) == pytest.approx(expected, rel=1e-10, abs=1e-300)
            low, high = gaffke_bounds(units.sum(), units @ units, n, upper)
            assert low <= expected <= high + 1e-300


@pytest.mark.parametrize(
    ("count", "level"),
    [(0, 3e-6), (200, 2.3e-4), (500_000, 0.5005), (10**5, 0.11), (10**5, 0.2), (10**5, 0.05)],
)
def test_equals_clopper_pearson_on_a_million_rows(count, level):
    x = np.arange(10**6) < count
    assert gaffke(x, level) == pytest.approx(binomial_tail(count, 10**6, level), rel=1e-10, abs=0)


def test_many_distinct_values():
    x = -np.random.default_rng(0).lognormal(0, 2, 200_000)
    upper = -x.sum() / 3  # the only positive term, so p = Π upper/(upper − x)
    assert gaffke(x, 0, upper) == pytest.approx(math.exp(-np.log1p(-x / upper).sum()), rel=1e-10)
    x = np.random.default_rng(0).random(10**6)
    assert gaffke(x, 0.5006) == pytest.approx(normal(x, 0.5006), rel=0.01)


def test_degenerate_signs_and_extreme_ratios():
    assert gaffke([0, 0], 0, 1) == gaffke([0, 0], 0, 0) == gaffke([-1e-300], 0, 1e300) == pytest.approx(1)
    assert gaffke([-1, 0], 0, 0) == gaffke([-2, -1], 0, -1) == gaffke([-1e300] * 500, 0, 1e-300) == 0
    assert gaffke([-1e250], 0, 1) == pytest.approx(1e-250, rel=1e-10, abs=0)
    assert gaffke([-1e300], 0, 1e-300) < 1e-299
    assert gaffke(np.full(10**5, -1.0), 0, 1e-200) == 0


@settings(derandomize=True, deadline=None, max_examples=300, database=None)
@given(
    values=st.lists(st.floats(-1, 1) | st.floats(-1e30, 1), min_size=1, max_size=6),
    copies=st.sampled_from([1, 3, 40]),
    scale=st.sampled_from([1e-300, 1e-160, 1e-3, 1.0, 1e150, 1e270]),
    slack=st.sampled_from([1, 1.5, 1e6]),
)
def test_bounds_hold_the_exact_value(values, copies, scale, slack):
    units = np.tile(values, copies) * scale
    with np.errstate(over="ignore"):
        low, high = gaffke_bounds(units.sum(), slack * (units @ units), len(units), scale)
    p = gaffke(units, 0, scale)
    assert p == pytest.approx(race(units / scale, 1), rel=1e-10, abs=1e-300)
    assert low <= p <= high * (1 + 1e-11) + 1e-300
    assert 0 <= low <= high <= 1


def test_the_high_bound_is_attained_by_two_valued_units():
    units = np.r_[np.full(30, 0.95), np.full(970, -0.05)]
    theta = np.linspace(0, 1, 5000, endpoint=False)
    chernoff = np.exp(-31 * np.log1p(-0.95 * theta) - 970 * np.log1p(0.05 * theta)).min()
    assert gaffke_bounds(units.sum(), units @ units, 1000, 0.95)[1] == pytest.approx(chernoff, rel=1e-4)


def test_bounds_broadcast_and_claim_nothing_from_impossible_sums():
    low, high = gaffke_bounds([-50, -50, 0, -1, 3], [0.1, np.inf, 0, 1, 9], 100, [1, 1, 0, 0, 3])
    assert high.tolist() == [1, 1, 1, 0, 1]
    assert low.tolist() == [0, 0, 1 / math.e, 0, 1 / math.e]


@pytest.mark.parametrize("extra", [-0.5, 0.1, 1.0, 30.0])
def test_the_bayesian_bootstrap_takes_any_extra_value(extra):
    rng = np.random.default_rng(0)
    values = rng.exponential(size=40) - 1.3
    simulated = np.mean(rng.exponential(size=(200_000, 41)) @ np.append(values, extra) >= 0)
    assert bayesian_bootstrap(values, 0, extra) == pytest.approx(simulated, abs=0.004)
    assert bayesian_bootstrap(-np.abs(values), 0, -0.1) == 0


def test_half_of_a_typical_value_gives_the_nominal_level_on_skewed_sums():
    """Rare losses with uneven weights, at the boundary. The control adds nothing."""
    rng, chance = np.random.default_rng(1), 0.04
    sizes = rng.uniform(0, 2, (1500, 200))
    values = sizes * ((rng.random(sizes.shape) < chance) - chance)
    half = np.mean(sizes**3) / np.mean(sizes**2) / 2
    rejected, control = (np.sum(bayesian_bootstrap(values, 0, extra) <= 0.05) for extra in (half, 0))
    assert 1 - binomial_tail(rejected - 1, 1500, 0.05) > 0.01
    assert rejected > 0.03 * 1500
    assert 1 - binomial_tail(control - 1, 1500, 0.05) < 0.01
