"""The column by which rows count, and its cap."""

from collections.abc import Sequence
from dataclasses import replace

from shiftcert.errors import InputError
from shiftcert.jobs.certify.job import Side
from shiftcert.records import Refusal
from shiftcert.rules import Constraint, Value
from shiftcert.rules.values import assumed_cap, read_values
from shiftcert.settings import Settings


def value_of(
    settings: Settings, wanted: Sequence[Constraint], labelled: Side | None, unlabelled: Side | None
) -> Value | None:
    """An assumed cap covers every row in sight, and the tail of the labelled rows that can have a loss."""
    if settings.value is None:
        return None
    if not (valued := [each for each in wanted if each.value]):
        raise InputError(
            f"value={settings.value!r} has no effect, since every risk counts rows. Leave it out."
        )
    sides = [side for side in (labelled, unlabelled) if side]
    seen = [read_values(side.table, settings.value) for side in sides]
    if blank := [side.table.role for side, values in zip(sides, seen, strict=True) if not values.any()]:
        raise InputError(
            f"Column {settings.value!r} of the {blank[0]} table is 0 in every row, so none counts."
        )
    if settings.value_cap is not None:
        return Value(settings.value, float(settings.value_cap), stated=True)
    at_risk = [seen[0][labelled.scored.at_risk(each)] for each in valued] if labelled else seen
    return Value(settings.value, assumed_cap(seen, at_risk), stated=False)


def with_cap_advice(refusal: Refusal | None, value: Value | None) -> Refusal | None:
    if refusal is None or refusal.kind != "too-few-labels" or value is None or value.stated:
        return refusal
    advice = (
        f"The test allows for a row whose {value.column} is {value.cap:,.10g}. A lower value_cap needs fewer "
        "labels, but then nothing is claimed of what lies above it."
    )
    return replace(refusal, message=f"{refusal.message} {advice}")
