"""The choice of terms for the default learner."""

from dataclasses import replace

import numpy as np
import polars as pl
from scipy.special import expit

import shiftcert
from shiftcert.weights import estimated as estimate
from shiftcert.weights.design import Column, Design
from shiftcert.weights.logistic import predict
from shiftcert.weights.terms import Task, choose_terms


def test_a_winding_column_is_followed():
    rng = np.random.default_rng(0)
    hour = 24 * rng.random(10_000)
    log_odds = 1.5 * np.sin(hour)
    design = Design((Column.of("hour", hour, False),), 5000, 10_000)
    response = (rng.random(10_000) < expit(log_odds)).astype(float)
    terms = choose_terms(Task(design, np.arange(10_000), response, np.arange(0)))
    assert np.std(predict(terms.coefficients, terms.values) - log_odds) < 0.4 * log_odds.std()


def test_terms_from_the_overlap_check_give_the_same_weights_as_fresh_ones(monkeypatch):
    rng, check = np.random.default_rng(1), estimate.check_overlap
    source, target = (pl.DataFrame(rng.normal(mean, size=(1500, 3)), list("abc")) for mean in (0, 0.3))
    reused = shiftcert.estimate_weights(source, target)
    monkeypatch.setattr(estimate, "check_overlap", lambda design: replace(check(design), terms=None))
    assert np.array_equal(shiftcert.estimate_weights(source, target).source, reused.source)
