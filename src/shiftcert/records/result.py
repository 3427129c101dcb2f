"""What a certification found: the certificate's fields, and what follows from them alone."""

from copy import deepcopy
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from shiftcert.records.parts import (
    AuditFacts,
    Details,
    Drift,
    Metric,
    Positives,
    Price,
    Provenance,
    Refusal,
    RiskResult,
    ScoreProfile,
    Shift,
)
from shiftcert.rules import Rule, Value


class _OwnThreshold:
    """Stands for the thresholds in a sentence, since there may be hundreds of groups."""

    def __repr__(self) -> str:
        return "(the group’s own threshold)"


@dataclass(frozen=True)
class Result:
    """A threshold with its guarantee, or a refusal with its reason. It cannot be changed."""

    rule: Rule
    confidence: float
    method: str
    guarantee: str
    """"finite-sample" or "asymptotic"."""
    population: str
    """Whom the guarantee is about: "target", or "source" if no shift was corrected."""
    assumptions: tuple[str, ...]
    refusal: Refusal | None
    risks: tuple[RiskResult, ...]
    candidates: tuple[Any, ...]
    chosen: tuple[tuple[str | None, int], ...]
    """The position of the certified candidate: under None, or under each group if each has its own."""
    by: str | None
    """The column that defines the groups, or the names of several with commas between."""
    effective_sample_size: float
    uncovered_share: float
    """The share of the target that the source does not cover. It counts as the worst case."""
    prices: tuple[Price, ...] = field(repr=False)
    shift: Shift | None = field(repr=False)
    provenance: Provenance = field(repr=False)
    scores: ScoreProfile | None = field(default=None, repr=False)
    warnings: tuple[str, ...] = ()
    """What a reviewer must know before relying on it. It is empty for a healthy certificate."""
    drift: Drift | None = field(default=None, repr=False)
    caveat: str = ""
    """The condition that the verdict ends with, such as the drift that it allows for."""
    audit: AuditFacts | None = field(default=None, repr=False)
    metrics: tuple[Metric, ...] = field(default=(), repr=False)
    """The usual metrics of a flag, at the threshold that `risks` describe."""
    positives: Positives | None = field(default=None, repr=False)
    details: Details = field(default=Details(), repr=False)
    value: Value | None = field(default=None, repr=False)
    """The column by which rows count, and its cap."""

    @property
    def certified(self) -> bool:
        return self.refusal is None

    @property
    def threshold(self) -> Any:
        """None after a refusal, and a dict from group to threshold if each group has its own."""
        found = {group: self.candidates[at] for group, at in self.chosen}
        threshold = found.get(None, found or None)
        return deepcopy(threshold) if isinstance(threshold, dict | list) else threshold

    @property
    def reason(self) -> str | None:
        """Why nothing was certified, and what would help."""
        return self.refusal.message if self.refusal else None

    @property
    def verdict(self) -> str:
        """The result in a sentence."""
        if self.refusal:
            return f"Nothing is certified. {self.refusal.message}"
        claims = " and ".join(dict.fromkeys(risk.claim.partition(" in group ")[0] for risk in self.risks))
        groups = f", in every group of {self.by}" if self.by else ""
        where = f"on the {self.population}{groups}, with {100 * self.confidence:g}% confidence"
        rule = self.rule.describe(self.threshold if self.shares_threshold else _OwnThreshold())
        holds = "The given threshold holds. " * self.one_candidate
        return f"{holds}{rule}: {claims} {where}{f', {self.caveat}' if self.caveat else ''}."

    @property
    def by_columns(self) -> tuple[str, ...]:
        several = dict(self.provenance.settings).get("by")
        return several if isinstance(several, tuple) and len(several) > 1 else (self.by,) if self.by else ()

    @property
    def one_candidate(self) -> bool:
        """Whether the user asked about a single threshold, such as the one in use."""
        return len(self.candidates) == 1 and self.rule.numeric

    @property
    def curve(self) -> dict[str, NDArray[Any]]:
        """A table with a row for each candidate. Any dataframe library's constructor takes it."""
        names, listed = self.rule.threshold_names, np.fromiter(self.candidates, dtype=object)
        columns = (
            np.reshape(self.candidates, (-1, len(names))).T.astype(float) if self.rule.numeric else [listed]
        )
        table = dict(zip(names, columns, strict=True))
        prices = {price.name: np.array(price.values, dtype=float) for price in self.prices}
        for risk in self.risks:
            label, passed = risk.label, "certified" if self.shares_threshold else f"certified[{risk.group}]"
            while label in (*table, *prices, passed):
                label += "_"
            table[label] = np.array(risk.estimates, dtype=float)
            table[f"{label}_bound"] = np.array(risk.bounds, dtype=float)
            table[passed] = np.array(risk.passed)
        return table | prices

    @property
    def shares_threshold(self) -> bool:
        return not dict(self.provenance.settings).get("per_group")
