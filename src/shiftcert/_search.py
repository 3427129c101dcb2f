"""A quick `searchsorted` for many values in random order."""

import numpy as np

from shiftcert._arrays import Floats, Ints

BUCKETS = 16 * 512
"""A float's first nine binary digits tell 512 values apart within each power of two."""


def locate(grid: Floats, values: Floats) -> Ints:
    """For each value, the number of thresholds at or below it: `searchsorted(grid, values, "right")`.

    A table gives the thresholds below the value's bucket, and a binary search counts those within it. All
    values take each step together, which spares the mispredicted branches that make NumPy's own search many
    times slower on values in random order.
    """
    if values.size < 4 * len(grid) + 2000 or not np.isfinite(grid).any():
        return np.searchsorted(grid, values, "right")
    ends = grid[np.isfinite(grid)][[0, -1]]
    counts = np.bincount(_bucket(grid, *ends), minlength=BUCKETS)
    below, depth = counts.cumsum() - counts, int(counts.max()).bit_length()
    padded = np.concatenate([[np.nan], grid, np.full(2**depth, np.nan)])
    flat, found = values.reshape(-1), np.empty(values.size, dtype=np.intp)
    for start in range(0, len(flat), 1 << 14):
        piece = flat[start : start + (1 << 14)].astype(float, copy=False)
        place = below.take(_bucket(piece, *ends), mode="wrap", out=found[start : start + (1 << 14)])
        for step in (1 << level for level in reversed(range(depth))):
            place += step * (padded[step:].take(place, mode="wrap") <= piece)
    return found.reshape(values.shape)


def _bucket(values: Floats, low: float, high: float) -> Ints:
    """A number below `BUCKETS` that never falls as the value rises: the first bits of value − low.

    Those are about its logarithm, so evenly spaced thresholds spread out, and so do those for rare events.
    """
    with np.errstate(over="ignore"):
        reach = np.clip(high - low, 1e-290, 1e290)
        distances = np.clip(values - low, reach / 2**15, reach)
    return (distances.view(np.int64) >> 43) - (np.float64(reach / 2**15).view(np.int64) >> 43)
