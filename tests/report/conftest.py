"""A certificate of every shape, each made once."""

from functools import cache

import numpy as np
import pytest

import shiftcert

AWKWARD = ["<script>alert(1)</script>", "$x_$", "_hidden", "年齢", 'a"b&amp;\\$', "long " * 30 + "name"]


def draw(n, mean, seed):
    """Rows whose x is normal around `mean`, with the true weights for a shift from 0 to 0.5."""
    rng = np.random.default_rng(seed)
    x, z = rng.normal(mean, 1, n), rng.normal(size=n)
    score = 1 / (1 + np.exp(1.5 - x - 2 * z))
    chances = np.exp(np.column_stack([2 * x, 2 * z, np.zeros(n)]))
    chances /= chances.sum(axis=1, keepdims=True)
    return {
        "x": x,
        "z": z,
        "w": np.exp(0.5 * x - 0.125),
        "score": score,
        "label": (rng.random(n) < score).astype(int),
        "kind": (rng.random((n, 1)) > chances.cumsum(axis=1)).sum(axis=1),
        "amount": x + rng.normal(size=n) * np.exp(x / 3),
        "region": rng.choice(["north", "south", "east"], n),
        "shop": np.arange(n) % 120,
        "awkward": rng.choice(AWKWARD, n),
        **{f"p_{k}": chances[:, k] for k in range(3)},
        **{f"has_{k}": (rng.random(n) < chances[:, k]).astype(int) for k in range(3)},
        **{name: x + rng.normal(size=n) for name in AWKWARD},
    }


def mistakes(rows, mode):
    return (rows["score"] >= {"strict": 0.9, "$a_$": 0.7, "<b>": 0.5, None: 0.1}[mode]) & (rows["label"] == 0)


def gain(rows, pair):
    return np.where(rows["score"] < pair[0], 10, -5)


SOURCE, TARGET = draw(3000, 0, 1), draw(1500, 0.5, 2)
FPR = {"at_most": {"fpr": 0.1}}
PLAIN = {"target": None, "weights": None, "features": None}
HOLE = {"weights": None, "target": TARGET | {"x": TARGET["x"] + 50 * (TARGET["shop"] < 40)}}
CASES = {
    "flags": FPR,
    "estimated": FPR | {"weights": None},
    "no target": FPR | PLAIN,
    "weights alone": FPR | {"target": None, "features": None},
    "shift ignored": FPR | {"method": "ltt"},
    "several": {"at_most": {"fpr": 0.25}, "at_least": {"recall": 0.7, "precision": 0.6}},
    "margins": FPR | {"weight_margin": 1.2, "label_margin": 0.01},
    "too few": {"at_most": {"fpr": 0.001}},
    "too high": {"at_least": {"accuracy": 0.99}},
    "conflict": {"at_most": {"fpr": 0.05}, "at_least": {"recall": 0.95}},
    "part uncovered": FPR | HOLE,
    "no overlap": HOLE | {"at_most": {"miscoverage": 0.1}, "score": "p_*", "label": "kind"},
    "no events": PLAIN | {"at_least": {"precision": 0.9}, "thresholds": [2, 3]},
    "groups": FPR | {"by": "region"},
    "own thresholds": PLAIN | {"at_most": {"flag_rate": 0.6}, "by": "shop", "per_group": True},
    "groups refused": PLAIN | {"at_most": {"fnr": 0.05}, "by": "shop", "per_group": True},
    "sets": {"at_most": {"miscoverage": 0.1}, "score": "p_*", "label": "kind"},
    "intervals": {"at_most": {"interval_miscoverage": 0.1}, "score": "x", "label": "amount"},
    "multilabel": {"at_most": {"multilabel_fnr": 0.1}, "score": "p_*", "label": "has_*"},
    "selective": {"at_most": {"selective_error": 0.15}, "score": "p_*", "label": "kind"},
    "custom": {
        "at_most": {shiftcert.Loss(mistakes, name="<i>$cost_$"): 0.06},
        "thresholds": ["strict", "$a_$", "<b>", None],
    },
    "many custom": {
        "at_least": {shiftcert.Loss(gain, bounds=(-5, 10), name="gain", cost=lambda pair: pair[0]): 3},
        "thresholds": [(step / 100, "on") for step in range(100)],
    },
    "classes": {
        "at_most": {"miscoverage": 0.1},
        "score": "p_*",
        "label": "kind",
        "by": "kind",
        "per_group": True,
    },
    "one candidate": FPR | {"thresholds": [0.8]},
    "one refused": FPR | {"thresholds": 0.2, "weights": None},
    "no goal": {"thresholds": 0.5, "weights": None},
    "triage": {"rule": "triage", "at_most": {"fpr": 0.05, "fnr": 0.1, "review_rate": 0.6}, "weights": None},
    "infinite": FPR | {"thresholds": [-np.inf, 0.3, 0.8, np.inf]},
    "only infinite": FPR | PLAIN | {"thresholds": [np.inf]},
    "huge grid": FPR | PLAIN | {"thresholds": [-np.inf, *np.linspace(0, 1, 99_998), np.inf]},
    "awkward": {"at_most": {"fpr": 0.2}, "features": AWKWARD, "by": "awkward"},
}


@cache
def make(name):
    usual = {"target": TARGET, "weights": "w", "features": ["x", "z"]}
    return shiftcert.certify(SOURCE, **usual | CASES[name])


@pytest.fixture
def case():
    return make


@pytest.fixture(params=CASES)
def cert(request):
    return make(request.param)


@pytest.fixture
def awkward_names():
    return AWKWARD
