from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from joblib import parallel_config

from experiments.papers import airfoil, classes, command, fraud, partition, protocol, scales
from experiments.papers.tasks import FLAGS, INTERVALS, SETS
from shiftcert import InputError

TINY = scales.Scale(
    runs=2,
    variant_runs=2,
    model_runs=1,
    fraud_rows=10_000,
    trials=1,
    target_rows=200,
    class_domains=2,
    fraud_sizes=(400,),
    class_sizes=(200,),
    airfoil_sizes=(200,),
    bound_size=400,
)


@pytest.fixture
def airfoil_file(tmp_path):
    rng = np.random.default_rng(0)
    rows = pl.DataFrame({name: rng.uniform(1, 3, 200) for name in airfoil.FEATURES})
    rows.with_columns(Sound=pl.col("Angle") + pl.col("Suction") * rng.normal(size=200)).write_csv(
        tmp_path / "airfoil.csv"
    )
    return tmp_path / "airfoil.csv"


@pytest.fixture
def credit():
    scores = np.random.default_rng(0).normal(size=100_000)
    return scores, partition.Credit.of(scores)


@pytest.mark.slow
def test_the_command_draws_every_figure(tmp_path, monkeypatch, airfoil_file):
    monkeypatch.setattr(scales, "QUICK", TINY)
    out = tmp_path / "out"
    assert command.main(["--quick", "--n-jobs", "1", "--airfoil", str(airfoil_file), "--out", str(out)]) == 0
    further = {
        f"{study}-{y}" for study in ("models-fraud", "models-classes", "airfoil") for y in ("risk", "price")
    }
    assert {path.stem for path in out.glob("*.png")} == {f"figure-{n:02}" for n in range(1, 12)} | further
    assert pl.read_csv(out / "table-1-fraud.csv")["domain"].to_list() == ["low", "medium", "high"]
    summary = pl.read_csv(out / "classes-summary.csv")
    assert set(summary["data"]) == {"UCI digits (not DomainNet)"}
    assert dict(summary["method", "runs"].rows()) == {
        **dict.fromkeys(["LTT", "LTT-RS", "LTT-IW"], 2),
        **dict.fromkeys(["one-step", "tmle", "augmented"], 1),
    }
    assert summary.filter(method="LTT")["mean_risk"].is_between(0.005, 0.2).all()


def test_the_command_explains_a_skipped_study_and_a_wrong_file(tmp_path, airfoil_file, capsys):
    common = ["--quick", "--out", str(tmp_path), "--only"]
    assert command.main([*common, "airfoil"]) == 0
    assert "--airfoil FILE" in capsys.readouterr().err
    assert command.main([*common, "fraud", "--baf", str(airfoil_file)]) == 2
    assert "no column 'fraud_bool'" in capsys.readouterr().err


def test_baf_codes_are_imputed_and_negative_credit_scores_are_kept(tmp_path):
    columns = {name: [-1, 2, 4, 6] for name in fraud.MISSING_AS_MINUS_ONE} | {
        "fraud_bool": [0, 1, 0, 0],
        "intended_balcon_amount": [-0.7, 0.0, 1.0, 2.0],
        "credit_risk_score": [-170, -1, 50, 300],
        "payment_type": ["AB", None, "AA", "AB"],
        "device_fraud_count": [0, 0, 0, 0],
        "month": [0, 1, 2, 3],
    }
    pl.DataFrame(columns).write_csv(tmp_path / "Base.csv")
    rows = fraud.preprocess(fraud.read_baf(tmp_path / "Base.csv"))
    assert set(columns) - set(rows.columns) == {"fraud_bool", "month", "device_fraud_count"}
    for name in (*fraud.MISSING_AS_MINUS_ONE, "intended_balcon_amount"):
        assert rows[name].to_list() == pytest.approx([0, -(1.5**0.5), 0, 1.5**0.5])
    scores = np.array(columns["credit_risk_score"])
    assert rows["credit_risk_score"].to_list() == pytest.approx((scores - scores.mean()) / scores.std(ddof=1))
    assert rows["payment_type"].to_list() == ["AB", "AB", "AA", "AB"]
    assert rows["label"].to_list() == [0, 1, 0, 0]


def test_domainnet_labels_find_their_score_columns(tmp_path):
    rows = pl.DataFrame(
        {
            "score_zebra": [0.9, 0.2, 0.4],
            "score_ant": [0.1, 0.8, 0.6],
            "label": ["zebra", "ant", "zebra"],
            "domain": ["sketch", "real", "sketch"],
        }
    )
    rows.write_parquet(path := tmp_path / "scores.parquet")
    real, sketch = classes.domainnet(path)
    assert (real.domain, real.target.tolist(), sketch.target.tolist()) == ("real", [1], [0, 2])
    assert sketch.source.tolist() == [0, 1, 2]
    assert SETS.landmarks(sketch.scores, sketch.labels).tolist() == [0.9, 0.8, 0.4]
    rows.drop("score_ant").write_parquet(path)
    with pytest.raises(InputError, match="no column 'score_ant'"):
        classes.domainnet(path)


@pytest.mark.parametrize("search", partition.SEARCHES)
def test_the_partition_matches_sampling_stage_by_stage(credit, search):
    scores, law = credit
    found, rng = partition.SEARCHES[search](law), np.random.default_rng(1)
    stages, free = found.assign(scores, rng), np.ones(len(scores), dtype=bool)
    for stage, (centre, width, height) in enumerate(
        zip(law.quartiles, found.bandwidths, found.heights, strict=True)
    ):
        taken = free & (rng.random(len(scores)) < height * np.exp(-((scores - centre) ** 2) / (2 * width**2)))
        free &= ~taken
        assert 0.05 <= found.shares[stage] <= 0.15 + 1e-12
        assert [taken.mean(), np.mean(stages == stage)] == pytest.approx([found.shares[stage]] * 2, abs=0.005)
        assert scores[stages == stage].mean() == pytest.approx(scores[taken].mean(), abs=0.03)


def test_only_the_capped_search_leaves_the_domains_overlapping(credit):
    assert partition.literal_search(credit[1]).share_above_cap(2) > 0.9
    overlapping = partition.overlapping_search(credit[1])
    assert 1_000 < np.exp(overlapping.log_largest_weight) <= partition.WEIGHT_CAP
    assert overlapping.share_above_cap(2) == 0


def test_risks_and_prices_by_hand():
    scores, mass = np.array([[0.2, 0.8], [0.5, 0.5], [0.7, 0.3], [0.4, 0.6]]), np.array([1, 3, 1, 3])
    labels = np.array([0, 0, 1, 1])
    assert FLAGS.measure(scores, labels, mass, 0.5) == (0.75, 0.75)
    assert FLAGS.measure(scores, labels, mass, FLAGS.refusal) == (0, 1)
    assert SETS.measure(scores, labels, mass, 0.5) == (2 / 8, 11 / 8)
    assert SETS.measure(scores, labels, mass, SETS.refusal) == (0, 2)
    assert INTERVALS.measure(scores, labels, mass, 0.5) == (3 / 8, 1)


def test_a_run_is_judged_on_rows_it_did_not_sample():
    task = classes.digits(3, seed=0)[0]
    drawn = protocol.draw(task, 500, 100, [0])
    assert len(set(drawn.source)) == 500
    assert set(drawn.shown) < set(drawn.judged) == set(task.target) - set(drawn.source)


def test_tmle_gives_the_same_threshold_as_on_the_whole_grid(airfoil_file):
    task, line = airfoil.task(airfoil_file, 0), protocol.MODELS[1]
    runs = protocol.repeat([task], [line], [300], TINY, seed=0)
    whole = protocol.certify(task, line, protocol.draw(task, 300, TINY.target_rows, [0, 300, 0]), task.grid)
    assert whole.certified
    assert runs["threshold"].to_list() == [whole.threshold]


def test_runs_do_not_depend_on_how_they_are_shared_out(airfoil_file, monkeypatch):
    study = [airfoil.task(airfoil_file, 0)], protocol.PAPER, [300], replace(TINY, runs=4), 0
    together = protocol.repeat(*study)
    monkeypatch.setattr(protocol, "RUNS_PER_JOB", 1)
    with parallel_config(n_jobs=2):
        assert protocol.repeat(*study).equals(together)
    assert together["threshold"].n_unique() > 3
