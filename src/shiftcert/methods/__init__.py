"""Ways to turn weights and losses into evidence. A new method is one file and one entry in `METHODS`."""

from dataclasses import replace

from shiftcert.errors import InputError
from shiftcert.methods import augmented, ltt, ltt_iw, ltt_rs, one_step, tmle
from shiftcert.methods.base import Evidence, Method, Problem, Split
from shiftcert.methods.guard import guarded
from shiftcert.methods.testing import P_VALUES
from shiftcert.settings import Settings, one_of

__all__ = ["METHODS", "Evidence", "Method", "Problem", "Split", "method_for"]

METHODS = {
    "augmented": augmented.METHOD,
    "ltt": ltt.METHOD,
    "ltt-iw": ltt_iw.METHOD,
    "ltt-rs": ltt_rs.METHOD,
    "one-step": one_step.METHOD,
    "tmle": tmle.METHOD,
}

# A method that does not need these accepts them, so that methods compare easily.
_ABOUT_THE_DATA = {"weight_bound", "folds"}


def method_for(settings: Settings, has_target: bool) -> Method:
    """The chosen method, if it makes sense with the other settings."""
    name, chosen = settings.method, settings.chosen
    one_of("method", name, METHODS)
    method = METHODS[name]
    for option in sorted(chosen.keys() - method.options - _ABOUT_THE_DATA):
        if takers := [other for other, each in METHODS.items() if option in each.options]:
            raise InputError(f"method={name!r} has no option {option}. It belongs to {', '.join(takers)}.")
    if settings.p_value is not None:
        one_of("p_value", settings.p_value, P_VALUES)
    for option, test in (("permutations", "wsr"), ("second_moment", "self-normalised")):
        if option in chosen and (settings.p_value or method.p_value) != test:
            raise InputError(
                f"{option} belongs to p_value={test!r}. Choose that test, or leave the option out."
            )
    method.check(settings)
    if not has_target and "weight_model" in chosen:
        raise InputError("weight_model estimates the shift, so it needs a target table.")
    if not has_target and (method.needs_target or (method.needs_shift and settings.weights is None)):
        fix = "a target table" if method.needs_target else "a target table, or known weights as weights="
        raise InputError(f"method={name!r} corrects for a shift, so it needs {fix}.")
    if name == "augmented" and "outcome_model" in chosen and (settings.weights is not None or not has_target):
        raise InputError(
            "With method='augmented', outcome_model is used only when the weights are estimated."
        )
    if settings.p_value == "normal":
        return replace(method, evidence=lambda problem: guarded(problem, method.evidence(problem)))
    return method
