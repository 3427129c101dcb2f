"""Density ratios of target to source: known, or estimated by a classifier or by kernel mean matching.

`shiftcert.estimate_weights` returns `Weights`. `KMM` and `VFKMM` carry options for its `weight_model`, and
`binned_bounds` puts confidence bounds on its result.
"""

from shiftcert.weights.base import Weights
from shiftcert.weights.binned import BinnedBounds, binned_bounds
from shiftcert.weights.models import KMM, VFKMM

__all__ = ["KMM", "VFKMM", "BinnedBounds", "Weights", "binned_bounds"]
