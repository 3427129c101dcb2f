"""The search for a hole that an older model cut out: the far tail of a score with many small effects.

So many coefficients gain a good deal from nothing. The gain is therefore measured from what they reach when
the rows are dealt to the two tables afresh.
"""

from dataclasses import dataclass
from itertools import combinations

import numpy as np

from shiftcert._arrays import Floats, Ints
from shiftcert._random import stream
from shiftcert.weights.design import Design
from shiftcert.weights.logistic import logit
from shiftcert.weights.overlap.contrast import Contrast
from shiftcert.weights.overlap.edges import Ranking, Region, scattered
from shiftcert.weights.overlap.scorecards import Basis, Scorecards
from shiftcert.weights.overlap.shapes import SUPPLE_BAR, Shape, searched_terms
from shiftcert.weights.overlap.smooth import Smooth
from shiftcert.weights.overlap.step import FLOOR

FEWEST_TERMS, MOST_TERMS = 3, 40
FEWEST_ROWS, MOST_ROWS = 400, 6000
MILD = 0.33
"""Log weights that spread less than this could be the hole's own trace, so they are not taken as given."""
DEALS = 8
BAR = 1.7
"""Times the root of the deals' gain. That is about 2.7 standard deviations."""
PLATEAU, SHARP = 0.45, 0.2
"""A step that ends at the first must fall short of the hole by the second, as a share of the evidence."""
REACH = 1 / 3
"""The score ranks rows only roughly, so the hole is taken to be scattered over this share of them."""
OVERFIT = 2
"""A fitted score avoids about so many source rows by luck, for each unit that the deals gain."""
MIMICRY = 8.0
"""Many small effects can mimic a plain shape, and outdo it by this much through luck."""


@dataclass(frozen=True)
class Cut:
    region: Region
    evidence: float
    """For each row of the smaller table. The searches see different numbers of rows."""
    bar: float
    """What the search could produce from nothing."""

    def excess(self, rows: int) -> float:
        """The evidence beyond the bar, had the search seen so many rows of the smaller table."""
        return self.evidence * rows - self.bar

    def outdoes(self, shape: Shape) -> bool:
        """A plain shape is sized far more exactly, so it gets the benefit of the doubt if well attested."""
        doubt = 0 if shape.intricacy else min(2 * shape.excess, MIMICRY)
        return self.excess(shape.rows) > shape.excess + doubt


def additive_cut(design: Design, smooth: Smooth, rows: Ints) -> Cut | None:
    """A hole among `rows`, if it fits better than a smooth shift, a plateau, or any shape in two columns."""
    chosen = searched_terms(design, smooth.slopes)[0][:MOST_TERMS]
    mild = not smooth.is_supple and logit(smooth.chance[: design.n_source]).std() < MILD
    contrast = Contrast.of(rows, design.n_source, _even(design, rows) if mild else smooth.utmost, MOST_ROWS)
    if len(chosen) < FEWEST_TERMS or contrast.fewest < FEWEST_ROWS:
        return None
    basis = Basis.of(design, chosen)
    deals = np.vstack([contrast.is_source, contrast.deals(DEALS, stream(0, "deals"))])
    scorecards = Scorecards(basis.at(contrast.rows), contrast, deals)
    gains, coefficients = scorecards.fit()
    evidence, bar = _lead(gains), BAR * np.sqrt(max(gains[1:].mean(), 1))
    if (
        _lead(gains - scorecards.smooth_gains()) < bar + SUPPLE_BAR * smooth.is_supple
        or _lead(gains - scorecards.fit(PLATEAU)[0]) < SHARP * evidence
        or _gain_in_two(scorecards.values, basis.columns, coefficients[0], contrast) - bar / 3 > evidence
    ):
        return None
    region = _region(design, rows, basis.score(coefficients[0])[rows], OVERFIT * gains[1:].mean(), mild)
    return Cut(region, evidence / contrast.fewest, bar) if region else None


def _region(design: Design, rows: Ints, score: Floats, lucky: float, mild: bool) -> Region | None:
    """The shortfall where the score is high, by the standard of the other rows."""
    near = score >= np.quantile(score, 1 - REACH)
    if len(np.unique((others := rows[~near]) < design.n_source)) < 2:
        return None
    chance = _even(design, others) if mild else Smooth.stiff(design, others).chance
    return scattered(Ranking.positive(rows[near], score[near]), design.n_source, chance, lucky)


def _even(design: Design, rows: Ints) -> Floats:
    """Each row's chance of being a source row, if there is no shift among `rows`."""
    return np.full(design.n_rows, min(np.sum(rows < design.n_source) / max(len(rows), 1), 1 - 1e-6))


def _lead(gains: Floats) -> float:
    """Of the true deal, which comes first, over the others."""
    return float(gains[0] - gains[1:].mean())


def _gain_in_two(values: Floats, columns: Ints, coefficients: Floats, contrast: Contrast) -> float:
    """The most that a hole or a plateau gains in two of the three columns that the score leans on most."""
    leading = np.argsort(-np.bincount(columns.ravel(), np.tile(coefficients**2, 2)), kind="stable")[:3]
    parts = (values[np.isin(columns, pair).all(axis=0)] for pair in combinations(leading, 2))
    few = (Scorecards(2 * part, contrast, contrast.is_source[None]) for part in parts)
    return max((each.fit(floor)[0][0] for each in few for floor in (FLOOR, PLATEAU)), default=np.inf)
