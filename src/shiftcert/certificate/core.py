"""The result of a certification, with what can be done with it: decide, save and report."""

import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from shiftcert.certificate.scores import check_later_scores
from shiftcert.data import Categories, Table, as_table, atomic_write, canonical
from shiftcert.data.categories import listing
from shiftcert.errors import InputError
from shiftcert.records import Result, storage
from shiftcert.report import notebook_html, write_report
from shiftcert.rules.groups import read_groups

FORMAT = 2
"""Format 1 lacks `scores`, `warnings`, `drift`, `caveat`, `audit`, `metrics`, `positives`, `details`
and `value`, which take their defaults."""


@dataclass(frozen=True, repr=False)
class Certificate(Result):
    """A threshold with its guarantee, or a refusal with its reason. It cannot be changed."""

    def predict(
        self,
        rows: Any,
        *,
        check_scale: bool = True,
        encoding: str = "utf-8",
        separator: str | None = None,
        decimal: str | None = None,
    ) -> NDArray[Any]:
        """Apply the certified rule to a table, a file, or a bare array of scores.

        Flags come as booleans, sets as a rows × classes array of booleans in the order of `rule.classes`,
        intervals as a rows × 2 array (rows × outputs × 2 for several), selective predictions as a class or
        None, and triage as "approve", "review" or "block".
        Scores on another scale than the certified ones raise `InputError`, unless `check_scale` is false.
        """
        if self.refusal:
            raise InputError(f"This certificate has no threshold to apply. {self.refusal.message}")
        if isinstance(rows, np.ndarray | list | tuple) or len(getattr(rows, "shape", ())) == 1:
            rows = self._named(np.asarray(rows))
        table = as_table(rows, "rows", encoding=encoding, separator=separator, decimal=decimal)
        for name in self.rule.columns:
            _require(table, name)
        if check_scale:
            check_later_scores(self.rule, self.scores, table)
        return self.rule.decide(table, self._thresholds(table))

    def _thresholds(self, table: Table) -> Any:
        """One threshold, or one for each class or each row."""
        by_column = self.by not in (None, self.provenance.label)
        if self.shares_threshold:
            if by_column and all(map(table.find, self.by_columns)):
                self._groups(table)
            return self.threshold
        own = {canonical(group): value for group, value in self.threshold.items()}
        if not by_column:
            return self.rule.class_thresholds(own)
        groups = self._groups(table)
        return np.array([own[level] for level in groups.levels])[groups.codes, None]

    def _groups(self, table: Table) -> Categories:
        """Each row's group, which must be one that the guarantee covers."""
        groups = read_groups(table, [_require(table, name) for name in self.by_columns])
        known = {canonical(risk.group) for risk in self.risks}
        for level, name in zip(groups.levels, groups.spellings, strict=True):
            if level not in known:
                raise InputError(
                    f"Column {self.by!r} has the group {name!r}, for which nothing is certified. Leave its "
                    "rows out, or certify again on tables that include it."
                )
        return groups

    def _named(self, scores: NDArray[Any]) -> dict[str, NDArray[Any]]:
        """A bare array's columns under their names, if there is only one order that they can be in."""
        names = self.rule.columns
        scores = scores[:, None] if scores.ndim == 1 else scores
        if scores.shape[1:] != (len(names),):
            raise InputError(
                f"The scores have the shape {scores.shape}, but need a column for each of {listing(names)}."
            )
        if self.scores is not None and not self.scores.ordered:
            raise InputError(
                f"A bare array does not say which column is which. The rule's order is {listing(names)}, "
                "and the certified tables had another. Give a dataframe, or a dict of named columns."
            )
        return dict(zip(names, scores.T, strict=True))

    def to_json(self) -> str:
        headline = {"certified": self.certified, "threshold": self.threshold, "reason": self.reason}
        return storage.dumps(FORMAT, headline, self)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write versioned JSON. The file is replaced whole or not at all."""
        with atomic_write(path) as temporary:
            temporary.write_text(self.to_json() + "\n", encoding="utf-8")

    def report(
        self,
        path: str | os.PathLike[str] | None = None,
        *,
        backtest: Any = None,
        audit: Any = None,
        monitor: Any = None,
    ) -> str:
        """A self-contained HTML page for a reviewer, also written to `path` if one is given.

        It shows any further evidence: the result of `backtest`, the certificate of an `audit`, and the
        result of `monitor`.
        """
        return write_report(self, path, backtest=backtest, audit=audit, monitor=monitor)

    def _repr_html_(self) -> str:
        return notebook_html(self)

    def __repr__(self) -> str:
        return f"<Certificate: {self.verdict}>"


def _require(table: Table, name: str) -> str:
    """The certificate fixes the columns' names, so only the table can be mended."""
    try:
        return table.require(name)
    except InputError as error:
        raise InputError(f"{error} The certificate decides by {name!r}, so the rows need it.") from None


def load(path: str | os.PathLike[str]) -> Certificate:
    """Open a saved certificate. One that is cut short, edited or from a later format raises `InputError`."""
    try:
        content = Path(path).expanduser().read_bytes()
    except OSError as error:
        raise InputError(f"The certificate {str(path)!r} cannot be read: {error.strerror}.") from error
    return storage.decode(storage.loads(content, FORMAT, str(path)), Certificate, str(path))
