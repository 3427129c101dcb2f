import csv
import json
import os
from dataclasses import FrozenInstanceError

import joblib
import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy.stats import binomtest, rankdata

import shiftcert
from shiftcert import InputError, Loss, backtest
from shiftcert._parallel import cluster
from shiftcert.cli import main
from shiftcert.jobs.backtest import trials
from shiftcert.report import plot_backtest

N = 6000


def population():
    rng = np.random.default_rng(0)
    x = rng.normal(size=N)
    score = 1 / (1 + np.exp(1 - 1.5 * x - rng.normal(size=N)))
    chances = rng.dirichlet([0.5] * 3, N)
    return {
        "x": x,
        "score": score,
        "label": (rng.random(N) < score).astype(int),
        "side": np.where(rng.random(N) < 1 / (1 + np.exp(-x)), "East", "West"),
        "kind": rng.choice(["a", "b"], N),
        "day": np.datetime64("2024-01-01") + rng.integers(100, size=N),
        "p": chances,
        "class": (rng.random((N, 1)) > chances.cumsum(axis=1)[:, :2]).sum(axis=1),
        "y": rng.random((N, 3)) < chances,
        "value": x + np.exp(0.3 * x) * rng.normal(size=N),
    }


ROWS = population()
FLAT = {name: ROWS[name] for name in ("x", "score", "label", "side", "day")}
LAW = np.exp(3 * (rankdata(ROWS["x"]) - 0.5) / N)
FPR = {"at_most": {"fpr": 0.1}}
SMALL = {"features": ["x"], "sizes": [400], "n_target": 400, "draws": 3}
TILT = {"tilt": "x", "known_weights": True}
SCORE, LABEL, P, CLASS, Y = (ROWS[name] for name in ("score", "label", "p", "class", "y"))
OWN = P[np.arange(N), CLASS]


def mean(values, event=True):
    return np.average(values, weights=LAW * event)


@pytest.mark.slow
def test_the_default_holds_and_ignoring_the_shift_does_not():
    found = backtest(FLAT, **TILT, **FPR, features=["x"], sizes=[600], n_target=1500, draws=40)
    assert [(row.method, row.holds) for row in found.summaries] == [("augmented", True), ("ltt", False)]
    records = found.records
    for row in found.summaries:
        own = records["method"] == row.method
        risks = np.nan_to_num(records["true_fpr"][own])
        wrong = int(np.sum(risks > 0.1))
        assert row.violation_rate == wrong / 40
        assert (row.violation_low, row.violation_high) == pytest.approx(binomtest(wrong, 40).proportion_ci())
        assert row.holds == (binomtest(wrong, 40, 0.05, alternative="greater").pvalue > 0.01)
        assert row.slack == pytest.approx(1 - risks.mean() / 0.1)
        literal = np.mean([mean(t > SCORE, LABEL == 1) for t in records["threshold"][own]])
        assert row.secondary == pytest.approx(literal, abs=0.01)
    with pytest.raises(FrozenInstanceError):
        found.confidence = 0.5


def own_loss(rows, candidate):
    return rows["score"] >= candidate


SETS = {"score": "p", "label": "class"}
RULES = {
    "two risks": (
        {"at_most": {"fpr": 0.6}, "at_least": {"recall": 0.5}},
        lambda t: (mean(t <= SCORE, LABEL == 0), mean(t <= SCORE, LABEL == 1)),
        "fnr",
    ),
    "recall": ({"at_least": {"recall": 0.7}}, lambda t: [mean(t <= SCORE, LABEL == 1)], "fpr"),
    "precision": ({"at_least": {"precision": 0.65}}, lambda t: [mean(LABEL, t <= SCORE)], "fnr"),
    "groups": (
        {"at_most": {"fpr": 0.3}, "by": "kind"},
        lambda t: [mean(t <= SCORE, (LABEL == 0) & (ROWS["kind"] == g)) for g in "ab"],
        "fnr",
    ),
    "a threshold for each group": (
        {"at_most": {"fpr": 0.3}, "by": "kind", "per_group": True},
        lambda t: [mean(t[g] <= SCORE, (LABEL == 0) & (ROWS["kind"] == g)) for g in "ab"],
        "fnr",
    ),
    "margin": (
        {"at_most": {"fpr": 0.3}, "label_margin": 0.02},
        lambda t: [mean(t <= SCORE, LABEL == 0)],
        "fnr",
    ),
    "sets": ({"at_most": {"miscoverage": 0.2}} | SETS, lambda t: [mean(t > OWN)], "mean set size"),
    "a threshold for each class": (
        {"at_most": {"miscoverage": 0.3}, "by": "class", "per_group": True} | SETS,
        lambda t: [mean(t[str(k)] > OWN, k == CLASS) for k in range(3)],
        "mean set size",
    ),
    "multilabel": (
        {"at_most": {"multilabel_fnr": 0.3}, "score": "p", "label": "y"},
        lambda t: [mean((Y & (t > P)).sum(axis=1) / Y.sum(axis=1).clip(1), Y.any(axis=1))],
        "mean set size",
    ),
    "selective": (
        {"at_most": {"selective_error": 0.35}} | SETS,
        lambda t: [mean(P.argmax(axis=1) != CLASS, P.max(axis=1) >= t)],
        "share answered",
    ),
    "intervals": (
        {"at_most": {"interval_miscoverage": 0.2}, "score": "x", "label": "value"},
        lambda t: [mean(np.abs(ROWS["value"] - ROWS["x"]) > t)],
        "mean width",
    ),
    "a loss function": (
        {
            "at_most": {Loss(own_loss, event=lambda rows, _: rows["label"] == 0): 0.3},
            "thresholds": [0.9, 0.7, 0.1],
        },
        lambda t: [mean(t <= SCORE, LABEL == 0)],
        "cost",
    ),
    "a loss array": ({"at_most": {Loss(P > [0.1, 0.8, 0.2]): 0.3}}, lambda t: [mean(P[:, t] > 0.8)], "cost"),
    "loss columns": ({"at_least": {Loss("y_*"): 0.2}}, lambda t: [mean(Y[:, int(t)])], "cost"),
}


@pytest.mark.parametrize(("options", "literal", "secondary"), RULES.values(), ids=RULES)
def test_true_risks_equal_the_literal_means(options, literal, secondary):
    found = backtest(ROWS, **TILT, **SMALL, methods=["augmented"], **options)
    certified = [record for record in found.draws if record.certified]
    assert certified
    for record in certified:
        assert record.risks == pytest.approx(tuple(literal(record.threshold)))
        assert record.secondary > 0
    assert found.secondary == secondary
    assert len(pd.DataFrame(found.records)) == 3
    assert secondary in pl.DataFrame(found.table).columns


def test_an_at_least_risk_is_violated_from_below_and_a_refusal_counts_as_no_risk():
    options = SMALL | {"sizes": [5, 400]}
    tiny, large = backtest(
        FLAT, tilt="x", strength=-8, method="ltt", at_least={"recall": 0.8}, **options
    ).summaries
    assert (tiny.certified, tiny.violation_rate, tiny.slack, tiny.secondary) == (0, 0, 1, None)
    assert large.violation_rate == 1
    assert large.slack < 0


@pytest.fixture
def seen(monkeypatch):
    """The tables and the certificate of each certification."""
    calls, run = [], trials.run

    def recorded(source, target, *rest):
        calls.append((source, target, run(source, target, *rest)))
        return calls[-1][2]

    monkeypatch.setattr(trials, "run", recorded)
    return calls


@pytest.mark.parametrize(
    ("shift", "column", "in_target"),
    [
        ({"domain": "side", "target": "east"}, "side", ROWS["side"] == "East"),
        ({"time": "day", "cut": "2024-03-01"}, "day", ROWS["day"] >= np.datetime64("2024-03-01")),
    ],
)
def test_a_partition_hides_labels_and_its_column_and_repeats_no_row(seen, shift, column, in_target):
    found = backtest(FLAT, **shift, **FPR, methods=["augmented"], sizes=[600], n_target=500, draws=1)
    [(source, target, cert)] = seen
    assert "label" not in target.names
    assert column not in cert.provenance.features
    assert "x" in cert.provenance.features
    assert len(set(source.numbers("x")) & set(ROWS["x"][~in_target])) == 600
    assert len(set(target.numbers("x")) & set(ROWS["x"][in_target])) == 500
    assert found.draws[0].risks[0] == pytest.approx(
        np.mean(SCORE[in_target & (LABEL == 0)] >= cert.threshold)
    )
    assert "chance in those rows" in found.notes[0]


def test_default_sizes_leave_most_of_a_partition_undrawn():
    found = backtest(FLAT, domain="side", target=["East"], **FPR, method="ltt", draws=1)
    assert (found.table["size"].tolist(), found.n_target) == ([500], np.sum(ROWS["side"] == "East"))


def test_a_unit_gives_one_row(seen):
    backtest(
        FLAT | {"id": np.arange(N) // 2},
        domain="side",
        target="East",
        unit="id",
        **FPR,
        method="ltt",
        **SMALL,
    )
    assert all(len({*source.numbers("id"), *target.numbers("id")}) == 800 for source, target, _ in seen)


def test_methods_get_their_own_options_and_unlucky_rows_count_as_refusals():
    rows = FLAT | {"label": np.where(LABEL, "fraud", "honest")}
    options = SMALL | {"sizes": [2, 300], "draws": 8, "methods": ["ltt-iw", "ltt"], "bound_factor": 2}
    found = backtest(rows, **TILT, **FPR, positive="fraud", **options)
    assert {record.size for record in found.draws if record.refusal == "bad-input"} == {2}
    assert "bad input" in found.notes[0]


def test_any_container_and_any_number_of_workers_give_the_same_result(tmp_path, monkeypatch):
    options, heard, shipped = SMALL | FPR | {"tilt": "x", "features": ["x", "side"], "draws": 2}, [], []
    serial = backtest(FLAT, progress=lambda *counts: heard.append(counts), **options)
    assert heard == [(0, 2), (1, 2), (2, 2)]
    assert backtest(FLAT, seed=1, **options) != serial
    pd.DataFrame(FLAT).to_parquet(tmp_path / "rows.parquet")
    for table in (tmp_path / "rows.parquet", pd.DataFrame(FLAT)):
        assert backtest(table, n_jobs=2, **options) == serial
    monkeypatch.setattr(
        trials.Trials, "__getstate__", lambda self: shipped.append(1) or vars(self), raising=False
    )
    backtest(FLAT, tilt="x", **FPR, method="ltt", sizes=[50], n_target=50, draws=100, n_jobs=2)
    assert 0 < len(shipped) <= 16


@pytest.mark.slow
def test_a_cluster_gives_the_serial_result_even_when_a_worker_stops(dask_cluster):
    options, stopped = SMALL | FPR | {"tilt": "x", "draws": 6}, []

    def stop_a_worker(done, total):
        if done and not stopped:
            stopped.append(next(iter(dask_cluster.workers.values())).pid)
            os.kill(stopped[0], 9)

    source, target = (
        {name: column[rows] for name, column in FLAT.items()} for rows in (slice(600), slice(-900, None))
    )
    with cluster(dask_cluster.scheduler_address):
        assert isinstance(joblib.parallel.get_active_backend()[0], joblib._dask.DaskDistributedBackend)
        remote = shiftcert.certify(source, target, **FPR), backtest(FLAT, progress=stop_a_worker, **options)
    assert stopped
    assert remote == (shiftcert.certify(source, target, **FPR), backtest(FLAT, **options))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({}, "exactly one shift"),
        ({"tilt": "x", "time": "day", "cut": 1}, "exactly one shift"),
        ({"domain": "side"}, "give target="),
        ({"tilt": "x", "cut": 3}, "give time="),
        ({"domain": "side", "target": "North"}, "Choose among 'East', 'West'"),
        ({"domain": "side", "target": ["East", "West"]}, "rows on both sides"),
        ({"time": "day", "cut": "soon"}, "a number, or a date"),
        ({"domain": "side", "target": "East", "sizes": [N]}, "Ask for fewer"),
        ({"domain": "side", "target": "East", "known_weights": True}, "needs a tilt"),
        ({"tilt": "side"}, "holds categories"),
        ({"tilt": "x", "strength": float("nan")}, "strength is nan"),
        ({"tilt": "x", "weights": "score"}, "makes its own"),
        ({"tilt": "x", "draws": 0}, "draws has 0"),
        ({"tilt": "x", "sizes": [0.5]}, "sizes has 0.5"),
        ({"tilt": "x", "methods": ["best"]}, "method is 'best'"),
        ({"tilt": "x", "features": ["z"]}, "no column 'z'"),
        ({"tilt": "x", "confidnce": 0.9}, "Did you mean confidence"),
    ],
)
def test_bad_input_names_its_cause(options, message):
    with pytest.raises(InputError, match=message):
        backtest(FLAT, **FPR, **options)


def test_the_plot_draws_each_method_and_the_allowed_rate():
    found = backtest(FLAT, **TILT, **FPR, **SMALL | {"sizes": [200, 400]})
    lines = {line.get_label(): list(line.get_ydata()) for line in plot_backtest(found).lines}
    assert list(lines) == ["augmented", "ltt", "Allowed 0.05"]
    assert lines["augmented"] + lines["ltt"] == found.table["violation_rate"].tolist()
    assert plot_backtest(found, measure="secondary").get_ylabel() == "fnr"


@pytest.mark.slow
def test_the_command_prints_and_saves_the_functions_result(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    pl.DataFrame(FLAT).write_csv("rows.csv")
    line = "backtest rows.csv --tilt x --known-weights --at-most fpr=0.1 --sizes 400 --n-target 400 --draws 3"
    expected = backtest(FLAT, **TILT, **FPR, **SMALL | {"features": None})
    assert main([*line.split(), "--out", "table.csv", "--plot", "plot.svg"]) == 0
    assert "Violations" in capsys.readouterr().out
    with open("table.csv") as file:
        assert [float(row["slack"]) for row in csv.DictReader(file)] == expected.table["slack"].tolist()
    assert "<svg" in (tmp_path / "plot.svg").read_text()
    assert main([*line.split(), "--json"]) == 0
    assert [row["threshold"] for row in json.loads(capsys.readouterr().out)["draws"]] == [
        record.threshold for record in expected.draws
    ]
    for bad in (["--out", "rows.csv"], ["--plot", "plot.doc"], ["--sizes", "many"]):
        assert main([*line.split(), *bad]) == 2
