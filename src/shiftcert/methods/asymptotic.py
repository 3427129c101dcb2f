"""A large-sample test of an estimator, which allows for its skew.

Gaffke's test gives each term an Exp(1) weight, and adds one pseudo-observation. In large samples the weighted
sum is close to the shifted gamma law with the same three cumulants, which running sums give at every
candidate.
"""

import numpy as np
from scipy.special import gammaincc, gammainccinv, ndtri

from shiftcert import stats
from shiftcert._arrays import Floats
from shiftcert.methods.evidence import Estimator, Evidence, Width, growth

NOTE = (
    "The test is a large-sample form of Gaffke's, and is accurate at this sample size. (The exact form rests "
    "on a preprint: Vlassis and Thomas, arXiv:2607.08415.)"
)
LARGEST_SHAPE = 1e6
"""A gamma law of this shape is normal for all purposes. It also stands in for a skew to the left."""


def gamma_evidence(
    terms: Estimator, steps: dict[str, Floats], allowance: Floats, effects: dict[str, float], delta: float
) -> Evidence:
    """For each sample, `steps` is what its pseudo-observation adds, and `effects` its design effect.

    The mean must be shown to lie below −`allowance`, which shrinks as 1/n.
    """
    sizes = {name: max(len(each.rows), 1) / effects[name] for name, each in terms.samples.items()}
    moments = [(each.moments, sizes[name], steps[name]) for name, each in terms.samples.items()]
    step, stderr = (
        np.sum(list(steps.values()), axis=0),
        np.sqrt(sum(each.variance / n for each, n, _ in moments)),
    )
    mean, variance = (
        terms.mean + step + allowance,
        np.maximum(stderr**2 + sum(own**2 for *_, own in moments), 1e-100),
    )
    third = 2 * np.sum([each.third / n**2 + own**3 for each, n, own in moments], axis=0)
    shape = 4 / np.maximum(np.maximum(third / variance**1.5, 0) ** 2, 4 / LARGEST_SHAPE)
    scale = np.sqrt(variance / shape)

    def upper(at: int, delta: float) -> float:
        return float(mean[at] + scale[at] * (gammainccinv(shape[at], delta) - shape[at]))

    def more(at: int, delta: float) -> float:
        n = min(len(each.rows) for each in terms.samples.values())
        return growth(terms.mean[at], -ndtri(delta) * stderr[at], n * (step + allowance)[at], n, delta)

    quantile = float(-ndtri(delta))
    width = Width(quantile, step + allowance + (quantile**2 - 1) / 6 * np.maximum(third, 0) / variance)
    p_values = stats.PValues.of(gammaincc(shape, np.maximum(shape - mean / scale, 0)))
    return Evidence(terms.mean, stderr, terms.mass, p_values, upper, more, width, terms.samples, (), (NOTE,))
