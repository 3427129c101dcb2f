"""The weights, the margins around them, and the sentences that state both."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from shiftcert._arrays import Floats
from shiftcert.records import Drift
from shiftcert.rules import Losses
from shiftcert.shift.drift import drifted, under_class_shares
from shiftcert.shift.margins import WithLabelMargin
from shiftcert.shift.recalibration import Guesses
from shiftcert.weights import Weights

UNSEEN_ROWS = 2
"""For each feature, some region that should hold this many source rows is empty by chance (Vapnik)."""
UNSEEN_CAP = 0.25
"""The allowance for unseen regions takes no more than this share of the level."""


@dataclass(frozen=True)
class Shift:
    """The target's risk is the weighted source mean of the loss, up to these margins."""

    weights: Weights
    weight_margin: float = 1.0
    """Γ: each weight may be off by this factor."""
    label_margin: float = 0.0
    """ε: P(y | x) may move this far in total variation."""
    drift: Drift | None = None
    """Λ: each row's label odds may move by this factor."""
    guarded: bool = False
    """Whether a drift margin comes with the check under a change in class shares, and the unseen share."""

    @property
    def population(self) -> str:
        return "target" if self.weights.corrects_shift else "source"

    def scenarios(self, plain: tuple[Losses, ...], guesses: Guesses | None) -> list[tuple[Losses, ...]]:
        """Each table's losses under every account of the shift that must be allowed for.

        In any target that the margins allow, the mean of z is at most that of one of these.
        """
        found = [plain]
        if self.drift is not None and guesses is not None:
            factors = [(self.drift.factor, 1.0)]
            if self.guarded and (change := guesses.class_shares):
                sampled = under_class_shares(self.drift.factor, change, guesses.stderr)
                factors.append(sampled if guesses.by_sampling else (1.0, change))
            sides = list(zip(plain, guesses.chances, strict=True))
            found = [
                tuple(drifted(losses, *each, chances, guesses.event_share) for losses, chances in sides)
                for each in factors
            ]
        if self.label_margin:
            found = [tuple(WithLabelMargin(losses, self.label_margin) for losses in each) for each in found]
        return found

    def unseen_share(self, losses: Losses) -> float:
        """The share of the target that counts as the worst case, for regions too small to be noticed."""
        if self.drift is None or not self.guarded:
            return 0.0
        return min(
            UNSEEN_ROWS * self.weights.features / len(self.weights.source),
            UNSEEN_CAP * (losses.alpha - losses.low) / (losses.high - losses.low),
        )

    def inflated(self, terms: Floats) -> Floats:
        """The largest that weighted terms can be, if each weight is off by up to Γ."""
        margin = self.weight_margin
        return terms if margin == 1 else np.maximum(terms * margin, terms / margin)

    @property
    def caveat(self) -> str:
        """The condition that the verdict ends with."""
        if self.drift is not None:
            return f"if the label's odds drift by a factor of at most {self.drift.factor:g}"
        return (
            "if the label's odds do not drift"
            if self.weights.corrects_shift and not self.label_margin
            else ""
        )

    def assumptions(self) -> Iterator[str]:
        if self.drift is not None:
            yield from self._about_drift(self.drift)
        if self.label_margin:
            yield (
                "For rows that look alike, the label's chances change by at most "
                f"{self.label_margin:g}{', beyond the drift' * bool(self.drift)}."
            )
        elif self.weights.corrects_shift and self.drift is None:
            yield (
                "Rows that look alike have the same chances for their label in both populations "
                "(covariate shift)."
            )
        yield from self.weights.assumptions()
        if not self.weights.exact:
            yield self._about_unseen_regions()
        if self.weights.sampling is not None:
            yield (
                "The sample weights say how many rows of the source population each labelled row stands for."
            )
        if self.weight_margin > 1:
            yield f"Each weight may be off by a factor of up to {self.weight_margin:g}, and no more."

    def _about_unseen_regions(self) -> str:
        if self.drift is None or not self.guarded:
            return "No region that is too small for the overlap check to see holds much of the loss."
        share = min(UNSEEN_ROWS * self.weights.features / len(self.weights.source), 1)
        return (
            "A gap in the source may be too small for the overlap check to see. Such gaps do no more "
            "harm than "
            f"the drift margin and an allowance cover. The allowance counts {share:.2%} of the target as the "
            f"worst case, but takes no more than {UNSEEN_CAP:.0%} of the level."
        )

    def _about_drift(self, drift: Drift) -> Iterator[str]:
        origin = {
            "stated": "as stated",
            "default": "the default",
            "measured": f"measured from {len(drift.domains)} domains of the source",
        }[drift.origin]
        yield (
            f"For rows that look alike, the label's odds differ from the source's by a factor of at most "
            f"{drift.factor:g} ({origin}). A larger drift cannot be seen without target labels."
        )
        if drift.class_shares is not None:
            yield (
                "The test also allows for another account of the shift: that only the classes' shares "
                "changed. "
                f"The target's scores then imply {drift.class_shares:.2g} times the source's odds of a "
                "positive."
            )
