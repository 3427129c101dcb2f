"""Independent random streams from one seed."""

import zlib

import numpy as np

from shiftcert._arrays import Ints


def stream(seed: int, purpose: str) -> np.random.Generator:
    """The same generator for the same seed and purpose, unrelated to any that a user makes from that seed."""
    return np.random.default_rng([seed, zlib.crc32(purpose.encode())])


def some_rows(n: int, most: int, rng: np.random.Generator) -> Ints:
    """Up to `most` of n rows, drawn uniformly and sorted."""
    return np.arange(n) if n <= most else np.sort(rng.choice(n, most, replace=False))
