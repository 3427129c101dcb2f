"""The likelihood of a hole with a soft edge.

The odds of a source row are those of the smooth model, times a step that falls from 1 to a floor where a
function f of the row turns positive.
"""

import numpy as np

from shiftcert._arrays import Bools, Floats
from shiftcert.weights.logistic import expit

FLOOR = 0.03
"""A hole's step ends here, so that a stray source row does not decide the fit."""


def step_likelihood(
    f: Floats, odds: Floats, is_source: Bools, floor: float = FLOOR
) -> tuple[Floats, Floats, Floats]:
    """The gain over the smooth model along the last axis, and each row's score and information about f."""
    inside = expit(f)
    share = 1 - (1 - floor) * inside
    kept = odds * share
    gain = (is_source * np.log(share)).sum(axis=-1) - np.log((1 + kept) / (1 + odds)).sum(axis=-1)
    chance, slope = kept / (1 + kept), (1 - floor) * inside * (1 - inside) / share
    return gain, (chance - is_source) * slope, chance * (1 - chance) * slope**2
