"""A column that only one table has must not hide a shift unnoticed."""

import numpy as np
import pytest

import shiftcert


def certify(source_name, target_name, **options):
    rng = np.random.default_rng(0)
    source = {"score": rng.random(200), "label": np.zeros(200), source_name: rng.normal(size=200)}
    target = {"score": rng.random(200), target_name: rng.normal(size=200)}
    return shiftcert.certify(source, target, at_most={"fpr": 0.3}, **options)


def test_a_misspelt_header_is_refused_until_it_is_ignored():
    with pytest.raises(shiftcert.InputError, match=r"'credit_limit'.*'credit_limt'"):
        certify("credit_limit", "credit_limt")
    assert certify("credit_limit", "credit_limt", ignore=["credit_limit", "credit_limt"]).certified


def test_other_unshared_columns_are_named_in_the_assumptions():
    assert any("'age', 'region'" in line for line in certify("age", "region").assumptions)
    assert not any("only one table" in line for line in certify("age", "AGE").assumptions)
