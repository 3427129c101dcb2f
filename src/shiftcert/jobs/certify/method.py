"""From the user's options to a method."""

from dataclasses import fields

from shiftcert.errors import InputError, one_of
from shiftcert.methods import METHODS, Method
from shiftcert.settings import Settings

OPTIONS = {name: frozenset(each.name for each in fields(kind)) for name, kind in METHODS.items()}
"""Each method's own options."""


def method_for(settings: Settings, has_target: bool) -> Method:
    """The chosen method, if it makes sense with the other settings."""
    name, chosen = settings.method, settings.chosen
    one_of("method", name, METHODS)
    # The bound is a fact about the data, so every method accepts it.
    for option in sorted(chosen.keys() - OPTIONS[name] - {"weight_bound"}):
        if takers := [other for other, options in OPTIONS.items() if option in options]:
            raise InputError(f"method={name!r} has no option {option}. It belongs to {', '.join(takers)}.")
    method = METHODS[name](**{option: chosen[option] for option in OPTIONS[name] & chosen.keys()})
    _check_test(settings, getattr(method, "p_value", None))
    if not has_target and "weight_model" in chosen:
        raise InputError("weight_model estimates the shift, so it needs a target table.")
    if not has_target and (method.needs_target or (method.needs_shift and settings.weights is None)):
        fix = "a target table" if method.needs_target else "a target table, or known weights as weights="
        raise InputError(f"method={name!r} corrects for a shift, so it needs {fix}.")
    return method


def _check_test(settings: Settings, test: str | None) -> None:
    for option, owner in (("permutations", "wsr"), ("second_moment", "self-normalised")):
        if option in settings.chosen and test != owner:
            raise InputError(
                f"{option} belongs to p_value={owner!r}. Choose that test, or leave the option out."
            )
    for option in ("control_variate", "weight_margin", "weight_bins", "bound_factor"):
        if option in settings.chosen and test == "self-normalised":
            raise InputError(f"p_value='self-normalised' does not go with {option}. Use one of them.")
