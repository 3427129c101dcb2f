"""The search for a hole that no box fits: a slanted or curved one, or a corner in many columns."""

from dataclasses import dataclass
from math import comb, log

import numpy as np

from shiftcert._arrays import Bools, Floats, Ints
from shiftcert.weights.design import Design
from shiftcert.weights.overlap.contrast import Contrast
from shiftcert.weights.overlap.quadric import Fitter, Quadric
from shiftcert.weights.overlap.smooth import Smooth
from shiftcert.weights.overlap.tails import Tail, best_tails

MOST_TERMS, MOST_IN_TAILS = 150, 64
MOST_SIGNED, MOST_EXTREME = 5, 3
CELLS, FEWEST_ROWS, MOST_ROWS = 200_000, 3000, 20_000
"""The search sees about CELLS values of the smaller table."""
SEED_SHARE = 0.04
BLUR = 1.0
"""A ridge that keeps a boundary soft. Many rows then lie near it, and show which monomials it lacks."""
MONOMIAL, RARE, GROWN = 1.5, 0.7, 3.0
"""What a monomial can gain by chance, what a rare level can, and what choosing it adds to that."""
TAIL_BAR, QUADRIC_BAR = 8.0, 3.0
"""Beyond the cost of choosing the terms. Without a hole, each bar is passed in a few percent of samples."""
SUPPLE_BAR = 5.0
"""What a shape needs on top, where the shift is far from linear: the supple model fits that only roughly."""


@dataclass(frozen=True)
class Shape:
    depth: Floats
    """For each row of the design. The source is rarest where this is largest."""
    excess: float
    """The evidence, less what the search could produce from nothing."""
    rows: int
    """Of the smaller table, that the search saw."""
    intricacy: int = 0
    """The monomials that it had to grow. A boundary that needs many probably needs more."""


def best_shape(design: Design, smooth: Smooth, rows: Ints, seeds: list[Ints]) -> Shape | None:
    """The shape among `rows` with the most evidence, if it passes. `seeds` are regions to start from."""
    linear, (chosen, common) = design.linear[0], searched_terms(design, smooth.slopes)
    in_tails, luck = min(int(common.sum()), MOST_IN_TAILS), np.where(common, MONOMIAL, RARE)
    most = int(np.clip(CELLS // max(len(chosen), 1), FEWEST_ROWS, MOST_ROWS))
    contrast = Contrast.of(rows, design.n_source, smooth.chance, most)
    if len(chosen) < 2 or contrast.fewest < 30:
        return None
    terms = linear[chosen[:, None], contrast.rows]
    tails = _tails(terms[:in_tails], contrast)[:2]
    depths = [tail.depth(_views(terms[:in_tails], tail.terms)) for _, tail in tails]
    regions = [depth >= np.quantile(depth, 1 - SEED_SHARE) for depth in depths]
    regions += [np.isin(contrast.rows, seed, kind="table") for seed in seeds]
    quadric = _quadric(terms, contrast, regions, smooth.slopes[chosen], luck)
    excess = _excess(quadric, luck)
    bar = SUPPLE_BAR * smooth.is_supple
    if tails and tails[0][0] > max(excess, bar):
        excess, tail = tails[0]
        return Shape(tail.depth(_views(linear[chosen[:in_tails]], tail.terms)), excess, contrast.fewest)
    return Shape(quadric.at(linear[chosen]), excess, contrast.fewest, quadric.grown) if excess > bar else None


def searched_terms(design: Design, slopes: Floats) -> tuple[Ints, Bools]:
    """The terms to search: numbers, then common levels, then rare ones. And which of them are not rare."""
    linear, owner = design.linear
    categorical = np.array([design.columns[index].categorical for index in owner], dtype=bool)
    common = linear[:, :: 1 + design.n_rows // 2000].var(axis=1) > 0.2
    chosen = np.lexsort((-np.abs(slopes), categorical, ~common))[:MOST_TERMS]
    return chosen, common[chosen]


def _views(terms: Floats, which: list[int] | Ints) -> Floats:
    """With d terms, view j is term j, view d + j is its negative, and view 2d + j its distance from 0."""
    kinds, places = np.divmod(which, len(terms))
    views = terms[places]
    views[kinds == 1] *= -1
    views[kinds == 2] = 1.4 * (np.abs(views[kinds == 2]) - 0.85)
    return views


def _tails(terms: Floats, contrast: Contrast) -> list[tuple[float, Tail]]:
    """Tails in the views of the terms, each with its excess, the best first."""
    size, found = len(terms), []
    for views, most in ((np.arange(2 * size), MOST_SIGNED), (np.arange(2 * size, 3 * size), MOST_EXTREME)):
        for tail in best_tails(_views(terms, views), contrast, most):
            excess = tail.surprise - log(comb(len(views), len(tail.terms))) - TAIL_BAR
            found.append((excess, Tail(views[tail.terms].tolist(), tail.smallest, tail.surprise)))
    return sorted(found, key=lambda pair: -pair[0])


def _quadric(
    terms: Floats, contrast: Contrast, regions: list[Bools], slopes: Floats, luck: Floats
) -> Quadric:
    """The best of those that start from a region, or from the trend in all terms, as a scorecard cuts."""

    def excess(quadric: Quadric) -> float:
        return _excess(quadric, luck)

    fitter, blurred = Fitter(terms, contrast), Fitter(terms, contrast, BLUR)
    started = [fitter.start(region) for region in regions if region.any()]
    trend = blurred.along({(term,): slope for term, slope in enumerate(slopes)}, 2 * SEED_SHARE)
    trends = [trend, grown] if (grown := blurred.grow(trend)).grown else [trend]
    # Sharpening so many terms is slow, and seldom triples the gain.
    started += [fitter.fit(each) for each in trends if 3 * each.gain > luck.sum() or not started]
    started.sort(key=excess)
    best = max((started[-1], *map(fitter.grow, started[-2:])), key=excess)
    if excess(best) > 0:
        return max(best, fitter.grow(fitter.fit(blurred.grow(blurred.fit(best)))), key=excess)
    return best


def _excess(quadric: Quadric, luck: Floats) -> float:
    """`luck` is what each term can gain by chance."""
    freedom = sum(luck[list(each)].max(initial=0) for each in quadric.monomials) + GROWN * quadric.grown
    return float(quadric.gain - log(comb(len(luck), len(quadric.terms))) - freedom - QUADRIC_BAR)
