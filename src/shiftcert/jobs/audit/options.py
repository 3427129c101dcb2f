"""An audit's settings in the form that its record keeps, and back."""

from collections.abc import Sequence
from typing import Any

from shiftcert.errors import InputError
from shiftcert.rules import Loss
from shiftcert.settings import Settings

GOALS = ("at_most", "at_least")
SPENT = ("thresholds", "features", "ignore", "n_jobs")
"""The record has the grid, and the others have no effect."""


def stored_options(settings: Settings) -> tuple[tuple[str, Any], ...]:
    found = {name: value for name, value in settings.chosen.items() if name not in SPENT}
    for name in found.keys() & GOALS:
        found[name] = [[_stored_risk(risk), float(level)] for risk, level in found[name].items()]
    return tuple(sorted(found.items()))


def _stored_risk(risk: Any) -> Any:
    """A function cannot be stored, so such a loss leaves only its description."""
    if not isinstance(risk, Loss):
        return risk
    parts = {name: "function" if callable(part) else part and [part] for name, part in _parts(risk).items()}
    return {
        "name": risk.name,
        "bounds": [float(end) for end in risk.bounds],
        "monotone": risk.monotone,
    } | parts


def _parts(loss: Loss) -> dict[str, Any]:
    return {"values": loss.values, "event": loss.event}


def restored_settings(options: tuple[tuple[str, Any], ...], losses: Sequence[Loss]) -> Settings:
    found = dict(options)
    for name in found.keys() & GOALS:
        found[name] = {_restored_risk(risk, losses): level for risk, level in found[name]}
    return Settings.of(found)


def _restored_risk(stored: Any, losses: Sequence[Loss]) -> Any:
    if not isinstance(stored, dict):
        return stored
    if "function" not in (stored["values"], stored["event"]):
        event = stored["event"] and stored["event"][0]
        return Loss(stored["values"][0], tuple(stored["bounds"]), event, stored["name"], stored["monotone"])
    for loss in losses:
        if _stored_risk(loss) == stored:
            return loss
    raise InputError(
        f"The audit's loss {stored['name']!r} is a function, which a file cannot hold. In Python, pass the "
        "same Loss again, as in load_audit(path, target, losses=[loss])."
    )
