"""Independent random streams from one seed."""

import zlib

import numpy as np


def stream(seed: int, purpose: str) -> np.random.Generator:
    """The same generator for the same seed and purpose, unrelated to any that a user makes from that seed."""
    return np.random.default_rng([seed, zlib.crc32(purpose.encode())])
