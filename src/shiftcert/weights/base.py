"""Weights that make the source's rows stand for the population that the guarantee is about."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import ClassVar

import numpy as np

from shiftcert._arrays import Floats, Ints

MOSTLY_UNCOVERED = 0.5
"""Past this uncovered share, the source says too little of the target to give an estimate."""


@dataclass(frozen=True, eq=False)
class Weights:
    """The ratio of target to source density at each row, and where the source does not cover the target.

    This base class corrects no shift. Its subclasses hold known and estimated ratios.
    """

    origin: ClassVar[str] = "none"
    """The word on the certificate."""
    corrects_shift: ClassVar[bool] = False
    exact: ClassVar[bool] = True
    """Whether the weights are free of estimation error, as a finite-sample guarantee needs."""

    source: Floats
    target: Floats | None = None
    """∞ at uncovered rows. None if the weights are known on the source alone."""
    uncovered_rows: Ints = field(default_factory=lambda: np.empty(0, dtype=np.intp))
    """The positions of the uncovered target rows. With known weights, those in a sample of the target."""
    uncovered: float = 0.0
    """Their share of the target."""
    columns: tuple[str, ...] = ()
    """The columns that set them apart."""
    unexplained: float = 0.0
    """The share of the target that is uncovered although its weights are finite."""
    overshoot: float = 0.0
    """The share by which the weights are too large, if they were scaled to the covered target alone."""
    features: int = 0
    """The number of columns that they were estimated from."""
    sampling: Floats | None = None
    """The sample weights, with the mean 1, if there are any. `source` includes them."""

    @property
    def effective_rows(self) -> float:
        """Kish's effective sample size, (Σw)² / Σw²."""
        scaled = self.source / max(self.source.max(), np.finfo(float).tiny)
        return float(scaled.sum() ** 2 / max(scaled @ scaled, 1))

    @property
    def largest(self) -> float:
        """The largest weight seen at a covered row."""
        return float(self.source.max())

    def assumptions(self) -> Iterator[str]:
        """What the certificate says of these weights."""
        yield "The rule will serve the source's own population: no shift was corrected."

    def approximations(self) -> tuple[str, ...]:
        """Why a test of weighted source rows alone is not exact."""
        note = "The sample weights have the same mean in these rows as in the design that drew them."
        return () if self.sampling is None else (note,)

    def _coverage(self) -> str:
        if self.uncovered < 0.0005:
            return "The source covers the target: every kind of target row can occur in it."
        share = f"{self.uncovered:.1%}"
        return f"The source covers the target, apart from {share} of it that counts as the worst case."
