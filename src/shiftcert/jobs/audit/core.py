"""An audit in progress: the rows that it asks for, and what can be done with their labels."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from shiftcert._arrays import Ints
from shiftcert._random import stream
from shiftcert.certificate import Certificate
from shiftcert.data import Table, atomic_write
from shiftcert.errors import InputError
from shiftcert.jobs.audit import reading, sheet
from shiftcert.jobs.audit.certificate import certificate
from shiftcert.jobs.audit.design import Planner, fit_forecasts
from shiftcert.jobs.audit.labels import Request
from shiftcert.jobs.audit.options import restored_settings
from shiftcert.jobs.audit.record import FORMAT, Record, unpack
from shiftcert.jobs.certify.job import Job, Side
from shiftcert.records import storage
from shiftcert.rules import Labels, Loss
from shiftcert.settings import Settings

PLANNING_ROWS = 5000
NOUN = "audit record"


@dataclass(frozen=True, eq=False, repr=False)
class Audit:
    """The rows to label, and the design that drew them. It cannot be changed. `shiftcert.audit` makes one."""

    record: Record
    _settings: Settings
    _target: Side

    @property
    def rows(self) -> Ints:
        """The positions of the target rows to label, in all rounds so far. There are at most `budget`."""
        if self.record.in_hand is not None:
            return unpack(self.record.in_hand)
        return np.asarray(self._target.table.row_numbers)[self.record.asked] - 1

    @property
    def new_rows(self) -> Ints:
        """The positions that the latest round added: the end of `rows`."""
        return self.rows[-len(self.record.rounds[-1].drawn) :] if len(self.record.rounds) > 1 else self.rows

    @property
    def rounds_left(self) -> int:
        return self.record.planned_rounds - len(self.record.rounds)

    @property
    def warnings(self) -> tuple[str, ...]:
        return self.record.warnings

    def certify(self, *labels: Any, **dialect: Any) -> Certificate:
        """Find the most useful threshold that the labels support, or say why there is none.

        `labels` are in the order of `rows`, with None or NaN for a blank. Or they are the sheets of all
        rounds so far, as tables or files, in any order. A row without a label counts as the worst case.
        `encoding`, `separator` and `decimal` describe text files.
        """
        job, rows = self._labelled(labels, dialect)
        return certificate(job, self.record, rows)

    def extend(self, *labels: Any, **dialect: Any) -> "Audit":
        """The audit with one more round, which learns from the labels so far, given as for `certify`."""
        record, number = self.record, len(self.record.rounds)
        if not self.rounds_left:
            raise InputError(
                f"This audit has spent its budget of {record.budget:,} labels. To be free to buy more, plan "
                "a new one with a larger budget and several rounds= (--rounds)."
            )
        job, rows = self._labelled(labels, dialect)
        grid, n = np.array(record.grid), len(self._target.table)
        seen = np.concatenate([unpack(record.pilot), *(each.blocks.rows.ravel() for each in record.rounds)])
        fresh = stream(job.settings.seed, f"order of round {number}").permutation(
            np.delete(np.arange(n), seen)
        )
        priors = [each.forecast for each in record.rounds[0].goals]
        forecasts = fit_forecasts(job, job.source, np.arange(len(rows)), grid, priors, on_target=True)
        block, count = len(fresh) // (record.budget - len(record.asked)), record.labels_in(number)
        planner = Planner(
            job, self._target, seen[:PLANNING_ROWS], grid, forecasts, record.budget, block, True
        )
        design = planner.design(fresh[:count], fresh[count:], number)
        return replace(self, record=replace(record, rounds=(*record.rounds, design)))

    def _labelled(self, labels: Sequence[Any], dialect: dict[str, Any]) -> tuple[Job, Ints]:
        record, settings, table = self.record, self._settings, self._target.table
        _check_unchanged(record, table)
        request = self._request()
        if not labels and record.in_hand is not None and all(map(table.find, record.label_columns)):
            request, labels = replace(request, numbers=np.asarray(table.row_numbers)), [table]
        if not labels:
            raise InputError("Give the labels: one for each of audit.rows, or the filled-in sheet.")
        found, rows = request.labelled(labels, dialect)
        drawn = np.isin(rows, record.asked)
        side = reading.side_of(
            found.take(drawn), record.rule, settings, Labels(settings.label, settings.positive, False)
        )
        return reading.job_of(
            settings, record.rule, dict(record.groups), side, self._target, record.value
        ), rows[drawn]

    def _request(self) -> Request:
        record = self.record
        columns = record.label_columns, record.rule.columns
        return Request(record.id, self._target.table, self.rows + 1, *columns, record.known_labels)

    def _sheet(self, show_score: bool) -> bytes:
        table, record = self._target.table, self.record
        hidden = {
            table.find(name) for name in (*(() if show_score else record.rule.columns), *record.label_columns)
        }
        shown = [name for name in (*table.indexes, *record.target_columns) if name not in hidden]
        return sheet.sheet(
            self._request(), np.sort(record.rounds[-1].blocks.asked), shown, self._settings.dialect
        )

    def save(
        self,
        path: str | os.PathLike[str],
        sheet_path: str | os.PathLike[str] | None = None,
        *,
        show_score: bool = False,
    ) -> None:
        """Write the record as versioned JSON, and if asked, the latest round's rows as a CSV sheet.

        The sheet leaves the score out unless `show_score`, since it would sway the labeller. Neither file
        replaces one that labels may depend on.
        """
        record, file = self.record, Path(path).expanduser()
        content = b"" if sheet_path is None else self._sheet(show_score)
        if sheet_path is not None:
            sheet.check_free(sheet_path, content)
        if file.is_file() and file.stat().st_size and not _continues(record, file):
            raise InputError(
                f"{str(path)!r} exists, and is no earlier state of this audit. Labels may depend on it, so "
                "it is left as it is. Choose another name."
            )
        with atomic_write(path) as temporary:
            temporary.write_text(storage.dumps(FORMAT, {"kind": "audit"}, record) + "\n", encoding="utf-8")
            if sheet_path is not None:
                sheet.write(sheet_path, content)

    def __repr__(self) -> str:
        record = self.record
        rounds = f", round {len(record.rounds)} of {record.planned_rounds}" * (record.planned_rounds > 1)
        share = f"{len(self.new_rows):,} of {record.target.total:,}"
        return f"<Audit {record.id}: {share} target rows to label{rounds}>"


def load_audit(path: str | os.PathLike[str], target: Any, *, losses: Sequence[Loss] = ()) -> Audit:
    """Open a saved audit, with the target that it was drawn from. The source is no longer needed.

    `losses` are the audit's own `Loss` objects that are functions, which a file cannot hold.
    """
    record = _read(Path(path).expanduser())
    settings = restored_settings(record.options, losses)
    table = reading.read_target(target, settings, whole=record.in_hand is not None)
    _check_unchanged(record, table)
    return Audit(record, settings, reading.side_of(table, record.rule, settings))


def _read(file: Path) -> Record:
    try:
        document = storage.loads(file.read_bytes(), 2**31, str(file), NOUN)
    except OSError as error:
        raise InputError(f"The {NOUN} {str(file)!r} cannot be read: {error.strerror}.") from error
    if document.get("kind") != "audit":
        raise InputError(f"{str(file)!r} is not an {NOUN}. Give the file that was saved with the sheet.")
    if document["format"] > FORMAT:
        raise InputError(
            f"{str(file)!r} has format {document['format']}, and this release reads up to {FORMAT}. Upgrade "
            "it."
        )
    return storage.decode(document, Record, str(file), NOUN)


def _continues(record: Record, file: Path) -> bool:
    try:
        old = _read(file)
    except InputError:
        return False
    return old.id == record.id and old.rounds == record.rounds[: len(old.rounds)]


def _check_unchanged(record: Record, table: Table) -> None:
    if table.total_rows != record.target.total:
        change = f"It has {table.total_rows:,} rows, and had {record.target.total:,}"
    elif missing := [name for name in record.target_columns if not table.find(name)]:
        change = f"It lacks the column {missing[0]!r}"
    elif reading.fingerprint(table, record.target_columns) != record.target:
        change = "Its values, or the order of its rows, are not the same"
    else:
        return
    raise InputError(
        f"The target has changed since audit {record.id!r} was drawn from it. {change}. Give the very table "
        "that was audited: the chances of the labelled rows depend on all its rows."
    )
