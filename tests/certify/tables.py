"""Small shifted tables for every kind of rule, and the judge of a violation rate."""

from unittest.mock import patch

import numpy as np
from scipy.special import expit, softmax
from scipy.stats import binom, binomtest

from shiftcert import Loss, certify
from shiftcert.jobs.certify import run

METHODS = ["augmented", "ltt", "ltt-iw", "ltt-rs", "one-step", "tmle"]
WEIGHTED = [method for method in METHODS if method != "ltt"]
BOUND = 1.6


def draw(n, seed, target=False):
    """x is uniform in the source, and has the density 0.4 + 1.2x in the target. Errors grow with x."""
    rng = np.random.default_rng([seed, target])
    x = rng.random(n)
    if target:
        x = (np.sqrt(0.16 + 2.4 * x) - 0.4) / 1.2
    score = expit(rng.normal(2 * x - 1.5, 2.5))
    classes = softmax(rng.normal(size=(n, 3)) * (5 - 3 * x[:, None]), axis=1)
    tags = expit(rng.normal(-1 - x[:, None], 2, size=(n, 3)))
    rows = {"x": x, "group": rng.choice(["a", "b"], n), "w": 0.4 + 1.2 * x, "score": score, "p": classes}
    rows |= {"tag": tags, "mid": 3 * x, "low": 2 * x - 0.5, "high": 4 * x + 0.5, "sd": 0.5 + x}
    labels = {
        "label": (rng.random(n) < score).astype(int),
        "class": (rng.random((n, 1)) > classes.cumsum(axis=1)).sum(axis=1),
        "has": rng.random((n, 3)) < tags,
        "y": rng.normal(3 * x, 0.5 + x),
    }
    return rows | labels


def unlabelled(rows):
    return {name: values for name, values in rows.items() if name not in ("label", "class", "has", "y")}


def tables(n_source=600, n_target=900, seed=0):
    return draw(n_source, seed), unlabelled(draw(n_target, seed, target=True))


def overshoot(rows, width):
    return np.clip(np.abs(rows["y"] - rows["mid"]) - width, 0, 2) - 1


def profit(rows, candidate):
    return np.where(rows["score"] >= candidate["cut"], 3.0 * rows["label"] - 1, 0)


OVERSHOOT = Loss(overshoot, bounds=(-1, 1), name="overshoot", monotone=True)
FLAGGED = Loss(
    lambda rows, at: rows["score"] >= at[0] + at[1] * rows["x"], event=lambda rows, _: rows["label"] == 0
)
SETS = {"score": "p_*", "label": "class"}
INTERVALS = {"at_most": {"interval_miscoverage": 0.2}, "label": "y"}

RULES = {
    "fpr": {"at_most": {"fpr": 0.2}},
    "recall": {"at_least": {"recall": 0.7}},
    "precision": {"at_least": {"precision": 0.65}},
    "opposite": {"at_most": {"fpr": 0.4}, "at_least": {"recall": 0.6}},
    "sets": {"at_most": {"miscoverage": 0.2}, **SETS},
    "intervals": {"score": "mid", **INTERVALS},
    "scaled": {"score": "mid", "spread": "sd", **INTERVALS},
    "quantiles": {"score": ["low", "high"], **INTERVALS},
    "multilabel": {"at_most": {"multilabel_fnr": 0.25}, "score": "tag_*", "label": "has_*"},
    "selective": {"at_most": {"selective_error": 0.22}, **SETS},
    "loss": {"at_most": {OVERSHOOT: -0.6}, "thresholds": [3.0, 1.5, 0.0], "label": "y"},
    "event": {"at_most": {FLAGGED: 0.2}, "thresholds": [(0.8, 0.0), (0.5, 0.3), (0.1, 0.0)]},
    "gain": {"at_least": {Loss(profit, (-1, 2)): 0.25}, "thresholds": [{"cut": 0.4}, {"cut": 0.99}]},
    "groups": {"at_most": {"fpr": 0.25}, "by": "group"},
    "per-group": {"at_most": {"fpr": 0.25}, "by": "group", "per_group": True},
    "classes": {"at_most": {"miscoverage": 0.3}, "by": "class", **SETS},
    "per-class": {"at_most": {"miscoverage": 0.3}, "by": "class", "per_group": True, **SETS},
}


def examined(source, target=None, **options):
    """Calls `certify`, and gives the first finding and the layout that it went through."""
    with patch.object(run, "assemble", wraps=run.assemble) as spy:
        certify(source, target, **options)
    layout, findings = spy.call_args.args[:2]
    return findings[0], layout


def holds(violations, delta):
    """Whether a one-sided binomial test at level 0.01 fails to show a rate above δ."""
    return binomtest(int(np.sum(violations)), len(violations), delta, alternative="greater").pvalue > 0.01


def draws_to_catch(delta, rate):
    """The fewest draws with which `holds` fails nine times in ten, if the true violation rate is `rate`."""
    return next(n for n in range(10, 10_000) if binom.sf(binom.isf(0.01, n, delta), n, rate) >= 0.9)
