"""The metrics at a threshold in use, on natural shifts: python -m experiments.estimates FOLDER."""

import argparse
import json
import os
import subprocess
import tempfile
from pathlib import Path

import numpy as np
import polars as pl

import shiftcert
from experiments.auditing import SOURCE, TARGET, natural_cases

METRICS = ("fpr", "recall", "precision", "accuracy", "f1")


def threshold_in_use(case):
    """The boldest one that meets the goal on all of the source's rows. It flags at least 5% for precision."""
    score, label = case.source["score"].to_numpy().astype(float), case.source["label"].to_numpy()
    if case.goal == "fpr":
        return np.quantile(score[label == 0], 1 - case.alpha, method="higher")
    if case.goal == "recall":
        return np.quantile(score[label == 1], case.alpha, method="lower")
    order = np.argsort(-score)
    meets = np.flatnonzero(np.cumsum(label[order]) / np.arange(1, len(order) + 1) >= 1 - case.alpha)
    return score[order[max(meets.max(initial=0), len(order) // 20)]]


def true_metrics(rows, threshold):
    flagged, positive = rows["score"].to_numpy().astype(float) >= threshold, rows["label"].to_numpy() == 1
    return {
        "fpr": flagged[~positive].mean(),
        "recall": flagged[positive].mean(),
        "precision": positive[flagged].mean(),
        "accuracy": np.mean(flagged == positive),
        "f1": 2 * np.sum(flagged & positive) / (flagged.sum() + positive.sum()),
    }


def certificate(case, seed, threshold, budget):
    """From the source's labels, or with a budget from an audit's."""
    source, target, labels = case.draw(SOURCE, TARGET, seed)
    if budget is None:
        return shiftcert.certify(source, target, thresholds=threshold, **case.options), source, target
    audit = shiftcert.audit(source, target, thresholds=threshold, budget=budget, seed=seed, **case.options)
    return audit.certify(labels.to_numpy()[audit.rows]), source, target


def draws(cases, count, first_seed, budget, folder):
    """A row for each draw and metric. The draws' scores are left in `folder` for CBPE."""
    for index, case in enumerate(cases):
        threshold = float(threshold_in_use(case))
        truth = true_metrics(case.target, threshold)
        for seed in range(first_seed + 100 * index, first_seed + 100 * index + count):
            cert, source, target = certificate(case, seed, threshold, budget)
            scores = {
                name: rows["score"].to_numpy().astype(float)
                for name, rows in (("source", source), ("target", target))
            }
            np.savez(folder / f"{seed}.npz", label=source["label"].to_numpy(), threshold=threshold, **scores)
            for metric in cert.metrics:
                if metric.name in METRICS and metric.estimate is not None:
                    true = truth[metric.name]
                    yield {
                        "study": case.study,
                        "metric": metric.name,
                        "goal": metric.name == case.goal,
                        "seed": seed,
                        "true": true,
                        "shiftcert": abs(metric.estimate - true),
                        "source": None if budget else abs(metric.source - true),
                        "below": bool(true < metric.low),
                        "above": bool(true > metric.high),
                        "width": metric.high - metric.low,
                    }


def with_cbpe(rows, python, folder):
    script = Path(__file__).with_name("estimates_cbpe.py")
    subprocess.run(
        [python, "-I", script, folder], check=True, env=os.environ | {"NML_DISABLE_USAGE_LOGGING": "1"}
    )
    found = {int(path.stem): json.loads(path.read_text()) for path in folder.glob("*.json")}
    return [row | {"cbpe": abs(found[row["seed"]][row["metric"]] - row["true"])} for row in rows]


def summary(table, by):
    """In percentage points. The difference's standard error takes the draws to be independent."""
    columns = [
        pl.col(name).mean() * 100
        for name in ("shiftcert", "cbpe", "source", "below", "above", "width")
        if name in table
    ]
    if "cbpe" in table:
        gap = pl.col("shiftcert") - pl.col("cbpe")
        columns.append((100 * gap.std() / pl.len().sqrt()).alias("stderr"))
    return table.group_by(by).agg(pl.len(), *columns).sort(by)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", help="its natural.py has cases()")
    parser.add_argument(
        "--nannyml", metavar="PYTHON", help="the interpreter of an environment that has NannyML"
    )
    parser.add_argument("--budget", type=int, help="use an audit with this many labels")
    parser.add_argument("--draws", type=int, default=5)
    parser.add_argument("--seed", type=int, default=100_000)
    options = parser.parse_args()
    cases = [case for case in natural_cases(options.folder) if case.goal in METRICS]
    with tempfile.TemporaryDirectory() as name:
        rows = list(draws(cases, options.draws, options.seed, options.budget, Path(name)))
        table = pl.DataFrame(with_cbpe(rows, options.nannyml, Path(name)) if options.nannyml else rows)
    print(
        f"{len(cases)} cases; {table['seed'].n_unique()} of {len(cases) * options.draws} draws have estimates"
    )
    with pl.Config(tbl_rows=-1, tbl_cols=-1, float_precision=2, tbl_width_chars=120):
        print("Mean absolute error of each goal's own metric", summary(table.filter("goal"), ["metric"]))
        print("In each study", summary(table.filter("goal"), ["metric", "study"]))
        print("Every metric in every case", summary(table, ["metric"]))


if __name__ == "__main__":
    main()
