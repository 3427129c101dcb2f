"""The ceiling on block means: its bias, and the guarantee where it binds."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.stats import binom, binomtest

import shiftcert
from shiftcert.methods import clipped
from shiftcert.methods.ceiling import Ceiling


@pytest.mark.parametrize(("block", "level"), [(3, 0.1), (10, 0.35), (10, 0.02), (200, 0.1)])
def test_the_bias_bound_is_the_binomial_sum(block, level):
    ceiling, means = Ceiling(level, -0.05, 0.95, 5000, block, 1e-4), np.array([-0.05, 0, 0.2, 0.95])
    rates = np.minimum(means + 0.05 + np.sqrt(np.log(1e4) / 10_000), 1)
    counts = np.arange(block + 1)
    expected = [
        binom.pmf(counts, block, rate) @ np.maximum(counts / block - 0.05 - level, 0) for rate in rates
    ]
    np.testing.assert_allclose(ceiling.bias(means), expected, atol=1e-12)


def rate_of_certificates(flag_rate, draws=200):
    certified = 0
    for seed in range(draws):
        rng = np.random.default_rng(seed)
        source, target = ({"score": 0.02 * (rng.random(n) < flag_rate), "w": np.ones(n)} for n in (300, 3000))
        source["label"] = np.zeros(300)
        options = {"at_most": {"fpr": 0.1}, "thresholds": [0.01], "weights": "w", "features": []}
        certified += shiftcert.certify(source, target, seed=seed, **options).certified
    return certified, draws


def holds(certified, draws):
    return binomtest(certified, draws, 0.05, alternative="greater").pvalue > 0.01


@pytest.mark.slow
def test_the_guarantee_holds_at_the_boundary_and_power_is_gained(monkeypatch):
    assert holds(*rate_of_certificates(0.1001))
    with_ceiling = rate_of_certificates(0.085, 100)[0]
    monkeypatch.setattr(clipped, "choose_ceiling", lambda *arguments: None)
    assert with_ceiling > rate_of_certificates(0.085, 100)[0]


def test_a_ceiling_that_binds_is_valid_only_with_its_bias(monkeypatch):
    choose = clipped.choose_ceiling
    monkeypatch.setattr(clipped, "choose_ceiling", lambda *arguments: replace(choose(*arguments), level=0.1))
    assert holds(*rate_of_certificates(0.1001, 60))
    monkeypatch.setattr(Ceiling, "bias", lambda self, mean: np.zeros_like(mean))
    assert not holds(*rate_of_certificates(0.1001, 60))
