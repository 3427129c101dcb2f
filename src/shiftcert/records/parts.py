"""The parts of a certificate. Each holds only plain values and tuples, so none can be changed."""

from dataclasses import dataclass
from typing import Any

Numbers = tuple[float | None, ...]


@dataclass(frozen=True)
class RiskResult:
    """One constraint, within one group if there are groups. Figures are in the measure's own direction.

    They describe the certified threshold, or after a refusal the candidate that came closest.
    """

    name: str
    title: str
    group: str | None
    level: float
    at_least: bool
    estimate: float | None
    bound: float | None
    """A confidence bound that allows for the selection: upper for `at_most`, lower for `at_least`."""
    p_value: float
    weight_margin: float | None
    """About the largest factor Γ by which each weight may be off before the threshold stops passing."""
    label_margin: float | None
    """About the largest change in P(y | x), in total variation, that the threshold survives."""
    estimates: Numbers
    bounds: Numbers
    """For each candidate, by the normal approximation. None where no row is in the risk's event."""
    passed: tuple[bool, ...]
    """Whether each candidate is certified, for all the constraints that share this one's threshold."""
    position: int | None = None
    """Of the described candidate. Format 1 lacks it."""
    worst_case: bool = True
    """Whether the estimates count uncovered rows and demanded margins as the worst case, as bounds do."""

    @property
    def label(self) -> str:
        return self.name if self.group is None else f"{self.name}[{self.group}]"

    @property
    def claim(self) -> str:
        within = "" if self.group is None else f" in group {self.group}"
        return f"{self.title} {'≥' if self.at_least else '≤'} {self.level:g}{within}"


@dataclass(frozen=True)
class Metric:
    """A usual metric at the described threshold. Its figures are None where no row counts toward it."""

    name: str
    title: str
    estimate: float | None
    low: float | None
    high: float | None
    """Each end holds with about the certificate's confidence, and allows for its drift margin."""
    source: float | None
    """Its value on the source, to compare with."""


@dataclass(frozen=True)
class Positives:
    """How common the positive class is."""

    count: int
    """Among the labelled rows."""
    share: float
    """In the population that those rows stand for, by their sample weights."""
    implied: float | None
    """The target's share, if rows that look alike have the same chances there."""
    by_class_shares: float | None = None
    """The share that would explain the target's scores, if only the classes' shares had changed."""


@dataclass(frozen=True)
class Details:
    """What the user said for the record. None of it is checked, and none of it affects the result."""

    model_name: str | None = None
    model_version: str | None = None
    owner: str | None = None
    source_dates: str | None = None
    target_dates: str | None = None
    review_date: str | None = None


@dataclass(frozen=True)
class Refusal:
    kind: str
    """One of "too-few-labels", "risk-too-high", "conflict", "no-overlap" and "no-goal"."""
    message: str
    rows_needed: int | None = None
    """About how many labelled source rows would do, in all."""


@dataclass(frozen=True)
class Balance:
    """How far a feature's source distribution is from its target one: 0 is alike, and 1 is disjoint."""

    column: str
    before: float
    after: float


@dataclass(frozen=True)
class Shift:
    """What the weights did."""

    weights: str
    """"given" or "estimated"."""
    uncovered_columns: tuple[str, ...]
    largest_weight: float
    weight_edges: tuple[float, ...]
    weight_counts: tuple[int, ...]
    """A histogram of the source's weights."""
    balance: tuple[Balance, ...]
    """The features that shifted most, first."""
    naive: int | None
    """The position among the candidates of the one that ignoring the shift would have chosen."""


@dataclass(frozen=True)
class DomainMiss:
    """How far one period or site's labels were from what the other ones predicted."""

    domain: str
    rows: int
    factor: float
    """The factor on the label's odds that would have made the prediction right."""
    stderr: float
    """The standard error of the factor's logarithm."""


@dataclass(frozen=True)
class Drift:
    """The change in P(y | x) that the guarantee allows for."""

    factor: float
    """Λ: the factor by which each row's label odds may differ in the target."""
    origin: str
    """"stated", "default" or "measured"."""
    class_shares: float | None = None
    """The odds factor under which the rule was also tested as a change in class shares."""
    domains: tuple[DomainMiss, ...] = ()
    sensitivity: tuple[tuple[float, int | None], ...] = ()
    """Other factors, each with the position among the candidates of the one that it would certify."""


@dataclass(frozen=True)
class Price:
    """What the guarantee costs, at each candidate."""

    name: str
    values: Numbers


@dataclass(frozen=True)
class Rows:
    """One input table."""

    used: int
    total: int
    digest: str
    """SHA-256 of the values in the columns that were used."""


@dataclass(frozen=True)
class Provenance:
    """What it takes to get this certificate again."""

    version: str
    seed: int
    settings: tuple[tuple[str, Any], ...]
    """The arguments that differ from their defaults."""
    label: str
    positive: str | None
    features: tuple[str, ...]
    source: Rows
    target: Rows | None


@dataclass(frozen=True)
class AuditFacts:
    """How the target's labels were obtained. An audit's `Provenance.source` is its labelled target rows."""

    id: str
    budget: int
    asked: int
    labelled: int
    """The other rows that were asked for count as the worst case."""
    rounds: int
    planned_rounds: int
    in_hand: bool
    """Whether the user gave a uniform sample. If not, the audit chose the rows."""
    source: Rows | None
    """The source that guided the choice."""

    @property
    def description(self) -> str:
        drawn = "a uniform sample" if self.in_hand else "drawn with known chances"
        rounds = f" in {self.rounds} of {self.planned_rounds} rounds" if self.planned_rounds > 1 else ""
        rest = " The others count as the worst case." if self.labelled < self.asked else ""
        return (
            f"Nothing is assumed about the shift. The audit asked for {self.asked:,} target rows, {drawn}, "
            f"and {self.labelled:,} were labelled{rounds}.{rest}"
        )


@dataclass(frozen=True)
class Scale:
    """What one score column looked like, or the columns of all classes."""

    quantiles: tuple[tuple[float, ...], ...]
    """Of each row's top score: in the source, and then in the target if there was one."""
    rows: int
    normalised: str | None
    """The form in which each row's class scores summed to 1, such as "percentages"."""


@dataclass(frozen=True)
class SourceSketch:
    """Enough to know the source's rows again, by their scores and labels."""

    hashes: str
    """Eight bytes, in hexadecimal, for each of a few rows that occurred only once."""
    chance: float
    """The estimated chance that a fresh row has one of those hashes."""
    total: str | None
    """A digest of all the rows, in any order."""
    lowest: str = ""
    """The smallest distinct hashes of all the rows, written as `hashes` is."""
    novel: float = 0.0
    """The estimated chance that a fresh row is like none of the source's."""


@dataclass(frozen=True)
class ScoreProfile:
    """What the scores looked like."""

    scales: tuple[Scale, ...]
    ordered: bool
    """Whether the tables had the score columns in the order of `rule.columns`."""
    top_shares: tuple[tuple[float, ...], ...]
    """In each table, the share of rows in which each column held the highest score."""
    source: SourceSketch
