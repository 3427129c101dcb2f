import math

import numpy as np
import pytest
from scipy.stats import norm

from shiftcert.errors import InputError
from shiftcert.stats import binomial_tail, binomial_upper, boundary, upper_bound


@pytest.mark.parametrize(("count", "n"), [(0, 60), (5, 100), (100, 2000), (5000, 10**5)])
def test_a_smooth_p_value_takes_few_evaluations(count, n):
    scale, calls = math.sqrt(count + 1) / n, []

    def p_value(level):
        calls.append(level)
        return binomial_tail(count, n, level)

    found = upper_bound(p_value, 0.05, count / n + 1.645 * scale, scale)
    assert 0 <= found - binomial_upper(count, n, 0.05) <= scale / 100
    assert len(calls) <= 5


@pytest.mark.parametrize("guess", [-1e9, -30, 0, 3, 3.01, 50, 1e9])
@pytest.mark.parametrize(
    "p_value",
    [
        lambda level: float(level < 3),
        lambda level: 0.0501 if level < 3 else 0.0499,
        lambda level: norm.sf(np.floor(level) - 1),
        lambda level: norm.sf(1.6448536269514729 + (level - 3) / 1000),
        lambda level: norm.sf(1.6448536269514729 + (level - 3) * 1000),
    ],
)
def test_steps_and_poor_guesses(p_value, guess):
    assert 3 - 1e-9 <= upper_bound(p_value, 0.05, guess, 1.0) <= 3.01


def test_never_and_bad_scale():
    assert (
        upper_bound(lambda level: 1.0, 0.05, 0, 1)
        == upper_bound(lambda level: 0.2, 0.05, 0, 1e300)
        == math.inf
    )
    with pytest.raises(InputError, match="scale"):
        upper_bound(lambda level: 1.0, 0.05, 0, 0)


@pytest.mark.parametrize("sign", [1, -1])
def test_boundary(sign):
    def p_value(point):
        return float(sign * point > 0.3)

    assert 0.3 - 1e-9 <= sign * boundary(p_value, 0.05, 0, sign) <= 0.3
    assert boundary(p_value, 0.05, 0, sign, tolerance=0) == sign * 0.3
    assert boundary(p_value, 0.05, 0, sign * 0.2) == sign * 0.2
    assert boundary(p_value, 0.05, sign * 0.5, sign) is None
