"""The result of a certification, with what can be done with it: decide, save and report."""

import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from shiftcert.certificate.scores import check_scale
from shiftcert.data import Table, as_table, atomic_write, canonical
from shiftcert.errors import InputError
from shiftcert.records import Result, storage
from shiftcert.report import notebook_html, write_report

FORMAT = 2
"""Format 1 lacks `scores`, `warnings`, `drift` and `caveat`, which take their defaults."""


@dataclass(frozen=True, repr=False)
class Certificate(Result):
    """A threshold with its guarantee, or a refusal with its reason. It cannot be changed."""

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
        return storage.dumps(FORMAT, headline, self)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write versioned JSON. The file is replaced whole or not at all."""
        with atomic_write(path) as temporary:
            temporary.write_text(self.to_json() + "\n", encoding="utf-8")

    def report(self, path: str | os.PathLike[str] | None = None) -> str:
        """A self-contained HTML page for a reviewer, also written to `path` if one is given."""
        return write_report(self, path)

    def _repr_html_(self) -> str:
        return notebook_html(self)

    def __repr__(self) -> str:
        return f"<Certificate: {self.verdict}>"


def load(path: str | os.PathLike[str]) -> Certificate:
    """Open a saved certificate. One that is cut short, edited or from a later format raises `InputError`."""
    try:
        content = Path(path).expanduser().read_bytes()
    except OSError as error:
        raise InputError(f"The certificate {str(path)!r} cannot be read: {error.strerror}.") from error
    return storage.decode(storage.loads(content, FORMAT, str(path)), Certificate, str(path))
