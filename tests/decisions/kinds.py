"""One table and one request for each kind of decision."""

import numpy as np

from tests.certify import tables

GRID = [round(0.04 * step, 2) for step in range(1, 25)]
TRIAGE = {"rule": "triage", "at_most": {"fnr": 0.25, "fpr": 0.2, "review_rate": 0.7}, "thresholds": GRID}
KINDS = {
    "value": {"at_most": {"fnr": 0.4, "fpr_by_count": 0.7}, "value": "sd", "thresholds": GRID},
    "triage": TRIAGE,
    "triage-by-value": TRIAGE | {"value": "sd", "value_cap": 1.5, "by": "group", "per_group": True},
    "nonempty": {"at_most": {"miscoverage": 0.3}, "nonempty": True, "thresholds": GRID, **tables.SETS},
    "two-columns": {"at_most": {"fpr": 0.35}, "by": ["group", "site"], "per_group": True, "thresholds": GRID},
    "outputs": {
        "at_most": {"interval_miscoverage": 0.3},
        "score": "guess_*",
        "label": "true_*",
        "thresholds": [1.0, 1.5, 2.0, 3.0, 4.0],
    },
}
LABELS = ("label", "class", "true_a", "true_b")


def draw(n, seed, target=False):
    rows, rng = tables.draw(n, seed, target), np.random.default_rng(seed)
    found = {name: rows[name] for name in ("x", "group", "w", "score", "sd", "label", "class")}
    found |= {f"p_{index}": column for index, column in enumerate(rows["p"].T)}
    found |= {"guess_a": rows["mid"], "guess_b": -rows["mid"], "true_a": rows["y"]}
    return found | {"true_b": rng.normal(-rows["mid"]), "site": rng.choice(["north", "south"], n)}


def unlabelled(rows):
    return {name: column for name, column in rows.items() if name not in LABELS}
