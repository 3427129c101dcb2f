"""The search for a hole that an older model cut out, against literal formulas and planted answers."""

import numpy as np
import pytest
from scipy.special import expit
from scipy.stats import bernoulli, multivariate_normal

from shiftcert.weights.design import Column, Design
from shiftcert.weights.overlap import additive, scorecards
from shiftcert.weights.overlap.additive import Cut, additive_cut
from shiftcert.weights.overlap.contrast import Contrast
from shiftcert.weights.overlap.shapes import Shape
from shiftcert.weights.overlap.smooth import Smooth


def old_score(x):
    return (x[0] > 0) * (x[1] < 0.3) + np.sin(2 * x[2]) / 2 + (x[3] > -0.5) * (x[4] > 0) + np.abs(x[5]) / 2


def tables(coverage, rows=5000, seed=0):
    """Normal columns, with a source that keeps each row with the chance `coverage`."""
    rng = np.random.default_rng(seed)
    source, target = rng.normal(size=(2, 7, rows))
    source = source[:, rng.random(rows) < coverage(source)]
    columns = (Column.of(f"x{at}", each, False) for at, each in enumerate(np.hstack([source, target])))
    return Design(tuple(columns), source.shape[1], source.shape[1] + rows)


def cut_in(design):
    return additive_cut(design, Smooth.stiff(design), np.arange(design.n_rows))


def top(values, share):
    return values > np.quantile(values, 1 - share)


@pytest.fixture(scope="module")
def fitted():
    design = tables(lambda x: ~top(old_score(x), 0.06), rows=1500)
    rows = np.arange(design.n_rows)
    contrast = Contrast.of(rows, design.n_source, np.full(len(rows), design.n_source / len(rows)), len(rows))
    deals = np.vstack([contrast.is_source, contrast.deals(2, np.random.default_rng(1))])
    return contrast, scorecards.Scorecards(
        scorecards.Basis.of(design, np.arange(7)).at(rows), contrast, deals
    )


@pytest.mark.parametrize("floor", [0.03, 0.45])
def test_each_deals_gain_is_a_penalised_likelihood_ratio(fitted, floor):
    contrast, cards = fitted
    odds = contrast.odds / (1 - scorecards.SHARE)
    for deal, gain, coefficients in zip(cards.deals, *cards.fit(floor), strict=True):
        f = coefficients @ cards.values + np.linspace(-12, 0, 61)[:, None]
        kept = odds * (1 - (1 - floor) * expit(f))
        ratios = bernoulli.logpmf(deal, kept / (1 + kept)) - bernoulli.logpmf(deal, odds / (1 + odds))
        assert gain == pytest.approx(ratios.sum(axis=1).max() - coefficients @ coefficients / 2, abs=0.3)


def test_the_smooth_gain_is_a_marginal_likelihood(fitted):
    contrast, cards = fitted
    values = cards.values.astype(float)
    information = values * contrast.chance * (1 - contrast.chance) @ values.T
    pull = values @ (contrast.chance - contrast.is_source)
    laws = [information + information @ information / ridge for ridge in scorecards.RIDGES.ravel()]
    marginals = [multivariate_normal.logpdf(pull, cov=law) for law in laws]
    without = multivariate_normal.logpdf(pull, cov=information)
    cost = (np.linalg.slogdet(laws[0])[1] - np.linalg.slogdet(information)[1]) / 2
    assert cards.smooth_gains()[0] == pytest.approx(max(marginals) - without + cost, rel=1e-3)


def test_deals_keep_the_tables_sizes_and_follow_the_odds():
    odds = np.repeat([0.25, 1.0], 500)
    contrast = Contrast(np.arange(1000), np.arange(1000) < 350, odds)
    deals = contrast.deals(200, np.random.default_rng(0))
    assert (deals.sum(axis=1) == 350).all()
    assert deals.reshape(200, 2, 500).mean(axis=(0, 2)) == pytest.approx([0.2, 0.5], abs=0.01)


@pytest.mark.parametrize("share", [0.06, 0.15])
def test_a_planted_cut_counts_by_its_whole_mass(share):
    design = tables(lambda x: ~top(old_score(x), share))
    assert share < len(cut_in(design).region.uncovered) / design.n_target < share + 0.04


@pytest.mark.parametrize(
    "coverage",
    [
        lambda x: 1,
        lambda x: np.exp(-0.1 * x[:4].sum(axis=0) - 0.6),
        lambda x: np.where(top(x[:4].sum(axis=0), 0.15), 0.5, 1),
        lambda x: ~top(x[:2].min(axis=0), 0.05),
    ],
    ids=["no shift", "a smooth shift", "a plateau", "a hole in two columns"],
)
def test_what_something_simpler_explains_is_no_cut(coverage):
    assert not any(cut_in(tables(coverage, seed=seed)) for seed in range(4))


def test_a_narrow_lead_outdoes_only_a_doubtful_or_intricate_shape():
    cut = Cut(None, evidence=0.0125, bar=10)
    assert cut.outdoes(Shape(None, 4, rows=2000))
    assert not cut.outdoes(Shape(None, 10, rows=2000))
    assert cut.outdoes(Shape(None, 10, rows=2000, intricacy=3))


def test_a_cut_seen_in_a_sample_competes_as_if_seen_in_all_rows(monkeypatch):
    design = tables(lambda x: ~top(old_score(x), 0.06), rows=18_000)
    sampled = cut_in(design).excess(design.n_source)
    monkeypatch.setattr(additive, "MOST_ROWS", design.n_rows)
    assert sampled == pytest.approx(cut_in(design).excess(design.n_source), rel=0.35)


@pytest.mark.parametrize("rows", [np.arange(0), np.arange(1000), np.arange(1000, 2000)])
def test_rows_of_one_table_hold_no_cut(rows):
    design = tables(lambda x: 1, rows=1000)
    assert additive_cut(design, Smooth.stiff(design), rows) is None


def test_a_level_that_the_source_lacks_is_left_to_the_other_searches():
    levels = np.random.default_rng(0).integers(12, size=6000)
    levels[:3000] = levels[:3000] % 11
    other = np.arange(6000) % 2
    assert not cut_in(Design((Column.of("a", other, True), Column.of("b", levels, True)), 3000, 6000))
