"""What ten times the rows cost, with each method, rule and weight model but plain KMM."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np

import shiftcert
from benchmarks import data
from benchmarks.data import FPR, Certify
from benchmarks.markdown import Row, seconds, times, verdict
from benchmarks.measure import Bench

MOST = 12
KNOWN = {"weights": "weight"}


def _false_alarm(rows: data.Columns, threshold: float) -> Any:
    return (rows["score"] >= threshold) & (rows["label"] == 0)


def _with_own_classifier(rows: int) -> Any:
    from sklearn.linear_model import LogisticRegression

    return Certify(data.fraud, {"at_most": FPR, "weight_model": LogisticRegression()})(rows)


def paths() -> list[tuple[str, Any, int]]:
    """Each with the smaller of its two numbers of rows."""

    def flags(**options: Any) -> Certify:
        return Certify(data.fraud, {"at_most": FPR} | options)

    sets, intervals = {"at_most": {"miscoverage": 0.1}}, {"at_most": {"interval_miscoverage": 0.1}}
    multilabel = Certify(partial(data.classes, multilabel=True), {"at_most": {"multilabel_fnr": 0.1}} | KNOWN)
    selective = Certify(data.classes, {"at_most": {"selective_error": 0.3}} | KNOWN)
    precision = Certify(data.fraud, {"at_least": {"precision": 0.3}} | KNOWN)
    own = {"at_most": {shiftcert.Loss(_false_alarm): 0.05}, "thresholds": np.linspace(0.5, 0.01, 50)} | KNOWN
    return [
        ("`augmented`, known weights", flags(**KNOWN), 10**5),
        ("`ltt`", flags(method="ltt"), 10**5),
        ("`ltt-iw`, known weights", flags(method="ltt-iw", **KNOWN), 10**5),
        ("`ltt-rs`, known weights", flags(method="ltt-rs", **KNOWN), 10**5),
        ("`one-step`, estimated weights", flags(method="one-step"), 10**4),
        ("`tmle`, estimated weights", flags(method="tmle"), 5000),
        ("`augmented`, estimated weights", flags(), 10**5),
        ("weights from your own classifier", _with_own_classifier, 10**4),
        ("weights from VFKMM", flags(weight_model="vfkmm", method="ltt-iw"), 5000),
        ("precision, known weights", precision, 10**5),
        ("FPR in each of four groups, known weights", flags(by="channel", **KNOWN), 10**5),
        ("sets of 10 classes, known weights", Certify(data.classes, sets | KNOWN), 10**5),
        ("sets of 10 classes, estimated weights", Certify(data.classes, sets), 10**4),
        ("multi-label sets, known weights", multilabel, 10**4),
        ("answering or abstaining, known weights", selective, 10**5),
        ("intervals, known weights", Certify(data.intervals, intervals | KNOWN), 10**5),
        ("intervals, estimated weights", Certify(data.intervals, intervals), 10**4),
        ("your own loss at 50 candidates, known weights", Certify(data.fraud_scores, own), 10**4),
    ]


def scaling(bench: Bench) -> Iterator[Row]:
    """Ten times the rows may take 12 times the time and the memory. Memory is the peak above the imports."""
    yield ["path", "rows a side", "time", "ratio", "memory", "ratio", "result"]
    for title, case, rows in paths():
        sizes = bench.rows(rows), bench.rows(10 * rows)
        small, large = (bench.time(case, size) for size in sizes)
        before, after = (max(run.peak - run.idle, 1) for run in (small, large))
        slower = large.seconds / small.seconds
        yield [
            title,
            f"{sizes[0]:,} → {sizes[1]:,}",
            f"{seconds(small)} → {seconds(large)}",
            times(slower),
            f"{before:,.0f} → {after:,.0f} MB",
            times(after / before),
            verdict(max(slower, after / before) <= MOST),
        ]
