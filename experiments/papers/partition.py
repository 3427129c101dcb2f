"""Appendix A: three domains drawn in stages by credit risk, and the search for their bandwidths.

The appendix asks for the bandwidths that maximise the largest weight between two domains, each with 5% to 15%
of the rows. Bells of height 1 must be very narrow to take so few, and the domains then do not overlap.
`overlapping_search` keeps that aim and those sizes, with weights below the paper's own cap.
Both are reported, and the study uses the second.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import permutations

import numpy as np
from scipy.special import logsumexp

from experiments.papers.tasks import Array
from shiftcert import InputError

DOMAINS = ("low", "medium", "high")
SMALLEST_SHARE, LARGEST_SHARE = 0.05, 0.15
WEIGHT_CAP = 10_000
BANDWIDTHS = np.geomspace(0.02, 3, 60)
"""In standard deviations of the credit risk score."""


@dataclass(frozen=True)
class Credit:
    """The distribution of the standardised credit risk score, to two decimals."""

    values: Array
    mass: Array
    quartiles: Array

    @classmethod
    def of(cls, scores: Array) -> "Credit":
        values, counts = np.unique(scores.round(2), return_counts=True)
        return cls(values, counts / len(scores), np.quantile(scores, [0.25, 0.5, 0.75]))


@dataclass(frozen=True)
class Partition:
    """Stage k takes a free row with chance height_k·exp(−(c − quartile_k)² / (2·bandwidth_k²))."""

    credit: Credit
    bandwidths: tuple[float, ...] = ()
    heights: tuple[float, ...] = ()

    def then(self, bandwidth: float, height: float = 1.0) -> "Partition":
        return Partition(self.credit, (*self.bandwidths, bandwidth), (*self.heights, height))

    def log_chances(self, scores: Array) -> Array:
        """log P(domain | score), with a row for each stage."""
        free, chances = np.zeros(len(scores)), []
        for centre, bandwidth, height in zip(
            self.credit.quartiles, self.bandwidths, self.heights, strict=False
        ):
            taken = np.log(height) - ((scores - centre) / bandwidth) ** 2 / 2
            chances.append(free + taken)
            with np.errstate(divide="ignore"):
                free = free + np.log1p(-np.exp(taken))
        return np.array(chances)

    @property
    def shares(self) -> Array:
        return np.exp(self.log_chances(self.credit.values)) @ self.credit.mass

    @property
    def log_largest_weight(self) -> float:
        """Over all pairs of domains, and all scores that the second can have."""
        density = self.log_chances(self.credit.values) - np.log(self.shares)[:, None]
        return max((a[b > -np.inf] - b[b > -np.inf]).max() for a, b in permutations(density, 2))

    def share_above_cap(self, target: int) -> float:
        """The share of one domain whose true weight against the other two is above the cap."""
        chances, shares = self.log_chances(self.credit.values), self.shares
        own = chances[target] - np.log(shares[target])
        rest = logsumexp(np.delete(chances, target, axis=0), axis=0) - np.log(np.delete(shares, target).sum())
        return float((np.exp(own) * self.credit.mass)[own > rest + np.log(WEIGHT_CAP)].sum())

    def assign(self, scores: Array, rng: np.random.Generator) -> Array:
        """Each row's stage, or 3 if none takes it."""
        return (rng.random(len(scores)) >= np.exp(self.log_chances(scores)).cumsum(axis=0)).sum(axis=0)


def literal_search(credit: Credit) -> Partition:
    """The search as appendix A states it."""

    def completions(partition: Partition) -> Iterator[Partition]:
        if len(partition.bandwidths) == len(DOMAINS):
            yield partition
            return
        for longer in map(partition.then, BANDWIDTHS):
            if SMALLEST_SHARE <= longer.shares[-1] <= LARGEST_SHARE:
                yield from completions(longer)

    return _most_shifted(list(completions(Partition(credit))))


def overlapping_search(credit: Credit) -> Partition:
    """One bandwidth for all stages, with each bell lowered until its domain is small enough."""

    def lowered(bandwidth: float) -> Partition:
        partition = Partition(credit)
        for _ in DOMAINS:
            share = partition.then(bandwidth).shares[-1]
            partition = partition.then(bandwidth, LARGEST_SHARE / max(share, LARGEST_SHARE))
        return partition

    large = (each for each in map(lowered, BANDWIDTHS) if each.shares.min() >= SMALLEST_SHARE)
    return _most_shifted([each for each in large if each.log_largest_weight <= np.log(WEIGHT_CAP)])


def _most_shifted(partitions: list[Partition]) -> Partition:
    if not partitions:
        raise InputError("No bandwidths on credit_risk_score give each domain 5% to 15% of the rows.")
    return max(partitions, key=lambda partition: partition.log_largest_weight)


SEARCHES = {"overlapping": overlapping_search, "literal": literal_search}


def describe(search: str, partition: Partition) -> list[dict[str, str | float]]:
    return [
        {
            "search": search,
            "domain": domain,
            "bandwidth": partition.bandwidths[stage],
            "height": partition.heights[stage],
            "share": partition.shares[stage],
            "share_above_cap": partition.share_above_cap(stage),
            "log10_largest_weight": partition.log_largest_weight / np.log(10),
        }
        for stage, domain in enumerate(DOMAINS)
    ]
