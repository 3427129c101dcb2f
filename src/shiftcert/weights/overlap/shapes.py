"""The search for a hole that no box fits: a slanted or curved one, or a corner in many columns."""

from dataclasses import dataclass
from math import comb, log

import numpy as np

from shiftcert._arrays import Bools, Floats, Ints
from shiftcert.weights.design import Design
from shiftcert.weights.logistic import predict
from shiftcert.weights.overlap.contrast import Contrast
from shiftcert.weights.overlap.quadric import Fitter, Quadric
from shiftcert.weights.overlap.tails import Tail, best_tails

MOST_TERMS, MOST_SIGNED, MOST_EXTREME = 64, 5, 3
CELLS, FEWEST_ROWS, MOST_ROWS = 200_000, 3000, 20_000
"""The search sees about CELLS values of the smaller table."""
SEED_SHARE = 0.04
TAIL_BAR, QUADRIC_BAR, MONOMIAL = 8.0, 3.0, 1.5
"""Beyond the cost of choosing the terms. Without a hole, each bar is passed in a few percent of samples."""


@dataclass(frozen=True)
class Shape:
    depth: Floats
    """For each row of the design. The source is rarest where this is largest."""
    excess: float
    """The evidence, less what the search could produce from nothing."""


class ShapeSearch:
    """`slopes` are the smooth model's, on the design's linear terms."""

    def __init__(self, design: Design, slopes: Floats) -> None:
        linear, owner = design.linear
        ordered = np.array([not design.columns[index].categorical for index in owner], dtype=bool)
        usable = np.flatnonzero(linear[:, :: 1 + design.n_rows // 2000].var(axis=1) > 0.2)
        chosen = np.sort(usable[np.lexsort((-np.abs(slopes[usable]), ~ordered[usable]))][:MOST_TERMS])
        self.design, self.chosen, self.slopes = design, chosen, slopes[chosen]

    def best(self, rows: Ints, chance: Floats, seeds: list[Ints]) -> Shape | None:
        """The shape among `rows` with the most evidence, if it passes. `seeds` are regions to start from."""
        linear, size = self.design.linear[0], len(self.chosen)
        most = int(np.clip(CELLS // max(size, 1), FEWEST_ROWS, MOST_ROWS))
        contrast = Contrast.of(rows, self.design.n_source, chance, most)
        if size < 2 or min(contrast.is_source.sum(), (~contrast.is_source).sum()) < 30:
            return None
        terms = linear[self.chosen[:, None], contrast.rows]
        tails = _tails(terms, contrast)
        depths = [tail.depth(_views(terms, tail.terms)) for _, tail in tails[:2]] + [
            predict(self.slopes, terms)
        ]
        regions = [depth >= np.quantile(depth, 1 - SEED_SHARE) for depth in depths]
        regions += [np.isin(contrast.rows, seed, kind="table") for seed in seeds]
        (excess, tail), quadric = tails[0], _quadric(terms, contrast, regions)
        if max(excess, _excess(quadric, size)) <= 0:
            return None
        if excess > _excess(quadric, size):
            return Shape(tail.depth(_views(linear[self.chosen], tail.terms)), excess)
        return Shape(quadric.at(linear[self.chosen]), _excess(quadric, size))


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


def _quadric(terms: Floats, contrast: Contrast, regions: list[Bools]) -> Quadric:
    def excess(quadric: Quadric) -> float:
        return _excess(quadric, len(terms))

    fitter = Fitter(terms, contrast)
    started = sorted((fitter.start(region) for region in regions if region.any()), key=excess)
    return max((*started[-1:], *map(fitter.grow, started[-2:])), key=excess)


def _excess(quadric: Quadric, size: int) -> float:
    choices = log(comb(size, len(quadric.terms))) + MONOMIAL * (len(quadric.monomials) - 1)
    return quadric.gain - choices - QUADRIC_BAR
