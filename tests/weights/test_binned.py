import numpy as np
import pytest
from scipy import stats

from shiftcert.errors import InputError
from shiftcert.weights.binned import binned_bounds


def clopper_pearson(inside, level):
    return stats.binomtest(int(inside.sum()), len(inside)).proportion_ci(1 - 2 * level)


@pytest.mark.parametrize("smoothness", [0.0, 0.01])
def test_bounds_follow_the_formula(smoothness):
    rng = np.random.default_rng(0)
    source, target = rng.lognormal(size=400), rng.lognormal(1, size=700)
    result = binned_bounds(source, target, bins=5, smoothness=smoothness, delta=0.1)
    assert len(result.edges) == 6
    for left, right in zip(result.edges, result.edges[1:], strict=False):
        rows = (left <= source) & (source < right)
        s = clopper_pearson(rows, 0.1 / 20)
        t = clopper_pearson((left <= target) & (target < right), 0.1 / 20)
        assert rows.sum() == 80
        np.testing.assert_allclose(result.lower[rows], max(t.low - smoothness, 0) / (s.high + smoothness))
        np.testing.assert_allclose(result.upper[rows], (t.high + smoothness) / (s.low - smoothness))
    assert result.bound == result.upper.max()


@pytest.mark.parametrize(("asked_delta", "holds"), [(0.05, True), (0.999, False)])
def test_bounds_hold_jointly_and_laxer_ones_are_caught(asked_delta, holds):

    rng = np.random.default_rng(1)
    misses = 0
    for _ in range(400):
        x = rng.normal(size=10_000)
        result = binned_bounds(np.exp(x), np.exp(rng.normal(0.5, size=200)), bins=4, delta=asked_delta)
        cuts = np.r_[-np.inf, np.log(result.edges[1:])]
        ratio = np.diff(stats.norm.cdf(cuts - 0.5)) / np.diff(stats.norm.cdf(cuts))
        truth = ratio[np.digitize(np.exp(x), result.edges) - 1]
        misses += ((truth < result.lower) | (truth > result.upper)).any()
    assert (stats.binomtest(int(misses), 400, 0.05, alternative="greater").pvalue > 0.01) == holds


def test_tied_estimates_share_a_bin():
    source, target = np.repeat([0.25, 4], [800, 200]), np.repeat([0.25, 4], [200, 800])
    result = binned_bounds(source, target)
    assert result.edges.tolist() == [0, 4, np.inf]
    assert ((result.lower < source) & (source < result.upper)).all()


def test_a_bin_lighter_than_the_smoothness_has_no_upper_bound():
    result = binned_bounds(np.arange(50), np.arange(50), smoothness=0.1)
    assert result.bound == np.inf
    assert (result.lower == 0).all()


def test_target_rows_beyond_the_source_are_in_no_bin():
    result = binned_bounds(np.full(500, 0.5), np.repeat([0.5, np.inf], 500))
    assert result.lower[0] < 0.5 < result.upper[0] < 0.6
    assert result.bound == np.inf


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"source_weights": [1, np.inf]}, "source_weights is inf in row 1"),
        ({"target_weights": [np.nan]}, "target_weights is nan in row 0"),
        ({"target_weights": []}, "target_weights has shape"),
        ({"bins": 0}, "bins is 0"),
        ({"smoothness": -1}, "smoothness is -1"),
        ({"delta": 1}, "delta is 1"),
    ],
)
def test_bad_input_is_named(change, message):
    with pytest.raises(InputError, match=message):
        binned_bounds(**{"source_weights": [1, 2], "target_weights": [1, 2]} | change)
