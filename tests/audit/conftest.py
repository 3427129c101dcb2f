import numpy as np
import pytest


def flag_rows(n, seed, drift=1.0):
    """Uniform scores, and a label that is positive with the chance drift·score²."""
    rng = np.random.default_rng(seed)
    score = rng.random(n)
    label = (rng.random(n) < drift * score**2).astype(int)
    return {"score": score, "region": rng.choice(["north", "south"], n, p=[0.8, 0.2]), "label": label}


def unlabelled(rows):
    return {name: values for name, values in rows.items() if not name.startswith("label")}


@pytest.fixture
def flags():
    return flag_rows


@pytest.fixture
def hide():
    return unlabelled


@pytest.fixture
def fraud_audit():
    """An audit, its target, and the labels of all the target's rows."""
    import shiftcert

    rows = flag_rows(3000, 1)
    audit = shiftcert.audit(flag_rows(1000, 0), unlabelled(rows), at_most={"fpr": 0.1}, budget=120)
    return audit, unlabelled(rows), rows["label"]
