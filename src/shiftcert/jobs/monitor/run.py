"""One step of monitoring: read a batch → leave out what was seen → settle the bets → save."""

import hashlib
import json
import math
import os
from collections.abc import Iterator, Sequence
from dataclasses import fields, replace
from pathlib import Path
from typing import Any

import numpy as np

from shiftcert._random import stream
from shiftcert.certificate import Certificate, load
from shiftcert.certificate.scores import check_later_scores
from shiftcert.certificate.sketches import source_rows_in
from shiftcert.data import Table, as_table, canonical
from shiftcert.errors import InputError
from shiftcert.jobs.monitor.overlap import check_growth, remember
from shiftcert.jobs.monitor.repeats import earlier_batch, fingerprint, unseen_rows
from shiftcert.jobs.monitor.state import Monitoring, WatchedRisk, locked, read_state
from shiftcert.rules import Labels, Losses, constraints
from shiftcert.rules.groups import WithinGroup
from shiftcert.settings import Settings
from shiftcert.stats import sequential

_SOURCE_SHARE = 0.1
"""The share of the source's own rows from which a batch is an error, and not just noted."""


def monitor(
    certificate: Certificate | str | os.PathLike[str],
    batch: Any,
    *,
    state: Monitoring | str | os.PathLike[str] | None = None,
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
    table = as_table(batch, "batch", encoding=encoding, separator=separator, decimal=decimal)
    for name in certificate.rule.columns:
        table.require(name)
    if check_scale:
        check_later_scores(certificate.rule, certificate.scores, table)
    source = certificate.provenance
    labels = Labels(label or source.label, source.positive if positive is None else positive, strict=False)
    if state is None or isinstance(state, Monitoring):
        return _count(certificate, table, labels, _resume(certificate, state, id, confidence))
    if not isinstance(state, str | os.PathLike):
        raise InputError(f"state has type {type(state).__name__}. Give a path, or the previous result.")
    path = Path(state).expanduser()
    with locked(path):
        result = _count(certificate, table, labels, _resume(certificate, read_state(path), id, confidence))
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


def _digest(certificate: Certificate) -> str:
    """Of what is claimed and of the rows that it rests on. A new release that certifies the same keeps it."""
    claims = [(risk.name, risk.group, float(risk.level), risk.at_least) for risk in certificate.risks]
    rows = [each and each.digest for each in (certificate.provenance.source, certificate.provenance.target)]
    # Fields that rules gain later have defaults, and an older certificate's digest must not change with them.
    stated = [
        value
        for each in fields(certificate.rule)
        if (value := getattr(certificate.rule, each.name)) != each.default
    ]
    rule = [stated, certificate.threshold, certificate.by, certificate.provenance.positive]
    return hashlib.sha256(json.dumps([rule, claims, certificate.confidence, rows]).encode()).hexdigest()


def _resume(
    certificate: Certificate, state: Monitoring | None, id: str | None, confidence: float | None
) -> Monitoring:
    id = dict(certificate.provenance.settings).get("unit") or id
    if state is None:
        chosen = Settings(confidence=certificate.confidence if confidence is None else confidence).confidence
        stakes = tuple(sequential.opening_stakes().tolist())
        risks = tuple(WatchedRisk(risk.name, risk.group, risk.claim, stakes) for risk in certificate.risks)
        return Monitoring(_digest(certificate), float(chosen), id, risks)
    if state.certificate != _digest(certificate):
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
    if state.id is None:
        rule = certificate.rule
        state = _without_ids(table, [*rule.columns, *rule.label_columns(table, labels.column)], state)
    else:
        rng = stream(certificate.provenance.seed, f"batch {state.batches}")
        rows, seen = unseen_rows(table, state.id, state.seen_ids, rng)
        left_out = (
            f"{len(table) - len(rows):,} of {len(table):,} rows repeat their {state.id}: not counted again."
        )
        notes = (left_out,) if len(rows) < len(table) else ()
        state, table = replace(state, new_rows=len(rows), notes=notes, seen_ids=seen), table.take(rows)
    if state.repeated:
        return state
    state = replace(state, batches=state.batches + 1, rows=state.rows + len(table))
    pairs = zip(state.risks, _losses(certificate, table, labels), strict=True)
    risks = tuple(_settle(risk, losses, state) for risk, losses in pairs)
    found = (*_source_rows(certificate, table, labels), *_unknown_groups(certificate, table))
    return replace(state, risks=risks, notes=(*state.notes, *found))


def _without_ids(table: Table, tested: Sequence[str], state: Monitoring) -> Monitoring:
    """The state with this batch remembered, or with no new rows if it is a repeat."""
    mark = fingerprint(table, tested)
    if number := earlier_batch(mark, state.seen_batches):
        return replace(state, new_rows=0, notes=(f"This batch repeats batch {number}: not counted again.",))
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


def _losses(certificate: Certificate, table: Table, labels: Labels) -> Iterator[Losses]:
    """Each claim's losses, with its certified threshold as the only candidate."""
    scored, by, threshold = certificate.rule.read(table, labels), certificate.by, certificate.threshold
    by = labels.column if by == certificate.provenance.label else by
    groups = table.categories(table.require(by, "by")) if by else None
    for risk in certificate.risks:
        level = {risk.name: risk.level}
        (constraint,) = constraints(None, level) if risk.at_least else constraints(level, None)
        grid = np.array([threshold if certificate.shares_threshold else threshold[risk.group]], dtype=float)
        losses = scored.losses(constraint, grid)
        if groups is not None:
            losses = WithinGroup(losses, (np.array(groups.levels) == canonical(risk.group))[groups.codes])
        yield losses


def _settle(risk: WatchedRisk, losses: Losses, state: Monitoring) -> WatchedRisk:
    """Bet on one batch. `state` already includes its rows."""
    excess, event = losses.observed(slice(state.new_rows), np.array([0]))
    excess = excess[np.broadcast_to(event, excess.shape) > 0].astype(float)
    if not len(excess):
        return replace(risk, latest=None)
    rows, gains = risk.rows + len(excess), sequential.log_gains(excess, losses.alpha)
    stakes = sequential.advance(np.array(risk.stakes), gains, risk.rows, rows)
    log_e_value = float(sequential.log_capital(stakes, rows))
    latest = round(float(losses.constraint.mirror(excess.mean() + losses.alpha)), 12) + 0.0
    return replace(
        risk,
        stakes=tuple(stakes.tolist()),
        rows=rows,
        estimate=((risk.estimate or 0) * risk.rows + latest * len(excess)) / rows,
        latest=latest,
        log_e_value=log_e_value,
        alarm_batch=risk.alarm_batch or (state.batches if log_e_value >= math.log(state.alarm_at) else None),
    )


def _unknown_groups(certificate: Certificate, table: Table) -> Iterator[str]:
    if certificate.by not in (None, certificate.provenance.label):
        groups = table.categories(str(certificate.by))
        known = {canonical(risk.group) for risk in certificate.risks}
        for code, level in enumerate(groups.levels):
            if level not in known:
                count, name = np.count_nonzero(groups.codes == code), groups.spellings[code]
                yield f"Nothing is certified for the group {name!r}, so its {count:,} rows were not tested."
