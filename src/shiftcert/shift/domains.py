"""The drift margin from the source's own periods or sites.

Each domain's miss is the log of the factor on the label's odds that the other domains failed to predict.
The misses are taken to be normal around zero with an unknown spread τ, plus their sampling noise.
"""

from collections.abc import Sequence

import numpy as np
from scipy.special import ndtr, ndtri

from shiftcert._arrays import Floats
from shiftcert.records import DomainMiss
from shiftcert.shift.drift import tilted

DELTA_FACTOR = 1.5
"""The margin may miss this many times δ. The test's pseudo-observation and allowance make up the rest."""
PRIOR_DOMAINS = 1.0
"""The default margin counts for this many domains, so that three calm months do not prove calm."""
LARGEST_MISS = 5.0


def domain_miss(name: str, response: Floats, chance: Floats, slope: Floats) -> DomainMiss:
    """The factor on each row's odds, in the direction of its `slope`, that predicts z without bias."""
    low, high = -LARGEST_MISS, LARGEST_MISS
    for _ in range(20):
        middle = (low + high) / 2
        moved = tilted(chance, np.exp(middle * np.sign(slope)))[0]
        low, high = (middle, high) if slope @ (response - moved) > 0 else (low, middle)
    # The larger of the two variances, so that a domain without losses is not taken to be known exactly.
    variance = (
        np.maximum(chance * (1 - chance), moved * (1 - moved)) if abs(middle) > 2 else moved * (1 - moved)
    )
    stderr = np.sqrt(slope**2 @ variance + 1e-12) / (np.abs(slope) @ variance + 1e-12)
    return DomainMiss(name, len(response), float(np.exp(middle)), float(stderr))


def measured_factor(misses: Sequence[DomainMiss], default: float, delta: float) -> float:
    """The margin that, with the test's own width, covers a new domain's drift.

    The spread τ has a scaled inverse χ² prior, whose 95% quantile is the default margin. A test whose
    standard error is s on the same scale already allows z·s, and its noise is independent of the drift.
    """
    observed, noise = np.array([(np.log(each.factor), each.stderr) for each in misses]).T
    scale, pooled = np.log(default) / ndtri(0.95), np.sum(noise**-2.0) ** -0.5
    spreads = np.geomspace(0.005, 5, 300)
    variance = spreads[:, None] ** 2 + noise**2
    posterior = -(np.log(variance) + observed**2 / variance).sum(axis=1) / 2
    posterior -= PRIOR_DOMAINS * (np.log(spreads) + scale**2 / (2 * spreads**2))
    posterior = np.exp(posterior - posterior.max())
    margins = np.arange(1, 500) / 100
    covered = ndtr((margins[:, None] - ndtri(delta) * pooled) / np.hypot(spreads, pooled)) @ posterior
    return float(
        np.ceil(100 * np.exp(np.interp((1 - DELTA_FACTOR * delta) * posterior.sum(), covered, margins))) / 100
    )
