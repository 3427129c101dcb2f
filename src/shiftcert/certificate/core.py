"""The result of a certification."""

import os
from copy import deepcopy
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from shiftcert.certificate import storage
from shiftcert.certificate.records import Price, Provenance, Refusal, RiskResult, ScoreProfile, Shift
from shiftcert.certificate.scores import check_scale
from shiftcert.data import Table, as_table, atomic_write, canonical
from shiftcert.errors import InputError
from shiftcert.rules import Rule


class _OwnThreshold:
    """Stands for the thresholds in a sentence, since there may be hundreds of groups."""

    def __repr__(self) -> str:
        return "(the group’s own threshold)"


@dataclass(frozen=True)
class Certificate:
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
    """The column that defines the groups."""
    effective_sample_size: float
    uncovered_share: float
    """The share of the target that the source does not cover. It counts as the worst case."""
    prices: tuple[Price, ...] = field(repr=False)
    shift: Shift | None = field(repr=False)
    provenance: Provenance = field(repr=False)
    scores: ScoreProfile | None = field(default=None, repr=False)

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
        return f"{rule}: {claims} {where}."

    @property
    def curve(self) -> dict[str, NDArray[Any]]:
        """A table with a row for each candidate. Any dataframe library's constructor takes it."""
        numeric = self.rule.numeric
        table = {"threshold": np.fromiter(self.candidates, dtype=float if numeric else object)}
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

    def predict(self, rows: Any, *, encoding: str = "utf-8") -> NDArray[Any]:
        """Apply the certified rule to a table, a file, or a bare array of scores.

        Flags come as booleans, sets as a rows × classes array of booleans in the order of `rule.classes`,
        intervals as a rows × 2 array, and selective predictions as a class or None.
        """
        if self.refusal:
            raise InputError(f"This certificate has no threshold to apply. {self.refusal.message}")
        table = self._table(rows, encoding)
        check_scale(self.rule, table)
        return self.rule.decide(table, self.threshold if self.shares_threshold else self._thresholds(table))

    def _thresholds(self, table: Table) -> NDArray[Any]:
        """A threshold for each class or for each row. A class without labelled rows is always kept."""
        assert self.by is not None
        own = {canonical(group): value for group, value in self.threshold.items()}
        if self.by == self.provenance.label:
            return self.rule.class_thresholds(own)
        groups = table.categories(table.require(self.by, "by"))
        for level, name in zip(groups.levels, groups.spellings, strict=True):
            if level not in own:
                raise InputError(
                    f"Column {self.by!r} has the group {name!r}, for which nothing is certified."
                )
        return np.array([own[level] for level in groups.levels])[groups.codes, None]

    def _table(self, rows: Any, encoding: str) -> Table:
        if not isinstance(rows, np.ndarray | list | tuple) and len(getattr(rows, "shape", ())) != 1:
            return as_table(rows, "rows", encoding=encoding)
        scores, names = np.asarray(rows), self.rule.columns
        scores = scores[:, None] if scores.ndim == 1 else scores
        if scores.shape[1:] != (len(names),):
            raise InputError(
                f"The scores have the shape {scores.shape}, but need a column for each of {names[:30]}."
            )
        return as_table(dict(zip(names, scores.T, strict=True)), "rows")

    def to_json(self) -> str:
        headline = {"certified": self.certified, "threshold": self.threshold, "reason": self.reason}
        return storage.dumps(headline, self)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write versioned JSON. The file is replaced whole or not at all."""
        with atomic_write(path) as temporary:
            temporary.write_text(self.to_json() + "\n", encoding="utf-8")

    def report(self, path: str | os.PathLike[str] | None = None) -> str:
        """A self-contained HTML page for a reviewer, also written to `path` if one is given."""
        from shiftcert.report import write_report

        return write_report(self, path)

    def _repr_html_(self) -> str:
        from shiftcert.report import notebook_html

        return notebook_html(self)

    def __repr__(self) -> str:
        return f"<Certificate: {self.verdict}>"


def load(path: str | os.PathLike[str]) -> Certificate:
    """Open a saved certificate. One that is cut short, edited or from a later format raises `InputError`."""
    try:
        content = Path(path).expanduser().read_bytes()
    except OSError as error:
        raise InputError(f"The certificate {str(path)!r} cannot be read: {error.strerror}.") from error
    return storage.loads(content, Certificate, str(path))
