"""One step of monitoring: read a batch → leave out what was seen → settle the bets → save."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from shiftcert._arrays import Rows
from shiftcert._random import stream
from shiftcert.certificate import Certificate, load
from shiftcert.certificate.scores import check_later_scores
from shiftcert.certificate.sketches import source_rows_in
from shiftcert.data import Table, as_table, canonical
from shiftcert.errors import InputError
from shiftcert.jobs.audit.run import check_budget
from shiftcert.jobs.audit.sheet import write as write_sheet
from shiftcert.jobs.monitor import chosen
from shiftcert.jobs.monitor.claims import claim_losses, settle_sample
from shiftcert.jobs.monitor.overlap import check_growth, remember
from shiftcert.jobs.monitor.repeats import earlier_batch, fingerprint, unseen_rows
from shiftcert.jobs.monitor.state import Monitoring, WatchedRisk, locked, read_state
from shiftcert.records.identity import identity
from shiftcert.rules import Labels
from shiftcert.rules.groups import read_groups
from shiftcert.settings import Settings
from shiftcert.stats import sequential

_SOURCE_SHARE = 0.1
"""The share of the source's own rows from which a batch is an error, and not just noted."""


def monitor(
    certificate: Certificate | str | os.PathLike[str],
    batch: Any,
    *,
    state: Monitoring | str | os.PathLike[str] | None = None,
    budget: int | None = None,
    sheet: str | os.PathLike[str] | None = None,
    labels: Any = None,
    id: str | None = None,
    confidence: float | None = None,
    label: str | None = None,
    positive: Any = None,
    check_scale: bool = True,
    encoding: str = "utf-8",
    separator: str | None = None,
    decimal: str | None = None,
) -> Monitoring:
    """Count one more batch of labelled target rows, and raise the alarm if they refute the certificate.

    While every risk is within its level, the chance of ever raising the alarm is at most 1 − confidence,
    however many batches come.

    Parameters
    ----------
    certificate
        A certificate, or the path of a saved one.
    batch
        A random sample of target rows with their scores and labels, in any order: a table or a path.
    state
        The previous result, or the path of a file that is created or updated. None starts afresh.
    budget, sheet
        For a batch without labels: choose at most this many rows to label. The result's `to_label` holds
        their positions, and `sheet` is a CSV file to write them to.
    labels
        Later, with the same batch and state: the labels in the order of `to_label`, or the filled-in sheet.
    id
        A column that names each row, so that batches may overlap. Without it, a repeat of a whole batch is
        passed over, and an overlap is an error. If the certificate has a `unit`, that column is the id.
    confidence
        By default the certificate's. Like `id`, it is fixed by the first batch.
    label, positive
        The label column and the positive class, if the batch spells them otherwise than the source did.
    check_scale
        Whether scores on another scale than the certified ones raise `InputError`.
    encoding, separator, decimal
        How a text file is written.

    Examples
    --------
    >>> from shiftcert import certify
    >>> scores = [i / 200 for i in range(200)]
    >>> cert = certify({"score": scores, "label": [0] * 180 + [1] * 20}, at_most={"fpr": 0.05})
    >>> monday = monitor(cert, {"score": [i / 101 for i in range(100)], "label": [0] * 90 + [1] * 10})
    >>> tuesday = monitor(cert, {"score": [i / 97 for i in range(77, 97)], "label": [0] * 20}, state=monday)
    >>> monday.alarm, tuesday.alarm
    (False, True)
    """
    certificate = _watchable(certificate)
    dialect: dict[str, Any] = {"encoding": encoding, "separator": separator, "decimal": decimal}
    table = as_table(batch, "batch", **dialect)
    for name in certificate.rule.columns:
        table.require(name)
    if check_scale:
        check_later_scores(certificate.rule, certificate.scores, table)
    source = certificate.provenance
    truth = Labels(label or source.label, source.positive if positive is None else positive, strict=False)
    if budget is not None and labels is not None:
        raise InputError("Give budget= (--budget) to have rows chosen, and later labels= (--labels) alone.")
    if sheet is not None and budget is None:
        raise InputError("sheet= (--sheet) is for the rows to label, so give budget= (--budget) too.")

    def step(earlier: Monitoring | None) -> Monitoring:
        resumed = replace(_resume(certificate, earlier, id, confidence), to_label=())
        if budget is not None:
            return _ask(certificate, table, truth, resumed, budget, sheet, dialect)
        if labels is not None:
            return _answer(certificate, table, truth, resumed, labels, dialect)
        return _count(certificate, table, truth, resumed)

    if state is None or isinstance(state, Monitoring):
        return step(state)
    if not isinstance(state, str | os.PathLike):
        raise InputError(f"state has type {type(state).__name__}. Give a path, or the previous result.")
    path = Path(state).expanduser()
    with locked(path):
        result = step(read_state(path))
        if not result.repeated:
            result.save(path)
    return result


def _watchable(certificate: Any) -> Certificate:
    if isinstance(certificate, str | os.PathLike):
        certificate = load(certificate)
    if not isinstance(certificate, Certificate):
        raise InputError(
            f"certificate has type {type(certificate).__name__}. Give a certificate or its path."
        )
    if not certificate.certified:
        raise InputError(f"This certificate has no threshold to monitor. {certificate.reason}")
    if not certificate.rule.numeric:
        raise InputError(
            "A certificate for your own loss cannot be monitored, since it does not hold the loss."
        )
    return certificate


def _resume(
    certificate: Certificate, state: Monitoring | None, id: str | None, confidence: float | None
) -> Monitoring:
    id = dict(certificate.provenance.settings).get("unit") or id
    if state is None:
        level = Settings(confidence=certificate.confidence if confidence is None else confidence).confidence
        stakes = tuple(sequential.opening_stakes().tolist())
        risks = tuple(WatchedRisk(risk.name, risk.group, risk.claim, stakes) for risk in certificate.risks)
        return Monitoring(identity(certificate), float(level), id, risks)
    if not state.watches(certificate):
        raise InputError(
            "The state belongs to another certificate. Give that one, or start a new state for this one."
        )
    for name, given, kept in (("id", id, state.id), ("confidence", confidence, state.confidence)):
        if given is not None and given != kept:
            raise InputError(
                f"{name} is {given!r}, but the state began with {kept!r}. Leave it out, or start a new state "
                "and give it all the rows so far."
            )
    return state


def _count(certificate: Certificate, table: Table, labels: Labels, state: Monitoring) -> Monitoring:
    rule = certificate.rule
    state, rows = _admit(
        certificate, table, [*rule.columns, *rule.label_columns(table, labels.column)], state
    )
    if state.repeated:
        return state
    table, state = table.take(rows), replace(state, rows=state.rows + state.new_rows)
    pairs = zip(state.risks, claim_losses(certificate, table, labels), strict=True)
    risks = tuple(settle_sample(risk, losses, state) for risk, losses in pairs)
    found = (*_source_rows(certificate, table, labels), *_uncertified_rows(certificate, table))
    return replace(state, risks=risks, notes=(*state.notes, *found))


def _ask(
    certificate: Certificate,
    table: Table,
    labels: Labels,
    state: Monitoring,
    budget: int,
    sheet: Any,
    dialect: dict[str, Any],
) -> Monitoring:
    """The whole batch counts as seen, since its unlabelled rows are evidence too."""
    check_budget(budget)
    mark = chosen.digest(table, chosen.label_columns(certificate, table, labels.column))
    asked = next((each for each in state.asked if each.digest == mark), None)
    if asked is None:
        state, rows = _admit(certificate, table, certificate.rule.columns, state)
        if state.repeated:
            return state
        asked = chosen.ask(certificate, table, np.arange(len(table))[rows], budget, mark, state.batches)
        notes = (*state.notes, *_uncertified_rows(certificate, table))
        state = replace(state, asked=(*state.asked, asked), notes=notes)
    elif asked.design is None:
        return _repeat(state, asked.batch)
    if sheet is not None:
        write_sheet(sheet, chosen.sheet_of(certificate, table, asked, labels.column, dialect))
    return replace(state, new_rows=0, to_label=tuple(asked.rows.tolist()))


def _answer(
    certificate: Certificate,
    table: Table,
    labels: Labels,
    state: Monitoring,
    given: Any,
    dialect: dict[str, Any],
) -> Monitoring:
    mark = chosen.digest(table, chosen.label_columns(certificate, table, labels.column))
    asked = next((each for each in state.asked if each.digest == mark), None)
    if asked is None:
        raise InputError(
            "This state has asked for no rows of this batch. Give the state and the very batch that "
            "budget= (--budget) was given with, unchanged and in the same order."
        )
    if asked.design is None:
        return _repeat(state, asked.batch)
    return chosen.answer(certificate, table, asked, given, labels, dialect, state)


def _repeat(state: Monitoring, number: int) -> Monitoring:
    return replace(state, new_rows=0, notes=(f"This batch repeats batch {number}: not counted again.",))


def _admit(
    certificate: Certificate, table: Table, tested: Sequence[str], state: Monitoring
) -> tuple[Monitoring, Rows]:
    """The state with this batch remembered, and the rows that are new."""
    rows: Rows = slice(None)
    if state.id is None:
        state = _without_ids(table, tested, state)
    else:
        rng = stream(certificate.provenance.seed, f"batch {state.batches}")
        rows, seen = unseen_rows(table, state.id, state.seen_ids, rng)
        left_out = (
            f"{len(table) - len(rows):,} of {len(table):,} rows repeat their {state.id}: not counted again."
        )
        notes = (left_out,) if len(rows) < len(table) else ()
        state = replace(state, new_rows=len(rows), notes=notes, seen_ids=seen)
    return replace(state, batches=state.batches + (not state.repeated)), rows


def _without_ids(table: Table, tested: Sequence[str], state: Monitoring) -> Monitoring:
    """The state with this batch remembered, or with no new rows if it is a repeat."""
    mark = fingerprint(table, tested)
    if number := earlier_batch(mark, state.seen_batches):
        return _repeat(state, number)
    if state.batches:
        size = state.seen_rows[-1].rows if state.seen_rows else state.new_rows
        check_growth(table, state.seen_batches[-1], size, state.batches)
    seen = remember(table, tested, state.batches + 1, mark.whole.names, state.seen_rows)
    coarse = state.batches == 0 and seen[-1].whole.pairs > len(table)
    notes = ("Many rows look alike, so a later overlap may go unnoticed. If batches can overlap, use an id.",)
    return replace(
        state,
        new_rows=len(table),
        notes=notes * coarse,
        seen_batches=(*state.seen_batches, mark),
        seen_rows=seen,
    )


def _source_rows(certificate: Certificate, table: Table, labels: Labels) -> Iterator[str]:
    if certificate.scores is None:
        return
    size = certificate.provenance.source.used
    if count := source_rows_in(certificate.scores.source, size, certificate.rule, table, labels.column):
        found = (
            f"About {count:,} of the batch's {len(table):,} new rows have a source row's scores and label."
        )
        if count >= _SOURCE_SHARE * len(table):
            raise InputError(
                f"{found} The threshold was chosen on those rows, so they cannot test it, and the batch was "
                "not counted. Give labelled rows of the target that were not used to certify."
            )
        yield f"{found} They were counted, and may hide a rise in the risk."


def _uncertified_rows(certificate: Certificate, table: Table) -> Iterator[str]:
    if certificate.value:
        yield from certificate.value.outgrown(table)
    if certificate.by not in (None, certificate.provenance.label):
        groups = read_groups(table, certificate.by_columns)
        known = {canonical(risk.group) for risk in certificate.risks}
        for code, level in enumerate(groups.levels):
            if level not in known:
                count, name = np.count_nonzero(groups.codes == code), groups.spellings[code]
                yield f"Nothing is certified for the group {name!r}, so its {count:,} rows were not tested."
