"""The default grid, and the search in it."""

import numpy as np
import pytest

from shiftcert._search import locate
from shiftcert.rules.grid import default_grid

RNG = np.random.default_rng(0)
SAMPLES = {
    "uniform": RNG.random(5000),
    "skewed": np.exp(5 * RNG.normal(size=5000)),
    "tiny": RNG.random(5000) * 1e-30,
    "negative": RNG.normal(-1e6, 1, 5000),
}


@pytest.mark.parametrize("name", SAMPLES)
def test_the_grid_is_fine_in_the_tails_on_any_scale(name):
    values = np.sort(SAMPLES[name])
    grid = default_grid(values, 2000, complete=True)
    counts = np.searchsorted(values, grid)
    assert not np.isin(grid[1:], values).any()
    assert (counts[0], counts[-1]) == (0, 5000)
    assert np.diff(counts[counts > 4700]).max() <= 3


def test_each_gap_between_tied_values_has_one_threshold():
    values = np.repeat([0.1, 0.2, 0.5, 0.7], 100)
    assert np.searchsorted(values, default_grid(values, 2000, complete=True)).tolist() == [
        0,
        100,
        200,
        300,
        400,
    ]


@pytest.mark.parametrize("name", ["uniform", "negative"])
def test_a_pilot_grid_reaches_between_and_beyond_the_pilot(name):
    values = np.sort(SAMPLES[name])
    counts = np.searchsorted(values, default_grid(SAMPLES[name][:40], 2000, complete=False))
    assert (counts[0], counts[-1]) == (0, 5000)
    assert np.diff(counts).max() < 100


@pytest.mark.parametrize("size", [1, 2, 7, 8, 1000])
def test_locate_is_a_binary_search(size):
    grid = np.sort(np.random.default_rng(size).normal(size=size))
    values = np.concatenate([grid, np.nextafter(grid, -9), 3 * SAMPLES["uniform"] - 1.5, [-1e300, 1e300]])
    np.testing.assert_array_equal(locate(grid, values), np.searchsorted(grid, values, side="right"))
