"""A beam search for a few terms whose sum, or whose smallest, has a tail that the source lacks.

A soft corner is a product of factors, each of which says that one term is high. Its score statistic is a
ratio of sums over rows, so one matrix product tries every factor on every corner in the beam. That statistic
is blunt, so it only draws up a shortlist, and the surprise of each entry's far tail decides.
"""

from dataclasses import dataclass

import numpy as np

from shiftcert._arrays import Floats
from shiftcert.weights.overlap.contrast import Contrast
from shiftcert.weights.overlap.scan import surprise

BEAM = 2
"""Corners in the beam, for each term."""
STRAYS = np.array([0, 2, 6, 16])
"""A tail is tried with so many source rows in it, for each 2,000."""


@dataclass(frozen=True)
class Tail:
    terms: list[int]
    smallest: bool
    """Whether rows are ranked by a soft minimum of the terms, which fits a corner, or by their sum."""
    surprise: float

    def depth(self, values: Floats) -> Floats:
        """From the values of this tail's own terms."""
        return (_saturated(values) if self.smallest else values).sum(axis=0)


def _saturated(values: Floats) -> Floats:
    return -np.log1p(np.exp(3 * (0.4 - values)))


def best_tails(values: Floats, contrast: Contrast, most: int) -> list[Tail]:
    """The best tail of either kind in 2 to `most` terms, which are given at the contrast's rows."""
    chance = contrast.chance.astype(np.float32)
    shortfall, variance = chance - contrast.is_source, chance * (1 - chance)
    factors, saturated = 0.5 + 0.5 * np.tanh(values - 0.8), _saturated(values)
    squares, width = factors**2, BEAM * len(values)
    corners, members, found = np.arange(len(values))[:, None], factors, []
    for _ in range(1, min(most, len(values))):
        scores = (members * shortfall) @ factors.T / np.sqrt((members**2 * variance) @ squares.T + 0.1)
        np.put_along_axis(scores, corners, -np.inf, axis=1)
        best = np.argsort(-scores, axis=None, kind="stable")[: min(2 * width, np.isfinite(scores).sum())]
        old, new = np.divmod(best, len(values))
        corners = np.sort(np.column_stack([corners[old], new]), axis=1)
        kept = np.sort(np.unique(corners, axis=0, return_index=True)[1])[:width]
        corners, members = corners[kept], members[old[kept]] * factors[new[kept]]
        sums = np.zeros((len(corners), len(values)), dtype=np.float32)
        np.put_along_axis(sums, corners, 1, axis=1)
        for smallest, parts in ((False, values), (True, saturated)):
            surprises = tail_surprises(sums @ parts, contrast)
            found.append(Tail(corners[surprises.argmax()].tolist(), smallest, surprises.max()))
    return found


def tail_surprises(depths: Floats, contrast: Contrast) -> Floats:
    """For each ranking, the most surprising tail that ends just short of one of its top source rows."""
    n_source = int(contrast.is_source.sum())
    strays = np.minimum(STRAYS * max(n_source // 2000, 1), n_source - 1)
    edges = np.sort(depths[:, :n_source], axis=1)[:, n_source - 1 - strays]
    which, rows = np.divmod(np.flatnonzero(depths > edges[:, -1:]), depths.shape[1])
    cells = which * len(strays) + (depths[which, rows][:, None] <= edges[which]).sum(axis=1)
    tallies = [
        np.bincount(cells, part, edges.size) for part in (None, rows < n_source, contrast.chance[rows])
    ]
    return surprise(*np.reshape(tallies, (3, *edges.shape)).cumsum(axis=2)).max(axis=1)
