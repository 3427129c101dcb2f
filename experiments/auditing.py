"""The audit's validity and label saving on natural shifts: python -m experiments.auditing FOLDER."""

import argparse
import importlib.util
import sys
import time
from collections import defaultdict
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl
from scipy.special import logit
from sklearn.linear_model import LogisticRegression

import shiftcert
from shiftcert import stats
from shiftcert.synthetic import FraudShift

SOURCE, TARGET, BUDGET, DELTA = 4000, 10_000, 300, 0.05
UNIFORM_SIZES = (100, 200, 300, 450, 600, 900, 1500, 3000, 6000, 12_000)


def natural_cases(folder):
    spec = importlib.util.spec_from_file_location("natural", Path(folder) / "natural.py")
    sys.modules["natural"] = module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module.cases()


def used(case, threshold):
    """The true risk as a share of its level. A refusal counts as 0."""
    return 0.0 if threshold is None else case.true_risk(threshold) / case.alpha


def flipped(case, source):
    """For intervals, the residuals shrink to a quarter instead."""
    if case.goal == "intervals":
        return source.with_columns(label=(pl.col("label") + 3 * pl.col("prediction")) / 4)
    return source.with_columns(label=1 - pl.col("label"))


def audited(case, seed, spoil=lambda case, source: source, **options):
    source, target, labels = case.draw(SOURCE, TARGET, seed)
    audit = shiftcert.audit(spoil(case, source), target, budget=BUDGET, seed=seed, **case.options, **options)
    while not (cert := audit.certify(labels[audit.rows])).certified and audit.rounds_left:
        audit = audit.extend(labels[audit.rows])
    return used(case, cert.threshold)


def with_hole(case, seed):
    """A tenth of the target is of a kind that the source lacks, with labels drawn from other rows."""
    rng, n = np.random.default_rng(seed), len(case.target)
    hole, labels = rng.random(n) < 0.1, case.target["label"].to_numpy()
    wrong = rng.permutation(labels) if case.goal == "intervals" else 1 - labels
    target = case.target.with_columns(label=np.where(hole, wrong, labels), unseen=hole)
    holed = type(case)(**vars(case) | {"source": case.source.with_columns(unseen=False), "target": target})
    return audited(holed, seed)


def until_it_passes(case, seed):
    """One threshold whose true risk is just above the level, and five rounds in which to pass it."""
    grid = candidates(case)
    too_bold = next((each for each in grid[len(grid) // 50 :] if used(case, each) > 1), grid[-1])
    return audited(case, seed, rounds=5, thresholds=[too_bold])


def in_rounds(case, seed):
    source, target, labels = case.draw(SOURCE, TARGET, seed)
    audit = shiftcert.audit(source, target, budget=BUDGET, rounds=3, seed=seed, **case.options)
    while audit.rounds_left:
        audit = audit.extend(labels[audit.rows])
    return used(case, audit.certify(labels[audit.rows]).threshold)


def in_hand(case, seed):
    source, target, labels = case.draw(SOURCE, TARGET, seed)
    audit = shiftcert.audit(source, target, labelled=np.arange(BUDGET), seed=seed, **case.options)
    return used(case, audit.certify(labels[:BUDGET]).threshold)


def ppi(case, seed):
    """PPI++ on uniform labels in a fixed sequence, with the score recalibrated on the source."""
    from ppi_py import ppi_mean_pval

    source, target, labels = case.draw(SOURCE, TARGET, seed)
    odds = [
        logit(each["score"].to_numpy().astype(float).clip(1e-4, 1 - 1e-4))[:, None]
        for each in (source, target)
    ]
    negative = LogisticRegression().fit(odds[0], source["label"]).predict_proba(odds[1])[:, 0]
    scores, chosen = target["score"].to_numpy(), None
    for threshold in candidates(case)[10::2]:
        loss = (scores >= threshold) - case.alpha
        z, q = loss[:BUDGET] * (labels[:BUDGET] == 0).to_numpy(), loss * negative
        if not ppi_mean_pval(z, q[:BUDGET], q[BUDGET:], alternative="smaller")[0] <= DELTA:
            break
        chosen = threshold
    return used(case, chosen)


def sorted_by(case):
    rows = case.target
    values = (rows["label"] - rows["prediction"]).abs() if case.goal == "intervals" else rows["score"]
    return values.to_numpy().astype(float)


def candidates(case):
    """The safest first."""
    grid = np.unique(np.quantile(sorted_by(case), np.linspace(0, 1, 3000)))
    return grid if case.goal == "recall" else grid[::-1]


def binomial(case, n, draws):
    """The exact binomial test on n uniform labels, in a fixed sequence: with 8 starts for precision."""
    rng, values, grid = np.random.default_rng(n), sorted_by(case), candidates(case)
    positive, found = case.target["label"].to_numpy() == 1, []
    starts = (
        np.append(0, len(grid) * np.geomspace(0.03, 0.75, 7)).astype(int) if case.goal == "precision" else [0]
    )
    for rows in rng.integers(len(values), size=(draws, n)):
        own, side = positive[rows], "right" if case.goal == "intervals" else "left"
        bad, good = (
            len(v) - np.searchsorted(np.sort(v), grid, side) for v in (values[rows][~own], values[rows][own])
        )
        losses, counted = {
            "fpr": (bad, (~own).sum()),
            "recall": (own.sum() - good, own.sum()),
            "precision": (bad, bad + good),
            "intervals": (bad + good, n),
        }[case.goal]
        passed = stats.fixed_sequence(stats.binomial_tail(losses, counted, case.alpha), DELTA, starts=starts)
        found.append(used(case, grid[passed][-1] if passed.any() else None))
    return found


def slack(shares):
    return 1 - np.minimum(shares, 1).mean()


def saving(own, uniform):
    """The uniform labels that give the same slack, over the budget."""
    curve = [slack(uniform[n]) for n in UNIFORM_SIZES]
    return np.exp(np.interp(-np.log(slack(own)), -np.log(curve), np.log(UNIFORM_SIZES))) / BUDGET


def speed():
    """CPU seconds on synthetic fraud data, with 10,000 source rows and a million target rows."""
    source, target = FraudShift().draw(10_000, 10**6, labels=True)
    labels, goal, marks = target.pop("label"), {"at_most": {"fpr": 0.05}}, [time.process_time()]
    audit = shiftcert.audit(source, target, **goal)
    marks.append(time.process_time())
    audit.certify(labels[audit.rows])
    marks.append(time.process_time())
    shiftcert.certify(source, target, **goal)
    seconds = " | ".join(f"{each:.1f} s" for each in np.diff([*marks, time.process_time()]))
    print(f"\n| choosing rows | certifying from labels | certify |\n| --- | --- | --- |\n| {seconds} |")


DESIGNS = {
    "audit": audited,
    "no source": partial(audited, spoil=lambda case, source: None),
    "flipped source": partial(audited, spoil=flipped),
    "three rounds": in_rounds,
    "labels in hand": in_hand,
    "hole": with_hole,
    "until it passes": until_it_passes,
    "ppi": ppi,
}


def main(arguments=None):
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", help="its natural.py has cases()")
    parser.add_argument("--draws", type=int, default=5, help="for each case")
    parser.add_argument(
        "--designs", nargs="+", choices=DESIGNS, default=list(DESIGNS)[:-1], help="ppi needs ppi-python"
    )
    parser.add_argument("--goals", nargs="+", default=["fpr", "recall", "precision", "intervals"])
    parser.add_argument("--by-study", action="store_true")
    options = parser.parse_args(arguments)
    found, uniform = defaultdict(list), defaultdict(lambda: defaultdict(list))
    for index, case in enumerate(natural_cases(options.folder)):
        if case.goal not in options.goals:
            continue
        parts = [case.goal, *[f"{case.goal}, {case.study}"] * options.by_study]
        for n in UNIFORM_SIZES:
            shares = binomial(case, n, 6 * options.draws)
            for part in parts:
                uniform[part][n] += shares
        for name in options.designs:
            if name != "ppi" or case.goal == "fpr":
                shares = [DESIGNS[name](case, 1000 * index + draw) for draw in range(options.draws)]
                for part in (*parts, "all"):
                    found[name, part] += shares
    print("| design | goal | runs | false | refused | slack | saving |\n" + "| --- " * 7 + "|")
    found |= {("binomial test", part): each[BUDGET] for part, each in uniform.items()}
    for (name, part), shares in sorted(found.items()):
        comparable = part != "all" and name not in ("hole", "until it passes")
        false, refused = np.mean(np.array(shares) > 1), np.mean(np.array(shares) == 0)
        rates = f"{false:.3f} | {refused:.2f} | {slack(shares):.3f}"
        gain = f"{saving(shares, uniform[part]):.2f}" if comparable else ""
        print(f"| {name} | {part} | {len(shares)} | {rates} | {gain} |")


if __name__ == "__main__":
    main()
    speed()
