"""The weights, the margins around them, and the sentences that state both."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from shiftcert._arrays import Floats
from shiftcert.rules import Losses
from shiftcert.shift.margins import WithLabelMargin
from shiftcert.weights import Weights


@dataclass(frozen=True)
class Shift:
    """The target's risk is the weighted source mean of the loss, up to these margins."""

    weights: Weights
    weight_margin: float = 1.0
    """Γ: each weight may be off by this factor."""
    label_margin: float = 0.0
    """ε: P(y | x) may move this far in total variation."""

    @property
    def population(self) -> str:
        return "target" if self.weights.corrects_shift else "source"

    def adjusted(self, losses: Losses) -> Losses:
        """Losses whose mean at each x is at least that of any target that the margins allow."""
        return WithLabelMargin(losses, self.label_margin) if self.label_margin else losses

    def inflated(self, terms: Floats) -> Floats:
        """The largest that weighted terms can be, if each weight is off by up to Γ."""
        margin = self.weight_margin
        return terms if margin == 1 else np.maximum(terms * margin, terms / margin)

    def assumptions(self) -> Iterator[str]:
        if self.label_margin:
            yield f"For rows that look alike, the label's chances change by at most {self.label_margin:g}."
        elif self.weights.corrects_shift:
            yield (
                "Rows that look alike have the same chances for their label in both populations "
                "(covariate shift)."
            )
        yield from self.weights.assumptions()
        if self.weight_margin > 1:
            yield f"Each weight may be off by a factor of up to {self.weight_margin:g}, and no more."
