"""A fit from `estimate_weights` serves `certify`, on the same rows and no others."""

import pytest

from shiftcert import InputError, certify, estimate_weights
from tests.certify.tables import RULES, tables

SOURCE, TARGET = tables()
FIT = {"features": ["x", "group", "score"], "seed": 3}


@pytest.mark.parametrize("method", ["augmented", "ltt-iw", "one-step"])
def test_a_reused_fit_gives_the_certificate_of_a_fresh_one(method):
    weights, options = estimate_weights(SOURCE, TARGET, **FIT), RULES["fpr"] | {"method": method}
    fresh = certify(SOURCE, TARGET, **FIT, **options)
    assert (fresh.certified, fresh.guarantee) == (True, "asymptotic")
    assert certify(SOURCE, TARGET, weights=weights, **options) == fresh
    assert certify(SOURCE, TARGET, weights=weights, **FIT, **options) == fresh


def test_a_fit_serves_no_other_rows_or_options():
    asked = RULES["fpr"] | {"weights": estimate_weights(SOURCE, TARGET, **FIT)}
    backwards = {name: values[::-1] for name, values in SOURCE.items()}
    for both in ((backwards, TARGET), (SOURCE, tables(seed=1)[1])):
        with pytest.raises(InputError, match="other rows"):
            certify(*both, **asked)
    with pytest.raises(InputError, match="need the target"):
        certify(SOURCE, **asked)
    with pytest.raises(InputError, match="'group' is a feature of only one"):
        certify(SOURCE, TARGET, features=["x", "score"], **asked)
    with pytest.raises(InputError, match="seed is 4"):
        certify(SOURCE, TARGET, seed=4, **asked)


def test_no_advice_turns_estimates_into_known_weights():
    with pytest.raises(InputError, match=r"whole result of estimate_weights.*must not go into such a column"):
        certify(SOURCE, TARGET, weights=estimate_weights(SOURCE, TARGET, **FIT).source, **RULES["fpr"])
