"""The overlap check: which target rows lie where the source has none.

`smooth` says how many source rows to expect. `levels`, `scan`, `shapes`, `additive` and `frontiers` look for
places with far fewer, `edges` decides how much of each is a hole, and `search` runs them in turn.
"""

from shiftcert.weights.overlap.search import Overlap, check_overlap
from shiftcert.weights.overlap.smooth import indicators

__all__ = ["Overlap", "check_overlap", "indicators"]
