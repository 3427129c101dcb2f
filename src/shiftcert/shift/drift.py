"""The drift margin: each row's label odds in the target are within a factor of the source's.

Let z take the value z₀ or z₁ at a row, with d = z₁ − z₀, and let the odds of z₁ be multiplied by e. Its
chance p becomes p_e = p·e / (1 − p + p·e). The worst factor is e = Λ where d > 0 and 1/Λ elsewhere, and then
d·p_e is concave in p. So its tangent at any guess of p lies above it, and

    z̃ = z₀ + d·[p_e + (y − p)·e / (1 − p + p·e)²]

is a bounded loss whose mean at x is at least the drifted mean of z, whether or not the guess is right.
A loss with more values is no worse off than the two-valued one with the same mean and range.
"""

import numpy as np

from shiftcert._arrays import Floats, Ints, Rows
from shiftcert.rules import Block, Losses
from shiftcert.rules.groups import DerivedLosses

SAMPLED, STANDARD_ERRORS = 8.0, 1.645


def tilted(chance: Block, factor: Block) -> tuple[Floats, Floats]:
    """The chance whose odds are `factor` times as high, and its derivative in the first chance."""
    scale = 1 / np.add(1, np.multiply(chance, np.subtract(factor, 1)))
    return np.multiply(chance, factor) * scale, factor * scale**2


def drifted(
    losses: Losses, factor: float, common: float, chances: Floats | None, event_share: float
) -> Losses:
    """Losses that allow for the `factor` on each row's odds, on top of a `common` one for all rows.

    `chances` are guesses of each row's chance of the positive class, if the losses depend on that alone.
    """
    if chances is not None:
        return LabelDrift(losses, factor, common, chances)
    factor *= max(common, 1 / common)
    # Both bounds are valid. The first takes rows outside the event for rows at the level.
    return (LossDrift if event_share > factor / (1 + factor) else DensityDrift)(losses, factor)


class LabelDrift(DerivedLosses):
    """For a loss that is a function of a two-valued label. The event's chance drifts with it."""

    def __init__(self, inner: Losses, factor: float, common: float, chances: Floats) -> None:
        super().__init__(inner)
        self.binary, self.factor, self.common, self.chances = False, factor, common, chances
        self.high = self.low + (self.high - self.low) * factor * max(common, 1 / common)
        if common != 1:
            self.low -= self.high - inner.high

    def expected(self, rows: Rows, at: Ints, response: Floats, mass: Block) -> tuple[Floats, Block]:
        harmful = self.inner.slope(rows, at) > 0
        chance = self.chances[rows]
        moved, slope = tilted(chance, self.common * np.where(harmful, self.factor, 1 / self.factor))
        return self.inner.expected(rows, at, moved + slope * (response - chance), mass)

    def observed(self, rows: Rows, at: Ints) -> tuple[Floats, Block]:
        return self.expected(rows, at, self.response(rows, at)[0], 1.0)

    def worst(self, rows: Rows, at: Ints) -> Block:
        return np.maximum(*(self.expected(rows, at, np.full((1, 1), label), 1.0)[0] for label in (0, 1)))

    def uncovered(self, rows: Rows, at: Ints, response: Floats) -> Block:
        return self.inner.uncovered(rows, at, tilted(response, self.common)[0])


class _Mapped(DerivedLosses):
    """A rising function of z."""

    def __init__(self, inner: Losses, factor: float) -> None:
        super().__init__(inner)
        self.binary, self.factor = False, factor
        self.high = self.alpha + float(self.map(np.array(inner.high - self.alpha)))

    def map(self, z: Floats) -> Floats:
        raise NotImplementedError

    def observed(self, rows: Rows, at: Ints) -> tuple[Floats, Block]:
        z, event = self.inner.observed(rows, at)
        return self.map(z), event

    def worst(self, rows: Rows, at: Ints) -> Block:
        return self.map(np.asarray(self.inner.worst(rows, at)))


class LossDrift(_Mapped):
    """For any bounded loss. The tangent is at the mean loss that the drift would carry to the level."""

    def map(self, z: Floats) -> Floats:
        span = self.inner.high - self.low
        level = (self.alpha - self.low) / span
        chance = tilted(level, 1 / self.factor)[0]
        return tilted(chance, self.factor)[1] * (z + span * (level - chance))

    def expected(self, rows: Rows, at: Ints, response: Floats, mass: Block) -> tuple[Floats, Block]:
        z, event = self.inner.expected(rows, at, response, mass)
        return self.map(z), event


class DensityDrift(_Mapped):
    """For a loss within a rare event that the label decides. No label's chance changes by more than Λ."""

    def map(self, z: Floats) -> Floats:
        return np.maximum(z * self.factor, z / self.factor)

    def expected(self, rows: Rows, at: Ints, response: Floats, mass: Block) -> tuple[Floats, Block]:
        (low, event), (high, _) = (
            self.inner.expected(rows, at, np.full((1, 1), end), mass) for end in (0, 1)
        )
        return (1 - response) * self.map(low) + response * self.map(high), event


def default_factor(class_conditional: bool) -> float:
    """The margin that covers most drift between real periods and sites (docs/guarantee.md).

    A rate within one class needs less. Its worst case moves flagged and unflagged rows in opposite
    directions, while real drift mostly moves them together, and then cancels.
    """
    return 1.4 if class_conditional else 1.8


def under_class_shares(factor: float, change: float, stderr: float) -> tuple[float, float]:
    """The factor for each row and the common one, if the shift is a `change` in the classes' odds.

    A change within the margin is one more account of the same drift. One as large as `SAMPLED` comes from
    how the source was sampled. The drift is then still to come, and so is the change's own error.
    """
    beyond = float(
        np.clip((abs(np.log(change)) - np.log(factor)) / max(np.log(SAMPLED / factor), 1e-9), 0, 1)
    )
    return factor**beyond, change * float(np.exp(np.sign(np.log(change)) * beyond * STANDARD_ERRORS * stderr))
