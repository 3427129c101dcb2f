"""The protocol that all methods share: a `Problem` goes in, and `Evidence` comes out."""

from abc import ABC, abstractmethod
from collections.abc import Hashable, Iterator
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from shiftcert._arrays import Floats, Ints, Rows
from shiftcert.methods.evidence import Evidence
from shiftcert.methods.sample import Sample, Terms
from shiftcert.rules import Block, Losses
from shiftcert.shift import Shift
from shiftcert.weights import Weights
from shiftcert.weights.pair import Pair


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
    shift: Shift
    pair: Pair | None
    delta: float
    seed: int
    plain: tuple[Losses, ...]
    """The losses of each table without groups or margins, from which the label model learns."""
    models: dict[Hashable, Any]
    model_key: Hashable
    """The label models fitted so far, and the name under which this problem's is kept."""
    cache_terms: bool = True
    """Whether samples may hold their terms in memory. Many groups could not all do so."""

    @property
    def weights(self) -> Weights:
        return self.shift.weights

    @property
    def sizes(self) -> list[int]:
        """The rows of each table in `plain`."""
        return [len(self.weights.source), len(self.pair.target) if self.pair else 0][: len(self.plain)]

    def source_sample(self, terms: Terms, rows: Ints | None = None) -> Sample:
        """For terms that change with the observed loss and with nothing else."""
        return Sample(
            terms, self.source_rows.tested if rows is None else rows, self.candidates, self.source.cuts
        )

    def weighted(self, weights: Floats, constant: float = 0.0) -> Terms:
        """The terms w·(z + constant)."""

        def terms(rows: Rows, at: Ints) -> tuple[Block, Block]:
            z, event = self.source.observed(rows, at)
            return self.shift.inflated(weights[rows] * (z + constant)), weights[rows] * event

        return terms

    def uncovered_excess(self, constant: Floats | float = 0.0) -> Floats:
        """What to add to the source mean of w·(z + constant) − constant for uncovered target rows.

        With a share s uncovered, E z ≤ (1 − s)·E_covered z + s·E_uncovered z_max. Dividing by 1 − s makes
        this large enough whether the weights' mean is 1 or 1 − s. In the latter case the weights also fail
        to carry s·constant.
        """
        if (share := self.weights.uncovered) == 0:
            return np.zeros(self.candidates)
        worst = np.maximum(self.worst_on(self.weights.uncovered_rows), 0)
        return share / max(1 - share, 1e-6) * worst + share * np.maximum(constant, 0)

    def worst_on(self, target_rows: Ints) -> Floats:
        """The mean of z_max over these target rows, at each candidate."""
        target = self.target
        assert target is not None
        cuts = target.cuts if target.predictions_cut else np.zeros(target_rows[-1] + 1, dtype=np.intp)
        worst = Sample(lambda rows, at: (target.worst(rows, at), 1.0), target_rows, self.candidates, cuts)
        return worst.moments.mean


@dataclass(frozen=True)
class Method(ABC):
    """A way to turn weights and losses into evidence. Its fields are its options, named as in `certify`."""

    weighted: ClassVar[bool] = True
    """Whether it corrects a shift."""
    needs_shift: ClassVar[bool] = True
    needs_target: ClassVar[bool] = False
    asymptotic: ClassVar[bool] = False
    tunes_on_pilot: ClassVar[bool] = False
    """Whether it needs pilot rows of both tables."""

    @abstractmethod
    def evidence(self, problem: Problem) -> Evidence: ...

    def given(self, weights: Weights) -> "Method":
        """The procedure that this method is with such weights."""
        return self

    @property
    def monotone(self) -> bool:
        """Whether, under full overlap, its p-value never falls when a loss rises."""
        return False

    @property
    def pilot_share(self) -> float:
        """The share of the source that it sets aside for itself, if it asks for one."""
        return 0.0

    @property
    def grid_size(self) -> int:
        """The number of candidates that it can afford."""
        return 2000

    def approximations(self, weights: Weights) -> Iterator[str]:
        if not weights.exact:
            yield "The weights are estimated, and this method takes them to be exact."
