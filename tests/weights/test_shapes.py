"""The parts of the search for oddly shaped holes, each against a literal version or a planted answer."""

import numpy as np
import pytest
from scipy.special import expit
from scipy.stats import bernoulli, entropy

from shiftcert.weights.overlap import quadric, step, suspects, tails
from shiftcert.weights.overlap.contrast import Contrast
from shiftcert.weights.overlap.edges import Profile, Ranking
from shiftcert.weights.overlap.scan import THIN


def planted(hole, columns=6, seed=0):
    """Normal terms for a source that lacks the hole and a target that has it, and their contrast."""
    source, target = np.random.default_rng(seed).normal(size=(2, columns, 3000)).astype(np.float32)
    source = source[:, ~hole(source)]
    n_source, terms = source.shape[1], np.hstack([source, target])
    rows = np.arange(terms.shape[1])
    return terms, Contrast.of(rows, n_source, np.full(len(rows), 0.5), len(rows))


def test_a_contrast_keeps_the_odds_true_to_its_own_rows():
    contrast = Contrast.of(np.arange(51_000), 1000, np.full(51_000, 1 / 51), 1500)
    assert (contrast.is_source.sum(), len(contrast.rows)) == (1000, 4000)
    assert contrast.odds == pytest.approx(1 / 3, rel=1e-3)


def test_tail_surprises_are_those_of_a_literal_count():
    terms, contrast = planted(lambda x: x[0] > 2)
    expected = np.zeros(len(terms))
    for place, depth in enumerate(terms):
        for strays in tails.STRAYS:
            inside = depth > np.sort(depth[contrast.is_source])[-1 - strays]
            rows, share = inside.sum(), strays / max(inside.sum(), 1)
            if strays < THIN * rows / 2 and rows / 2 - strays > 1:
                expected[place] = max(expected[place], rows * entropy([share, 1 - share], [0.5, 0.5]))
    assert expected[0] > 30
    assert tails.tail_surprises(terms, contrast) == pytest.approx(expected)


@pytest.mark.parametrize(
    ("hole", "smallest"),
    [(lambda x: x[[1, 4, 9]].sum(axis=0) > 3.2, False), (lambda x: x[[1, 4, 9]].min(axis=0) > 0.45, True)],
)
def test_the_beam_finds_a_planted_sum_or_corner(hole, smallest):
    terms, contrast = planted(hole, columns=15)
    best = max(tails.best_tails(terms, contrast, 4), key=lambda tail: tail.surprise)
    assert (best.terms, best.smallest) == ([1, 4, 9], smallest)


def test_a_quadric_grows_to_a_planted_ball_and_its_gain_is_a_likelihood_ratio():
    def ball(x):
        return ((x[:3] - 0.5) ** 2).sum(axis=0) < 0.5

    terms, contrast = planted(ball)
    fitter = quadric.Fitter(terms, contrast)
    found = fitter.grow(fitter.start((np.abs(terms[:2] - 0.5) < 0.4).all(axis=0)))
    f = found.at(terms)
    assert {0, 1, 2} <= set(found.terms)
    assert np.mean(f[ball(terms)] > 0) > 0.85
    odds = 1 - (1 - step.FLOOR) * expit(f)
    ratio = bernoulli.logpmf(contrast.is_source, odds / (1 + odds)).sum() - len(f) * np.log(0.5)
    penalty = (quadric.RIDGE * np.sum(found.coefficients[1:] ** 2) + 1e-3 * found.coefficients[0] ** 2) / 2
    assert found.gain == pytest.approx(ratio - penalty, abs=0.2)


def test_dips_are_those_of_a_literal_histogram():
    mixes, unit = np.random.default_rng(1).normal(size=(3, 2000)).clip(-4, 4), suspects.BINS_PER_UNIT
    mixes[1, np.abs(mixes[1] - 0.3) < 0.05] = 0.4
    expected = []
    for mix in mixes:
        counts = np.histogram(mix, suspects.BINS, (-4.5, 4.5))[0]
        spans = [counts[first : first + unit] for first in range(1, suspects.BINS - unit + 1)]
        expected.append(
            max(
                np.sqrt(width * span.mean()) - np.sqrt(span[(unit - width) // 2 :][:width].sum() + 0.5)
                for span in spans
                for width in (2, 3, 5)
            )
        )
    assert np.argmax(expected) == 1
    assert suspects._dips(mixes) == pytest.approx(expected)


def judged(coverage, region, *, exact=False):
    """The rows lie evenly at depths from 0 down to −1, and the source has `coverage` of those expected."""
    rng = np.random.default_rng(2)
    source, target = rng.random((2, 20_000))
    source = source[rng.random(len(source)) < coverage(source)]
    places = np.append(source, target)
    ranking = Ranking.positive(np.arange(len(places)), region - places)
    profile = Profile.of(ranking, len(source), np.full(len(places), 0.5))
    found = profile.judge(len(target), exact=exact, empty=False)
    return found.is_hole, len(found.uncovered) / len(target)


def test_a_hole_counts_by_its_whole_shortfall_though_its_region_holds_half():
    is_hole, uncovered = judged(lambda place: np.clip((place - 0.01) / 0.04, 0, 1), 0.015)
    assert is_hole
    assert 0.03 < uncovered < 0.04


def test_a_smooth_slope_is_no_hole():
    assert judged(lambda place: 0.05 + 0.95 * place, 0.1) == (False, 0)


@pytest.mark.parametrize(("share", "exact"), [(0.25, False), (0.04, True)])
def test_a_plateau_with_rows_of_its_own_is_weighed(share, exact):
    is_hole, uncovered = judged(lambda place: np.where(place < share, 0.05, 1), share, exact=exact)
    assert not is_hole
    assert uncovered < 0.01


def test_a_small_rough_plateau_is_a_hole():
    assert judged(lambda place: np.where(place < 0.04, 0.05, 1), 0.04)[0]
