"""One label from each block of rows gives independent, bounded units whose mean has the sign of E z.

The rows are dealt at random into blocks of m. In each block one row J is drawn, with chances π that depend
only on that block's scores. With q a forecast of z, the block's unit is

    U = [Σ_{i ≤ T} q_i + 1{J ≤ T}·(z_J − q_J)/π_J] / m.

Given the block's rows, its mean is Σ_{i ≤ T} z_i / m, whatever q is. T is a stopping time, so by Wald's
identity E U = E T · E z / m, and E T ≥ 1. Both T and q serve to keep m·U under a ceiling C that is fixed in
advance: row i counts only if the rows before it leave room under C for any row at all, and q is raised
toward the worst case where π is small. With m = 1 the unit is the row's own z.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from shiftcert._arrays import Bools, Floats, Ints
from shiftcert.errors import InputError
from shiftcert.methods.audit.forecast import Forecast, block
from shiftcert.rules import Losses

CELLS = 1 << 16
ROUNDING = 1 + 1e-12


@dataclass(frozen=True)
class Blocks:
    """`rows` and `sizes` have a line for each block. A row's chance is its share of its block's sizes."""

    rows: Ints
    sizes: Floats
    drawn: Ints
    """The place in each block of the row to label."""

    @classmethod
    def draw(cls, rows: Ints, sizes: Floats, rng: np.random.Generator) -> "Blocks":
        """The first of independent exponential clocks to ring does so in proportion to its rate."""
        return cls(rows, sizes, (rng.exponential(size=rows.shape) / sizes).argmin(axis=1))

    @property
    def chances(self) -> Floats:
        return self.sizes / self.sizes.sum(axis=1, keepdims=True)

    def of_drawn(self, values: np.ndarray) -> np.ndarray:
        """The drawn rows' entries of an array that ends in the shape of `rows`."""
        return values[..., np.arange(len(self.drawn)), self.drawn]

    @property
    def asked(self) -> Ints:
        return self.of_drawn(self.rows)


def under_ceiling(
    mean: Floats, worst: Floats, chances: Floats, ceilings: Floats, highest: float
) -> tuple[Bools, Floats]:
    """Which rows count, and their q, which is 0 for the others. Arrays are candidates × blocks × rows.

    q = max(mean, worst − c·π), so that no draw and no label give more than f(c) = Σ q + c. As f is convex
    and piecewise linear, and f(0) = Σ worst ≤ C, Newton's method finds the largest c with f(c) ≤ C exactly.
    """
    before = worst.cumsum(axis=-1) - worst
    counted = np.logical_and.accumulate(before + highest <= ROUNDING * ceilings[:, None, None], axis=-1)
    worst = worst * counted
    mean = np.minimum(mean * counted, worst)
    room, free = worst - mean, ceilings[:, None] - mean.sum(axis=-1)
    reach, c = room / chances, free.copy()
    candidates, blocks = np.nonzero(reach.max(axis=-1) > ROUNDING * c)
    while len(blocks):
        here = candidates, blocks
        raised = reach[here] > ROUNDING * c[here][:, None]
        rest = np.einsum("ij,ij->i", chances[blocks], ~raised)
        left = np.maximum(free[here] - np.einsum("ij,ij->i", room[here], raised), 0)
        step = np.where(rest > 0, left / np.maximum(rest, 1e-300), c[here])
        moved = step < c[here]
        c[here] = np.minimum(step, c[here])
        candidates, blocks = candidates[moved], blocks[moved]
    return counted, np.maximum(mean, worst - c[..., None] * chances)


def drawn_answers(losses: Losses, labelled: Ints, blocks: Blocks, candidates: int) -> tuple[Floats, Floats]:
    """z and 1{event} of each block's drawn row, or NaN. `losses` are those of the sorted rows `labelled`."""
    known = np.isin(blocks.asked, labelled)
    z, event = np.full((2, candidates, len(known)), np.nan)
    if known.any():
        places = np.searchsorted(labelled, blocks.asked[known])
        z[:, known], event[:, known] = losses.observed(places, np.arange(candidates))
    return z, event


def block_units(
    losses: Losses, forecast: Forecast, blocks: Blocks, ceilings: Floats, answers: tuple[Floats, Floats]
) -> tuple[Floats, Floats]:
    """Each candidate's units, and the like estimates of P(event).

    `answers` holds z and 1{event} of the drawn rows at each candidate. A row whose z is NaN has no label,
    and counts as the worst case.
    """
    rows, chances, size = blocks.rows.ravel(), blocks.chances, blocks.rows.shape[1]
    weights, found = 1 / blocks.of_drawn(chances), np.empty((2, len(ceilings), len(blocks.rows)))
    for at in batches(len(ceilings), len(rows)):
        mean, event, worst = (
            block(each, rows, at).reshape(len(at), *chances.shape)
            for each in (*forecast.expected(losses, rows, at), losses.worst(rows, at))
        )
        counted, q = under_ceiling(mean, worst, chances, ceilings[at], losses.high - losses.alpha)
        for total, guess, seen, blank in zip(
            found, (q, event * counted), answers, (worst, event), strict=True
        ):
            value = np.where(np.isnan(answers[0][at]), blocks.of_drawn(blank), seen[at])
            total[at] = guess.sum(axis=-1) + weights * (
                value * blocks.of_drawn(counted) - blocks.of_drawn(guess)
            )
    if (found[0] > ceilings[:, None] * (1 + 1e-6)).any():
        raise InputError("A row's loss is above its stated bound, so no guarantee can rest on that bound.")
    return np.minimum(found[0], ceilings[:, None]) / size, found[1] / size


def batches(candidates: int, rows: int) -> Iterator[Ints]:
    """The candidates, so few at a time that their values for all rows fit in the processor's cache."""
    step = max(CELLS // max(rows, 1), 1)
    return (np.arange(start, min(start + step, candidates)) for start in range(0, candidates, step))
