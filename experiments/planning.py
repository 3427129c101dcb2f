"""Hold the predictions of `shiftcert.plan` against what happens when the labels are really added.

    python experiments/planning.py [--draws 100] [--aims 0.4 1.1] [--n-jobs -1]

Each draw makes plans from a first sample, for aims that were chosen without seeing it. It then adds rows from
the same population, keeps the target, and certifies again.
"""

import argparse
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache

import joblib
import numpy as np
from scipy import special

import shiftcert
from shiftcert.synthetic import FraudShift

FIRST_SIZES = (300, 1000)
GROWTH = (0.5, 3)
MOST_GROWTH = 10
TARGET_ROWS = 5000
EDGES = (0.1, 0.3, 0.5, 0.7, 0.9)
FRAUD, GRID = FraudShift(), np.geomspace(0.9, 1e-3, 1000)
CURVES = FRAUD.true_risk(GRID, "fpr"), FRAUD.true_risk(GRID, "recall")


@dataclass(frozen=True)
class Study:
    draw: Callable  # (source rows, seed) → source, labelled target
    aims: Callable  # two true risks, as shares of the level → {argument of plan: value}
    options: dict
    repeats: int = 1  # Cheap studies get this many times the draws.


def fraud_rows(n, seed):
    return FRAUD.draw(n, TARGET_ROWS, seed, weights=True, labels=True)


def fraud_aims(shares):
    fpr, recall = CURVES
    rates = 0.05 * shares
    return {"threshold": np.interp(rates[0], fpr, GRID), "recall": np.interp(rates[1], fpr, recall)}


def regression_rows(n, seed):
    """The target's x is one standard deviation higher, and the noise grows with x."""
    rng = np.random.default_rng(seed)
    x, shifted = rng.normal(size=n), rng.normal(1, 1, TARGET_ROWS)
    label = x + np.exp(0.3 * x) * rng.normal(size=n)
    hidden = shifted + np.exp(0.3 * shifted) * rng.normal(size=TARGET_ROWS)
    return {"x": x, "score": x, "label": label}, {"x": shifted, "score": shifted, "label": hidden}


def regression_aims(shares):
    nodes, masses = np.polynomial.hermite_e.hermegauss(30)
    widths = np.linspace(8, 1, 200)
    missed = 2 * special.ndtr(-widths[:, None] / np.exp(0.3 * (nodes + 1))) @ masses / masses.sum()
    return {"threshold": np.interp(0.1 * shares[0], missed, widths)}


FPR = {"at_most": {"fpr": 0.05}}
STUDIES = {
    "FPR, known weights": Study(fraud_rows, fraud_aims, FPR | {"weights": "weight"}, 2),
    "FPR, estimated weights": Study(fraud_rows, fraud_aims, FPR | {"ignore": ["weight"]}),
    "intervals, estimated weights": Study(
        regression_rows, regression_aims, {"at_most": {"interval_miscoverage": 0.1}}, 2
    ),
}


def reached(cert, aim, value):
    if not cert.certified:
        return False
    return cert.threshold <= value if aim == "threshold" else FRAUD.true_risk(cert.threshold, aim) >= value


def one_draw(name, seed, band):
    """Rows of (study, aim, whether the plan chose the number of labels, predicted, reached)."""
    study, n = STUDIES[name], FIRST_SIZES[seed % len(FIRST_SIZES)]
    pool, target = study.draw(n * (1 + MOST_GROWTH), seed)
    labels = target.pop("label")
    added, found = [int(n * factor) for factor in GROWTH], []

    def first(rows):
        return {column: values[:rows] for column, values in pool.items()}

    @cache
    def certify(more):
        return shiftcert.certify(first(n + more), target, **study.options)

    for aim, value in study.aims(np.random.default_rng([seed, 1]).uniform(*band, 2)).items():
        plan = shiftcert.plan(first(n), target, added=added, **{aim: float(value)}, **study.options)
        for more, chance in zip(plan.added, plan.probabilities, strict=True):
            found.append((name, aim, False, chance, reached(certify(more), aim, value)))
        if plan.rows_to_add and plan.rows_to_add <= MOST_GROWTH * n:
            found.append((name, aim, True, plan.probability, reached(certify(plan.rows_to_add), aim, value)))
        if plan.audit_budget:
            only = {"thresholds": [value]} if aim == "threshold" else {}
            audit = shiftcert.audit(
                first(n), target, at_most=study.options["at_most"], budget=plan.audit_budget, **only
            )
            outcome = reached(audit.certify(labels[audit.rows]), aim, value)
            found.append((name, f"{aim}, by audit", True, plan.audit_probabilities[-1], outcome))
    return found


def show(title, groups, predicted, observed):
    print(f"\n| {title} | predictions | predicted | observed |\n| --- | --- | --- | --- |")
    for name, rows in groups.items():
        if rows.any():
            print(f"| {name} | {rows.sum()} | {predicted[rows].mean():.2f} | {observed[rows].mean():.2f} |")


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--draws", type=int, default=100, help="for the slowest study")
    parser.add_argument(
        "--aims", type=float, nargs=2, default=(0.4, 1.1), help="true risk ÷ level: low, high"
    )
    parser.add_argument("--n-jobs", type=int, default=1)
    arguments = parser.parse_args()
    tasks = [
        (name, seed) for name, study in STUDIES.items() for seed in range(arguments.draws * study.repeats)
    ]
    parts = joblib.Parallel(arguments.n_jobs)(
        joblib.delayed(one_draw)(*task, arguments.aims) for task in tasks
    )
    names, aims, advised, predicted, observed = map(
        np.array, zip(*(row for part in parts for row in part), strict=True)
    )
    bins, ends = np.digitize(predicted, EDGES), (0, *EDGES, 1)
    by_chance = {f"{ends[k]:g} to {ends[k + 1]:g}": ~advised & (bins == k) for k in range(len(ends) - 1)}
    cases = dict.fromkeys(zip(names, aims, strict=True))
    by_case = {f"{name}, {aim}": ~advised & (names == name) & (aims == aim) for name, aim in cases}
    by_aim = {aim: advised & (aims == aim) for aim in dict.fromkeys(aims)}
    for title, groups in (("probability", by_chance), ("case", by_case), ("advice followed, for a", by_aim)):
        show(title, groups, predicted, observed)


if __name__ == "__main__":
    main()
