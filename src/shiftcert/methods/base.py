"""The protocol that all methods share: a `Problem` goes in, and `Evidence` comes out."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from shiftcert._arrays import Floats, Ints, Rows
from shiftcert.methods.sweep import Sample, Terms
from shiftcert.rules import Block, Losses
from shiftcert.settings import Settings
from shiftcert.stats import PValues
from shiftcert.weights.estimate import Weights
from shiftcert.weights.sample import Pair


@dataclass(frozen=True)
class Split:
    """Sorted rows of one table. A finite-sample test may be tuned on the pilot rows and on no others."""

    tested: Ints
    pilot: Ints


@dataclass(frozen=True)
class Problem:
    """One constraint, on the source and the target, over all candidates."""

    source: Losses
    target: Losses | None
    source_rows: Split
    target_rows: Split
    candidates: int
    weights: Weights
    pair: Pair | None
    settings: Settings
    delta: float

    def source_sample(self, terms: Terms, rows: Ints | None = None) -> Sample:
        """For terms that change with the observed loss and with nothing else."""
        return Sample(
            terms, self.source_rows.tested if rows is None else rows, self.candidates, self.source.cuts
        )

    def weighted(self, weights: Floats, shift: float = 0.0) -> Terms:
        """The terms w·(z + shift)."""

        def terms(rows: Rows, at: Ints) -> tuple[Block, Block]:
            z, event = self.source.observed(rows, at)
            return self.inflated(weights[rows] * (z + shift)), weights[rows] * event

        return terms

    def inflated(self, terms: Floats) -> Floats:
        """The largest that weighted terms can be, if each weight is off by up to the margin Γ."""
        margin = self.settings.weight_margin
        return terms if margin == 1 else np.maximum(terms * margin, terms / margin)

    def uncovered_charge(self, shift: Floats | float = 0.0) -> Floats:
        """What to add to the source mean of w·(z + shift) − shift for target rows that the source lacks.

        With a share s uncovered, E z ≤ (1 − s)·E_covered z + s·E_uncovered z_max. Dividing by 1 − s makes
        the charge large enough whether the weights' mean is 1 or 1 − s. In the latter case the weights also
        fail to carry s·shift.
        """
        rows, share = self.weights.uncovered_rows, self.weights.uncovered
        if rows is None or share == 0:
            return np.zeros(self.candidates)
        return share / max(1 - share, 1e-6) * np.maximum(self.worst_on(rows), 0) + share * np.maximum(
            shift, 0
        )

    def worst_on(self, target_rows: Ints) -> Floats:
        """The mean of z_max over these target rows, at each candidate."""
        target = self.target
        assert target is not None
        cuts = target.cuts if target.predictions_cut else np.zeros(target_rows[-1] + 1, dtype=np.intp)
        return Sample(
            lambda rows, at: (target.worst(rows, at), 1.0), target_rows, self.candidates, cuts
        ).moments.mean


@dataclass(frozen=True)
class Evidence:
    """What the rows say about E_target z at each candidate. The risk is α + E z / P(event)."""

    excess: Floats
    stderr: Floats
    mass: Floats
    p_values: PValues
    upper: Callable[[int, float], float]
    """A candidate's upper confidence bound on E z, at a level δ."""
    rows_needed: Callable[[int, float], float]
    """The factor by which the tested rows must grow for a candidate to pass at a level δ."""
    source: Sample
    """The terms that the weights multiply."""
    approximations: tuple[str, ...] = ()
    """Why the guarantee is only asymptotic. Empty if it holds in finite samples."""

    def doubt(self, n: int) -> Floats:
        """About how many standard errors each mean is above zero: a cheap stand-in for the p-values."""
        return (self.excess + 1 / max(n, 1)) / np.hypot(self.stderr, 1 / max(n, 1))


@dataclass(frozen=True)
class Method:
    evidence: Callable[[Problem], Evidence]
    options: frozenset[str]
    """Its own settings, beyond those that every method takes."""
    p_value: str = "gaffke"
    """The default test."""
    weighted: bool = True
    needs_shift: bool = True
    needs_target: bool = False
    asymptotic: bool = False
    two_sample: bool = False
    """Whether it tests target rows too, if their weights are known."""
    check: Callable[[Settings], None] = lambda settings: None
    """Raises `InputError` if its options do not go together."""
